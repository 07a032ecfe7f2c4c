//! `train`, and `predict --model`.

use std::fs;

use serde_json::Value;

use crate::common::{Fixture, assert_contains, parse_column};
use crate::toy_data::{compute_accuracy, create_toy_fixture, read_all_text};

const EXPERIMENT: &str = r#"
data.train = "chats.csv"
model = { embeddings = "words.vec", utterance = { kind = "cnn", filters = 8 }, context = { kind = "bilstm", hidden = 8 } }

[[variant]]
name = "Prototypes"
model.head = { kind = "prototypes", width = 16 }
episodes = { shots = 2, queries = 2, train = 20, dev = 5, test = 5 }
train = { max_epochs = 3, learning_rate = 0.02 }

[[variant]]
name = "Padded"
data.pad_turns = 4
model.head = { kind = "prototypes", width = 16 }
episodes = { shots = 2, queries = 2, train = 20, dev = 5, test = 5 }
train = { max_epochs = 3, learning_rate = 0.02 }

[[variant]]
name = "Table"
model = { embeddings = "encoder", head = { kind = "linear" } }
train = { max_epochs = 4, learning_rate = 0.02 }

[[variant]]
name = "FineTuned"
model = { embeddings = "encoder", utterance = { kind = "pretrained" }, head = { kind = "linear" }, crf = false }
train = { max_epochs = 6, learning_rate = 0.02, pretrained_learning_rate = 0.01 }

[[variant]]
name = "LoRA"
model = { embeddings = "encoder", utterance = { kind = "pretrained", pooling = "mean", lora = { rank = 2 } }, head = { kind = "linear" }, crf = false }
train = { max_epochs = 6, learning_rate = 0.02 }

[[variant]]
name = "Windows"
model = { embeddings = "encoder", utterance = { kind = "pretrained", window = 12, pooling = "mean", speakers = true }, head = { kind = "linear" }, crf = false }
train = { max_epochs = 6, learning_rate = 0.02, pretrained_learning_rate = 0.01, tune_prior = true }

[[variant]]
name = "FrozenWindows"
model = { embeddings = "encoder", utterance = { kind = "frozen", window = 12 }, head = { kind = "linear" }, crf = false }
train = { max_epochs = 12, learning_rate = 0.02 }

[[variant]]
name = "KET"
model = { utterance = { kind = "ket", width = 8 }, knowledge = { graph = "edges.tsv", affect = "affect.txt" }, head = { kind = "linear" } }
train = { max_epochs = 4, learning_rate = 0.02 }

[[variant]]
name = "Frozen"
model = { embeddings = "encoder", utterance = { kind = "frozen" }, context = { kind = "none" }, head = { kind = "logistic" }, crf = false }
"#;

fn create_experiment() -> Fixture {
    let fixture = create_toy_fixture();
    fixture.write("study.toml", EXPERIMENT);
    fixture
}

pub fn train_variant(variant: &str) -> Fixture {
    let fixture = create_experiment();
    let arguments = format!("train study.toml --only {variant} --out model");
    fixture.assert_stdout(&arguments, "emotion_micro_f1");
    fixture
}

/// The record of each test turn that the run in `directory` stored.
fn read_test_turns(fixture: &Fixture, directory: &str) -> Vec<Value> {
    let lines = fixture.read(&format!("{directory}/predictions-test-1.jsonl"));
    Vec::from_iter(lines.lines().map(|line| line.parse().unwrap()))
}

/// Asserts that `csv` has the labels that the run in `directory` predicted for its test set.
#[track_caller]
fn assert_run_predictions(csv: &str, fixture: &Fixture, directory: &str) {
    let get_label = |turn: &Value| turn["predicted"].as_object()?.keys().next().cloned();
    let turns = read_test_turns(fixture, directory);
    let expected = turns.iter().map(get_label).collect();
    let metadata = fixture.read(&format!("{directory}/model.json"));
    assert_eq!(Some(parse_lowercase_labels(csv)), expected, "{metadata}");
}

