//! Runs over precomputed vectors, with the files of `fixtures/vectors/make_vectors.py`.

use std::fs;

use erc_infer::Labeller;
use erc_metrics::Metric;
use erc_runs::Trainer;
use serde_json::{Value, json};

use crate::fixture::Fixture;

fn select_vectors(fixture: &Fixture, name: &str) {
    let bytes = fs::read(format!("tests/fixtures/vectors/{name}.parquet")).unwrap();
    fixture.write_file("vectors.parquet", bytes);
}

/// Its store is offline and empty, so a run that needed any embeddings would fail.
fn create_fixture(name: &str) -> Fixture {
    let mut fixture = Fixture::create_supervised();
    for split in ["train.csv", "dev.csv", "test.csv"] {
        fixture.write_file(
            split,
            fs::read(format!("tests/fixtures/vectors/{split}")).unwrap(),
        );
    }
    select_vectors(&fixture, name);
    fixture.settings = json!({
        "data": { "train": "train.csv", "dev": "dev.csv", "test": "test.csv" },
        "model": {
            "utterance": { "kind": "precomputed", "path": "vectors.parquet" },
            "context": { "kind": "none" },
            "head": { "kind": "linear" },
            "crf": false,
        },
        "train": { "max_epochs": 4, "batch_size": 2, "learning_rate": 0.05 },
    });
    fixture
}

fn create_cosmic_settings() -> Value {
    json!({ "kind": "cosmic", "projection": 6, "context": 4, "internal": 4, "external": 4, "intent": 4, "emotion": 8, "dropout": 0 })
}

/// Only a turn's own vector gives its label, so a wrong join scores about a third.
#[track_caller]
fn assert_learns(fixture: &Fixture) {
    let accuracy = fixture.train(1).unwrap().tests[0].scores[Metric::Accuracy];
    assert!(accuracy > 0.6, "{accuracy}: {}", fixture.settings);
}

#[test]
fn the_files_of_every_writer_give_the_same_run() {
    let [expected, others @ ..] = ["pandas", "polars", "polars_array", "pyarrow"]
        .map(|name| create_fixture(name).train(1).unwrap());
    assert_eq!(expected.tests[0].scores[Metric::Accuracy], 1.0);
    others
        .iter()
        .for_each(|outcome| assert_eq!(*outcome, expected));
}

#[test]
fn every_context_encoder_learns_from_them() {
    for (context, is_causal) in [
        (json!({ "kind": "bilstm", "hidden": 8 }), false),
        (json!({ "kind": "bigru", "hidden": 8 }), true),
        (
            json!({ "kind": "dialoguernn", "global": 4, "party": 8, "emotion": 8 }),
            true,
        ),
        (
            json!({ "kind": "cesta", "width": 8, "feed_forward": 8, "hidden": 8 }),
            false,
        ),
        (create_cosmic_settings(), false),
        (create_cosmic_settings(), true),
    ] {
        let mut fixture = create_fixture("pyarrow");
        fixture.settings["model"]["context"] = context;
        fixture.settings["model"]["causal"] = json!(is_causal);
        assert_learns(&fixture);
    }
}

#[test]
fn cosmic_trains_on_a_batch_of_one_turn() {
    let mut fixture = create_fixture("pyarrow");
    fixture.settings["model"]["context"] = create_cosmic_settings();
    fixture.settings["train"] = json!({ "max_epochs": 3, "batch_size": 1, "learning_rate": 0.03 });
    assert_learns(&fixture);
}

#[test]
fn every_head_learns_from_them() {
    let mut fixture = create_fixture("pandas");
    fixture.settings["data"]["pad_turns"] = json!(2);
    assert_learns(&fixture);

    let mut fixture = create_fixture("pandas");
    fixture.settings["model"]["head"] = json!({ "kind": "prototypes", "width": 16 });
    fixture.settings["episodes"] =
        json!({ "shots": 1, "queries": 1, "train": 5, "dev": 5, "test": 10 });
    fixture.settings["train"] = json!({ "max_epochs": 1 });
    assert_learns(&fixture);

    let mut fixture = create_fixture("pandas");
    fixture.settings["model"]["head"] = json!({ "kind": "logistic" });
    fixture.settings["model"]["causal"] = json!(true);
    fixture.settings["data"]["shots"] = json!(2);
    fixture.settings["train"] = json!({});
    assert_learns(&fixture);
}

