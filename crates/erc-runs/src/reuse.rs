//! Lets runs share one training if they differ only in later stages, such as their test sets.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::gitignore::{IGNORE_ALL, write_gitignore};
use crate::hash::compute_short_hash;
use crate::record::{InputHashes, Record};
use crate::store::Store;
use crate::trainer::{ConfigDescription, ReusableRun};

/// A directory under `runs/` with one file per [`ReuseKey`], which contains a run id.
const REUSE_DIRECTORY: &str = ".trained";

/// Hashes the seed, and the settings and inputs that training depends on.
pub fn compute_training_hash(
    config: &ConfigDescription,
    inputs: &InputHashes,
    seed: u64,
) -> String {
    let mut values = BTreeMap::new();
    flatten_settings("", &config.identity, &mut values);
    values.extend((inputs.iter()).map(|(role, hash)| (format!("{role}#"), json!(hash))));
    for parent in config.post_training_keys {
        values.retain(|key, _| !is_subkey(key, parent));
    }
    compute_short_hash(json!([seed, values]))
}

/// A separator must follow `parent`, since a longer name is an unrelated setting.
fn is_subkey(key: &str, parent: &str) -> bool {
    key.strip_prefix(parent)
        .is_some_and(|rest| rest.starts_with(['.', '-', '#']))
}

fn flatten_settings(prefix: &str, settings: &Value, values: &mut BTreeMap<String, Value>) {
    match settings {
        Value::Object(table) if !table.is_empty() || prefix.is_empty() => {
            for (key, value) in table {
                flatten_settings(&format!("{prefix}{key}."), value, values);
            }
        }
        // No setting differs from its default.
        Value::Null if prefix.is_empty() => {}
        value => drop(values.insert(prefix.to_owned(), value.clone())),
    }
}

/// Everything that determines a run's weights.
pub struct ReuseKey<'a> {
    /// The result of [`compute_training_hash`].
    pub training_hash: &'a str,
    /// The trainer's scoring version.
    pub scoring_version: u32,
    /// Whether the run computes on a GPU.
    pub uses_gpu: bool,
    /// The run's number of CPU threads.
    pub thread_count: usize,
}

impl ReuseKey<'_> {
    fn matches_record(&self, record: &Record) -> bool {
        record.scoring_version == Some(self.scoring_version)
            && record.thread_count == self.thread_count
            && self.uses_gpu == (record.device != "cpu")
    }
}

/// Maps a [`ReuseKey`] to the id of the latest run in a store with that key.
pub struct ReuseIndex<'a>(pub &'a Store);

impl ReuseIndex<'_> {
    /// Returns the run for `key`, unless its record is missing or no longer matches.
    pub fn find_run(&self, key: &ReuseKey<'_>) -> Option<ReusableRun> {
        let id = fs::read_to_string(self.get_entry_path(key)).ok()?;
        let record = self.0.load_record(&id).ok()??;
        key.matches_record(&record).then_some(ReusableRun {
            directory: std::path::absolute(self.0.get_run_directory(&id)).ok()?,
            id,
            training: record.outcome.training,
        })
    }

    /// Fails if another sweep has replaced the run `id` with one that does not match `key`.
    pub fn verify_run(&self, key: &ReuseKey<'_>, id: &str) -> Result<()> {
        let record = self.0.load_record(id).ok().flatten();
        ensure!(
            record.is_none_or(|record| key.matches_record(&record)),
            "run {id}, whose weights this run reused, was retrained meanwhile with another scoring \
             version, device or thread count; sweep again"
        );
        Ok(())
    }

    /// Makes `id` the run for `key`.
    pub fn insert(&self, key: &ReuseKey<'_>, id: &str) -> Result<()> {
        write_gitignore(&self.0.get_run_directory(REUSE_DIRECTORY), IGNORE_ALL)?;
        erc_io::write_atomically(&self.get_entry_path(key), id.as_bytes())
    }

    fn get_entry_path(&self, key: &ReuseKey<'_>) -> PathBuf {
        let (hash, version) = (key.training_hash, key.scoring_version);
        let file_name = compute_short_hash(json!([hash, version, key.uses_gpu, key.thread_count]));
        self.0.get_run_directory(REUSE_DIRECTORY).join(file_name)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn subkeys_include_children_and_numbered_inputs_but_not_longer_names() {
        for key in ["data.test.", "data.test.x.", "data.test#", "data.test-2#"] {
            assert!(is_subkey(key, "data.test"), "{key}");
        }
        assert!(!is_subkey("data.test_share.", "data.test"));
    }
}
