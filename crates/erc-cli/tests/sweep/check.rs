//! `erc check`, the regression check.

use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains};
use crate::experiment::{EXPERIMENT, create_project};

const CHECK: &str = "check study.toml --devices cpu";
const BLESS: &str = "check study.toml --devices cpu --bless";
const BASELINE: &str = "study.baseline.json";

fn read_baseline(fixture: &Fixture) -> Value {
    fixture.read_json(BASELINE)
}

/// A project with one seed, and the baseline that was blessed in it.
fn create_blessed_project() -> (Fixture, Value) {
    let fixture = create_project(&EXPERIMENT.replace("[1, 2]", "[1]"));
    fixture.run_ok(BLESS);
    let baseline = read_baseline(&fixture);
    (fixture, baseline)
}

/// Simulates a baseline that was blessed with different code.
fn shift_accuracy(baseline: &Value, shift: f64) -> Value {
    let mut shifted = baseline.clone();
    let accuracy = &mut shifted["entries"][0]["scores"]["accuracy"];
    *accuracy = json!(accuracy.as_f64().unwrap() + shift);
    shifted
}

#[test]
fn a_blessed_experiment_passes_until_a_score_rises_or_falls() {
    let fixture = create_project(&format!("{EXPERIMENT}[tolerances]\nmcc = 0.2\n"));
    fixture.assert_error(CHECK, "`--bless` writes one");
    fixture.run_ok(BLESS);
    assert!(!fixture.run_ok(CHECK).stdout.contains("moved"));
    assert!(!fixture.get_path("results").exists());

    let mut baseline = read_baseline(&fixture);
    let first = &mut baseline["entries"][0];
    for (metric, shift) in [("accuracy", 0.02), ("macro_f1", -0.02), ("mcc", 0.1)] {
        first["scores"][metric] = json!(first["scores"][metric].as_f64().unwrap() + shift);
    }
    first["scored_turns"] = json!(1);
    baseline["entries"][1]["variant"] = json!("Gone");
    fixture.write(BASELINE, baseline.to_string());
    let output = fixture.run_err(CHECK);
    let differences = output.stdout.lines().filter(|line| line.ends_with("moved"));
    let differences: Vec<Vec<&str>> = differences
        .map(|line| line.split_whitespace().step_by(2).take(2).collect())
        .collect();
    let expected = [
        ["Full", "accuracy"],
        ["Full", "macro_f1"],
        ["Full", "scored"],
        ["Gone", "the"],
        ["NoCRF", "the"],
    ];
    assert_eq!(differences, expected);
    assert_contains(&output.stderr, "5 figures differ from study.baseline.json");
}

