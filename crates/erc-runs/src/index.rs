//! Maps each variant and seed of an experiment to a run id.
//!
//! A run id hashes the contents of the inputs, which a report does not read, so a sweep stores the
//! ids beside the tables. An entry is valid only while the variant's settings are unchanged.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::files::{describe_corruption, read_if_exists};
use crate::hash::is_short_hash;
use crate::variant::Variant;

const INDEX_FILE: &str = "index.json";

/// The run of one variant with one seed.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct IndexEntry {
    /// The variant's name.
    pub variant: String,
    /// The run's seed.
    pub seed: u64,
    /// The variant's [`settings_hash`](Variant::settings_hash).
    #[serde(rename = "settings")]
    pub settings_hash: String,
    /// The run's id.
    #[serde(rename = "run")]
    pub run_id: String,
}

/// The contents of an experiment's `index.json`.
#[derive(Debug, Default)]
pub struct Index {
    entries: Vec<IndexEntry>,
    /// Indices into `entries`.
    by_hash_and_seed: HashMap<(String, u64), Vec<usize>>,
}

impl Index {
    /// Indexes `entries`, and keeps their order for writing.
    pub fn new(entries: Vec<IndexEntry>) -> Self {
        let keys = (entries.iter()).map(|entry| (entry.settings_hash.clone(), entry.seed));
        Self {
            by_hash_and_seed: keys.zip(0..).into_group_map(),
            entries,
        }
    }

    /// Reads the index in `tables_directory`. It is empty if the file does not exist.
    pub fn read(tables_directory: &Path) -> Result<Self> {
        let path = tables_directory.join(INDEX_FILE);
        let Some(json) = read_if_exists(&path)? else {
            return Ok(Self::default());
        };
        let entries: Vec<IndexEntry> =
            serde_json::from_slice(&json).with_context(|| describe_corruption(&path))?;
        let is_valid = (entries.iter())
            .flat_map(|entry| [&entry.run_id, &entry.settings_hash])
            .all(|hash| is_short_hash(hash));
        ensure!(is_valid, describe_corruption(&path));
        Ok(Self::new(entries))
    }

    /// Writes one entry per line, which keeps diffs short.
    pub fn write(&self, tables_directory: &Path) -> Result<()> {
        let lines: Vec<_> = (self.entries.iter().map(serde_json::to_string)).try_collect()?;
        let json = format!("[\n{}\n]\n", lines.join(",\n"));
        erc_io::write_atomically(&tables_directory.join(INDEX_FILE), json.as_bytes())
    }

    /// Returns the id of the run for `variant` and `seed`, even if the variant has been renamed.
    /// Of several matches, it prefers the variant's own name, and then the last entry.
    pub fn find_run_id(&self, variant: &Variant, seed: u64) -> Option<&str> {
        let indices = [&variant.settings_hash, &variant.legacy_settings_hash]
            .into_iter()
            .find_map(|hash| self.by_hash_and_seed.get(&(hash.clone(), seed)))?;
        (indices.iter().map(|&index| &self.entries[index]))
            .max_by_key(|entry| entry.variant == variant.name)
            .map(|entry| entry.run_id.as_str())
    }
}
