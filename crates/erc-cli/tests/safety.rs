//! No command loses a user's work, leaks an identifier, or uses a corrupt file.

mod common;
#[allow(dead_code, reason = "only the fixture is used")]
#[path = "labelling/toy_data.rs"]
mod toy_data;

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use common::{Fixture, assert_contains, parse_rows};
use serde_json::Value;
use toy_data::{create_toy_fixture, read_all_text};

const PREDICT: &str = "predict --encoder encoder --support chats.csv chats.csv";
const TRAIN: &str = "train study.toml --devices cpu --out model";
const SWEEP: &str = "sweep study.toml --devices cpu";
const ID_PREFIX: &str = "customer@example.org/T-";
const EXPERIMENT: &str = r#"
seeds = [1]
data.train = "chats.csv"
model = { embeddings = "encoder", utterance = { kind = "pretrained" }, context = { kind = "none" }, head = { kind = "linear" }, crf = false }
train = { max_epochs = 1 }
"#;

fn create_project() -> Fixture {
    let fixture = create_toy_fixture();
    let chats = fixture.read("chats.csv");
    fixture.write("chats.csv", chats.replace("\nc", &format!("\n{ID_PREFIX}")));
    fixture.write("study.toml", EXPERIMENT);
    fixture
}

fn get_run_directory(fixture: &Fixture) -> String {
    let ids = fixture.read_column("results/study/runs.csv", "run");
    format!("results/runs/{}", ids[0])
}

fn zero_tail(fixture: &Fixture, name: &str) {
    let mut bytes = fs::read(fixture.get_path(name)).unwrap();
    let start = bytes.len() - 4096;
    bytes[start..].fill(0);
    fixture.write(name, bytes);
}

#[test]
fn an_edited_output_is_replaced_only_with_force() {
    let fixture = create_project();
    for (command, name) in [
        (&*format!("{PREDICT} -o loop.csv"), "loop.csv"),
        ("init", "experiment.toml"),
        ("inspect chats.csv --plots plots", "plots/balance.svg"),
        (TRAIN, "model/scores.json"),
    ] {
        fixture.run_ok(command);
        fixture.write(name, "edited");
        let error = fixture.run_err(command).stderr;
        assert_contains(&error, "--force");
        assert_eq!(error.lines().count(), 1, "{error}");
        assert_eq!(fixture.read(name), "edited");
        fixture.run_ok(&format!("{command} --force"));
        assert_ne!(fixture.read(name), "edited");
    }
    fixture.assert_error(&format!("{PREDICT} -o chats.csv --force"), "is an input");
    fixture.write("model/notes.txt", "edited");
    fixture.assert_error(&format!("{TRAIN} --force"), "holds notes.txt");
}

#[test]
fn a_labelled_copy_is_no_more_readable_than_its_input() {
    let fixture = create_project();
    let set_mode = |name, mode| {
        fs::set_permissions(fixture.get_path(name), Permissions::from_mode(mode)).unwrap()
    };
    let label_and_get_mode = || {
        fixture.run_ok(&format!("{PREDICT} -o out.csv --force"));
        let metadata = fixture.get_path("out.csv").metadata().unwrap();
        metadata.permissions().mode() & 0o777
    };
    set_mode("chats.csv", 0o400);
    assert_eq!(label_and_get_mode(), 0o600);
    set_mode("chats.csv", 0o640);
    set_mode("out.csv", 0o666);
    assert_eq!(label_and_get_mode(), 0o640);
}

