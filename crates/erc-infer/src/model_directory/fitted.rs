//! The part of `model.json` that only a saved labeller has.

use anyhow::{Result, bail, ensure};
use erc_data::strip_escape_codes;
use serde::{Deserialize, Serialize};

use crate::labels::LabelSet;

/// What a labeller adds to its model. An unknown field is an error, since it would change predictions.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct FittedSettings {
    /// The classifier's labels. The card's own are those that the weights were trained on.
    labels: Vec<String>,
    spellings: Vec<String>,
    background: Vec<usize>,
    pub(super) ignores_roles: bool,
    pub(super) causal: bool,
    /// Whether the user asked for bf16, which is then emulated where the hardware lacks it.
    pub(crate) requires_bf16: bool,
    /// Verified in place of the card's `embeddings_hash`, which takes seconds to compute.
    pub(crate) embeddings_crc32: String,
}

impl FittedSettings {
    pub(super) fn set_labels(&mut self, labels: &LabelSet) {
        self.labels.clone_from(&labels.names);
        self.spellings.clone_from(&labels.spellings);
        self.background.clone_from(&labels.background);
    }

    pub(super) fn to_label_set(&self) -> LabelSet {
        let spellings = self.spellings.iter();
        LabelSet {
            names: self.labels.clone(),
            spellings: spellings.map(|name| strip_escape_codes(name)).collect(),
            background: self.background.clone(),
            ..LabelSet::default()
        }
    }

    pub(super) fn check(&self) -> Result<()> {
        check_labels(&self.labels, &self.spellings, &self.background)
    }
}

/// Validates the stored fields of a label set.
pub(super) fn check_labels(
    labels: &[String],
    spellings: &[String],
    background: &[usize],
) -> Result<()> {
    let (label_count, count) = (labels.len(), spellings.len());
    ensure!(
        label_count >= 2,
        "`labels` has {label_count} values, expected at least 2"
    );
    ensure!(labels.is_sorted(), "`labels` is not sorted");
    ensure!(
        count == label_count,
        "`spellings` has {count} values, expected {label_count}"
    );
    if let Some(index) = background.iter().find(|&&index| index >= label_count) {
        bail!("`background` has the index {index}, expected less than {label_count}");
    }
    Ok(())
}
