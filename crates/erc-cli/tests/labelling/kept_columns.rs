//! `erc predict --keep`, and the summary of its output.

use std::path::Path;

use erc_data::{Export, LoadOptions, ResourceStore};
use erc_io::read::Table;

use crate::common::{Fixture, assert_contains, parse_column};
use crate::toy_data::create_toy_fixture;

const NESTED: &str = r#"[
  {"id": "a", "subject": "secret", "messages": [
    {"role": "user", "content": "secret"}, {"role": "user", "content": "secret"}]},
  {"id": "b", "subject": "secret", "messages": [{"role": "user", "content": "secret"}]}
]"#;

/// Predicts anger for each conversation's first turn and joy for the others, and reads the copy.
fn write_copy(input: &Path, kept: &[&str], output: &Path) -> Table {
    let (store, labels) = (
        ResourceStore::new("unused"),
        ["anger", "joy"].map(String::from),
    );
    let (spec, options) = (
        input.to_str().unwrap().parse().unwrap(),
        LoadOptions::default(),
    );
    let mut export = Export::open(&store, &spec, &options, Some(output), &labels, &[]).unwrap();
    export
        .keep_columns(&Vec::from_iter(kept.iter().map(|&name| name.to_owned())))
        .unwrap();
    for index in 0..export.conversation_count() {
        let turn_count = export.read_conversation(index).unwrap().turns.len();
        let predicted = Vec::from_iter((0..turn_count).map(|turn| turn.min(1)));
        let probabilities = predicted
            .iter()
            .flat_map(|&label| [[1.0, 0.0], [0.0, 1.0]][label]);
        export
            .set_predictions(index, &predicted, &Vec::from_iter(probabilities))
            .unwrap();
    }
    export.finish().unwrap();
    Table::read(output, &[]).unwrap()
}

#[test]
fn no_format_holds_an_omitted_column() {
    let fixture = Fixture::with_file("chats.json", NESTED);
    for extension in ["csv", "xlsx", "json", "jsonl", "parquet"] {
        let output = fixture.get_path(&format!("shared.{extension}"));
        let table = write_copy(&fixture.get_path("chats.json"), &["role", "id"], &output);
        assert_eq!(
            table.header().join(","),
            "conversation,role,id,predicted,p_anger,p_joy"
        );
        let summary = fixture
            .run_ok(&format!("summarise shared.{extension}"))
            .stdout;
        assert_eq!(parse_column(&summary, "conversation"), ["a", "b"]);
        assert_eq!(parse_column(&summary, "risk"), ["0.2667", "1.0000"]);
    }
    assert!(!fixture.read("shared.json").contains("secret"));
    // The generated `conversation` column would reveal the omitted `id`.
    let output = fixture.get_path("anonymous.csv");
    let table = write_copy(&fixture.get_path("chats.json"), &["role"], &output);
    assert_eq!(table.header().join(","), "role,predicted,p_anger,p_joy");
}

#[test]
fn parquet_is_not_copied_whole() {
    let cases = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/cases/files");
    let output = Fixture::new();
    for name in ["spark_output", "messages.parquet"] {
        let path = output.get_path(&format!("{name}.parquet"));
        let table = write_copy(&cases.join(name), &["conversation"], &path);
        assert_eq!(
            table.header().join(","),
            "conversation,predicted,p_anger,p_joy"
        );
        assert_eq!(table.rows().len(), 5);
    }
}

#[test]
fn the_order_of_the_turns_outlives_its_column() {
    let csv = "conversation,text,timestamp\n1,b,2026-03-02 10:01\n1,a,2026-03-02 10:00\n";
    let fixture = Fixture::with_file("chats.csv", csv);
    let (input, output) = (
        fixture.get_path("chats.csv"),
        fixture.get_path("shared.csv"),
    );
    for (kept, expected) in [
        (
            &["conversation"][..],
            "conversation,predicted,p_anger,p_joy,turn",
        ),
        (
            &["timestamp", "conversation"],
            "timestamp,conversation,predicted,p_anger,p_joy",
        ),
    ] {
        assert_eq!(
            write_copy(&input, kept, &output).header().join(","),
            expected
        );
        fixture.assert_stdout("summarise shared.csv", "1,2,anger,anger,joy,0.2667");
    }
}

#[test]
fn predict_writes_a_file_without_text_that_summarise_reads() {
    let fixture = create_toy_fixture();
    let predict = "predict --encoder encoder --support chats.csv chats.csv";
    fixture.assert_error(
        &format!("{predict} --keep speakr"),
        "Did you mean `speaker`?",
    );
    let keep = "--keep conversation,speaker -o shared.csv";
    fixture.run_ok(&format!("{predict} {keep}"));
    let header = "conversation,speaker,predicted,p_Colère,p_Joie,p_Neutre\n";
    assert_contains(&fixture.read("shared.csv"), header);
    let summary = fixture.run_ok("summarise shared.csv").stdout;
    assert_eq!(parse_column(&summary, "risk").len(), 80);
}
