//! A random search, and its best cells with more seeds.

use crate::common::{assert_contains, parse_rows};
use crate::experiment::{EXPERIMENT, SUMMARY, SWEEP, create_project};

const BEST: &str = "--best 1 --seeds 1,2";
const BEST_SUMMARY: &str = "results/study.best-1/summary.csv";

fn create_search(random: &str) -> String {
    let (base, _) = EXPERIMENT.split_once("[[variant]]").unwrap();
    format!("{}[grid.random]\n{random}", base.replace("[1, 2]", "[1]"))
}

#[test]
fn the_best_cell_gets_more_seeds_and_report_reproduces_its_table() {
    let search = create_search("cells = 2\ntrain.learning_rate = { log_uniform = [1e-4, 1e-1] }");
    let fixture = create_project(&search);
    fixture.assert_error(&format!("report study.toml {BEST}"), "none to select");
    fixture.assert_log(&format!("{SWEEP} {BEST} --dry-run"), "runs of the search");
    let sweep = fixture.run_ok(&format!("{SWEEP} {BEST}"));
    assert_contains(&sweep.stderr, "2 of 2 runs to train");
    assert_contains(&sweep.stderr, "1 of 2 runs to train (1 stored");
    assert_contains(
        &sweep.stdout,
        "Selected by mean validation emotion_micro_f1: 1 of 2 grid cells",
    );

    let cells = parse_rows(&fixture.read(SUMMARY));
    let [first, second] =
        [0, 1].map(|index| cells[index]["dev_emotion_micro_f1"].parse::<f64>().unwrap());
    let expected_rate = &cells[usize::from(second > first)]["train.learning_rate"];
    assert_eq!(
        fixture.read_column(BEST_SUMMARY, "train.learning_rate"),
        [&**expected_rate]
    );
    assert_eq!(fixture.read_column(BEST_SUMMARY, "seeds"), ["2"]);

    std::fs::remove_dir_all(fixture.get_path("results/study.best-1")).unwrap();
    assert_eq!(
        fixture.run_ok(&format!("report study.toml {BEST}")).stdout,
        sweep.stdout
    );
    fixture.assert_log(&format!("{SWEEP} {BEST} --dry-run"), "0 of 2 runs to train");
    fixture.write("study.toml", search.replace("cells = 2", "cells = 5"));
    fixture.assert_log(&format!("{SWEEP} --dry-run"), "3 of 5 runs to train");
}

#[test]
fn after_a_dev_only_search_only_the_best_cell_is_tested_and_a_failed_cell_is_counted() {
    let fixture = create_project(&create_search(
        "cells = 2\ntrain.learning_rate = { choice = [1e-3, 1e30] }",
    ));
    fixture.assert_error(&format!("{SWEEP} --dev-only"), "1 of 2 runs failed");
    let sweep = fixture.run_err(&format!("{SWEEP} --best 1 --seeds 1"));
    assert_contains(&sweep.stdout, "Test set: sample-en");
    assert_contains(
        &sweep.stdout,
        "1 of 2 grid cells (searched with 1 seed, 1 of them incomplete)",
    );
    assert_eq!(
        fixture.read_column(BEST_SUMMARY, "train.learning_rate"),
        ["0.001"]
    );
    assert!(!fixture.get_path(SUMMARY).exists());
}

#[test]
fn an_invalid_request_stops_the_sweep_before_training() {
    let fixture = create_project(EXPERIMENT);
    fixture.assert_error(&format!("{SWEEP} {BEST}"), "has no [grid]");
    fixture.write(
        "study.toml",
        create_search("cells = 1\nmodel.crf.choice = [true]"),
    );
    fixture.assert_error(&format!("{SWEEP} {BEST},1"), "--seeds has 1 twice");
    assert!(!fixture.get_path("results").exists());
}
