//! The choice of an utterance encoder.

use serde::{Deserialize, Serialize};

use super::average::AverageConfig;
use super::bilstm::WordBiLstmConfig;
use super::cnn::CnnConfig;
use super::compm::CompmConfig;
use super::frozen::FrozenConfig;
use super::interface::EncoderFactory;
use super::ket::KetConfig;
use super::precomputed::PrecomputedConfig;
use super::pretrained::PretrainedConfig;
use super::transformer::TransformerConfig;

/// Which encoder reads each utterance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum UtteranceConfig {
    /// Convolutions, max-pooled.
    Cnn(CnnConfig),
    /// The mean of the token vectors.
    Average(AverageConfig),
    /// A BiLSTM over words, summed.
    BiLstm(WordBiLstmConfig),
    /// A transformer trained from scratch, mean-pooled.
    Transformer(TransformerConfig),
    /// A pretrained transformer, fine-tuned.
    Pretrained(PretrainedConfig),
    /// Two fine-tuned transformers: one over the history, and one over each speaker's turns.
    Compm(CompmConfig),
    /// A pretrained transformer as it is, mean-pooled.
    Frozen(FrozenConfig),
    /// A vector per turn, read from a file.
    Precomputed(PrecomputedConfig),
    /// A transformer over words, their concepts and the turns before.
    Ket(KetConfig),
}

impl UtteranceConfig {
    pub(crate) fn get_factory(&self) -> &dyn EncoderFactory {
        match self {
            Self::Cnn(config) => config,
            Self::Average(config) => config,
            Self::BiLstm(config) => config,
            Self::Transformer(config) => config,
            Self::Pretrained(config) => config,
            Self::Compm(config) => config,
            Self::Frozen(config) => config,
            Self::Precomputed(config) => config,
            Self::Ket(config) => config,
        }
    }
}
