//! Describes the corpora that a file of predictions refers to by position.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::files::read_if_exists;

/// How to load one corpus of a split again. It holds nothing of the corpus's contents.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PredictionSource {
    /// The corpus's name, or its file name.
    pub name: String,
    /// Its suffix, such as `:test`, or else empty.
    pub suffix: String,
    /// The split that is read without a suffix.
    pub default_split: String,
    /// The typography, the column mapping and the split configuration, as a JSON array.
    pub load_settings: Value,
    /// The header and the sheet, or null if the run had no such setting.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub read_settings: Value,
    /// The content hash of the loaded corpus.
    pub content_hash: String,
    /// Whether `content_hash` leaves out the roles, since their mapping may name speakers and is not stored.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hash_omits_roles: bool,
    /// The number of its conversations, which follow those of the previous source.
    pub conversation_count: usize,
}

impl PredictionSource {
    /// The key of a conversation's position in a file of predictions, counted from 1.
    pub const POSITION_KEY: &str = "conversation_number";

    /// Writes `sources` beside `predictions_file`.
    pub fn write_all(sources: &[Self], predictions_file: &Path) -> Result<()> {
        let json = serde_json::to_vec_pretty(sources)?;
        erc_io::write_atomically(&get_sources_path(predictions_file), &json)
    }

    /// Deletes `predictions_file`, and the sources beside it if there are any.
    pub fn remove_with_predictions(predictions_file: &Path) -> Result<()> {
        let sources = Some(get_sources_path(predictions_file)).filter(|path| path.exists());
        for path in sources.as_deref().into_iter().chain([predictions_file]) {
            std::fs::remove_file(path)
                .with_context(|| format!("cannot remove {}", path.display()))?;
        }
        Ok(())
    }

    /// Reads the sources beside `predictions_file`.
    pub fn read_all(predictions_file: &Path) -> Result<Vec<Self>> {
        let path = get_sources_path(predictions_file);
        let json = read_if_exists(&path)?.with_context(|| {
            format!(
                "{} is missing; a run writes it beside its predictions for a user's file. \
                 Predictions that have a `conversation` column need no join",
                path.display()
            )
        })?;
        serde_json::from_slice(&json).with_context(|| format!("cannot read {}", path.display()))
    }
}

fn get_sources_path(predictions_file: &Path) -> PathBuf {
    predictions_file.with_extension("sources.json")
}
