//! The device and the number format of a [`Labeller`](crate::Labeller).

use anyhow::Result;
use erc_models::{Compute, Precision};

use super::options::LabellerOptions;
use crate::embeddings::EmbeddingFiles;
use crate::model_directory::ModelCard;

impl LabellerOptions {
    /// Opens the device for the model of `card`. The card takes a pretrained encoder's actual
    /// precision, so that a classifier that is fitted and saved gets the same vectors again.
    pub(super) fn open_compute(
        &self,
        card: &mut ModelCard,
        files: &EmbeddingFiles,
    ) -> Result<Compute> {
        let (model, gpu_index) = (&card.model, self.gpu_index);
        let requires_bf16 = (card.fitted.as_ref()).is_some_and(|fitted| fitted.requires_bf16);
        let requested = self.precision.or(requires_bf16.then_some(Precision::Bf16));
        let compute = match (requested, &self.model_directory) {
            (None, Some(_)) => model.reopen_compute(gpu_index, card.precision)?,
            (requested, _) => {
                model.open_compute(gpu_index, requested.unwrap_or(Precision::Auto), files)?
            }
        };
        if model.is_pretrained() {
            card.precision = compute.precision();
        }
        Ok(compute)
    }
}
