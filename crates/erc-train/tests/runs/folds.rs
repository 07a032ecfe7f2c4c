//! `data.folds`: cross-validation by conversation.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use erc_data::{CorpusSpec, Folds, LoadOptions, ResourceStore, Split, SplitConfig};
use erc_metrics::{ConfusionMatrix, Metric, Scores};
use erc_runs::{ModelDirectoryWriter, Trainer};
use itertools::Itertools;
use serde_json::{Value, json};

use crate::fixture::Fixture;

const CUES: [(&str, &str); 3] = [("anger", "furious"), ("joy", "glad"), ("neutral", "fine")];
const CONVERSATION_COUNT: usize = 48;

/// Conversation `i` has two turns and the account `i / 2`. The last four duplicate the first four.
fn write_chats(fixture: &Fixture) {
    let mut chats = String::from("conversation,speaker,text,label,account\n");
    for id in 0..CONVERSATION_COUNT {
        let original = id % (CONVERSATION_COUNT - 4);
        for (label, cue) in [CUES[original % 3], CUES[original / 3 % 3]] {
            let account = id / 2;
            writeln!(chats, "secret{id},A,{cue} {original},{label},{account}").unwrap();
        }
    }
    fixture.write_file("chats.csv", chats);
}

fn set_folds(mut fixture: Fixture) -> Fixture {
    write_chats(&fixture);
    fixture.settings["data"]["folds"] = json!(3);
    fixture.settings["train"]["max_epochs"] = json!(4);
    fixture
}

fn load_folds(fixture: &Fixture, corpus: &str, config: &SplitConfig, fold_count: usize) -> Folds {
    let store = ResourceStore::new(fixture.get_path("")).offline(true);
    let spec = corpus
        .parse::<CorpusSpec>()
        .unwrap()
        .resolve_path(&fixture.get_path(""));
    Folds::load(&store, &spec, &LoadOptions::default(), config, fold_count).unwrap()
}

#[test]
fn each_conversation_is_tested_once_and_stays_with_its_duplicates_and_group() {
    let fixture = set_folds(Fixture::create_supervised());
    let mut assignments = BTreeSet::new();
    for (seed, fold_count) in [(0, 2), (1, 5), (2, 5), (0, 22)] {
        let config = SplitConfig {
            by: Some("account".into()),
            seed,
            ..SplitConfig::default()
        };
        let folds = load_folds(&fixture, "chats.csv", &config, fold_count);
        let tests =
            Vec::from_iter((0..fold_count).map(|fold| folds.list_indices(fold, Split::Test)));
        assert!(
            tests
                .concat()
                .into_iter()
                .sorted()
                .eq(0..CONVERSATION_COUNT)
        );
        // The largest group has four conversations.
        let (smallest, largest) = tests.iter().map(Vec::len).minmax().into_option().unwrap();
        assert!(smallest > 0 && largest - smallest <= 4, "{tests:?}");
        for splits in &folds.splits_by_fold {
            assert!(Split::ALL.iter().all(|split| splits.contains(split)));
            assert!(splits.chunks(2).all(|pair| pair[0] == pair[1]));
            assert_eq!(splits[..4], splits[CONVERSATION_COUNT - 4..]);
        }
        assert!(assignments.insert(tests));
    }
}

#[test]
fn a_named_corpus_pools_its_splits_unless_a_suffix_names_one() {
    let fixture = Fixture::create_supervised();
    for (corpus, sources, conversation_count) in [
        (
            "sample-en",
            "sample-en:train sample-en:dev sample-en:test",
            150,
        ),
        ("sample-en:train", "sample-en:train", 90),
    ] {
        let folds = load_folds(&fixture, corpus, &SplitConfig::default(), 5);
        assert_eq!(folds.sources.iter().join(" "), sources);
        for fold in 0..5 {
            let [_, dev, test] = Split::ALL.map(|split| folds.list_indices(fold, split).len());
            assert!(test.abs_diff(conversation_count / 5) <= 2, "{test}");
            assert!((dev as f64 - 0.15 * (conversation_count - test) as f64).abs() <= 1.0);
        }
    }
}

