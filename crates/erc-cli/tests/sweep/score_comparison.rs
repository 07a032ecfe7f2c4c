//! `erc score` on several files, with `--gold`, `--by` and `--errors`.

use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains, parse_rows};
use crate::outside_fixture::{SECOND, assert_fields_close, create_fixture, load_reference};

const COMPARE: &str = "score first.csv second.csv --gold chats.csv:test";
const SLICE_OPTIONS: &str =
    "--by shift --by position --by length --by artifact --by speaker --by channel";

fn run_json(fixture: &Fixture, arguments: &str) -> Value {
    fixture
        .run_ok(&format!("{arguments} --json"))
        .stdout
        .parse()
        .unwrap()
}

#[test]
fn scores_intervals_tests_and_slices_match_scikit_learn_and_scipy() {
    let (fixture, reference) = (create_fixture(), load_reference());
    let output = run_json(&fixture, &format!("{COMPARE} {SLICE_OPTIONS}"));
    assert_fields_close(&output["files"][1], &reference["second"]);
    assert_eq!(output["files"][1]["unknown"], reference["unknown"]);

    let slices = output["slices"].as_array().unwrap();
    let slices = Vec::from_iter(slices.iter().filter(|slice| slice["file"] == "second.csv"));
    assert_eq!(slices.len(), reference["slices"].as_object().unwrap().len());
    for slice in slices {
        let name = ["by", "slice"]
            .map(|key| slice[key].as_str().unwrap())
            .join("=");
        assert_fields_close(slice, &reference["slices"][&name]);
        if name == "shift=shift" {
            assert_fields_close(slice, &reference[&name]);
        }
    }
}

#[test]
fn a_file_with_labels_supplies_the_gold_turns() {
    let fixture = create_fixture();
    let chats = parse_rows(&fixture.read("chats.csv"));
    let mut labelled = "conversation,turn,speaker,text,channel,label,predicted\n".to_owned();
    let predictions = parse_rows(&fixture.read("first.csv"));
    for chat in chats.iter().rev().filter(|chat| chat["split"] == "test") {
        let is_same_turn = |row: &&std::collections::HashMap<_, _>| {
            ["conversation", "turn"]
                .iter()
                .all(|&key| row[key] == chat[key])
        };
        let predicted = predictions
            .iter()
            .find(is_same_turn)
            .map_or("", |row| &row["predicted"]);
        for column in [
            "conversation",
            "turn",
            "speaker",
            "text",
            "channel",
            "label",
        ] {
            labelled += &format!("\"{}\",", chat[column]);
        }
        labelled += &format!("{predicted}\n");
    }
    fixture.write("labelled.csv", &labelled);
    let output = run_json(
        &fixture,
        &format!("score labelled.csv second.csv {SLICE_OPTIONS}"),
    );
    let reference = load_reference();
    assert_fields_close(&output["files"][1], &reference["second"]);
    let mut slices = output["slices"].as_array().unwrap().iter();
    let shift = slices.find(|slice| slice["slice"] == "shift" && slice["file"] == "second.csv");
    assert_fields_close(shift.unwrap(), &reference["shift=shift"]);

    fixture.write("other.csv", labelled.replace("\"fear\",", "\"joy\","));
    fixture.assert_error("score labelled.csv other.csv", "the gold label differs");
}

#[test]
fn holm_adjusts_over_the_files() {
    let output = run_json(&create_fixture(), &format!("{COMPARE} second.csv"));
    let p = load_reference()["second"]["accuracy_p"].as_f64().unwrap();
    assert_fields_close(
        &output["files"][2],
        &json!({ "accuracy_p_holm": (2.0 * p).min(1.0) }),
    );
}

#[test]
fn invalid_joins_and_options_are_reported() {
    let fixture = create_fixture();
    let lines = Vec::from_iter(SECOND.lines());
    for (contents, expected) in [
        (lines[..lines.len() - 2].join("\n"), "(missing turns: 2)"),
        (
            format!("{SECOND}{}\n", lines[1]),
            "repeats the turn of line 2",
        ),
        (
            format!("{SECOND}secret,1,joy\n"),
            "is not a turn of chats.csv:test (extra rows: 1)",
        ),
        (
            format!("{SECOND}secret,first,joy\n"),
            "`turn` must be a whole number",
        ),
        (
            "predicted\njoy\n".to_owned(),
            "needs the columns `conversation` and `turn`",
        ),
    ] {
        fixture.write("second.csv", contents);
        let error = fixture.run_err(COMPARE).stderr;
        assert_contains(&error, expected);
        assert!(!error.contains("secret"), "{error}");
    }
    fixture.write("plain.csv", "label,predicted\njoy,joy\nfear,\n");
    fixture.write(
        "twice.csv",
        "conversation,turn,label,predicted\na,1,joy,joy\na,1,joy,fear\n",
    );
    for (arguments, expected) in [
        ("first.csv", "--gold"),
        ("twice.csv", "twice.csv, line 3: the row repeats"),
        ("plain.csv --by shift", "needs each turn's conversation"),
        ("plain.csv --by length", "needs each turn's text"),
        ("plain.csv --by mood", "no file has a column named `mood`"),
        ("plain.csv --language fr", "only to --by artifact"),
        ("plain.csv --map joy=fear", "only to the file of --gold"),
    ] {
        fixture.assert_error(&format!("score {arguments}"), expected);
    }
    assert_fields_close(
        &run_json(&fixture, "score plain.csv"),
        &json!({ "accuracy": 0.5, "unknown": 1 }),
    );
}

#[test]
fn errors_cover_each_confusion_and_follow_spoken_order() {
    // The newest message is first.
    let fixture = Fixture::with_file(
        "p.csv",
        "conversation,timestamp,text,label,predicted
a,2026-01-01 10:03,fourth,joy,No idea
a,2026-01-01 10:02,third,fear,joy
a,2026-01-01 10:01,second,fear,joy
a,2026-01-01 10:00,first,joy,joy
",
    );
    let output = run_json(&fixture, "score p.csv --errors 2");
    let fields = ["count", "turn", "predicted", "text", "previous_text"];
    let errors = output["errors"].as_array().unwrap().iter();
    assert_eq!(
        Value::from_iter(errors.map(|error| json!(fields.map(|key| &error[key])))),
        json!([
            [2, 2, ["joy"], "second", "first"],
            [1, 4, ["No idea"], "fourth", "third"]
        ])
    );
}