fn parse_lowercase_labels(csv: &str) -> Vec<String> {
    parse_column(&csv.to_lowercase(), "predicted")
}

#[test]
fn a_model_gives_its_own_test_predictions_on_another_machine() {
    let variants = "Prototypes Padded Table FineTuned LoRA Windows FrozenWindows KET Frozen";
    for variant in variants.split(' ') {
        let (source, destination) = (train_variant(variant), Fixture::new());
        for name in ["model", "chats.csv"] {
            fs::rename(source.get_path(name), destination.get_path(name)).unwrap();
        }
        let model_text = read_all_text(&destination.get_path("model"));
        assert!(!model_text.contains(source.get_path("").to_str().unwrap()));
        drop(source);
        let output = destination.run_ok("predict --model model chats.csv:test");
        assert_run_predictions(&output.stdout, &destination, "model");
        let accuracy = compute_accuracy(&output.stdout);
        assert!(accuracy > 0.7, "{variant}: {accuracy}");
    }
}

#[test]
fn a_fine_tuned_model_is_an_encoder_for_others() {
    let fixture = train_variant("Windows");
    let predict_joy = |encoder| {
        let arguments =
            format!("predict chats.csv:test --support chats.csv:train --encoder {encoder}");
        parse_column(&fixture.run_ok(&arguments).stdout, "p_Joie")
    };
    assert_ne!(predict_joy("model"), predict_joy("encoder"));
    // With a negligible learning rate, the fine-tuned encoder equals the original.
    let setting = "train.pretrained_learning_rate=1e-30";
    fixture.run_ok(&format!(
        "train study.toml --only FineTuned --out unchanged --set {setting}"
    ));
    assert_eq!(predict_joy("unchanged"), predict_joy("encoder"));

    fixture.run_ok("train study.toml --only Frozen --out second --set model.embeddings=model");
    fs::remove_dir_all(fixture.get_path("model")).unwrap();
    let output = fixture.run_ok("predict --model second chats.csv:test");
    assert_run_predictions(&output.stdout, &fixture, "second");
    let output = fixture.run_err("predict chats.csv --support chats.csv --encoder second");
    assert_contains(&output.stderr, "no fine-tuned encoder");
}

#[test]
fn a_model_with_adapters_is_an_encoder_for_others() {
    let fixture = train_variant("LoRA");
    let predict_joy = |arguments: &str| {
        let output = fixture.run_ok(&format!("predict chats.csv:test {arguments}"));
        parse_column(&output.stdout, "p_Joie")
    };
    let support = "--support chats.csv:train --precision fp32 --encoder";
    let expected = predict_joy(&format!("{support} model"));
    assert_ne!(expected, predict_joy(&format!("{support} encoder")));

    fixture.run_ok("train study.toml --only Frozen --out second --set model.embeddings=model");
    fs::remove_dir_all(fixture.get_path("model")).unwrap();
    assert_eq!(predict_joy("--model second"), expected);
    fs::remove_file(fixture.get_path("second/embeddings/adapter-1.safetensors")).unwrap();
    let output = fixture.run_err("predict chats.csv --model second");
    assert_contains(&output.stderr, "copy the model directory again");
}

#[test]
fn a_model_takes_new_labels_and_new_words() {
    for variant in ["Prototypes", "Table"] {
        let fixture = train_variant(variant);
        let chats = fixture.read("chats.csv");
        fixture.write(
            "renamed.csv",
            chats.replace("Colère", "Rage").replace("Joie", "Élan"),
        );
        let output =
            fixture.run_ok("predict --model model --support renamed.csv:train renamed.csv:test");
        assert!(compute_accuracy(&output.stdout) > 0.8, "{variant}");
        assert_contains(&output.stderr, "Cross-validated");
    }
    let fixture = train_variant("Prototypes");
    fixture.write("new.csv", "text\nfurieux furieux\nLIVIDE livide\nzzz zzz\n");
    let output = fixture.run_ok("predict --model model new.csv");
    let probabilities = parse_column(&output.stdout, "p_Colère");
    assert!(probabilities[0] == probabilities[1] && probabilities[0] != probabilities[2]);
    fixture.write("unknown.csv", "text\nzzz\n");
    fixture.run_ok("predict --model model unknown.csv");
}