#[test]
fn folds_and_further_training_corpora_keep_their_vectors() {
    let mut fixture = create_fixture("pandas");
    let chats = fixture.read_file("train.csv");
    let (first, second) = chats.split_at(chats.find("\n9,").unwrap());
    fixture.write_file("first.csv", first);
    fixture.write_file(
        "second.csv",
        ["conversation,speaker,text,label", second].concat(),
    );
    fixture.settings["data"]["train"] = json!(["first.csv", "second.csv"]);
    assert_learns(&fixture);

    fixture.settings["data"] = json!({ "train": "train.csv", "folds": 3 });
    assert_learns(&fixture);
}

#[test]
fn the_files_content_and_not_its_name_identifies_a_run() {
    let identify_run = |fixture: &Fixture| {
        let (runner, config) = (fixture.create_runner(), fixture.parse_config().unwrap());
        (
            runner.describe_config(&config).identity,
            runner.hash_inputs(&config).unwrap(),
        )
    };
    let mut fixture = create_fixture("pandas");
    let expected = identify_run(&fixture);
    fs::rename(
        fixture.get_path("vectors.parquet"),
        fixture.get_path("other.parquet"),
    )
    .unwrap();
    fixture.settings["model"]["utterance"]["path"] = json!("other.parquet");
    assert_eq!(identify_run(&fixture), expected);
    assert_ne!(identify_run(&create_fixture("polars")), expected);
}

#[test]
fn a_bad_file_is_an_error_that_names_the_row() {
    let mut fixture = create_fixture("pandas");
    for (name, expected) in [
        (
            "repeated",
            "row 2: row 1 has the same `conversation` and `turn`",
        ),
        ("turn_zero", "row 2: `turn` is not a whole number from 1"),
        (
            "ragged",
            "row 2: `vector` has 1 values, and 2 in the first row",
        ),
        ("null", "row 2: `vector` is null or empty"),
        (
            "null_value",
            "row 2: value 2 of `vector` is null, NaN, infinite",
        ),
        ("nan", "row 2: value 2 of `vector` is null, NaN, infinite"),
        (
            "overflow",
            "row 2: value 2 of `vector` is null, NaN, infinite",
        ),
        (
            "extra_turn",
            "number 1 of train.csv (train): it has 1 turns, and row 2 has its turn 2",
        ),
        (
            "missing_turn",
            "number 1 of train.csv (train): no row has its turn 1 of 1",
        ),
        (
            "missing_split",
            "number 1 of test.csv (test): no row has its `conversation`",
        ),
        ("train_only", "also another conversation with the same id"),
    ] {
        select_vectors(&fixture, name);
        fixture.assert_fails(expected);
    }
    fixture.settings["model"]["context"] = create_cosmic_settings();
    fixture.assert_fails("has no column `xIntent`");
    select_vectors(&fixture, "uneven_relations");
    fixture.assert_fails("have [1, 1, 1, 1, 2] values");
    fixture.settings["model"]["utterance"]["column"] = json!("turn");
    fixture.assert_fails("the column `turn` has the type Int64, expected a list of numbers");
    fixture.settings["model"]["utterance"]["path"] = json!("train.csv");
    fixture.assert_fails("is not a Parquet file");
}

#[test]
fn a_setting_that_acts_on_text_is_an_error() {
    for (table, key, value, expected) in [
        (
            "model",
            "embeddings",
            json!("words.vec"),
            "model.embeddings: has no effect",
        ),
        (
            "model",
            "utterance",
            json!({ "kind": "precomputed" }),
            "model.utterance.path: is required",
        ),
        (
            "model",
            "head",
            json!({ "kind": "linear", "intensity": {} }),
            "model.head: `contrastive`",
        ),
        (
            "model",
            "causal",
            json!(true),
            "model.causal: has no effect",
        ),
        (
            "data",
            "test",
            json!("test.csv:stripped"),
            "data.test: `:raw` and `:stripped`",
        ),
        (
            "train",
            "augment",
            json!({ "strip": 0.5 }),
            "train.augment: has no effect",
        ),
    ] {
        let mut fixture = create_fixture("pandas");
        fixture.settings[table][key] = value;
        fixture.assert_fails(expected);
    }
    let mut fixture = Fixture::create_supervised();
    fixture.settings["model"]["context"] = create_cosmic_settings();
    fixture.assert_fails("model.context: COSMIC reads commonsense vectors from a file");
}

#[test]
fn a_runs_model_does_not_label_new_messages() {
    let fixture = create_fixture("pandas");
    fixture.train(1).unwrap();
    let error = Labeller::load(fixture.get_path("")).err().unwrap();
    assert!(
        error.to_string().contains("cannot label new messages"),
        "{error}"
    );
}
