//! The number format that a model computes in, given a request and a device.

use anyhow::{Result, ensure};
use erc_models::{Compute, Precision, UtteranceConfig};

use crate::config::ModelConfig;
use crate::embeddings::EmbeddingFiles;

impl ModelConfig {
    /// Opens a GPU by its index, or else the CPU. For a frozen encoder on a CPU with int8
    /// instructions, `auto` means `int8`, unless that would distort the vectors of the model in `files`.
    pub fn open_compute(
        &self,
        gpu_index: Option<usize>,
        precision: Precision,
        files: &EmbeddingFiles,
    ) -> Result<Compute> {
        self.select_compute(gpu_index, precision, files.tolerates_int8()?)
    }

    fn select_compute(
        &self,
        gpu_index: Option<usize>,
        precision: Precision,
        prefers_int8: bool,
    ) -> Result<Compute> {
        let is_frozen = matches!(self.utterance, UtteranceConfig::Frozen(_));
        ensure!(
            is_frozen || precision != Precision::Int8,
            "the precision int8 applies only to a frozen encoder, and this model has none: use auto, fp32 or bf16"
        );
        match precision {
            Precision::Auto if is_frozen && prefers_int8 && gpu_index.is_none() => {
                Ok(Compute::cpu(Precision::select_for_frozen_on_cpu()))
            }
            _ => Compute::open(gpu_index, precision),
        }
    }

    /// As [`Self::open_compute`], in the `recorded` precision of a saved model if the hardware has
    /// it. Emulating a format is far slower than fp32.
    pub(crate) fn reopen_compute(
        &self,
        gpu_index: Option<usize>,
        recorded: Precision,
    ) -> Result<Compute> {
        match recorded {
            Precision::Fp32 => Compute::open(gpu_index, Precision::Fp32),
            Precision::Int8 => self.select_compute(gpu_index, Precision::Auto, true),
            Precision::Auto | Precision::Bf16 => Compute::open(gpu_index, Precision::Auto),
        }
    }
}