#[test]
fn a_sweeps_run_is_a_model_once_its_embeddings_are_found() {
    let fixture = create_experiment();
    fixture.run_ok("sweep study.toml --only Table --only Prototypes");
    let runs = fixture.read_column("results/study/runs.csv", "run");
    let runs: Vec<_> = runs
        .iter()
        .filter(|id| !id.is_empty())
        .map(|id| format!("results/runs/{id}"))
        .collect();
    let [prototypes, table] =
        [0, 1].map(|index| format!("predict chats.csv:test --model {}", runs[index]));
    fixture.assert_error(&table, "give its path with --encoder");
    let output = fixture.run_ok(&format!("{table} --encoder encoder"));
    assert_run_predictions(&output.stdout, &fixture, &runs[1]);
    let arguments = format!("{prototypes} --encoder words.vec");
    fixture.assert_error(&arguments, "no prototypes of its own");
}

#[test]
fn training_overwrites_nothing_and_a_failed_run_leaves_no_file() {
    let fixture = train_variant("Frozen");
    let count_entries = || fs::read_dir(fixture.get_path("")).unwrap().count();
    let expected_count = count_entries();
    fixture.assert_error("train study.toml --out model", "--force");
    fixture
        .run_err("train study.toml --only Prototypes --out other --set train.learning_rate=1e30");
    fixture.run_err("predict --model model chats.csv -o model/predictions-dev.jsonl");
    assert_eq!(count_entries(), expected_count);
}

