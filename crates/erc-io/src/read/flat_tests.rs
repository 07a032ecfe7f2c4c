//! Delimited text and workbooks with irregular quoting, headers, encodings and cells.

use anyhow::Result;

use super::formula_text::{FormulaKind, classify_formula};
use super::{HeaderMatcher, Input, Reader, TableLayout};
use crate::mojibake::is_double_encoded;
use crate::names::{find_closest, find_columns};
use crate::record::Record;
use crate::testing::{assert_fails, generate_texts, get_fixture_path};

struct ChatColumns;

impl HeaderMatcher for ChatColumns {
    fn find_missing(&self, names: &[String]) -> Vec<String> {
        Vec::from_iter(
            find_columns("text", names)
                .is_empty()
                .then(|| "text".into()),
        )
    }

    fn count_recognised(&self, names: &[String]) -> usize {
        let is_present = |name: &&str| !find_columns(name, names).is_empty();
        ["speaker", "text", "label"]
            .into_iter()
            .filter(is_present)
            .count()
    }

    fn describe_remedy(&self) -> String {
        "add it".into()
    }
}

/// Reads all rows, and checks every column that is not named `unused`.
fn read_records(input: Input) -> Result<Vec<Record>> {
    let reader = Reader::open(input, &ChatColumns)?;
    let names = reader.header().names();
    let columns: Vec<_> = (0..names.len())
        .filter(|&column| names[column] != "unused")
        .collect();
    let mut records = Vec::new();
    reader.for_each_checked(&columns, find_columns("text", &names).pop(), |record| {
        records.push(record);
        Ok(())
    })?;
    Ok(records)
}

fn read_rows(input: Input) -> Result<Vec<String>> {
    Ok(read_records(input)?
        .iter()
        .map(|record| record.names().join("|"))
        .collect())
}

fn read_text(text: impl AsRef<[u8]>) -> Result<Vec<String>> {
    read_rows(Input::from_text("t.txt", text))
}

fn open_workbook(name: &str, sheet: Option<&str>) -> Input {
    let options = TableLayout {
        sheet: sheet.map(str::to_owned),
        header: None,
    };
    Input::open(&get_fixture_path(&format!("flat/{name}.xlsx")))
        .unwrap()
        .with_options(options.into())
}

#[test]
#[rustfmt::skip]
fn quotes_that_are_text_are_kept() {
    for (text, expected) in [
        ("text\tlabel\n\"Never\tanger\nOk\tjoy\n6\"\tfear\n", &["\"Never|anger", "Ok|joy", "6\"|fear"][..]),
        ("text\tlabel\n\"Dry\" they said\tanger\n\"Bye.\"\tjoy\n", &["\"Dry\" they said|anger", "\"Bye.\"|joy"]),
        ("label\ttext\njoy\t\"Unclosed\njoy\tb", &["joy|\"Unclosed", "joy|b"]),
        ("text\tlabel\n\"a \"\"b\"\"\"\tjoy\n\"c\tjoy\n", &["a \"b\"|joy", "\"c|joy"]),
        ("text\tlabel\n\"a\tb\"\t\n\"c\nd\"\tjoy\n", &["a\tb|", "c\nd|joy"]),
        ("text\tlabel\n\"a, b\"\tjoy\n", &["a, b|joy"]),
        ("text,label\n\"Dry, eh\" they said,anger\n\"b\" ,joy\n", &["\"Dry, eh\" they said|anger", "b|joy"]),
        ("text\n\"Dry\", they said\n", &["\"Dry\", they said"]),
    ] {
        assert_eq!(read_text(text).unwrap(), expected);
    }
}

#[test]
fn stray_quotes_that_enclose_csv_rows_are_rejected() {
    let text = "id,text,label\n1,\"Never,anger\n1,Ok,joy\n2,6\",fear\n";
    assert_fails(
        read_text(text),
        "line 2: a quote opens a cell that encloses",
    );
    let text = "id,label,text\n1,joy,\"Hi\nyes, ok, fine\"\n";
    assert_eq!(read_text(text).unwrap(), ["1|joy|Hi\nyes, ok, fine"]);
}

