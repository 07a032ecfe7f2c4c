//! Labelled copies, from each format to each other.

use std::fs;
use std::path::PathBuf;

use erc_io::read::{Input, Table};
use erc_io::{Cell, CellKind};
use serde_json::json;

use super::*;
use crate::testing::{
    assert_fails, create_temp_file, generate_texts, get_fixture_path, parse_columns,
};
use crate::{Columns, Split};

const EXTENSIONS: &[&str] = &[
    "csv",
    "tsv",
    "xlsx",
    "jsonl",
    #[cfg(feature = "parquet")]
    "parquet",
];

fn labels() -> [String; 2] {
    ["Colère".into(), "=)".into()]
}

fn open(input: &Path, flags: &[&str], output: &Path) -> Result<Export> {
    open_with_protected(input, flags, output, &[])
}

fn open_with_protected(
    input: &Path,
    flags: &[&str],
    output: &Path,
    protected: &[&Path],
) -> Result<Export> {
    let store = ResourceStore::new("unused");
    let spec = input.to_str().unwrap().parse()?;
    let options = LoadOptions {
        columns: parse_columns(flags),
        ..LoadOptions::default()
    };
    Export::open(&store, &spec, &options, Some(output), &labels(), protected)
}

/// Gives the first label to each conversation's opening turn and the second to the rest, last
/// conversation first.
fn predict(export: &mut Export) {
    for index in (0..export.conversation_count()).rev() {
        let turns = export.read_conversation(index).unwrap().turns;
        assert!(turns.iter().all(|turn| turn.label.is_none()));
        let predicted: Vec<_> = (0..turns.len()).map(|turn| turn.min(1)).collect();
        let probabilities: Vec<_> = predicted
            .iter()
            .flat_map(|&label| [[0.75, 0.25], [0.0, 1.0]][label])
            .collect();
        export
            .set_predictions(index, &predicted, &probabilities)
            .unwrap();
    }
}

fn run_export(export: Result<Export>) {
    let mut export = export.unwrap();
    predict(&mut export);
    export.finish().unwrap();
}

/// Labels `text`, saved as `name`, and returns the copy in the format of `extension`.
fn export_text(name: &str, text: &str, flags: &[&str], extension: &str) -> String {
    let (directory, input) = create_temp_file(name, text);
    let output = directory.path().join("out").with_extension(extension);
    run_export(open(&input, flags, &output));
    fs::read_to_string(output).unwrap()
}

#[test]
fn a_copy_keeps_blocks_and_literal_quotes() {
    let text = "speaker\ttext\nA\t\"Dry\" they said\nB\tb\n\nA\tc\n";
    let copy = export_text("c.txt", text, &[], "csv");
    let expected = [
        "\u{feff}conversation,speaker,text,",
        r#"1,A,"""Dry"" they said","#,
        "1,B,b,",
        "2,A,c,",
    ];
    assert_eq!(copy.lines().count(), expected.len());
    for (line, prefix) in copy.lines().zip(expected) {
        assert!(line.starts_with(prefix), "{line}");
    }
}

fn read_cells(path: &Path) -> Vec<Vec<Cell>> {
    let reader = Reader::open(Input::open(path).unwrap(), &Columns::default()).unwrap();
    let mut rows = vec![reader.header().cells.clone()];
    reader
        .for_each(|record| {
            rows.push(record.cells);
            Ok(())
        })
        .unwrap();
    rows
}

#[test]
fn rows_keep_their_order_and_cells_and_no_cell_is_a_formula() {
    let text = "Export\nchat;n; Message ;label;Label;@x\n1;2;\" - Oui\r\nnon \";a;b;-3\n2;1;;;;'=)\n1;1;+1 merci;;;007\n";
    assert_eq!(
        export_text("c.csv", text, &["order=n", "label=absent"], "csv"),
        "\u{feff}chat,n, Message ,label,Label,'@x,predicted,p_Colère,p_=)\n\
         1,2,\"' - Oui\r\nnon \",a,b,-3,'=),0.0000,1.0000\n\
         2,1,,,,'=),Colère,0.7500,0.2500\n\
         1,1,'+1 merci,,,007,Colère,0.7500,0.2500\n"
    );
}

