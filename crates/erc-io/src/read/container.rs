//! Finds the table in what a path names: a pipe, a gzip stream or a directory of Parquet parts.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::files::{TEMP_FILE_ERROR, file_name};
use crate::format::Format;
use crate::limits::MAX_TABLE_BYTES;
use crate::panic::catch_panic;

pub(super) const GZIP_MAGIC: &[u8] = b"\x1f\x8b";
const MAX_LISTED_NAMES: usize = 10;

/// Copies `reader` to an unnamed temporary file, up to one byte over the limit of a table.
pub(super) fn spool_stream(reader: impl Read) -> Result<File> {
    let mut spool = tempfile::tempfile().context(TEMP_FILE_ERROR)?;
    io::copy(&mut reader.take(MAX_TABLE_BYTES + 1), &mut spool)?;
    Ok(spool)
}

/// Standard input can be read only once, so every caller shares one copy.
pub(super) fn spool_stdin() -> Result<File> {
    static SPOOL: OnceLock<Result<File>> = OnceLock::new();
    match SPOOL.get_or_init(|| spool_stream(io::stdin())) {
        Ok(spool) => Ok(spool.try_clone()?),
        Err(error) => Err(anyhow!("{error:#}")),
    }
}

/// Reads the first bytes of `file`, and rewinds it.
pub(super) fn read_prefix(mut file: &File) -> io::Result<Vec<u8>> {
    let mut prefix = Vec::new();
    file.rewind()?;
    file.take(256).read_to_end(&mut prefix)?;
    file.rewind().map(|()| prefix)
}

/// The format of a file whose name states none. Refuses a zip archive that is not a workbook.
pub(super) fn detect_format(file: &File, origin: &str) -> Result<Format> {
    let prefix = read_prefix(file).with_context(|| format!("cannot read {origin}"))?;
    if prefix.starts_with(b"PK\x03\x04") || prefix.starts_with(b"PK\x05\x06") {
        let members = catch_panic(|| list_zip_members(file)).flatten();
        let members = members.with_context(|| {
            format!("{origin} is a corrupt or truncated zip archive; export it again")
        })?;
        ensure!(
            members.iter().any(|name| name == "xl/workbook.xml"),
            "{origin} is a zip archive of {}; extract it, and name one table with a `text` for each \
             message: CSV, TSV, JSON, .xlsx or Parquet",
            format_names(&members)
        );
        return Ok(Format::Workbook);
    }
    #[cfg(feature = "parquet")]
    if prefix.starts_with(b"PAR1\x15") {
        return Ok(Format::Parquet);
    }
    let text = prefix
        .strip_prefix("\u{feff}".as_bytes())
        .unwrap_or(&prefix);
    let tokens = Vec::from_iter(
        text.iter()
            .copied()
            .filter(|byte| !byte.is_ascii_whitespace()),
    );
    Ok(match tokens[..] {
        [b'{', b'"', ..] | [b'[', b'{', b'"', ..] | [b'[', b'[', b'{', ..] => Format::Json,
        _ => Format::Delimited(b','),
    })
}

fn list_zip_members(file: &File) -> Option<Vec<String>> {
    let mut archive = zip::ZipArchive::new(io::BufReader::new(file)).ok()?;
    (0..archive.len())
        .map(|index| Some(archive.by_index_raw(index).ok()?.name().ok()?.into_owned()))
        .collect()
}

/// The entries of `directory` in name order, without markers such as `_SUCCESS` and hidden files.
pub(super) fn list_entries(directory: &Path) -> io::Result<Vec<PathBuf>> {
    let entries = fs::read_dir(directory)?.map(|entry| Ok(entry?.path()));
    let mut paths = entries.collect::<io::Result<Vec<_>>>()?;
    paths.retain(|path| !file_name(path).starts_with(['_', '.']));
    paths.sort();
    Ok(paths)
}

pub(super) fn is_parquet_file(path: &Path) -> bool {
    path.is_file() && has_extension(path, "parquet")
}

pub(super) fn has_extension(path: &Path, expected: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension.eq_ignore_ascii_case(expected))
}

/// The Parquet files of `directory`, of which there is at least one.
pub(super) fn list_parts(directory: &Path) -> Result<Vec<PathBuf>> {
    let origin = directory.display();
    let mut paths = list_entries(directory).with_context(|| format!("cannot read {origin}"))?;
    let names = Vec::from_iter(paths.iter().map(|path| file_name(path)));
    let is_partition = |path: &PathBuf| path.is_dir() && file_name(path).contains('=');
    if paths.iter().any(is_partition) {
        bail!(
            "{origin} is partitioned into KEY=VALUE subdirectories, whose keys are not in the files; \
             name one subdirectory, or export the table without partitions"
        );
    }
    paths.retain(|path| is_parquet_file(path));
    ensure!(
        !paths.is_empty(),
        "{origin} is a directory of {}, with no .parquet part; name one table of messages",
        format_names(&names)
    );
    let find_split = |path: &PathBuf| {
        let name = file_name(path).to_lowercase();
        let words = Vec::from_iter(name.split(|c: char| !c.is_alphabetic()));
        let splits = ["train", "dev", "val", "valid", "validation", "test"];
        splits.into_iter().find(|split| words.contains(split))
    };
    ensure!(
        paths
            .iter()
            .filter_map(find_split)
            .collect::<HashSet<_>>()
            .len()
            < 2,
        "{origin} holds several splits, {}; name one file, or move each split to its own directory",
        format_names(&names)
    );
    Ok(paths)
}

fn format_names(names: &[String]) -> String {
    let listed = names
        .iter()
        .take(MAX_LISTED_NAMES)
        .map(|name| format!("{name:?}"));
    let listed = Vec::from_iter(listed).join(", ");
    match names.len() {
        0 => "no files".to_owned(),
        1..=MAX_LISTED_NAMES => listed,
        count => format!("{listed} and {} more", count - MAX_LISTED_NAMES),
    }
}
