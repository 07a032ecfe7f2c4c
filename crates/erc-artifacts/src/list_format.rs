//! Word lists as text: a heading such as `[filler]`, then one entry on each line.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::entries::{EntryIndex, ListKind};
use crate::punctuation::is_phrase_gap;
use crate::words;

/// Bounds the cost of matching at each word of a text.
const MAX_WORDS: usize = 8;
/// The built-in lists have under 3 kB.
const MAX_FILE_BYTES: u64 = 1 << 20;

pub(crate) fn read_file(path: &Path, entries: &mut EntryIndex) -> Result<()> {
    let origin = path.display().to_string();
    let bytes = match erc_io::read_file_limited(path, MAX_FILE_BYTES) {
        Err(error) if error.kind() == std::io::ErrorKind::FileTooLarge => {
            bail!("cannot read {origin}: {error}; check that it is a word list, or split it")
        }
        result => result.with_context(|| format!("cannot read {origin}"))?,
    };
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    parse_lists(&text, &origin, entries)
}

/// Adds the entries of `text`. Errors name `origin` but quote no content, which may be private.
pub(crate) fn parse_lists(text: &str, origin: &str, entries: &mut EntryIndex) -> Result<()> {
    let mut list = None;
    for (line_number, line) in (1..).zip(text.replace("\r\n", "\n").split(['\n', '\r'])) {
        parse_line(line, &mut list, entries)
            .with_context(|| format!("{origin}, line {line_number}"))?;
    }
    ensure!(
        list.is_some(),
        "{origin} has no list; write a heading such as [filler], then one entry on each line"
    );
    Ok(())
}

pub(crate) fn format_lists(entries: &EntryIndex) -> String {
    let mut text = String::new();
    for (name, list) in ListKind::NAMES {
        text += &format!("[{name}]\n");
        let lines = entries.format_entries(list).into_iter();
        text.extend(lines.map(|entry| entry + "\n"));
    }
    text
}

fn parse_line(line: &str, list: &mut Option<ListKind>, entries: &mut EntryIndex) -> Result<()> {
    let line = line.split('#').next().unwrap_or_default();
    // Concatenated files have a byte-order mark at the start of each part.
    let line = line.trim_start_matches('\u{feff}').trim();
    ensure!(
        !line.contains(['\u{fffd}', '\0']),
        "not valid UTF-8; save the file again as UTF-8 text"
    );
    if let Some(heading) = line.strip_prefix('[') {
        *list = Some(parse_heading(heading)?);
    } else if !line.is_empty() {
        let list =
            list.context("an entry comes before any heading; put one such as [filler] above it")?;
        add_entry(line, list, entries)?;
    }
    Ok(())
}

fn parse_heading(heading: &str) -> Result<ListKind> {
    let heading = heading.strip_suffix(']').unwrap_or_default().trim();
    let mut names = ListKind::NAMES.into_iter();
    let found = names.find(|(name, _)| name.eq_ignore_ascii_case(heading));
    found.map(|(_, list)| list).with_context(|| {
        let names = ListKind::NAMES.map(|(name, _)| name).join("], [");
        format!("unknown heading; write one of [{names}] alone on its line")
    })
}

fn add_entry(line: &str, list: ListKind, entries: &mut EntryIndex) -> Result<()> {
    let phrase = words::split_words(line);
    let is_valid = |word: &words::Word| {
        let has_valid_gap = if word.is_last {
            word.after.is_empty()
        } else {
            is_phrase_gap(word.after)
        };
        has_valid_gap && !word.is_code
    };
    ensure!(
        line.starts_with(char::is_alphabetic) && phrase.iter().all(is_valid),
        "an entry is words with spaces or hyphens between them; remove digits and other punctuation"
    );
    // Elsewhere a comma is most likely meant to separate two entries.
    ensure!(
        list == ListKind::Keep || !line.contains(','),
        "only entries of [keep] may contain a comma; put each entry on a line of its own"
    );
    let limit = if list.is_single_word() { 1 } else { MAX_WORDS };
    ensure!(
        phrase.len() <= limit,
        "the entry has {} words, and this list allows at most {limit}; put each entry on a line of its own",
        phrase.len()
    );
    entries.insert(list, &phrase);
    Ok(())
}
