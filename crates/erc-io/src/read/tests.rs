//! Each format, as other programs write it, valid and corrupt.

use anyhow::Result;

use super::delimited::DELIMITERS;
use super::*;
use crate::encoding::normalise_newlines;
use crate::limits::{MAX_CELL_BYTES, MAX_LINE_BYTES};
use crate::record::{Cell, Record};
use crate::testing::{assert_fails, build_zip, create_temp_file, generate_texts, get_fixture_path};

fn read_csv(bytes: &[u8]) -> Result<Table> {
    Table::from_input(Input::from_text("t.csv", bytes), &["text", "label"])
}

#[test]
fn encodings_and_delimiters_give_the_same_cells() {
    let clean = "text,label\n\"Café fermé, déjà\",joy\n\"it’s\nlate\",anger\n";
    let utf16 = format!("\u{feff}{clean}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    let variants: [(Vec<u8>, [usize; 2]); 9] = [
        (clean.into(), [2, 3]),
        (
            format!("\u{feff}{}", clean.replace('\n', "\r\n")).into(),
            [2, 3],
        ),
        (clean.replace('\n', "\r").into(), [2, 3]),
        (utf16, [2, 3]),
        (encoding_rs::WINDOWS_1252.encode(clean).0.into(), [2, 3]),
        (format!("Export, May\n\n{clean},\n").into(), [4, 5]),
        (
            "Label ;TEXT;\njoy;Café fermé, déjà;\n;;\n\nanger;\"it’s\nlate\";".into(),
            [2, 5],
        ),
        (
            "text\tlabel\nCafé fermé, déjà\tjoy\n\"it’s\nlate\"\tanger".into(),
            [2, 3],
        ),
        (
            clean.replace("joy\n", "joy\n\u{feff}text,label\n").into(),
            [2, 4],
        ),
    ];
    for (bytes, [first, second]) in variants {
        let table = read_csv(&bytes).unwrap();
        let [text, label] = ["text", "label"].map(|name| table.find_column(name).unwrap());
        let rows: Vec<_> = table
            .rows()
            .iter()
            .map(|row| (row.line, normalise_newlines(row.get(text)), row.get(label)))
            .collect();
        assert_eq!(
            rows,
            [
                (first, "Café fermé, déjà".into(), "joy"),
                (second, "it’s\nlate".into(), "anger")
            ]
        );
    }
}

#[test]
fn a_single_column_keeps_its_commas() {
    let table = Table::parse("text\nyes, please; now\n", "t.csv", &["text"]).unwrap();
    assert_eq!(table.rows()[0].get(0), "yes, please; now");
}

#[test]
#[rustfmt::skip]
fn errors_name_the_cause_without_quoting_a_message() {
    let long = format!("text,label\n{},joy", "secret".repeat(MAX_CELL_BYTES));
    for (bytes, expected) in [
        (&b" \n"[..], "t.csv is empty"),
        (b"text,label\n", "no rows"),
        (b"secret,joy\n", "no column named `text` or `label`"),
        (b"text;emotion\nsecret;joy", "no column named `label`;"),
        (b"text,label,Label\nsecret,joy,joy", "line 1: columns 2 and 3"),
        (b"text,label\n\nsecret, too,joy", "line 3: the header has 2 columns but this row has 3"),
        (b"text,label\nsecret\n", "line 2: the header has 2 columns but this row has 1"),
        (b"label,text\njoy,\"secret\njoy,more\n", "line 2: a quote"),
        (b"label,text\njoy,\"secret\njoy,\"more\n", "line 2: a quote"),
        (b"\xef\xbb\xbftext,label\nsecret\xff,joy", "line 2: not valid UTF-8"),
        (b"label,text\njoy,\"secret", "line 2: a quote"),
        (b"\xff\xfet\0e\0x\0t\0,\0l\0a\0b\0e\0l\0\n\0,\0j", "middle of a character"),
        (b"PK\x03\x04\0\0secret", "workbook"),
        (long.as_bytes(), "line 2: a cell is longer"),
    ] {
        assert!(!assert_fails(read_csv(bytes), expected).contains("secret"));
    }
}

#[test]
fn csv_round_trips() {
    let pieces = ["a", "é", " ", ",", ";", "\t", "\"", "\n"];
    let texts: Vec<String> = generate_texts(&pieces).collect();
    for delimiter in DELIMITERS {
        let mut writer = csv::WriterBuilder::new()
            .delimiter(delimiter)
            .from_writer(Vec::new());
        writer.write_record(["text", "label"]).unwrap();
        for text in &texts {
            writer.write_record([text, "joy"]).unwrap();
        }
        let table = read_csv(&writer.into_inner().unwrap()).unwrap();
        let cells = table.rows().iter().map(|row| row.get(0));
        assert!(cells.eq(texts.iter().map(|text| text.trim())));
    }
}

