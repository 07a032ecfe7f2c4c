//! Model-written files as people save them, with their expected results.

mod common;

use std::path::{Path, PathBuf};

use common::Fixture;
use erc_data::{Corpus, Export, LoadOptions, ResourceStore, Split};
use serde_json::Value;

const EXPECTED_TEXTS: [&str; 5] = [
    "The kettle leaks again!",
    "I will send a new lid.",
    "Lovely, that made my day.",
    "My fern did not survive the trip.",
    "Which parcel was it?",
];

fn get_case_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures/cases/files")
        .join(name)
}

fn list_strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// Runs an entry of `expected.json`, and describes how its result differs.
fn find_mismatch(fixture: &Fixture, case: &Value) -> Option<String> {
    let mut command = fixture.create_command("inspect --json");
    command.arg(get_case_path(case["file"].as_str().unwrap()));
    let output = command.args(list_strings(&case["flags"])).output().unwrap();
    let stderr = String::from_utf8(output.stderr).unwrap();
    // The path must not satisfy an expected substring.
    let stderr = stderr.replace(
        get_case_path(case["file"].as_str().unwrap())
            .to_str()
            .unwrap(),
        "FILE",
    );
    let inspection: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
    let is_expected = if case["refused"].is_array() {
        let message = stderr.to_lowercase();
        output.status.code() == Some(1)
            && list_strings(&case["refused"]).any(|expected| message.contains(expected))
            && !message.contains("dailydialog")
    } else {
        inspection["conversations"] == case["conversations"]
            && inspection["utterances"] == case["turns"]
            && inspection["labels"] == case["labels"]
            && (case["background"].is_null() || inspection["background"] == case["background"])
    };
    let is_private = ["kettle", "Ilka"].iter().all(|word| !stderr.contains(word));
    (!is_expected || !is_private).then(|| {
        let [conversations, labels] = ["conversations", "labels"].map(|key| &inspection[key]);
        format!("{case}\n  {conversations} conversations, labels {labels}\n  {stderr}")
    })
}

#[test]
fn every_case_has_its_expected_inspection() {
    let cases: Vec<Value> =
        serde_json::from_str(include_str!("fixtures/cases/expected.json")).unwrap();
    let fixture = Fixture::new();
    let mismatches = Vec::from_iter(
        cases
            .iter()
            .filter_map(|case| find_mismatch(&fixture, case)),
    );
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

fn load_case(name: &str, assignments: &[&str]) -> Corpus {
    let mut options = LoadOptions::default();
    for assignment in assignments {
        options.columns.set(assignment).unwrap();
    }
    let spec = get_case_path(name).to_str().unwrap().parse().unwrap();
    ResourceStore::new("unused")
        .load_with(&spec, Split::Train, &options)
        .unwrap()
}

fn list_texts(corpus: &Corpus) -> Vec<&str> {
    corpus.turns().map(|turn| turn.text.as_str()).collect()
}

#[test]
fn messages_have_their_text_and_spoken_order() {
    for (name, assignments) in [
        ("newest_first.csv", &[][..]),
        ("twitter_dates.csv", &[]),
        ("twitter_dates.csv", &["order=created_at"]),
        ("email_dates.csv", &[]),
        ("email_dates.csv", &["order=Date"]),
        ("int96.parquet", &["order=sent_at"]),
        ("html_bodies.csv", &[]),
        ("blank_lines.txt", &[]),
        ("parallel_lists.json", &[]),
        ("spark_output", &[]),
    ] {
        let mut corpus = load_case(name, assignments);
        corpus.conversations.sort_by(|a, b| a.id.cmp(&b.id));
        assert_eq!(list_texts(&corpus), EXPECTED_TEXTS, "{name}");
    }
}

#[test]
fn the_author_type_is_the_role() {
    let corpus = load_case("html_bodies.csv", &[]);
    let turn = &corpus.conversations[0].turns[1];
    assert_eq!([&turn.speaker, &turn.role], ["Bram", "admin"]);
}

#[test]
fn leading_quotes_and_equals_signs_are_text() {
    assert!(list_texts(&load_case("leading_quote.tsv", &[]))[0].starts_with('"'));
    let corpus = load_case("formula_text.xlsx", &[]);
    for prefix in ["=)", "=("] {
        assert!(
            list_texts(&corpus)
                .iter()
                .any(|text| text.starts_with(prefix))
        );
    }
}

#[test]
fn the_labelled_copy_keeps_the_markup() {
    let (store, fixture) = (ResourceStore::new("unused"), Fixture::new());
    let spec = get_case_path("html_bodies.csv")
        .to_str()
        .unwrap()
        .parse()
        .unwrap();
    let (output, options) = (fixture.get_path("copy.csv"), LoadOptions::default());
    let mut export =
        Export::open(&store, &spec, &options, Some(&output), &["joy".into()], &[]).unwrap();
    assert_eq!(
        export.read_conversation(0).unwrap().turns[0].text,
        EXPECTED_TEXTS[0]
    );
    for (index, turn_count) in [(0, 3), (1, 2)] {
        export
            .set_predictions(index, &vec![0; turn_count], &vec![1.0; turn_count])
            .unwrap();
    }
    export.finish().unwrap();
    assert_eq!(
        fixture.read_column("copy.csv", "body")[0],
        "<p>The kettle leaks <b>again</b>!</p>"
    );
}