#[test]
fn repeated_headers_are_skipped_but_messages_are_not() {
    let export = "\u{feff}\"text\",\"label\"\r\n\"a\",\"joy\"\r\n";
    assert_eq!(
        read_text(export.repeat(2) + "TEXT,Label\n").unwrap(),
        ["a|joy"; 2]
    );
    assert_eq!(
        read_text("text\nText\n\ntext\n\u{feff}text\nb").unwrap(),
        ["Text", "text", "b"]
    );
    assert_fails(
        read_text("text,label\na,joy\nlabel,text\njoy,b\n"),
        "line 3: this row is a second header",
    );
}

#[test]
fn blank_lines_separate_blocks() {
    for newline in ["\n", "\r\n", "\r"] {
        let text =
            "speaker,text\n\nA,a\nB,\"b\n\nb\"\n\n\nA,c\n,\nB,d\nA,e\n\n".replace('\n', newline);
        let records = read_records(Input::from_text("t.csv", text)).unwrap();
        assert!(
            records
                .iter()
                .map(|record| record.block)
                .eq([0, 0, 1, 2, 2])
        );
    }
}

#[test]
fn the_header_option_names_the_columns() {
    let read_headerless = |text: &str| {
        let header = Some(vec!["speaker".into(), "text".into()]);
        let layout = TableLayout {
            header,
            sheet: None,
        };
        read_rows(Input::from_text("t.txt", text).with_options(layout.into()))
    };
    assert_eq!(
        read_headerless("A\t\"a, b\nB\tc, d\n").unwrap(),
        ["A|\"a, b", "B|c, d"]
    );
    assert_eq!(read_headerless("A;a\nB;text\n").unwrap(), ["A|a", "B|text"]);
    assert_fails(
        read_headerless("text,label\na,joy\n"),
        "does not apply to t.txt",
    );
    assert_fails(
        read_headerless("A\ta, b\tjoy\nB\tc\tjoy\n"),
        "line 1: the header has 2 columns",
    );
    assert!(!assert_fails(read_text("secret\tsecret\n"), "--header").contains("secret"));
    assert_fails(
        read_text("id\tturn1\tlabel\n0\ta\tjoy\n"),
        "`id`, `turn1`, `label`",
    );
}

#[test]
fn encoding_errors_name_the_line_and_the_cause() {
    let padding = b"d\xe9j\xe0 vu, encore\n".repeat(40_000);
    for (bytes, expected) in [
        (
            &b"text\r\n\r\nd\xc3\xa9j\xc3\xa0\r\nd\xe9\xe7u\r\n"[..],
            "line 4 is not valid UTF-8",
        ),
        (
            &[b"text\n", &padding[..], "déçu\n".as_bytes()].concat(),
            "line 40002 is UTF-8",
        ),
        (
            "text\nok\ndÃ¨s demain\n".as_bytes(),
            "line 3: the `text` cell is double-encoded",
        ),
        (b"text\na\0b\n", "line 2: the line contains a NUL byte"),
        (b"t\0e\0x\0t\0\n\0", "UTF-16"),
    ] {
        assert!(!assert_fails(read_text(bytes), expected).contains("workbook"));
    }
}

#[test]
fn only_misdecoded_text_is_double_encoded() {
    for text in ["déçu", "it’s", "à demain", "CAFÉ", "😊", "привет", "你好"] {
        assert!(!is_double_encoded(text), "{text}");
        assert!(
            is_double_encoded(&encoding_rs::WINDOWS_1252.decode(text.as_bytes()).0),
            "{text}"
        );
        assert!(
            is_double_encoded(&String::from_iter(text.bytes().map(char::from))),
            "{text}"
        );
    }
    for text in [
        "NÃO",
        "AMANHÃ…",
        "CAFÉ\u{a0}!",
        "là\u{a0}»",
        "Spaß“",
        "é s’écrit Ã©",
    ] {
        assert!(!is_double_encoded(text), "{text}");
    }
}

