//! A model's weights, which are one safetensors file, or several shards with a JSON index.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Deserialize)]
struct Index {
    /// The file of each tensor.
    weight_map: BTreeMap<String, String>,
}

/// The paths of a model's weights.
#[derive(Clone, Debug, PartialEq)]
pub struct WeightPaths {
    /// `None` for a single file.
    pub index: Option<PathBuf>,
    /// The safetensors files, in the order of their names.
    pub shards: Vec<PathBuf>,
}

/// The name of the index that replaces the single file `file_name` in a sharded model.
pub(super) fn get_index_name(file_name: &str) -> String {
    format!("{file_name}.index.json")
}

impl WeightPaths {
    /// Weights that are not sharded.
    pub fn from_file(path: PathBuf) -> Self {
        Self {
            index: None,
            shards: vec![path],
        }
    }

    /// The shards that `index` lists. `locate_shard` maps a file name to its path.
    pub(super) fn from_index(
        index: PathBuf,
        locate_shard: impl Fn(&str) -> Result<PathBuf>,
    ) -> Result<Self> {
        let names = read_shard_names(&index).with_context(|| {
            format!(
                "cannot use {}: download or export the model again",
                index.display()
            )
        })?;
        Ok(Self {
            shards: names
                .iter()
                .map(|name| locate_shard(name))
                .collect::<Result<_>>()?,
            index: Some(index),
        })
    }

    /// The file `file_name` in `directory`, or else its shards. `None` if it has neither the file nor an index.
    pub fn find_in(directory: &Path, file_name: &str) -> Result<Option<Self>> {
        let (single, index) = (
            directory.join(file_name),
            directory.join(get_index_name(file_name)),
        );
        if single.is_file() {
            return Ok(Some(Self::from_file(single)));
        }
        let locate_shard = |name: &str| {
            let path = directory.join(name);
            ensure!(
                path.is_file(),
                "{} is missing, and {} lists it: download or copy the model again",
                path.display(),
                get_index_name(file_name)
            );
            Ok(path)
        };
        index
            .is_file()
            .then(|| Self::from_index(index, locate_shard))
            .transpose()
    }

    /// The index, if there is one, and then the shards.
    pub fn list_paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.index.iter().chain(&self.shards)
    }
}

fn read_shard_names(path: &Path) -> Result<BTreeSet<String>> {
    let index: Index = serde_json::from_slice(&fs::read(path)?)?;
    let names = BTreeSet::from_iter(index.weight_map.into_values());
    ensure!(!names.is_empty(), "`weight_map` is empty");
    for name in &names {
        ensure!(
            name.ends_with(".safetensors") && !name.contains(['/', '\\']),
            "`weight_map` names {name:?}, expected a .safetensors file beside the index"
        );
    }
    Ok(names)
}
