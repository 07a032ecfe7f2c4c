//! The contents of a model directory, in memory.

use std::path::Path;

use anyhow::{Context, Result};
use erc_io::checksum::compute_file_checksum;
use erc_models::{Model, Snapshot};

use super::card::ModelCard;
use super::classifier::Classifier;
use super::files::{CARD_FILE, WEIGHTS_FILE, describe_unreadable, write_json};

/// A model's card, its weights, and its classifier if it has one.
pub struct SavedModel {
    pub(crate) card: ModelCard,
    pub(crate) weights: Snapshot,
    pub(crate) classifier: Option<Classifier>,
}

impl SavedModel {
    /// Shares the weights of `model`. A logistic head has no `model`.
    pub fn new(mut card: ModelCard, model: Option<&Model>) -> Self {
        card.offsets = model.map_or_else(Vec::new, |model| model.offsets().to_vec());
        Self {
            card,
            weights: model.map_or_else(Snapshot::default, |model| model.weights().share_tensors()),
            classifier: None,
        }
    }

    /// Writes the weights and the card into `directory`.
    pub fn write(&self, directory: &Path) -> Result<()> {
        let (path, mut card) = (directory.join(WEIGHTS_FILE), self.card.clone());
        self.weights.write(&path)?;
        card.weights_crc32 = Some(compute_file_checksum(&path)?);
        write_json(
            &directory.join(CARD_FILE),
            &serde_json::to_string_pretty(&card)?,
        )
    }

    /// Reads only the weights of the model in `directory`, and verifies their checksum.
    pub fn read_weights(directory: &Path) -> Result<Snapshot> {
        ModelCard::read(directory)?.verify_weights(directory)?;
        Snapshot::read(&directory.join(WEIGHTS_FILE))
            .with_context(|| describe_unreadable(directory))
    }

    pub(crate) fn read(directory: &Path) -> Result<Self> {
        Ok(Self {
            card: ModelCard::read(directory)?,
            weights: Self::read_weights(directory)?,
            classifier: Classifier::read(directory)?,
        })
    }
}
