//! CRC-32 checksums, which detect accidental corruption at several gigabytes a second.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use crc32fast::Hasher;

/// The number of hexadecimal digits in a checksum.
pub const LENGTH: usize = 8;

/// The last key of a JSON object that has a checksum.
const JSON_KEY: &str = "\"content_crc32\"";

/// The checksum of a stream of any length.
pub fn compute_checksum(bytes: impl Read) -> io::Result<String> {
    let (mut reader, mut hasher) = (BufReader::with_capacity(1 << 18, bytes), Hasher::new());
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(format_checksum(hasher))
}

/// The checksum of the file at `path`.
pub fn compute_file_checksum(path: &Path) -> Result<String> {
    let checksum = File::open(path).and_then(compute_checksum);
    checksum.with_context(|| format!("cannot read {}", path.display()))
}

/// Fails unless the `actual` checksum is the `expected` one.
pub fn compare_checksums(actual: &str, expected: &str) -> Result<()> {
    ensure!(
        actual == expected,
        "its checksum is {actual}, expected {expected}, so it has changed since it was written"
    );
    Ok(())
}

/// Adds a checksum to `json`, which is an object with at least one key.
pub fn add_json_checksum(json: &str) -> String {
    let body = json.strip_suffix('}').expect("`json` is an object");
    let (members, checksum) = (body.trim_end(), compute_text_checksum(body));
    let (indent, end) = match body.ends_with('\n') {
        true => ("\n  ", "\n"),
        false => ("", ""),
    };
    format!("{members},{indent}{JSON_KEY}:\"{checksum}\"{end}}}\n")
}

/// Verifies the checksum of [`add_json_checksum`]. JSON without one, from an earlier version, passes.
pub fn verify_json_checksum(json: &str) -> Result<()> {
    let Some(index) = memchr::memmem::rfind(json.as_bytes(), JSON_KEY.as_bytes()) else {
        return Ok(());
    };
    let members = json[..index].trim_end().trim_end_matches(',');
    let expected = json[index + JSON_KEY.len()..].split('"').nth(1);
    let expected = expected.filter(|digits| digits.len() == LENGTH);
    let expected = expected.context("its checksum is malformed")?;
    compare_checksums(&compute_text_checksum(members), expected)
}

/// Whitespace is skipped, since git and editors change line endings and indentation.
fn compute_text_checksum(text: &str) -> String {
    let mut hasher = Hasher::new();
    for word in text.split_ascii_whitespace() {
        hasher.update(word.as_bytes());
    }
    format_checksum(hasher)
}

fn format_checksum(hasher: Hasher) -> String {
    format!("{:0LENGTH$x}", hasher.finalize())
}

#[test]
fn a_json_checksum_detects_a_changed_value_but_not_changed_line_endings() {
    assert_eq!(compute_checksum(&b"123456789"[..]).unwrap(), "cbf43926");
    for original in [r#"{"a":{"b":0.25}}"#, "{\n  \"a\": 0.25\n}"] {
        verify_json_checksum(original).unwrap();
        let json = add_json_checksum(original);
        serde_json::from_str::<serde_json::Value>(&json).unwrap();
        verify_json_checksum(&json.replace('\n', "\r\n")).unwrap();
        assert!(verify_json_checksum(&json.replace("0.25", "0.26")).is_err());
    }
}