#[test]
fn messages_round_trip_in_every_format() {
    let pieces = [
        "a", "é", "😀", " ", ",", ";", "\t", "\"", "'", "'", "\n", "\r", "=", "-", "@", "3", "<",
        "&", "_x000D_", "\u{1}", "\u{ffff}",
    ];
    let texts: Vec<_> = generate_texts(&pieces).take(1100).collect();
    let lines: String = (0..)
        .zip(&texts)
        .map(|(row, text)| format!("{}\n", json!({"chat": row % 7, "text": text})))
        .collect();
    let (directory, input) = create_temp_file("c.jsonl", lines);
    for extension in EXTENSIONS {
        let output = directory.path().join("out").with_extension(extension);
        run_export(open(&input, &[], &output));
        let rows = read_cells(&output);
        assert_eq!(rows.len(), texts.len() + 1);
        for (index, (row, text)) in rows[1..].iter().zip(&texts).enumerate() {
            assert_eq!(row[1].text, *text, "{extension}");
            let expected = &labels()[usize::from(index >= 7)];
            assert_eq!(row[2].text, *expected, "{extension}");
        }
    }
}

#[test]
fn json_lines_are_copied_exactly() {
    let first = r#""predicted":"Colère","p_Colère":0.7500,"p_=)":0.2500"#;
    let second = r#""predicted":"=)","p_Colère":0.0000,"p_=)":1.0000"#;
    for template in [
        "{\"z\": 1e400, \"text\": \"\\u00e9\", \"a\": {\"b\": [12345678901234567890123]} FIRST}\n",
        "{\"messages\": [ {\"text\": \"a\"FIRST} , {\"text\": \"}\"SECOND} ], \"id\": 1.0}\n{\"messages\": []}\n",
    ] {
        let input = template.replace("FIRST", "").replace("SECOND", "");
        let expected = template
            .replace("FIRST", &format!(",{first}"))
            .replace("SECOND", &format!(",{second}"));
        assert_eq!(export_text("c.jsonl", &input, &[], "jsonl"), expected);
    }
}

#[test]
fn flattened_conversations_stay_together() {
    let json = r#"{"id": "x", "messages": [{"text": "a"}, {"text": "b"}]}"#;
    let csv = export_text("c.jsonl", json, &[], "csv");
    assert!(csv.starts_with("\u{feff}conversation,id,text,predicted,p_Colère,p_=)\nx,x,a,"));
}

