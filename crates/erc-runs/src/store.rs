//! The output directory: one directory per run under `runs/`, and one of tables per experiment.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use rayon::prelude::*;

use crate::failure::FailureRecord;
use crate::files::{read_if_exists, read_record_file};
use crate::gitignore::{IGNORE_ALL, TRACK_RECORD, TRACK_TABLES, write_gitignore};
use crate::index::{Index, IndexEntry};
use crate::record::{Record, RecordHeader};
use crate::tensorboard::TENSORBOARD_DIRECTORY;

const RUNS_DIRECTORY: &str = "runs";
const JOBS_DIRECTORY: &str = ".slurm";
const ID_MISMATCH: &str = "`id` is that of another run";
pub(crate) const RECORD_FILE: &str = "record.json";
pub(crate) const FAILURE_FILE: &str = "failure.json";

/// An output directory, such as `results`. Reading from it creates nothing.
#[derive(Clone, Debug)]
pub struct Store {
    root: PathBuf,
}

impl Store {
    /// The names that an experiment's tables directory cannot have.
    pub const RESERVED_NAMES: [&str; 5] = [
        RUNS_DIRECTORY,
        JOBS_DIRECTORY,
        TENSORBOARD_DIRECTORY,
        ".",
        "..",
    ];

    /// Opens the store in the directory `root`, which need not exist yet.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self { root: root.into() }
    }

    /// The output directory.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Returns the directory of an experiment's tables and [`Index`].
    pub fn get_tables_directory(&self, experiment_name: &str) -> PathBuf {
        self.root.join(experiment_name)
    }

    /// Creates an experiment's tables directory. Git ignores all of it if `is_scratch`.
    pub fn create_tables_directory(&self, name: &str, is_scratch: bool) -> Result<PathBuf> {
        let directory = self.get_tables_directory(name);
        let rules = if is_scratch { IGNORE_ALL } else { TRACK_TABLES };
        write_gitignore(&directory, rules).map(|()| directory)
    }

    /// Creates the directory for the files of submitted cluster jobs, which git ignores.
    pub fn create_jobs_directory(&self) -> Result<PathBuf> {
        let directory = self.root.join(JOBS_DIRECTORY);
        write_gitignore(&directory, IGNORE_ALL).map(|()| directory)
    }

    /// Creates the directory of all TensorBoard event files, which git ignores.
    pub fn create_tensorboard_directory(&self) -> Result<()> {
        write_gitignore(&self.root.join(TENSORBOARD_DIRECTORY), IGNORE_ALL)
    }

    /// Loads and validates the record of the run `id`, if that run has ever finished.
    pub fn load_record(&self, id: &str) -> Result<Option<Record>> {
        read_record_file(&self.get_record_path(id), |record: &Record| {
            ensure!(record.id == id, ID_MISMATCH);
            record.outcome.validate()
        })
    }

    /// Loads the header of the record of the run `id`, if that run has ever finished.
    pub fn load_header(&self, id: &str) -> Result<Option<RecordHeader>> {
        read_record_file(&self.get_record_path(id), |header: &RecordHeader| {
            ensure!(header.id == id, ID_MISMATCH);
            Ok(())
        })
    }

    /// Indexes every record, oldest first and without variant names. An unreadable record only
    /// causes a warning, since it may belong to any experiment.
    pub(crate) fn index_all_records(&self) -> Result<Index> {
        let directory = self.root.join(RUNS_DIRECTORY);
        let entries = match fs::read_dir(&directory) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Index::default()),
            entries => entries.with_context(|| format!("cannot read {}", directory.display()))?,
        };
        let mut headers: Vec<_> = (Vec::from_iter(entries.flatten()).par_iter())
            .filter(|entry| entry.path().is_dir())
            .filter_map(|entry| {
                self.load_header(&entry.file_name().to_string_lossy())
                    .inspect_err(|error| tracing::warn!("{error:#}"))
                    .ok()?
            })
            .collect();
        headers.sort_by(|a, b| (a.finished_at, &a.id).cmp(&(b.finished_at, &b.id)));
        let entries = headers.into_iter().map(|header| IndexEntry {
            variant: String::new(),
            seed: header.seed,
            settings_hash: header.settings_hash,
            run_id: header.id,
        });
        Ok(Index::new(entries.collect()))
    }

    /// Loads the failure of the last attempt at the run `id`, if that attempt failed.
    pub fn load_failure(&self, id: &str) -> Option<FailureRecord> {
        let json = read_if_exists(&self.get_run_directory(id).join(FAILURE_FILE)).ok()??;
        serde_json::from_slice(&json).ok()
    }

    /// Stores the cause of a failure for tables. A write error is only logged, so that the caller
    /// still reports `cause`.
    pub fn save_failure(&self, id: &str, cause: &str) {
        let write_file = || {
            let path = self.create_run_directory(id)?.join(FAILURE_FILE);
            erc_io::write_atomically(&path, &serde_json::to_vec(&FailureRecord::new(cause))?)
        };
        if let Err(error) = write_file() {
            tracing::warn!("{error:#}");
        }
    }

    /// Invalidates a network file system's cached lookups of missing files of the run `id`.
    pub fn refresh_run_directory(&self, id: &str) {
        _ = fs::read_dir(self.get_run_directory(id)).map(Iterator::count);
    }

    /// Stops git from ignoring the record of the run `id`, for good, since experiments share runs.
    pub fn make_committable(&self, id: &str) -> Result<()> {
        write_gitignore(&self.get_run_directory(id), TRACK_RECORD)
    }

    /// Git ignores the directory if it is new.
    pub(crate) fn create_run_directory(&self, id: &str) -> Result<PathBuf> {
        let directory = self.get_run_directory(id);
        if !directory.join(".gitignore").exists() {
            write_gitignore(&directory, IGNORE_ALL)?;
        }
        Ok(directory)
    }

    pub(crate) fn get_record_path(&self, id: &str) -> PathBuf {
        self.get_run_directory(id).join(RECORD_FILE)
    }

    pub(crate) fn get_run_directory(&self, id: &str) -> PathBuf {
        self.root.join(RUNS_DIRECTORY).join(id)
    }
}