#[test]
fn several_visible_sheets_require_a_choice() {
    let read_sheet = |sheet| read_rows(open_workbook("three_sheets", sheet));
    assert_fails(read_sheet(None), "--sheet");
    for sheet in ["Sheet", "sheet", "1"] {
        assert_eq!(read_sheet(Some(sheet)).unwrap()[3], "3|hello 3|joy");
    }
    assert_fails(read_sheet(Some("March")), "a number from 1 to 3");
    let mut input = open_workbook("three_sheets", Some("more"));
    input.options.explicit.header = Some(["id", "text", "label"].map(String::from).into());
    assert_eq!(read_rows(input).unwrap()[0], "0|more 0|joy");
}

#[test]
fn spreadsheet_errors_are_rejected_in_used_columns() {
    let message = assert_fails(
        read_rows(open_workbook("cell_errors", None)),
        "cell C3 (`label`) holds #REF!",
    );
    assert!(message.contains("C2 (`label`) holds a formula") && message.contains("B4"));
    assert_fails(read_text("text,label\na,#REF!\n"), "line 2 holds #REF!");
    assert_eq!(
        read_text("text,unused\n#NAME?,#REF!\n").unwrap(),
        ["#NAME?|#REF!"]
    );
}

#[test]
fn merged_cells_fill_their_rows() {
    let records = read_records(open_workbook("merged_cells", None)).unwrap();
    assert!(
        records
            .iter()
            .map(|record| record.get(0))
            .eq(["1", "1", "1", "2", "2"])
    );
}

#[test]
fn messages_stored_as_formulas_are_text() {
    let rows = read_rows(open_workbook("formula_text", None)).unwrap();
    assert_eq!(rows[2], "1|Ilka|=) Lovely, that made my day.|joy");
    assert_eq!(
        rows[3],
        "2|Odile|=( My fern did not survive the trip.|sadness"
    );
    for (expected, formulas) in [
        (
            FormulaKind::Text,
            &[
                ")",
                "D",
                "D thanks",
                "> see (below)",
                "/",
                "-2 stars",
                "'(",
                "==",
            ][..],
        ),
        (FormulaKind::Constant, &["0", "1-1", "\"a\"\"b\"", "rate*2"]),
        (
            FormulaKind::Computed,
            &[
                "$A$1",
                "A1<>B1",
                "(A1-B1)*2",
                "'My tab'!A1",
                "IF(A1,\")\",{1,2})",
                "T[x]",
            ],
        ),
    ] {
        for formula in formulas {
            assert_eq!(classify_formula(formula), expected, "{formula}");
        }
    }
}

#[test]
fn unquoted_tsv_never_loses_a_row() {
    for text in generate_texts(&["\"", "\"", "a", "é", " ", ",", "\tjoy\n"]) {
        let rows = read_text(format!("text\tlabel\n{text}\tjoy\n")).unwrap();
        assert_eq!(rows.len(), text.matches('\n').count() + 1, "{text:?}");
    }
}

#[test]
fn only_close_spellings_are_suggested() {
    let candidates = ["label", "text", "speaker", "conversation"];
    for (name, expected) in [
        ("Lable", Some("label")),
        ("converstaions", Some("conversation")),
        ("level", None),
        ("next", None),
        ("seeker", None),
    ] {
        assert_eq!(find_closest(name, &candidates), expected, "{name}");
    }
}

#[test]
fn a_short_sheet_is_skipped_only_if_it_has_no_header() {
    let read_workbook = |first_cell: &str| {
        let mut workbook = rust_xlsxwriter::Workbook::new();
        let table = [["speaker", "text"], ["A", "a"]];
        workbook
            .add_worksheet()
            .write_row_matrix(0, 0, table)
            .unwrap();
        workbook
            .add_worksheet()
            .write_column(0, 0, [first_cell, "b", "c"])
            .unwrap();
        let file = tempfile::NamedTempFile::with_suffix(".xlsx").unwrap();
        workbook.save(file.path()).unwrap();
        read_rows(Input::open(file.path()).unwrap())
    };
    assert_eq!(read_workbook("Notes").unwrap(), ["A|a"]);
    assert_fails(read_workbook("text"), "sheets 1 and 2 both hold rows");
}
