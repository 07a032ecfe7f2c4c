//! A variant of an experiment, with validated settings.

use std::collections::HashMap;

use anyhow::{Context, Result};
use itertools::Itertools;
use serde::de::DeserializeOwned;

use crate::record::InputHashes;
use crate::tables::Published;
use crate::trainer::{ConfigDescription, Trainer};

/// One row of an experiment: a variant of the file, with one cell of the grid if there is one.
#[derive(Clone, Debug, Default)]
pub struct Variant {
    /// The name, which only the variant's other grid cells share.
    pub name: String,
    /// The cell's dotted keys and formatted values, in file order.
    pub grid: Vec<(String, String)>,
    /// Whether the command line selects the variant for running.
    pub is_selected: bool,
    /// The seeds to run.
    pub seeds: Vec<u64>,
    /// Published scores to show beside the variant's own.
    pub published: Published,
    /// The configuration as records and tables need it.
    pub description: ConfigDescription,
    /// A hash of the settings that identifies inputs by name, where a run id uses their contents.
    /// It finds the variant's runs when the inputs are unavailable.
    pub settings_hash: String,
    /// The settings hash of the earliest records and indices, which omits the keys of the inputs.
    /// They cannot be migrated, since they do not store the settings as written in the file.
    pub legacy_settings_hash: String,
    /// The trainer's serialised configuration, with absolute paths.
    pub config: serde_json::Value,
}

/// The content hashes of the inputs of a variant's runs.
#[derive(Clone, Debug)]
pub struct VariantInputs {
    /// The inputs that every seed reads.
    pub shared: InputHashes,
    by_seed: HashMap<u64, InputHashes>,
}

impl VariantInputs {
    /// Returns the inputs of the run with `seed`.
    pub fn select_seed(&self, seed: u64) -> InputHashes {
        let mut hashes = self.shared.clone();
        hashes.extend(self.by_seed.get(&seed).cloned().unwrap_or_default());
        hashes
    }
}

/// Returns a variant's `name`, followed by the settings of its `grid` cell.
pub fn format_label(name: &str, grid: &[(String, String)]) -> String {
    if grid.is_empty() {
        return name.to_owned();
    }
    let mut settings = grid.iter().map(|(key, value)| format!("{key}={value}"));
    format!("{name} ({})", settings.join(", "))
}

impl Variant {
    /// Returns the name and the grid cell's settings, which are unique in the experiment.
    pub fn format_label(&self) -> String {
        format_label(&self.name, &self.grid)
    }

    /// Deserialises the trainer's configuration.
    pub fn parse_config<Config: DeserializeOwned>(&self) -> Result<Config> {
        Ok(Config::deserialize(&self.config)?)
    }

    /// Fetches and hashes the inputs.
    pub fn hash_inputs<T: Trainer>(&self, trainer: &T) -> Result<VariantInputs> {
        let config = self.parse_config()?;
        let hash_seed = |&seed: &u64| {
            trainer.check_seed_files(&config, seed)?;
            anyhow::Ok((seed, trainer.hash_seed_files(&config, seed)?))
        };
        let inputs = trainer.hash_inputs(&config).and_then(|shared| {
            let by_seed = self.seeds.iter().map(hash_seed).try_collect()?;
            Ok(VariantInputs { shared, by_seed })
        });
        inputs.with_context(|| format!("variant {}", self.format_label()))
    }
}
