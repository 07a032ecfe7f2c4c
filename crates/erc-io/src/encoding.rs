//! Streaming conversion to UTF-8: `chardetng` detects the encoding, and `encoding_rs` decodes.

use std::io::{self, BufRead, BufReader, Read};

use anyhow::{Context, Result, anyhow, bail};
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::limits::MAX_LINE_BYTES;
use crate::mojibake::is_evidently_utf8;

/// The detector is slow, so it gets a sample that starts near the first non-ASCII byte.
const SAMPLE_BYTES: usize = 1 << 19;

/// With fewer non-ASCII bytes, the detector confuses encodings, such as Windows-1250 and 1252.
const MIN_EVIDENCE_BYTES: usize = 32;

/// The first bytes of binary formats, each with a description and a remedy.
const BINARY_SIGNATURES: [(&[u8], &str); 4] = [
    (
        b"PK\x03\x04",
        "a workbook or a zip archive; give a workbook the extension .xlsx, or extract the archive",
    ),
    (
        b"\xd0\xcf\x11\xe0",
        "an .xls or password-protected workbook; save it as .xlsx or CSV",
    ),
    (b"\x1f\x8b", "gzip data; add the extension .gz"),
    (b"PAR1\x15", "Parquet; give it the extension .parquet"),
];

/// Detects the encoding, and fails if the file is binary, mixes encodings or has an uncertain one.
/// Logs a note that names `origin` for a legacy encoding.
pub(crate) fn detect_encoding(bytes: impl Read, origin: &str) -> io::Result<&'static Encoding> {
    let mut reader = BufReader::new(bytes);
    if let Some((encoding, _)) = Encoding::for_bom(reader.fill_buf()?) {
        return Ok(encoding);
    }
    let start = reader.fill_buf()?;
    if let Some((_, description)) = BINARY_SIGNATURES
        .iter()
        .find(|(signature, _)| start.starts_with(signature))
    {
        return Err(io::Error::other(format!(
            "the file is not text but {description}"
        )));
    }
    let mut line = 1;
    while let chunk @ [_, ..] = reader.fill_buf()?
        && chunk.is_ascii()
        && !chunk.contains(&0)
    {
        let length = chunk.len();
        line += memchr::memchr_iter(b'\n', chunk).count();
        reader.consume(length);
    }
    // NUL indicates a binary file, which `validate_text` rejects.
    let mut sample = Vec::new();
    reader
        .by_ref()
        .take(SAMPLE_BYTES as u64)
        .read_until(0, &mut sample)?;
    // Same result as the detector's, and far faster.
    if str::from_utf8(&sample).is_ok() {
        return Ok(UTF_8);
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    let guess = detector.guess(None, Utf8Detection::Allow);
    if guess != UTF_8 && !sample.ends_with(&[0]) {
        check_single_encoding(sample.as_slice().chain(reader), line, guess)?;
        check_guess(&sample, guess)?;
        tracing::info!(
            "note: {origin} is not UTF-8; reading it as {}",
            guess.name()
        );
    }
    Ok(guess)
}

/// Fails if `sample` may be garbled in `guess`. Windows-1252, the usual legacy encoding, needs no
/// minimum of evidence.
fn check_guess(sample: &[u8], guess: &'static Encoding) -> io::Result<()> {
    let byte_count = sample.iter().filter(|byte| !byte.is_ascii()).count();
    let [text, western] =
        [guess, WINDOWS_1252].map(|encoding| encoding.decode_without_bom_handling(sample).0);
    // The detector knows neither Mac Roman nor the DOS code pages, whose accented letters decode to these.
    let is_garbled = |&(previous, current): &(char, char)| {
        let is_symbol =
            current.is_control() || current.is_uppercase() || "‚ƒ†‡ˆ‰".contains(current);
        previous.is_ascii_lowercase() && !current.is_ascii() && is_symbol
    };
    let garbled_count = text
        .chars()
        .zip(text.chars().skip(1))
        .filter(is_garbled)
        .count();
    if (byte_count >= MIN_EVIDENCE_BYTES || text == western) && garbled_count * 10 <= byte_count {
        return Ok(());
    }
    Err(io::Error::other(
        "the file is not UTF-8, and its encoding cannot be determined reliably; save it as UTF-8 \
         (\"CSV UTF-8\" in a spreadsheet), or convert it with `iconv -f ENCODING -t UTF-8`",
    ))
}

