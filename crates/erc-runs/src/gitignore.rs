//! The `.gitignore` files of the directories in a store.

use std::path::Path;

use anyhow::Result;

use crate::files::read_if_exists;

pub(crate) const IGNORE_ALL: &[u8] = b"*\n";
pub(crate) const TRACK_RECORD: &[u8] = b"*\n!.gitignore\n!record.json\n";
pub(crate) const TRACK_TABLES: &[u8] =
    b"*\n!.gitignore\n!*/\n!*.csv\n!*.md\n!*.tex\n!*.svg\n!*.pdf\n!index.json\n";
/// The rules that version 0.1.0 wrote, which are replaced like any generated ones.
const LEGACY_TRACK_TABLES: &[u8] =
    b"*\n!.gitignore\n!*/\n!*.csv\n!*.md\n!*.tex\n!*.svg\n!index.json\n";

/// Creates `directory` with these ignore `rules`. A `.gitignore` that the user has edited is kept.
pub(crate) fn write_gitignore(directory: &Path, rules: &[u8]) -> Result<()> {
    let path = directory.join(".gitignore");
    let generated = [IGNORE_ALL, TRACK_RECORD, TRACK_TABLES, LEGACY_TRACK_TABLES];
    match read_if_exists(&path)?.as_deref() {
        Some(existing) if existing == rules || !generated.contains(&existing) => Ok(()),
        _ => erc_io::write_atomically(&path, rules),
    }
}
