//! Updates the files of an output directory.

use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result};
use erc_io::write_atomically;

const PLOTS_DIRECTORY: &str = "plots";

pub(crate) struct OutputFile {
    pub name: String,
    /// `None` means that the file must be removed.
    pub contents: Option<Vec<u8>>,
}

impl OutputFile {
    pub fn from_text(name: &str, contents: String) -> Self {
        Self {
            name: name.to_owned(),
            contents: Some(contents.into_bytes()),
        }
    }
}

/// Fails if `directory` has a plot that inspecting a corpus writes, unless `force` is set.
pub fn ensure_plots_replaceable(directory: &Path, force: bool) -> Result<()> {
    let mut names = [
        "balance.svg",
        "balance.pdf",
        "correlations.svg",
        "correlations.pdf",
    ]
    .into_iter();
    names.try_for_each(|name| erc_io::ensure_replaceable(&directory.join(name), force))
}

pub(crate) fn update_files(directory: &Path, files: &[OutputFile]) -> Result<()> {
    for OutputFile { name, contents } in files {
        let path = directory.join(name);
        match contents {
            // Keeping the modification time avoids rebuilding documents that include the file.
            Some(contents) if fs::read(&path).is_ok_and(|old| old == *contents) => {}
            Some(contents) => write_atomically(&path, contents)?,
            None => match fs::remove_file(&path) {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                removal => removal.with_context(|| format!("cannot remove {}", path.display()))?,
            },
        }
    }
    Ok(())
}

/// Writes `plots`, and removes the other files whose names satisfy `is_plot_name`.
pub(crate) fn update_plots(
    directory: &Path,
    plots: &[OutputFile],
    is_plot_name: fn(&str) -> bool,
) -> Result<()> {
    let directory = directory.join(PLOTS_DIRECTORY);
    let entries = fs::read_dir(&directory).into_iter().flatten().flatten();
    let obsolete_files: Vec<_> = entries
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_plot_name(name) && plots.iter().all(|plot| plot.name != *name))
        .map(|name| OutputFile {
            name,
            contents: None,
        })
        .collect();
    update_files(&directory, &obsolete_files)?;
    update_files(&directory, plots)
}
