//! `erc score`, end to end.

mod common;

use common::{Fixture, assert_contains, run_command};
use serde_json::{Value, json};

const PREDICTIONS: &str = "text,label,predicted
a,joy,joy
b,Joy,neutral
c,neutral,neutral
d,anger,fear
e,,joy
";

fn create_fixture(predictions: &str) -> Fixture {
    Fixture::with_file("p.csv", predictions)
}

fn compute_scores(options: &str) -> Value {
    let output = create_fixture(PREDICTIONS).run_ok(&format!("score p.csv --json {options}"));
    serde_json::from_str(&output.stdout).unwrap()
}

#[test]
fn json_is_flat_and_names_the_background() {
    let scores = compute_scores("");
    assert_eq!(
        (&scores["accuracy"], &scores["emotion_micro_f1"]),
        (&json!(0.5), &json!(0.5))
    );
    assert_eq!(scores["background"], json!(["neutral"]));
    assert_eq!(
        (&scores["scored"], &scores["skipped"]),
        (&json!(4), &json!(1))
    );
}

#[test]
fn a_named_background_adds_to_the_default_and_may_be_absent() {
    assert_eq!(compute_scores("--background calm")["emotion_micro_f1"], 0.5);
    assert_eq!(
        compute_scores("--background Anger --background fear")["background"],
        json!(["anger", "neutral"])
    );
}

#[test]
fn text_adds_classes_and_the_confusion_matrix() {
    let text = create_fixture(PREDICTIONS).run_ok("score p.csv").stdout;
    assert_contains(&text, "joy      1.0000     0.5000  0.6667  2\n");
    assert_contains(&text, "joy               0      1    1        0\n");
}

#[test]
fn invalid_files_are_reported() {
    let free_text: String = (0..1001).map(|row| format!("b{row},a\n")).collect();
    for (contents, expected) in [
        ("label,guess\na,b\n", "no column named `predicted`"),
        (
            "label,predicted\na,\"{\"\"a\"\": 0.5}\"\n",
            "p.csv, line 2: `predicted` must be a label, or counts by label",
        ),
        (
            "label,predicted\na,{}\n",
            "no row with a gold label has a count",
        ),
        ("label,predicted\n,a\n", "p.csv: no row has a gold label"),
        (
            "label,predicted,Predicted\na,a,b\n",
            "columns 2 and 3 are both named `predicted`",
        ),
        ("label,predicted,label\na,a,b\n", "could both be the labels"),
        (
            &format!("label,predicted\n{free_text}"),
            "1001 different labels",
        ),
    ] {
        create_fixture(contents).assert_error("score p.csv", expected);
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let fixture = create_fixture(PREDICTIONS);
    let output = run_command(fixture.create_command("score p.csv").stdout(writer), 0);
    assert_eq!(output.stderr, "");
}

#[test]
fn a_column_of_messages_is_rejected_as_labels() {
    let fixture = create_fixture(&format!("{PREDICTIONS}{},joy,joy\n", "word ".repeat(20)));
    let error = fixture.run_err("score p.csv --label text").stderr;
    assert_contains(&error, "p.csv, line 7");
}

#[test]
fn integer_labels_match_their_float_spelling() {
    let fixture = create_fixture(include_str!("fixtures/cases/files/float_labels.csv"));
    let output = fixture.run_ok("score p.csv --json");
    let scores: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(scores["accuracy"], 1.0);
}

#[test]
fn a_dotted_label_column_names_a_nested_field() {
    let rows = r#"{"meta": {"mood": "joy"}, "predicted": "joy"}
{"meta": {"mood": "anger"}, "predicted": "joy"}"#;
    let fixture = Fixture::with_file("nested.jsonl", rows);
    let output = fixture.run_ok("score nested.jsonl --label meta.mood --json");
    let scores: Value = serde_json::from_str(&output.stdout).unwrap();
    assert_eq!(scores["accuracy"], 0.5);
}

#[test]
fn a_model_label_that_is_never_gold_is_a_false_positive() {
    let rows = "label,predicted,p_Fear\njoy,joy,0.1\nneutral,fear,0.9\n";
    let output = create_fixture(rows).run_ok("score p.csv --json");
    let scores: Value = serde_json::from_str(&output.stdout).unwrap();
    let micro_f1 = scores["emotion_micro_f1"].as_f64().unwrap();
    assert!((micro_f1 - 2.0 / 3.0).abs() < 1e-3, "{micro_f1}");
}