#[test]
fn every_head_scores_the_pooled_predictions_of_each_turn() {
    let mut episodic = set_folds(Fixture::create_episodic());
    episodic.settings["episodes"] = json!({ "shots": 1, "queries": 2, "train": 5, "dev": 2 });
    episodic.settings["data"]["split"] = json!({ "dev": 0.3 });
    episodic.settings["data"]["pad_turns"] = json!(3);
    let mut logistic = set_folds(Fixture::create_supervised());
    logistic.settings["train"] = json!({});
    logistic.settings["model"]["utterance"] = json!({ "kind": "average" });
    logistic.settings["model"]["context"] = json!({ "kind": "none" });
    logistic.settings["model"]["head"] = json!({ "kind": "logistic", "examples": 0 });
    for fixture in [set_folds(Fixture::create_supervised()), episodic, logistic] {
        // The fold that tests this conversation has no training turn with its label.
        fixture.replace_in_file("chats.csv", "fine 20,neutral", "parcel 20,unique");
        let outcome = fixture.train(1).unwrap();
        outcome.validate().unwrap();
        let [test] = &outcome.tests[..] else {
            panic!("{outcome:?}")
        };
        let chats = fixture.read_file("chats.csv");
        let lines = fixture.read_file("predictions-test-1.jsonl");
        assert!(!lines.contains("secret"));
        let find_label = |name: &str| {
            outcome
                .labels
                .iter()
                .position(|label| label == name)
                .unwrap()
        };
        let mut confusion = ConfusionMatrix::new(4);
        for (index, (line, row)) in lines.lines().zip_eq(chats.lines().skip(1)).enumerate() {
            let line: Value = serde_json::from_str(line).unwrap();
            assert_eq!(line["conversation_number"], index / 2 + 1);
            let counts = line["predicted"].as_object().unwrap();
            let (predicted, count) = counts.iter().exactly_one().ok().unwrap();
            assert_eq!(count, 1);
            confusion.add(
                find_label(row.split(',').nth(3).unwrap()),
                find_label(predicted),
            );
        }
        assert_eq!(test.confusion, confusion);
        assert_eq!(test.scores, Scores::new(&confusion, &[2]));
        assert!(test.scores[Metric::Accuracy] > 0.8, "{outcome:?}");
        assert_eq!(
            test.conversations.parse_entries(4).unwrap().len(),
            CONVERSATION_COUNT
        );
    }
}

#[test]
fn the_labels_of_a_test_fold_do_not_affect_its_model() {
    let mut fixture = set_folds(Fixture::create_supervised());
    fixture.settings["train"] =
        json!({ "max_epochs": 2, "tune_prior": true, "class_weights": "balanced" });
    let train_and_read_models = || {
        fixture.train(1).unwrap();
        // The card has the prior's offsets and the weights' checksum.
        [1, 2].map(|fold| fs::read(fixture.get_path(&format!("fold-{fold}/model.json"))).unwrap())
    };
    let expected = train_and_read_models();
    // Swapping the labels within a conversation keeps the stratification, and so the folds.
    let folds = load_folds(&fixture, "chats.csv", &SplitConfig::default(), 3);
    let chats = fixture.read_file("chats.csv");
    let mut rows = Vec::from_iter(chats.lines().map(|line| Vec::from_iter(line.split(','))));
    for index in folds
        .list_indices(0, Split::Test)
        .into_iter()
        .filter(|&index| index > 2)
    {
        let [first, second] = [2 * index + 1, 2 * index + 2];
        (rows[first][3], rows[second][3]) = (rows[second][3], rows[first][3]);
    }
    fixture.write_file("chats.csv", rows.iter().map(|row| row.join(",")).join("\n"));
    let actual = train_and_read_models();
    assert!(actual[0] == expected[0] && actual[1] != expected[1]);
}

