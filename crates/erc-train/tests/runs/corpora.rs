//! Several training corpora, and the lines that corpora share. The text is model-written and
//! model-labelled, in the files of MELD and EmoryNLP.

use std::fs;

use erc_runs::{InputHashes, Outcome, Trainer};
use erc_train::Config;
use serde_json::{Value, json};

use crate::fixture::{Fixture, count_gold_labels};

/// MELD's test dialogue 0 is EmoryNLP's first training scene, with other typography and turns.
fn create_fixture(data: Value) -> Fixture {
    let mut fixture = Fixture::create_supervised();
    fixture.settings["data"] = data;
    fixture.settings["train"]["max_epochs"] = json!(1);
    for directory in ["meld", "emorynlp"] {
        fs::create_dir(fixture.get_path(directory)).unwrap();
    }
    let copied = "Where’s the van?,A,anger,0,0\nI parked it here.,A,anger,0,1\n\
                  Towed.,B,neutral,0,2\nAgain?,A,anger,0,3\nYes—at noon.,B,neutral,0,4\n";
    for (split, extra_rows) in [("train", ""), ("dev", ""), ("test", copied)] {
        let rows = format!(
            "Utterance,Speaker,Emotion,Dialogue_ID,Utterance_ID\n{extra_rows}\
             Hi.,A,neutral,1,0\nglad {split},B,joy,1,1\nfurious,A,anger,1,2\n"
        );
        fixture.write_file(&format!("meld/{split}_sent_emo.csv"), rows);
    }
    let copied = "A\tWhere's the van? I parked it here.\tMad\nB\tTowed.\tNeutral\n\
                  A\tAgain?!\tMad\nB\tYes, at noon.\tNeutral\n\n";
    for (split, extra_rows) in [("train", copied), ("dev", ""), ("test", "")] {
        let rows = format!(
            "{extra_rows}A\tHi.\tNeutral\nB\t{split} glad\tJoyful\nA\tfurious\tMad\nB\tfine\tPeaceful\n"
        );
        fixture.write_file(&format!("emorynlp/EMORY_{split}.txt"), rows);
    }
    fixture
}

fn list_training_notes(outcome: &Outcome) -> Vec<&str> {
    let notes = outcome.notes.iter();
    Vec::from_iter(notes.filter_map(|note| note.strip_prefix(Outcome::TRAINING_DATA_PREFIX)))
}

fn hash_inputs(fixture: &Fixture) -> InputHashes {
    let config = fixture.parse_config().unwrap();
    fixture.create_runner().hash_inputs(&config).unwrap()
}

#[test]
fn the_first_corpus_gives_the_labels_and_the_evaluation_sets() {
    let mut fixture = create_fixture(json!({ "train": ["meld", "emorynlp"] }));
    let outcome = fixture.train(1).unwrap();
    assert_eq!(outcome.labels, ["anger", "joy", "neutral"]);
    assert_eq!(count_gold_labels(&outcome), [4, 1, 3]);
    assert_eq!(outcome.training.utterance_count, 3 + 4);
    let expected = [
        "meld (train) and emorynlp (train)",
        "in emorynlp (train), read joyful as joy, mad as anger; ignored peaceful",
        "1 of 2 conversations of emorynlp (train), with 4 turns, share lines with meld:test and are left out",
    ];
    assert_eq!(list_training_notes(&outcome), expected);

    // A label that is scored is kept.
    fixture.settings["data"]["test"] = json!("emorynlp");
    let outcome = fixture.train(1).unwrap();
    assert_eq!(outcome.labels, ["anger", "joy", "neutral", "peaceful"]);
    assert_eq!(count_gold_labels(&outcome), [1, 1, 1, 1]);
}

#[test]
fn a_label_map_applies_to_every_split_of_its_corpus_alone() {
    let labels = json!({ "Peaceful": "joy", "neutral": false });
    let train = json!(["meld", { "corpus": "emorynlp", "labels": labels }]);
    let fixture = create_fixture(json!({ "train": train, "test": "emorynlp" }));
    let outcome = fixture.train(1).unwrap();
    assert_eq!(outcome.labels, ["anger", "joy", "neutral"]);
    assert_eq!(count_gold_labels(&outcome), [1, 2, 0]);
}