#[test]
fn a_failed_run_or_a_newer_format_blesses_nothing_and_passes_nothing() {
    let fixture = create_project(&EXPERIMENT.replace("max_epochs = 2", "learning_rate = 1e30"));
    fixture.assert_error(BLESS, "4 of 4 runs failed");
    assert!(!fixture.get_path(BASELINE).exists());
    fixture.write(BASELINE, r#"{ "format": 3 }"#);
    fixture.assert_error(CHECK, "its format is 3");
}

#[test]
fn changed_scores_of_the_same_runs_are_blessed_only_under_another_scoring_version() {
    let (fixture, current) = create_blessed_project();
    let mut stored = shift_accuracy(&current, 0.05);
    fixture.write(BASELINE, stored.to_string());
    fixture.assert_error(CHECK, "increment SCORING_VERSION");
    fixture.assert_error(BLESS, "increment SCORING_VERSION");

    // Neither a new name nor a change to another variant allows the row to be blessed.
    let experiment = fixture
        .read("study.toml")
        .replace("\"Full\"", "\"Renamed\"");
    fixture.write("study.toml", format!("{experiment}train.max_epochs = 1\n"));
    fixture.assert_error(BLESS, "1 figures of unchanged runs differ");
    assert_eq!(read_baseline(&fixture), stored);

    stored["scoring_version"] = json!(0);
    stored["entries"][0]["variant"] = json!("Renamed");
    fixture.write(BASELINE, stored.to_string());
    fixture.assert_error(CHECK, "The baseline has scoring version 0");
    fixture.run_ok(BLESS);
    assert_eq!(
        read_baseline(&fixture)["scoring_version"],
        current["scoring_version"]
    );
    fixture.run_ok(CHECK);
}

#[test]
fn blessing_does_not_accumulate_changes_within_the_tolerance() {
    let (fixture, current) = create_blessed_project();
    let stored = shift_accuracy(&current, 0.005);
    fixture.write(BASELINE, stored.to_string());
    fixture.run_ok(BLESS);
    assert_eq!(read_baseline(&fixture), stored);
}

#[test]
fn changed_settings_inputs_seeds_or_devices_can_be_blessed() {
    let (fixture, current) = create_blessed_project();
    let mut stored = shift_accuracy(&current, 0.5);
    for (file, old, new) in [
        ("study.toml", "max_epochs = 2", "max_epochs = 1"),
        ("study.toml", "seeds = [1]", "seeds = [3]"),
        ("tiny.vec", "0.000", "0.001"),
    ] {
        let original = fixture.read(file);
        fixture.write(file, original.replace(old, new));
        fixture.write(BASELINE, stored.to_string());
        fixture.assert_error(CHECK, "settings or inputs changed");
        fixture.run_ok(BLESS);
        fixture.run_ok(CHECK);
        fixture.write(file, &original);
    }
    stored["entries"][0]["on_gpu"] = json!(true);
    fixture.write(BASELINE, stored.to_string());
    fixture.assert_error(CHECK, "blessed on a GPU");
    fixture.run_ok(BLESS);
}

#[test]
fn a_format_1_baseline_is_checked_and_upgraded() {
    let (fixture, current) = create_blessed_project();
    let entries = current["entries"].as_array().unwrap().iter().map(|entry| {
        json!({
            "variant": entry["variant"], "test_set": entry["test_set"],
            "scored_turns": entry["scored_turns"], "scores": entry["scores"],
        })
    });
    let stored = json!({ "format": 1, "entries": Vec::from_iter(entries) });
    fixture.write(BASELINE, stored.to_string());
    fixture.assert_log(CHECK, "--bless updates it");

    fixture.write(BASELINE, shift_accuracy(&stored, 0.05).to_string());
    let output = fixture.run_err(CHECK);
    assert_contains(&output.stderr, "1 figures differ");
    assert_contains(&output.stderr, "it may hold bf16 scores");
    fixture.run_ok(BLESS);
    assert_eq!(read_baseline(&fixture), current);
    assert!(!fixture.run_ok(CHECK).stderr.contains("--bless"));
}

/// Run ids include the precision, so this holds on a CPU without bf16 too.
#[test]
fn check_uses_fp32_unless_the_file_names_a_precision() {
    let (base, _) = EXPERIMENT.split_once("[[variant]]").unwrap();
    let base = base.replace("[1, 2]", "[1]").replace(
        r#"kind = "cnn", filters = 4, widths = [2]"#,
        r#"kind = "bilstm", hidden = 4"#,
    );
    let variants = ["auto", "fp32", "bf16"]
        .map(|name| format!("[[variant]]\nname = '{name}'\ntrain.precision = '{name}'\n"));
    let fixture = create_project(&format!(
        "{base}{}[[variant]]\nname = 'unset'",
        variants.concat()
    ));
    fixture.run_ok(BLESS);
    let baseline = read_baseline(&fixture);
    let [auto, fp32, bf16, unset] =
        [0, 1, 2, 3].map(|index| &baseline["entries"][index]["run_ids"]);
    assert_eq!([auto, unset], [fp32, fp32]);
    assert_ne!(bf16, fp32);
}