#[test]
fn a_validation_only_run_has_the_same_folds_and_no_test_score() {
    let fixture = set_folds(Fixture::create_supervised());
    let (runner, mut config) = (fixture.create_runner(), fixture.parse_config().unwrap());
    let test_sets = runner.describe_config(&config).test_sets;
    assert!(
        test_sets[0].ends_with("chats.csv (cross-validated)"),
        "{test_sets:?}"
    );
    let expected = fixture.train(1).unwrap().dev;

    runner.remove_test_sets(&mut config);
    assert!(runner.describe_config(&config).test_sets.is_empty());
    let writer = ModelDirectoryWriter::create(&fixture.get_path("run"), false).unwrap();
    let context = writer.create_context(1, None, 2);
    let outcome = runner.execute_run(&config, &context, &mut |_| {}).unwrap();
    assert!(outcome.tests.is_empty());
    assert_eq!(outcome.dev.confusion, expected.confusion);
    let result = runner.train_standalone_model(&config, &context, &mut |_| {});
    assert!(result.unwrap_err().to_string().contains("only `erc sweep`"));
}

#[test]
fn outside_predictions_are_scored_on_the_exported_folds() {
    let mut fixture = Fixture::create_episodic();
    // The ids restart in each stored split.
    let mut chats = String::from("conversation,speaker,text,label,split\n");
    for (index, split) in (0..12).zip(["train", "test"].iter().cycle()) {
        let (label, cue) = CUES[index % 3];
        writeln!(chats, "{},A,{cue} {index},{label},{split}", index / 2).unwrap();
    }
    fixture.write_file("chats.csv", chats);
    fixture.settings["data"]["folds"] = json!(3);
    fixture.settings["episodes"] = json!({});
    fixture.settings["predictions"] = json!("mine.csv");
    let (runner, config) = (fixture.create_runner(), fixture.parse_config().unwrap());
    let mut predictions = String::from("conversation,turn,predicted\n");
    for role in ["fold-1-test", "fold-2-test", "fold-3-test"] {
        for chat in runner
            .load_run_split(&config, 1, role)
            .unwrap()
            .conversations
        {
            writeln!(
                predictions,
                "{},1,{}",
                chat.id,
                chat.turns[0].label.as_ref().unwrap()
            )
            .unwrap();
        }
    }
    assert!(predictions.contains("test:0,"), "{predictions}");
    fixture.write_file("mine.csv", predictions);
    let test = &fixture.train(1).unwrap().tests[0];
    assert_eq!(
        (test.confusion.total_count(), test.scores[Metric::Accuracy]),
        (12, 1.0)
    );
    for role in ["train", "fold-0-train", "fold-4-dev"] {
        let error = runner.load_run_split(&config, 1, role).unwrap_err();
        assert!(error.to_string().contains("N from 1 to 3"), "{error}");
    }
}

#[test]
fn settings_that_conflict_with_folds_are_errors() {
    for (key, value, expected) in [
        ("folds", json!(1), "data.folds: must be from 2 to 100"),
        ("folds", json!(45), "44 indivisible groups"),
        ("test", json!("sample-en"), "data.test: has no effect"),
        ("dev", json!("sample-en"), "data.dev: has no effect"),
        (
            "split",
            json!({ "test": 0.2 }),
            "data.split.test: has no effect",
        ),
        (
            "split",
            json!({ "dev": 0 }),
            "data.split.dev: must be above 0",
        ),
        (
            "split",
            json!({ "by": "absent" }),
            "no column named `absent`",
        ),
        ("subsample", json!(90), "cannot draw `data.subsample`"),
    ] {
        let mut fixture = set_folds(Fixture::create_supervised());
        fixture.settings["data"][key] = value;
        fixture.assert_fails(expected);
    }
}