/// Fails if `bytes`, which start on `first_line`, have both UTF-8 lines and lines in `guess`.
fn check_single_encoding(
    mut bytes: impl BufRead,
    first_line: usize,
    guess: &'static Encoding,
) -> io::Result<()> {
    let (mut utf8_line, mut legacy_line) = (None, None);
    let (mut utf8_count, mut legacy_count) = (0_u64, 0_u64);
    let (mut line, mut buffer) = (first_line, Vec::new());
    while bytes
        .by_ref()
        .take(MAX_LINE_BYTES as u64)
        .read_until(b'\n', &mut buffer)?
        > 0
    {
        // A lone CR also ends a line.
        for part in buffer
            .split_inclusive(|&byte| byte == b'\r')
            .filter(|&part| part != b"\n" || buffer.len() == 1)
        {
            match str::from_utf8(part) {
                Ok(text) if text.is_ascii() || !is_evidently_utf8(text) => {}
                Ok(_) => {
                    utf8_line.get_or_insert(line);
                    utf8_count += 1;
                }
                Err(_) => {
                    legacy_line.get_or_insert(line);
                    legacy_count += 1;
                }
            }
            line += 1;
        }
        buffer.clear();
    }
    // In multi-byte encodings such as GBK, a few short lines are valid UTF-8 by chance.
    let is_significant = guess.is_single_byte() || utf8_count * 10 > legacy_count;
    match (utf8_line, legacy_line) {
        (Some(utf8_line), Some(legacy_line)) if is_significant => Err(io::Error::other(format!(
            "the file mixes encodings: line {legacy_line} is not valid UTF-8 ({legacy_count} in all), \
             but line {utf8_line} is UTF-8 ({utf8_count} in all); convert each part to UTF-8 before \
             concatenating them, or retype the non-ASCII characters of the invalid lines"
        ))),
        _ => Ok(()),
    }
}

/// Decodes to UTF-8 and strips the BOM. UTF-8 input is not validated, so that the caller can report
/// the line of an invalid byte.
pub fn create_decoder(bytes: impl Read, encoding: &'static Encoding) -> impl Read {
    DecodeReaderBytesBuilder::new()
        .encoding((encoding != UTF_8).then_some(encoding))
        .utf8_passthru(true)
        .strip_bom(true)
        .build(bytes)
}

/// Checks that the output of [`create_decoder`] is UTF-8 without NUL bytes.
pub(crate) fn validate_text(bytes: &[u8]) -> Result<&str> {
    if bytes.contains(&0) {
        // In UTF-16, a NUL byte accompanies each ASCII character.
        let is_utf16 = bytes
            .windows(4)
            .any(|window| matches!(window, [1..=255, 0, 1..=255, 0] | [0, 1..=255, 0, 1..=255]));
        if is_utf16 {
            bail!(
                "NUL bytes alternate with text, as in UTF-16 without a byte-order mark; save the \
                 file as UTF-8 (\"CSV UTF-8\" in a spreadsheet)"
            );
        }
        bail!("the line contains a NUL byte; remove it, for example with `tr -d '\\000'`");
    }
    str::from_utf8(bytes).map_err(|_| {
        anyhow!("not valid UTF-8, unlike the start of the file; convert this line to UTF-8")
    })
}

/// Converts CRLF and CR to LF.
pub fn normalise_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

/// Decodes a file and converts its line breaks to LF. `origin` names the file in errors.
pub fn decode_text(bytes: &[u8], origin: &str) -> Result<String> {
    let mut utf8 = Vec::new();
    let encoding = detect_encoding(bytes, origin).with_context(|| origin.to_owned())?;
    create_decoder(bytes, encoding).read_to_end(&mut utf8)?;
    let mut text = String::new();
    for (line, bytes) in (1..).zip(utf8.split_inclusive(|&byte| byte == b'\n')) {
        text += validate_text(bytes).with_context(|| format!("{origin}, line {line}"))?;
    }
    drop(utf8);
    Ok(normalise_newlines(&text))
}
