//! `predict --save`.

use std::fs;

use serde_json::Value;

use crate::common::{Fixture, assert_contains, list_files, parse_column};
use crate::models::train_variant;
use crate::toy_data::{create_toy_fixture, read_all_text};

const SUPPORT: &str = "--encoder encoder --support chats.csv";

/// Saves the classifier of `arguments` in `saved`, and returns its output for `input`.
#[track_caller]
fn save_and_compare(fixture: &Fixture, input: &str, arguments: &str) -> String {
    let expected = fixture.run_ok(&format!("predict {input} {arguments} --save saved --force"));
    let actual = fixture.run_ok(&format!("predict {input} --model saved"));
    assert_eq!(actual.stdout, expected.stdout, "{arguments}");
    expected.stdout
}

fn list_saved_names(fixture: &Fixture) -> Vec<String> {
    let files = list_files(&fixture.get_path("saved"));
    let mut names = Vec::from_iter(files.iter().map(|path| erc_io::file_name(path)));
    names.sort();
    names
}

#[test]
fn a_saved_model_keeps_every_setting() {
    let fixture = create_toy_fixture();
    let default = save_and_compare(&fixture, "chats.csv:test", SUPPORT);
    for setting in [
        "--causal",
        "--ignore-roles",
        "--precision bf16",
        "--labels Peur",
    ] {
        let output = save_and_compare(&fixture, "chats.csv:test", &format!("{SUPPORT} {setting}"));
        assert_ne!(output, default, "{setting}");
    }
    save_and_compare(&fixture, "chats.csv:test", "--encoder encoder --labels a,b");

    fixture.write(
        "new.csv",
        fixture.read("chats.csv").replacen("text", "Corps", 1),
    );
    let arguments = format!("{SUPPORT} --column text=Corps");
    let expected = save_and_compare(&fixture, "new.csv", &arguments);
    fixture.run_ok(&format!("predict {arguments} --save alone"));
    fs::remove_dir_all(fixture.get_path("encoder")).unwrap();
    assert_eq!(
        fixture.run_ok("predict new.csv --model alone").stdout,
        expected
    );
}

#[test]
fn unlabelled_roles_stay_without_predictions_and_no_speaker_is_stored() {
    let fixture = create_toy_fixture();
    let remove_label = |line: &str| match line.contains("opérateur") {
        true => format!("{},\n", line.rsplit_once(',').unwrap().0),
        false => format!("{line}\n"),
    };
    let chats = String::from_iter(fixture.read("chats.csv").lines().map(remove_label));
    for speaker in ["opérateur", "Zebulon"] {
        let chats = chats
            .replace("opérateur", speaker)
            .replace("\nc", "\nticket-");
        fixture.write("chats.csv", chats);
        let output = save_and_compare(&fixture, "chats.csv", SUPPORT);
        let speakers = parse_column(&output, "speaker");
        for (name, predicted) in speakers.iter().zip(parse_column(&output, "predicted")) {
            assert_eq!(predicted.is_empty(), name == speaker);
        }
        let stored =
            ["model.json", "classifier.json"].map(|name| fixture.read(&format!("saved/{name}")));
        for private in ["zebulon", "ticket-", "furieux"] {
            assert!(
                !stored.concat().to_lowercase().contains(private),
                "{private}"
            );
        }
    }
}

