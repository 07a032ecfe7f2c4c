//! The temporary file of a download. Each process writes only its own, so no lock is required.

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

use crate::atomic::{create_partial_file, list_partial_files, remove_partial_files};

/// Deleted when dropped, unless it is persisted or kept.
pub(super) struct PartialFile(NamedTempFile);

impl PartialFile {
    /// Starts with a copy of the longest partial file of `target`, whose writer may still be running.
    pub fn create_resumed(target: &Path) -> Result<Self> {
        let get_length = |file: &File| file.metadata().map_or(0, |metadata| metadata.len());
        let longest = list_partial_files(target)
            .flat_map(File::open)
            .max_by_key(get_length);
        let mut partial = Self(create_partial_file(target)?);
        if let Some(mut source) = longest
            && io::copy(&mut source, partial.get_file()).is_err()
        {
            partial.clear()?;
        }
        Ok(partial)
    }

    pub fn get_file(&mut self) -> &mut File {
        self.0.as_file_mut()
    }

    pub fn get_path(&self) -> &Path {
        self.0.path()
    }

    pub fn get_length(&self) -> io::Result<u64> {
        self.0.as_file().stream_position()
    }

    pub fn clear(&mut self) -> io::Result<()> {
        self.get_file().set_len(0)?;
        self.get_file().rewind()
    }

    /// Leaves the file for a later download to resume.
    pub fn keep(mut self) {
        self.0.disable_cleanup(true);
    }

    /// Renames the file to `target`, and removes the other partial files.
    pub fn persist(self, target: &Path) -> Result<()> {
        let synced = self.0.as_file().sync_all();
        let renamed = synced.and_then(|()| Ok(self.0.persist(target)?));
        renamed.with_context(|| format!("cannot write {}", target.display()))?;
        remove_partial_files(target);
        Ok(())
    }
}