#[test]
fn random_input_does_not_panic() {
    let pieces = "text|label|text,label\n|,|;|\"|\n|\r|é|\u{feff}".split('|');
    for text in generate_texts(&Vec::from_iter(pieces)) {
        let _ = read_csv(text.as_bytes());
    }
}

fn read_file(name: &str, bytes: impl AsRef<[u8]>) -> Result<Table> {
    let (_directory, path) = create_temp_file(name, bytes);
    Table::read(path, &["text"])
}

/// The header, then each row, with `|` between the cells.
fn format_rows(table: &Table) -> Vec<String> {
    let rows = table.rows().iter().map(|row| {
        let cells: Vec<_> = (0..table.header().len())
            .map(|column| row.get(column))
            .collect();
        format!("{}: {}", row.line, cells.join("|"))
    });
    std::iter::once(table.header().join("|"))
        .chain(rows)
        .collect()
}

#[test]
fn an_accent_far_into_the_file_decides_the_encoding() {
    let text = format!(
        "text,label\n{}déjà vu,joy\n",
        "hello there,joy\n".repeat(20_000)
    );
    let table = read_csv(&encoding_rs::WINDOWS_1252.encode(&text).0).unwrap();
    assert_eq!(table.rows().last().unwrap().get(0), "déjà vu");
}

#[test]
fn json_lines_hold_messages_or_conversations() {
    for (json, expected) in [
        (
            "\u{feff}{\"text\": \"a\", \"n\": 12345678901234567890.0}\r\n\r\n{\"label\": null, \"text\": \"\\u00e9\", \"n\": [{\"text\": 1}]}",
            &[
                "text|n|label",
                "1: a|12345678901234567890.0|",
                "3: é|[{\"text\": 1}]|",
            ][..],
        ),
        (
            r#"{"id": 1, "chat": []}
               {"id": 2, "label": "x", "chat": [{"id": 9, "text": "a"}, {"text": "b", "label": true}]}"#,
            &[
                "id|line.label|message.id|text|label",
                "2: 2|x|9|a|",
                "2: 2|x||b|true",
            ],
        ),
        (
            r#"{"text": "summary", "messages": [{"text": "a"}]}"#,
            &["line.text|text", "1: summary|a"],
        ),
    ] {
        assert_eq!(format_rows(&read_file("t.jsonl", json).unwrap()), expected);
    }
}

#[test]
#[rustfmt::skip]
fn errors_in_other_formats_quote_no_message() {
    let long_key = format!(
        "{{\"text\": 1, \"{}\": 1}}",
        "secret".repeat(MAX_CELL_BYTES)
    );
    let long = format!("{{\"text\": \"{}\"}}", "secret".repeat(MAX_LINE_BYTES / 5));
    for (name, contents, expected) in [
        ("t.jsonl", "", "is empty"),
        ("t.jsonl", "{\"text\": \"a\"}\n\"secret\"", "line 2: not a JSON object"),
        ("t.jsonl", "{\"text\": \"secret", "line 1: not a JSON object"),
        ("t.json", "[{\"text\": \"secret\"}", "array is truncated"),
        ("t.jsonl", "{\"secret\": \"secret\"}", "no column named `text`"),
        ("t.jsonl", "{\"text\": \"secret\\ud83d\"}", "line 1: a string has half"),
        (
            "t.jsonl",
            "{\"messages\": [{\"text\": \"a\"}]}\n{\"messages\": [\"secret\"]}",
            "line 2: other lines",
        ),
        (
            "t.jsonl",
            "{\"a\": [{\"text\": \"secret\"}], \"b\": [{\"text\": \"secret\"}]}",
            "several lists",
        ),
        ("t.jsonl", &long, "line 1: the line is longer"),
        ("t.jsonl", &long_key, "a cell is longer"),
        ("t.xlsx", "text\nsecret", "not .xlsx"),
        ("t.xls", "text\nsecret", "use .xlsx or .csv"),
        ("t.parquet", "text\nsecret", "Parquet"),
    ] {
        assert!(!assert_fails(read_file(name, contents), expected).contains("secret"));
    }
}

#[test]
fn a_workbook_is_read_from_its_only_visible_matching_sheet() {
    let table = Table::read(get_fixture_path("chats.xlsx"), &["message"]).unwrap();
    assert_eq!(
        format_rows(&table)[1..3],
        [
            "4: 7|Opérateur|- Je regarde.|neutre|2024-05-01 09:20:00|true|11.5",
            "5: 8|Visiteur|=)||2024-05-01 09:30:00|true|11.5"
        ]
    );
    assert_fails(
        Table::read(get_fixture_path("two-sheets.xlsx"), &["message"]),
        "sheets 2 and 3 both hold rows",
    );
}