#[test]
fn a_corrupt_model_is_rejected() {
    let fixture = train_variant("Prototypes");
    let assert_rejected =
        |expected| fixture.assert_error("predict --model model chats.csv", expected);
    for name in [
        "model.json",
        "weights.safetensors",
        "classifier.json",
        "embeddings/words.vec",
    ] {
        let path = fixture.get_path("model").join(name);
        let original = fs::read(&path).unwrap();
        for length in [0, original.len() / 2, original.len() - 2] {
            fs::write(&path, &original[..length]).unwrap();
            assert_rejected(name.split('/').next().unwrap());
        }
        fs::write(&path, original).unwrap();
    }
    // Without its checksum, as an earlier version wrote it.
    let metadata = fixture
        .read("model/model.json")
        .replace("content_crc32", "unused");
    for (from, to, expected) in [
        (r#""format": 1"#, r#""format": 3"#, "its format is 3"),
        (r#""hidden": 8"#, r#""hidden": 9"#, "do not fit"),
        (r#""joie","#, "", "expected 2"),
    ] {
        fixture.write("model/model.json", metadata.replace(from, to));
        assert_rejected(expected);
    }
}

#[test]
fn a_message_reaches_no_record_table_log_or_error() {
    const MARKER: &str = "ZQXJ4471";
    let fixture = create_experiment();
    let chats = fixture.read("chats.csv");
    let chats = chats
        .replace("merci", &format!("merci {MARKER}"))
        .replace("visiteur", &format!("M. {MARKER}"));
    fixture.write("chats.csv", &chats);
    fixture.write(
        "ragged.csv",
        format!("{chats}c1,a,{MARKER},b,{MARKER},{MARKER}\n"),
    );
    fixture.write("headless.csv", format!("1,{MARKER}\n2,{MARKER}\n"));
    fixture.write(
        "broken.jsonl",
        format!("{{\"text\": \"a\"}}\n{{\"text\": {MARKER}}}\n"),
    );
    fixture.write("long.csv", format!("text\n{}\n", MARKER.repeat(10_000)));

    fixture.write(
        "swapped.csv",
        format!("label,text\n{},Joie\n", format!("{MARKER} ").repeat(6)),
    );

    let mut all_output = String::new();
    let predict = "predict --encoder encoder --support chats.csv";
    for arguments in [
        "sweep study.toml --only Prototypes --only Frozen",
        "train study.toml --out model",
        "inspect chats.csv --plots results/plots",
        "inspect chats.csv --json",
        &format!("{predict} chats.csv -o out.csv"),
        "score out.csv",
    ] {
        let output = fixture.run_ok(arguments);
        all_output += &(output.stdout + &output.stderr);
    }
    let collect_error = |arguments: &str| fixture.run_err(arguments).stderr;
    for file in ["ragged.csv", "headless.csv", "broken.jsonl", "long.csv"] {
        all_output += &collect_error(&format!("{predict} {file}"));
        all_output += &collect_error(&format!("inspect {file}"));
    }
    all_output += &collect_error(&format!("{predict} chats.csv --column order=text"));
    all_output += &collect_error("inspect swapped.csv");
    let paths = ["results", "model", ".cache"].map(|name| fixture.get_path(name));
    all_output.extend(paths.map(|path| read_all_text(&path)));
    assert!(!all_output.to_uppercase().contains(MARKER));
    assert_contains(&read_all_text(&fixture.get_path("out.csv")), MARKER);
}

#[test]
fn a_model_stores_its_columns_split_and_background() {
    let fixture = create_experiment();
    let chats = fixture.read("chats.csv");
    fixture.write(
        "chats.csv",
        chats
            .replace("conversation,", "ticket,")
            .replace("Neutre", "Calme"),
    );
    fixture.run_ok(
        "train study.toml --only Frozen --out model --set data.columns.conversation=ticket \
         --set data.split.seed=3 --set data.background=['calme']",
    );

    let output = fixture.run_ok("predict --model model --support chats.csv:train chats.csv:test");
    let joined = fixture.run_ok("score model/predictions-test-1.jsonl --join chats.csv");
    assert_eq!(
        parse_column(&joined.stdout, "conversation"),
        parse_column(&output.stdout, "ticket")
    );
    assert_contains(&output.stderr, "with seed 3");
    assert_contains(&output.stderr, "background;");
}

#[test]
fn test_conversations_that_were_trained_on_are_counted() {
    let fixture = create_experiment();
    let chats = fixture.read("chats.csv");
    fixture.write("more.csv", format!("{chats}new,a,ravi,Joie\n"));
    let arguments = "train study.toml --only Frozen --out model --set data.test=more.csv";
    fixture.assert_log(
        arguments,
        "56 of 81 conversations have a duplicate in training",
    );
}

#[test]
fn a_model_json_without_the_optional_fields_opens() {
    let fixture = train_variant("Prototypes");
    let predicted =
        || parse_lowercase_labels(&fixture.run_ok("predict --model model chats.csv").stdout);
    let expected = predicted();
    let mut metadata: Value = fixture.read_json("model/model.json");
    for (table, later_keys) in [
        (
            "",
            &["spellings", "precision", "columns", "split", "offsets"][..],
        ),
        ("", &["weights_crc32", "content_crc32"]),
        ("/framing", &["names_speakers"]),
        ("/model", &["knowledge"]),
        ("/model/utterance", &["dropout", "projection"]),
        ("/model/context", &["layers", "dropout"]),
    ] {
        let table = metadata
            .pointer_mut(table)
            .unwrap()
            .as_object_mut()
            .unwrap();
        assert!(later_keys.iter().all(|&key| table.remove(key).is_some()));
    }
    fixture.write("model/model.json", metadata.to_string());
    assert_eq!(predicted(), expected);
}