#[test]
fn a_hub_encoder_is_named_with_its_commit_and_verified() {
    let (fixture, commit) = (create_toy_fixture(), "1".repeat(40));
    let snapshot = format!(".cache/erc/hub/org--tiny/snapshots/{commit}");
    fixture.write(".cache/erc/hub/org--tiny/refs/main", &commit);
    for path in list_files(&fixture.get_path("encoder")) {
        let name = erc_io::file_name(&path);
        fixture.write(&format!("{snapshot}/{name}"), fs::read(path).unwrap());
    }
    save_and_compare(
        &fixture,
        "chats.csv:test",
        "--encoder hf:org/tiny --support chats.csv",
    );
    let expected = [
        ".gitignore",
        "classifier.json",
        "model.json",
        "weights.safetensors",
    ];
    assert_eq!(list_saved_names(&fixture), expected);
    let card: Value = fixture.read_json("saved/model.json");
    assert_eq!(card["model"]["embeddings"], format!("hf:org/tiny@{commit}"));
    // Earlier versions accept only the format 1.
    assert_eq!(card["format"], 2);

    let tokenizer = format!("{snapshot}/tokenizer.json");
    fixture.write(&tokenizer, fixture.read(&tokenizer).replace("ravi", "rave"));
    fixture.assert_error("predict chats.csv --model saved", "is not the hf:org/tiny@");
    fixture.run_ok("predict chats.csv:test --model saved --encoder encoder");
    fixture.write(
        "saved/model.json",
        card.to_string()
            .replace("\"causal\":false", "\"causal\":true"),
    );
    fixture.assert_error("predict chats.csv --model saved", "checksum");
}

#[test]
fn a_large_local_encoder_is_named_and_its_adapter_is_copied() {
    let fixture = create_toy_fixture();
    let experiment = r#"
        data.train = "chats.csv"
        model = { embeddings = "encoder", utterance = { kind = "pretrained", lora = { rank = 2 } }, context = { kind = "none" }, head = { kind = "linear" }, crf = false }
        train = { max_epochs = 1, learning_rate = 0.01 }
    "#;
    fixture.write("study.toml", experiment);
    let tokenizer = fixture.read("encoder/tokenizer.json") + &" ".repeat(32 << 20);
    fixture.write("encoder/tokenizer.json", tokenizer);
    fixture.run_ok("train study.toml --out lora");
    let predict = "predict chats.csv:test";
    let expected = fixture.run_ok(&format!(
        "{predict} --encoder lora --support chats.csv --save saved"
    ));
    assert!(read_all_text(&fixture.get_path("saved")).len() < 1 << 20);

    fixture.run_ok("train study.toml --out lora --force --seed 9");
    assert_eq!(
        fixture.run_ok(&format!("{predict} --model saved")).stdout,
        expected.stdout
    );
    fs::rename(fixture.get_path("lora"), fixture.get_path("moved")).unwrap();
    fixture.assert_error(
        &format!("{predict} --model saved"),
        "give its path with --encoder",
    );
}

#[test]
fn a_trained_model_is_saved_with_new_labels() {
    for variant in ["Padded", "Table"] {
        let fixture = train_variant(variant);
        fixture.write(
            "new.csv",
            fixture
                .read("chats.csv")
                .replace("Joie", "Colère")
                .replace("Neutre", "Calme"),
        );
        save_and_compare(&fixture, "chats.csv:test", "--model model --causal");
        let arguments = "--model model --support new.csv --background calme";
        let expected = save_and_compare(&fixture, "chats.csv:test", arguments);
        assert_contains(&expected, "predicted,p_Calme,p_Colère\n");
        fixture.assert_error("predict --model model --save model --force", "is an input");
        fs::remove_dir_all(fixture.get_path("model")).unwrap();
        assert_eq!(
            fixture
                .run_ok("predict chats.csv:test --model saved")
                .stdout,
            expected
        );
    }
}

#[test]
fn only_a_model_is_replaced_and_only_with_force() {
    let fixture = create_toy_fixture();
    let save = format!("predict {SUPPORT} --save");
    assert_eq!(fixture.run_ok(&format!("{save} saved")).stdout, "");
    fixture.assert_error(&format!("{save} saved"), "--force");
    fixture.write("saved/notes.txt", "mine");
    fixture.assert_error(&format!("{save} saved --force"), "holds notes.txt");
    fixture.assert_error(&format!("{save} other missing.csv"), "missing.csv");
    let entries = fs::read_dir(fixture.get_path("")).unwrap();
    let names = Vec::from_iter(entries.map(|entry| erc_io::file_name(&entry.unwrap().path())));
    assert!(
        !names
            .iter()
            .any(|name| name == "other" || name.starts_with(".erc-")),
        "{names:?}"
    );
}