/// A workbook of one sheet with a `text` column, and then these rows.
fn build_workbook(rows: &str) -> Vec<u8> {
    let mut original =
        zip::ZipArchive::new(std::fs::File::open(get_fixture_path("chats.xlsx")).unwrap()).unwrap();
    let entries: Vec<_> = (0..original.len())
        .map(|index| {
            let entry = original.by_index(index).unwrap();
            let name = entry.name().unwrap().into_owned();
            let xml = if name.ends_with("sheet3.xml") {
                format!(
                    "<worksheet><dimension ref=\"A1:XFD1048576\"/><sheetData><row r=\"1\"><c r=\"A1\" \
                     t=\"str\"><v>text</v></c></row>{rows}</sheetData></worksheet>"
                )
            } else {
                std::io::read_to_string(entry).unwrap()
            };
            (name, xml)
        })
        .collect();
    build_zip(&entries)
}

#[test]
fn declared_workbook_sizes_are_not_trusted() {
    let sparse =
        build_workbook(r#"<row><c r="A1048576"><v>1</v></c><c r="XFD1048576"><v>2</v></c></row>"#);
    assert_eq!(
        format_rows(&read_file("t.xlsx", &sparse).unwrap()),
        ["text", "1048576: 1"]
    );

    let directory = memchr::memmem::find(&sparse, b"PK\x01\x02").unwrap();
    for (declared_size, expected) in [(u32::MAX - 1, "decompresses to more than"), (1, "corrupt")] {
        let mut corrupted = sparse.clone();
        corrupted[directory + 24..][..4].copy_from_slice(&declared_size.to_le_bytes());
        assert_fails(read_file("t.xlsx", corrupted), expected);
    }
    let invalid = build_workbook(r#"<row><c r="A2" t="secret"><v>secret</v></c></row>"#);
    assert!(!assert_fails(read_file("t.xlsx", invalid), "corrupt").contains("secret"));
}

#[test]
fn the_header_search_has_a_byte_limit() {
    let row = Record::new(1, vec![Cell::text("a".repeat(MAX_LINE_BYTES / 2 + 1))]);
    let rows = [row.clone(), row];
    assert!(!header::is_search_complete(&rows[..1]) && header::is_search_complete(&rows));
}

#[cfg(feature = "parquet")]
#[test]
fn parquet_batches_shrink_only_for_long_texts() {
    use ::parquet::arrow::ArrowWriter;
    use ::parquet::basic::Compression;
    use ::parquet::file::properties::{WriterProperties, WriterVersion};
    use arrow_array::{ArrayRef, RecordBatch, StringArray};

    for (version, length, batches) in [
        (WriterVersion::PARQUET_1_0, 10, [1024].as_slice()),
        (WriterVersion::PARQUET_2_0, 10, &[1024]),
        (WriterVersion::PARQUET_2_0, 400_000, &[512, 512]),
    ] {
        let first = "a".repeat(length);
        let texts = (0..1024).map(|row| [Some(first.as_str()), None, Some("b")][row.min(2)]);
        let column: ArrayRef = std::sync::Arc::new(StringArray::from_iter(texts));
        let batch = RecordBatch::try_from_iter([("text", column)]).unwrap();
        let properties = WriterProperties::builder()
            .set_writer_version(version)
            .set_compression(Compression::GZIP(Default::default()))
            .set_write_page_header_statistics(true)
            .build();
        let mut writer =
            ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
        writer.write(&batch).unwrap();
        let (_directory, path) = create_temp_file("t.parquet", writer.into_inner().unwrap());
        let mut batch_sizes = Vec::new();
        let count = |batch: RecordBatch| {
            batch_sizes.push(batch.num_rows());
            Ok(())
        };
        super::parquet::for_each_batch(&Input::open(&path).unwrap(), count).unwrap();
        assert_eq!(batch_sizes, batches);
    }
}

#[cfg(feature = "parquet")]
#[test]
fn false_parquet_page_sizes_are_rejected() {
    // The first page's header starts at byte 4: its type, its two sizes, and its dictionary's count.
    let original = std::fs::read(get_fixture_path("chats-gzip.parquet")).unwrap();
    assert_eq!(
        [original[6], original[8], original[10], original[11]],
        [0x15, 0x15, 0x4c, 0x15]
    );
    let huge = [0xfe, 0xff, 0xff, 0xff, 0x0f];
    for index in [7, 12] {
        let mut bytes = original.clone();
        // Shorten the page by four bytes, so that later offsets stay valid.
        bytes.drain(20..24);
        bytes[9] -= 2 * 4;
        bytes.splice(index..=index, huge);
        let (_directory, path) = create_temp_file("t.parquet", bytes);
        assert_fails(Table::read(path, &["message"]), "limit of 512 MiB");
    }
}

#[test]
fn repeated_values_count_against_the_memory_budget() {
    let (id, items) = ("a".repeat(60_000), [r#"{"text": "a"}"#; 400].join(","));
    let json = format!(r#"{{"id": "{id}", "messages": [{items}]}}"#);
    assert_fails(read_file("t.jsonl", json), "more memory than the limit");
}
