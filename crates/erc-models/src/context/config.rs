//! The choice of a context encoder.

use serde::{Deserialize, Serialize};

use super::cesta::CestaConfig;
use super::cosmic::CosmicConfig;
use super::dialogue_rnn::DialogueRnnConfig;
use super::interface::EncoderFactory;
use super::recurrent::{BiGruConfig, BiLstmConfig};

/// Which encoder reads across the turns of a conversation.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase", deny_unknown_fields)]
pub enum ContextConfig {
    /// Each utterance is encoded independently.
    None {},
    /// Bidirectional LSTM layers.
    BiLstm(BiLstmConfig),
    /// One bidirectional GRU layer.
    BiGru(BiGruConfig),
    /// A state for the conversation, one for each speaker, and one for the emotion.
    DialogueRnn(DialogueRnnConfig),
    /// A transformer and a BiLSTM over all turns, beside an LSTM over each speaker's.
    Cesta(CestaConfig),
    /// States of the conversation and of each participant, which commonsense vectors update.
    Cosmic(CosmicConfig),
}

impl Default for ContextConfig {
    fn default() -> Self {
        Self::BiLstm(BiLstmConfig::default())
    }
}

impl ContextConfig {
    /// Whether it needs an [`EncoderSource::Commonsense`](crate::EncoderSource::Commonsense).
    pub fn reads_commonsense(&self) -> bool {
        matches!(self, Self::Cosmic(_))
    }

    pub(crate) fn get_factory(&self) -> Option<&dyn EncoderFactory> {
        match self {
            Self::None {} => None,
            Self::BiLstm(config) => Some(config),
            Self::BiGru(config) => Some(config),
            Self::DialogueRnn(config) => Some(config),
            Self::Cesta(config) => Some(config),
            Self::Cosmic(config) => Some(config),
        }
    }
}
