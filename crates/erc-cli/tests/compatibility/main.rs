//! The current code reads the files that commit afcbe2b wrote. See `fixtures/afcbe2b/generate.sh`.

#[path = "../common/mod.rs"]
mod common;
mod corruption;
mod release;

use erc_report::Baseline;
use erc_runs::Store;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::common::{assert_contains, parse_rows};
use crate::release::{BASELINE, RUNS, copy_release_files, load_results};

#[test]
fn records_open_without_losing_a_field() {
    let fixture = copy_release_files();
    // This record is older still, and lacks the keys that were added last.
    let oldest_id = "c0cd0e718e5bc6dd";
    let oldest_json = include_str!("../fixtures/record-format-1.json");
    fixture.write(
        &format!("results/runs/{oldest_id}/record.json"),
        oldest_json,
    );
    let ids = fixture.read_column(RUNS, "run");
    assert_eq!(ids.len(), 7);
    let store = Store::new(fixture.get_path("results"));
    for id in ids.iter().map(String::as_str).chain([oldest_id]) {
        let record = store.load_record(id).unwrap().unwrap();
        assert_eq!((record.format, record.scoring_version), (1, None));
        let expected: Value = fixture.read_json(&format!("results/runs/{id}/record.json"));
        assert_eq!(json!(record), expected);
    }
}

#[test]
fn the_same_experiment_has_the_same_run_ids() {
    let fixture = copy_release_files();
    let listing = fixture.run_ok("sweep study.toml --dry-run").stdout;
    let lines = listing.lines().skip(1);
    let ids = lines.map(|line| line.split_whitespace().nth(2).unwrap());
    let expected = fixture.read_column(RUNS, "run");
    itertools::assert_equal(ids.sorted(), expected.iter().sorted());
}

/// Whether the value of `variant` in `column` of `table` has changed on purpose since the release.
fn differs_by_design(table: &str, variant: &str, column: &str) -> bool {
    // The records have no scoring version, so they are stale.
    let is_stale = column == "stale";
    // `fine-tuned` has one seed, so it is no longer tested, which changes Holm's family too.
    let test_columns = "ci_low ci_high standard_error degrees_of_freedom p";
    let is_untested = variant == "fine-tuned" && test_columns.split(' ').any(|name| name == column);
    is_stale || table == "comparisons" && (is_untested || column == "p_holm")
}

#[test]
fn every_table_column_keeps_its_values_with_or_without_the_index() {
    let release = copy_release_files();
    for has_index in [true, false] {
        let fixture = copy_release_files();
        if !has_index {
            std::fs::remove_file(fixture.get_path("results/study/index.json")).unwrap();
        }
        fixture.run_ok("report study.toml");
        for table in ["summary", "runs", "per_class", "comparisons"] {
            let name = format!("results/study/{table}.csv");
            let [mut expected, actual] =
                [&release, &fixture].map(|side| parse_rows(&side.read(&name)));
            // Episodic scores are no longer compared with scores on a whole corpus.
            expected.retain(|row| table != "comparisons" || row["variant"] != "prototypes");
            assert!(
                !actual.is_empty() && actual.len() == expected.len(),
                "{table}"
            );
            for (mut expected, mut actual) in expected.into_iter().zip(actual) {
                let variant = expected["variant"].clone();
                expected.retain(|column, _| !differs_by_design(table, &variant, column));
                actual.retain(|column, _| expected.contains_key(column));
                assert_eq!(actual, expected, "{table}");
            }
        }
    }
}

#[test]
fn the_baseline_opens_and_has_the_scores_of_the_records() {
    let fixture = copy_release_files();
    let stored: Value = fixture.read_json(BASELINE);
    let parsed = Baseline::read(&fixture.get_path(BASELINE)).unwrap();
    let computed = Baseline::from_results(&load_results(&fixture).unwrap());
    for baseline in [json!(parsed), json!(computed)] {
        assert_eq!(baseline["entries"].as_array().unwrap().len(), 4);
        for (index, entry) in stored["entries"].as_array().unwrap().iter().enumerate() {
            for (key, expected) in entry.as_object().unwrap() {
                assert_eq!(&baseline["entries"][index][key], expected, "{key}");
            }
        }
    }
}

#[test]
fn models_give_the_same_predictions() {
    let fixture = copy_release_files();
    for model in ["prototypes", "linear", "logistic", "fine-tuned"] {
        // For the other heads, a support set replaces the stored classifier with today's regression.
        let support = (model == "prototypes").then_some(("-support", "--support sample-en:dev"));
        for (suffix, options) in [("", "")].into_iter().chain(support) {
            let arguments = format!("predict sample-en:test --model models/{model} {options}");
            let actual = parse_rows(&fixture.run_ok(&arguments).stdout);
            let expected = parse_rows(&fixture.read(&format!("predictions/{model}{suffix}.csv")));
            assert_eq!(actual.len(), expected.len(), "{arguments}");
            for (actual, mut expected) in actual.into_iter().zip(expected) {
                let expected_label = expected.remove("predicted").unwrap();
                assert_eq!(actual["predicted"], expected_label, "{arguments}");
                for (column, probability) in &expected {
                    let [new, old] = [&actual[column], probability].map(|cell| cell.parse::<f64>());
                    // The cells have four decimals, so this allows one unit in the last.
                    let difference = (new.unwrap() - old.unwrap()).abs();
                    assert!(difference < 1.001e-4, "{arguments}: {column} {difference}");
                }
            }
        }
    }
}

#[test]
fn a_record_without_a_scoring_version_is_stale_and_its_weights_are_not_reused() {
    let fixture = copy_release_files();
    fixture.assert_stdout("report study.toml", "fine-tuned (stale)");
    let sweep = "sweep study.toml --devices cpu --only fine-tuned";
    let id = fixture.read_column(RUNS, "run").pop().unwrap();
    let path = format!("results/runs/{id}/record.json");
    let old_record = fixture.read(&path);
    // The first sweep leaves weights, which the second could reuse.
    for _ in 0..2 {
        fixture.write(&path, &old_record);
        let output = fixture.run_ok(sweep);
        assert_contains(&output.stderr, "1 of 1 runs to train (0 stored, 1 stale)");
        assert!(!output.stderr.contains("the weights are those of"));
        assert!(!output.stdout.contains("fine-tuned (stale)"));
        let record: Value = fixture.read_json(&path);
        assert!(record["format"] == 2 && record["fingerprint"].is_null());
    }
}