#[test]
fn runs_and_models_hold_no_conversation_id_and_join_to_the_input() {
    let fixture = create_project();
    for command in [TRAIN, SWEEP] {
        let output = fixture.run_ok(command);
        assert!(!(output.stdout + &output.stderr).contains(ID_PREFIX));
    }
    for directory in ["model", "results"] {
        assert!(!read_all_text(&fixture.get_path(directory)).contains(ID_PREFIX));
    }
    let labelled = fixture
        .run_ok("predict --model model chats.csv:test")
        .stdout;
    let join = "score model/predictions-test-1.jsonl --join chats.csv";
    let [expected, actual] = [labelled, fixture.run_ok(join).stdout].map(|csv| {
        let columns = ["conversation", "speaker", "text", "label", "predicted"];
        let rows = parse_rows(&csv.to_lowercase());
        Vec::from_iter(rows.iter().map(|row| columns.map(|name| row[name].clone())))
    });
    assert!(!actual.is_empty());
    assert_eq!(actual, expected);

    let chats = fixture.read("chats.csv");
    fixture.write("chats.csv", chats.replace("ravi", "content"));
    fixture.assert_error(join, "content hash");
}

#[test]
fn a_corrupt_model_is_rejected_as_a_model_and_as_an_encoder() {
    let fixture = create_project();
    fixture.run_ok(TRAIN);
    let (predict, card) = (
        "predict --model model chats.csv",
        fixture.read("model/model.json"),
    );
    fixture.write("model/model.json", card.replace("Joie", "Joif"));
    fixture.assert_error(predict, "checksum");
    fixture.write("model/model.json", card);
    zero_tail(&fixture, "model/weights.safetensors");
    fixture.assert_error(predict, "checksum");
    fixture.assert_error(
        "predict chats.csv --support chats.csv --encoder model",
        "checksum",
    );
}

#[test]
fn a_sweep_shares_no_corrupt_weights_and_reads_no_corrupt_record() {
    let fixture = create_project();
    fixture.run_ok(SWEEP);
    let directory = get_run_directory(&fixture);
    let sweep_other_test = |name| {
        fixture
            .run_ok(&format!("{SWEEP} --set data.test={name}"))
            .stderr
    };
    zero_tail(&fixture, &format!("{directory}/weights.safetensors"));
    assert!(!sweep_other_test("chats.csv:dev").contains("the weights are those of"));
    assert_contains(
        &sweep_other_test("chats.csv:train"),
        "the weights are those of",
    );

    let path = format!("{directory}/record.json");
    let record = fixture.read(&path);
    fixture.write(&path, record.replace("\"steps\":", "\"steps\":1"));
    fixture.assert_error("report study.toml", "checksum");
}

#[test]
fn a_file_error_has_no_debug_text() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("weights.safetensors");
    let read_error = || format!("{:#}", erc_models::Snapshot::read(&path).err().unwrap());
    assert!(read_error().ends_with("safetensors: No such file or directory (os error 2)"));
    fs::write(&path, "short").unwrap();
    assert!(read_error().ends_with("is not a valid safetensors file"));
}

#[test]
fn escape_codes_are_escaped_in_errors_and_exact_in_redirected_csv() {
    let fixture = Fixture::with_file("chats.csv", "text\nhello \x1b[2J there\n");
    fixture.assert_stdout("artifacts chats.csv --rows", "hello \x1b[2J there");
    fixture.assert_error("inspect missing\x1b[2J.csv", r"missing\x1b[2J.csv");
}

#[test]
fn a_free_text_prediction_is_wrong_and_adds_no_class() {
    let predictions = include_str!("fixtures/free_text_predictions.csv");
    for text in ["Probably joy or relief".to_owned(), "word ".repeat(20)] {
        let predictions = predictions.replace("Probably joy or relief", &text);
        let fixture = Fixture::with_file("p.csv", &predictions);
        let scores: Value = fixture.run_ok("score p.csv --json").stdout.parse().unwrap();
        for (key, expected) in [
            ("accuracy", 0.75),
            ("macro_f1", 0.8333),
            ("emotion_macro_f1", 0.7778),
            ("unknown", 2.0),
        ] {
            assert!(
                (scores[key].as_f64().unwrap() - expected).abs() < 1e-4,
                "{scores}"
            );
        }
        assert!(!fixture.run_ok("score p.csv").stdout.contains("cannot"));
    }
}