#[test]
fn typed_cells_keep_their_types() {
    let directory = tempfile::tempdir().unwrap();
    let input = get_fixture_path("chats.xlsx");
    for extension in EXTENSIONS
        .iter()
        .filter(|&&name| name == "xlsx" || name == "parquet")
    {
        let output = directory.path().join("out").with_extension(extension);
        run_export(open(&input, &[], &output));
        for (copy, original) in read_cells(&output).iter().zip(read_cells(&input)) {
            assert_eq!(copy[..original.len()], original);
        }
        assert_eq!(
            read_cells(&output)[1].last().unwrap().kind,
            CellKind::Number
        );
    }
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_keeps_its_schema() {
    let directory = tempfile::tempdir().unwrap();
    let paths = [
        get_fixture_path("chats-zstd.parquet"),
        directory.path().join("out.parquet"),
    ];
    run_export(open(&paths[0], &[], &paths[1]));
    let [original, copied] =
        paths.map(|path| erc_io::read::read_parquet_schema(&Input::open(&path).unwrap()).unwrap());
    assert_eq!(
        original.fields()[..],
        copied.fields()[..original.fields().len()]
    );
}

#[test]
fn a_spec_selects_the_rows_that_loading_does() {
    let rows: String = (0..20).map(|row| format!("chat {row},joy\n")).collect();
    let (directory, unsplit) = create_temp_file("c.csv", format!("text,label\n{rows}"));
    let presplit = directory.path().join("c.jsonl");
    let json = r#"{"id": 1, "messages": [{"text": "a", "split": "dev"}, {"text": "b", "split": "test"}, {"text": "c", "split": "dev"}]}
                  {"id": 2, "messages": [{"text": "d", "split": "train"}]}"#;
    fs::write(&presplit, json).unwrap();
    let (store, options) = (ResourceStore::new("unused"), LoadOptions::default());
    let output = directory.path().join("out.jsonl");
    let add_suffix = |path: &PathBuf, suffix| format!("{}:{suffix}", path.display());
    for spec in [
        "sample-en".to_owned(),
        add_suffix(&unsplit, "test"),
        add_suffix(&presplit, "dev"),
        add_suffix(&presplit, "unseen"),
    ] {
        let spec = spec.parse().unwrap();
        let export = Export::open(&store, &spec, &options, Some(&output), &labels(), &[]);
        run_export(export);
        let corpus = store.load_with(&spec, Split::Test, &options).unwrap();
        let table = Table::read(&output, &["text", "predicted"]).unwrap();
        let column = table.find_column("text").unwrap();
        let copied = table.rows().iter().map(|row| row.get(column));
        let turns = corpus.turns();
        assert!(copied.eq(turns.map(|turn| &turn.text)), "{spec}");
    }
    let spec = add_suffix(&unsplit, "test").parse().unwrap();
    let export = Export::open(&store, &spec, &options, Some(&output), &labels(), &[]).unwrap();
    let [.., split_note, size] = export.notes() else {
        panic!("two notes are missing")
    };
    assert!(split_note.contains("14 conversations for train"));
    assert_eq!(size, "c.csv:test has 3 conversations");
    // Ids are scoped to their split.
    assert_eq!(
        open(&presplit, &[], &output).unwrap().conversation_count(),
        3
    );
}

#[test]
#[rustfmt::skip]
fn open_reports_errors_and_creates_no_file() {
    let long = format!("text\nhi\n{}", "secret".repeat(6000));
    let wide = format!("text{}\nsecret{}", ",c".repeat(16_381), ",".repeat(16_381));
    for (text, output, expected) in [
        ("text,Predicted\nsecret,a", "out.csv", "already has a column named `predicted`"),
        ("text,P_COLÈRE\nsecret,a", "out.csv", "already has a column named `p_Colère`"),
        ("text\nsecret", "out.pdf", "no known extension"),
        ("text\nsecret", "absent/out.csv", "cannot write to"),
        ("text\nsecret", "./c.csv", "is an input"),
        ("text,a\nhi,a\nsecret", "out.csv", "line 3: the header has 2"),
        (&long, "out.xlsx", "line 3: a workbook's cell holds"),
        (&wide, "out.xlsx", "at most 16384 columns"),
    ] {
        let (directory, input) = create_temp_file("c.csv", text);
        let error = assert_fails(open(&input, &[], &directory.path().join(output)), expected);
        assert!(!error.contains("secret"));
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

#[cfg(unix)]
#[test]
fn no_input_is_overwritten_through_a_link() {
    let (directory, input) = create_temp_file("c.csv", "text\nhi\n");
    let (model, support) = create_temp_file("support.csv", "text\nhi\n");
    let [hard_link_path, symlink_path] =
        ["hard.csv", "soft.csv"].map(|name| directory.path().join(name));
    fs::hard_link(&input, &hard_link_path).unwrap();
    std::os::unix::fs::symlink(&support, &symlink_path).unwrap();
    for (output, protected) in [
        (&hard_link_path, model.path()),
        (&symlink_path, &support),
        (&support, model.path()),
    ] {
        let export = open_with_protected(&input, &[], output, &[protected]);
        assert_fails(export, "is an input");
    }
}

#[test]
fn an_earlier_output_survives_a_failure() {
    let (directory, input) = create_temp_file("c.csv", "text\nhi\n");
    let output = directory.path().join("out.csv");
    fs::write(&output, "earlier").unwrap();

    let mut export = open(&input, &[], &output).unwrap();
    assert_fails(export.set_predictions(0, &[2], &[0.5, 0.5]), "do not fit");
    assert_fails(
        export.set_predictions(0, &[0], &[0.5, f32::NAN]),
        "not a number",
    );
    assert_fails(export.finish(), "no predictions yet");

    let mut export = open(&input, &[], &output).unwrap();
    predict(&mut export);
    fs::write(&input, "text\nho\n").unwrap();
    assert_fails(export.finish(), "changed while");
    assert_eq!(fs::read_to_string(&output).unwrap(), "earlier");
    assert_eq!(fs::read_dir(&directory).unwrap().count(), 2);

    run_export(open(&input, &[], &output));
    assert!(fs::read_to_string(&output).unwrap().contains("ho,Colère"));
}
