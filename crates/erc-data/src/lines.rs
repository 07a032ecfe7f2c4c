//! Streams the lines of word vectors, graphs and lexicons, which may be gzipped.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_io::MemoryBudget;
use flate2::bufread::MultiGzDecoder;

use crate::limits::create_budget;

const BUFFER_BYTES: usize = 1 << 18;
/// A row of 300 values has under 3 kB, and one of ConceptNet's assertions about 1 kB.
pub(crate) const MAX_BYTES: usize = 1 << 20;

/// Visits the non-blank lines among the first `max_lines`, with their line numbers. `kind` names
/// the expected file type in errors.
pub(crate) fn for_each_line(
    source: impl Read,
    kind: &str,
    max_lines: usize,
    mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
) -> Result<()> {
    let describe_corruption = |line_number| {
        format!("line {line_number}: the file is corrupt or truncated; download it again")
    };
    let mut source = BufReader::with_capacity(BUFFER_BYTES, source);
    let mut text: Box<dyn BufRead> =
        match source.fill_buf().with_context(|| describe_corruption(1))? {
            [0x1f, 0x8b, ..] => Box::new(BufReader::with_capacity(
                BUFFER_BYTES,
                MultiGzDecoder::new(source),
            )),
            _ => Box::new(source),
        };
    let mut buffer = Vec::new();
    for line_number in 1..=max_lines {
        buffer.clear();
        let read = text
            .by_ref()
            .take(MAX_BYTES as u64)
            .read_until(b'\n', &mut buffer);
        if read.with_context(|| describe_corruption(line_number))? == 0 {
            break;
        }
        ensure!(
            buffer.len() < MAX_BYTES,
            "line {line_number} is longer than the limit of {} MiB; is this {kind}?",
            MAX_BYTES >> 20
        );
        let without_bom = buffer
            .strip_prefix("\u{feff}".as_bytes())
            .filter(|_| line_number == 1);
        let line = without_bom.unwrap_or(&buffer).trim_ascii_end();
        if !line.is_empty() {
            visit(line_number, line)?;
        }
    }
    Ok(())
}

/// As [`for_each_line`], but splits each line at tabs and passes the file's memory budget.
pub(crate) fn for_each_row(
    path: &Path,
    kind: &str,
    mut visit: impl FnMut(usize, &[&str], &mut MemoryBudget) -> Result<()>,
) -> Result<()> {
    let mut read = || {
        let file = File::open(path)?;
        let mut budget = create_budget(file.metadata()?.len());
        for_each_line(file, kind, usize::MAX, |line_number, line| {
            let line = str::from_utf8(line).with_context(|| {
                format!("line {line_number} is not valid UTF-8; save the file again as UTF-8")
            })?;
            // Joining files leaves a byte-order mark in front of each later one.
            match line.trim_start_matches('\u{feff}').trim_end() {
                "" => Ok(()),
                line => visit(line_number, &Vec::from_iter(line.split('\t')), &mut budget)
                    .with_context(|| format!("line {line_number}")),
            }
        })
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