#[test]
fn a_single_corpus_is_stored_as_a_string_in_every_form() {
    for train in [json!("meld"), json!(["meld"]), json!({ "corpus": "meld" })] {
        let fixture = create_fixture(json!({ "train": train }));
        let config = fixture.parse_config().unwrap();
        let description = fixture.create_runner().describe_config(&config);
        assert_eq!(json!(config)["data"]["train"], "meld");
        assert_eq!(description.config["data"]["train"], "meld");
        assert_eq!(description.identity["data"], Value::Null);
    }
}

#[test]
fn a_validation_only_run_leaves_out_the_same_copies() {
    let fixture = create_fixture(
        json!({ "train": "emorynlp", "test": "meld", "labels": { "mad": "anger", "joyful": "joy" } }),
    );
    let (runner, mut config) = (fixture.create_runner(), fixture.parse_config().unwrap());
    runner.remove_test_sets(&mut config);
    // A worker process receives the configuration as JSON.
    let config: Config = serde_json::from_value(json!(config)).unwrap();
    let mut expected = hash_inputs(&fixture);
    expected.remove("data.test-1");
    assert_eq!(runner.hash_inputs(&config).unwrap(), expected);
    let stored = runner.describe_config(&config).config;
    assert_eq!(stored["data"]["unscored_tests"], Value::Null);
    assert_eq!(fixture.train(1).unwrap().training.utterance_count, 4);
}

#[test]
fn copies_that_stay_in_training_are_counted_or_not_scored() {
    let mut fixture = create_fixture(json!({ "train": ["meld", "emorynlp"], "keep_copies": true }));
    let outcome = fixture.train(1).unwrap();
    assert_eq!(outcome.training.utterance_count, 3 + 8);
    let expected =
        "5 of 8 turns of meld:test have a copy in emorynlp (train), which inflates their scores";
    assert_eq!(list_training_notes(&outcome)[2], expected);

    fixture.settings["data"] = json!({ "train": ["meld", "emorynlp"], "test": "meld:unseen" });
    let outcome = fixture.train(1).unwrap();
    assert_eq!(outcome.training.utterance_count, 3 + 8);
    assert_eq!(count_gold_labels(&outcome), [1, 1, 1]);
}

#[test]
fn a_second_table_loses_its_duplicates_of_the_test_set() {
    let fixture =
        create_fixture(json!({ "train": ["a.csv", "b.csv"], "dev": "c.csv", "test": "c.csv" }));
    fixture.write_file("a.csv", "text,label\nglad,joy\nfine,neutral\n");
    fixture.write_file("b.csv", "text,label\nso glad,joy\nFine today.,neutral\n");
    fixture.write_file("c.csv", "text,label\nfine today,neutral\nglad today,joy\n");
    assert_eq!(fixture.train(1).unwrap().training.utterance_count, 3);
}

#[test]
fn invalid_lists_are_errors() {
    let all_ignored = json!({ "joyful": false, "mad": false, "neutral": false });
    for (data, expected) in [
        (json!({ "train": [] }), "needs at least one corpus"),
        (json!({ "train": ["meld", "meld"] }), "names a corpus twice"),
        (
            json!({ "train": [{ "name": "meld" }] }),
            "unknown field `name`",
        ),
        (
            json!({ "train": ["meld", "meld:dev"] }),
            "meld:dev holds the very conversations",
        ),
        (
            json!({ "train": "meld", "keep_copies": true }),
            "`data.keep_copies` has no effect",
        ),
        (
            json!({ "train": "meld", "unscored_tests": ["meld"] }),
            "is internal",
        ),
        (
            json!({ "train": { "corpus": "meld", "labels": { "mad": "anger" } } }),
            "names `mad`, but the labels are anger, joy, neutral",
        ),
        (
            json!({ "train": ["meld", { "corpus": "emorynlp", "labels": all_ignored }] }),
            "emorynlp (train) has no label to train on",
        ),
    ] {
        create_fixture(data).assert_fails(expected);
    }
}
