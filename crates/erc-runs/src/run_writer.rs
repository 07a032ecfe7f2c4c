//! Exclusive write access to a run's directory, and the order of writes that keeps it consistent.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use erc_io::Lease;
use erc_io::checksum::add_json_checksum;

use crate::record::Record;
use crate::store::{FAILURE_FILE, RECORD_FILE, Store};

pub(crate) const CHECKPOINT_FILE: &str = "bookmark";
/// A run writes in a staging directory until it succeeds, so a failure keeps the earlier result.
const STAGING_PREFIX: &str = "partial";

/// Holds the [`Lease`] on a run's directory, stages the run's files, and commits them.
pub struct RunWriter {
    directory: PathBuf,
    /// Named after the lease's generation, so that an expired holder cannot write into its successor's.
    staging: PathBuf,
    lease: Lease,
}

impl RunWriter {
    /// Locks the run `id`, or returns `None` if another process is working on it.
    pub fn try_acquire(store: &Store, id: &str) -> Result<Option<Self>> {
        let directory = store.create_run_directory(id)?;
        Ok(Lease::try_acquire(&directory)?.map(|lease| Self {
            staging: directory.join(format!("{STAGING_PREFIX}-{}", lease.generation())),
            directory,
            lease,
        }))
    }

    /// Whether the lease expired and another process has locked the run.
    pub fn is_lease_lost(&self) -> bool {
        self.lease.is_lost()
    }

    /// Returns the path for the worker's standard error.
    pub fn get_log_path(&self) -> PathBuf {
        self.directory.join("log.txt")
    }

    /// Returns the [`checkpoint_path`](crate::RunContext::checkpoint_path) of the run.
    pub fn get_checkpoint_path(&self) -> PathBuf {
        self.directory.join(CHECKPOINT_FILE)
    }

    /// Removes the files of unfinished attempts, and returns an empty directory for the run's output.
    pub fn create_staging_directory(&self, keep_checkpoint: bool) -> Result<PathBuf> {
        let is_obsolete = |name: &str| match name.strip_prefix(CHECKPOINT_FILE) {
            Some(extension) => !keep_checkpoint || !extension.is_empty(),
            None => name.starts_with(STAGING_PREFIX) || name == FAILURE_FILE,
        };
        let prepare = || -> io::Result<()> {
            for entry in fs::read_dir(&self.directory)? {
                let entry = entry?;
                if is_obsolete(&entry.file_name().to_string_lossy()) {
                    remove_if_exists(&entry.path())?;
                }
            }
            fs::create_dir(&self.staging)
        };
        prepare().with_context(|| format!("cannot prepare {}", self.directory.display()))?;
        Ok(self.staging.clone())
    }

    /// Moves the staged files into the run's directory, and `record` last.
    pub fn commit(&self, record: &Record) -> Result<()> {
        ensure!(!self.is_lease_lost(), "another process has locked the run");
        let (directory, staging) = (&self.directory, &self.staging);
        // The record is staged too, so that a full disk fails before any older file is replaced.
        let json = add_json_checksum(&serde_json::to_string(record)?);
        erc_io::write_atomically(&staging.join(RECORD_FILE), json.as_bytes())?;
        let move_files = || -> io::Result<()> {
            for entry in fs::read_dir(staging)? {
                let name = entry?.file_name();
                if name != RECORD_FILE {
                    remove_if_exists(&directory.join(&name))?;
                    fs::rename(staging.join(&name), directory.join(&name))?;
                }
            }
            fs::rename(staging.join(RECORD_FILE), directory.join(RECORD_FILE))?;
            remove_if_exists(&self.get_checkpoint_path())
        };
        move_files().with_context(|| format!("cannot move files into {}", directory.display()))
    }

    /// Frees the disk space of the staged files. If that fails, the next attempt removes them.
    pub fn remove_staging_directory(&self) {
        fs::remove_dir_all(&self.staging).ok();
    }
}

fn remove_if_exists(path: &Path) -> io::Result<()> {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}
