//! The top level of a run's settings, and the `[artifacts]` table.

use std::collections::BTreeSet;
use std::path::PathBuf;

use erc_artifacts::Artifact;
use erc_infer::ModelConfig;
use erc_infer::sequence::SequenceOptions;
use erc_models::{HeadConfig, UtteranceConfig};
use serde::{Deserialize, Serialize};

use super::data::DataConfig;
use super::training::{AugmentConfig, EpisodesConfig, TrainConfig};

/// Everything but the seed that decides a run's scores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    /// The corpora and their labels.
    pub data: DataConfig,
    /// The model.
    #[serde(default)]
    pub model: ModelConfig,
    /// The shape and number of episodes.
    #[serde(default)]
    pub episodes: EpisodesConfig,
    /// The optimiser, and when to stop.
    #[serde(default)]
    pub train: TrainConfig,
    /// What stripping removes.
    #[serde(default)]
    pub artifacts: ArtifactsConfig,
    /// A file of outside predictions to score in place of a training. Its path may have the
    /// placeholders `{seed}`, `{split}` and `{DOTTED.SETTING}`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub predictions: Option<PathBuf>,
}

impl Config {
    pub(crate) fn is_episodic(&self) -> bool {
        matches!(self.model.head, HeadConfig::Prototypes(_))
    }

    /// A logistic head is fitted directly, with no epochs.
    pub(crate) fn has_training_loop(&self) -> bool {
        !matches!(self.model.head, HeadConfig::Logistic(_))
    }

    pub(crate) fn to_sequence_options(&self) -> SequenceOptions {
        SequenceOptions {
            pad_turns: self.data.pad_turns,
            keep_last_tokens: self.data.keep_last_tokens,
            prefix_speakers: matches!(&self.model.utterance, UtteranceConfig::Pretrained(config) if config.speakers),
        }
    }

    /// Whether training strips or inserts artifacts.
    pub(crate) fn needs_word_lists(&self) -> bool {
        self.needs_stripped_copies() || self.train.augment != AugmentConfig::default()
    }

    pub(crate) fn needs_stripped_copies(&self) -> bool {
        matches!(&self.model.head, HeadConfig::Linear(head) if head.needs_stripped_copies())
    }
}

/// The `[artifacts]` table: what `:stripped` corpora, augmented turns and a head's stripped copies lose.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ArtifactsConfig {
    /// The kinds to strip.
    pub kinds: BTreeSet<Artifact>,
    /// Whether exclamation marks become full stops too.
    pub exclamations: bool,
    /// The language of the built-in word lists.
    pub language: String,
    /// Files of additional words.
    pub words: Vec<PathBuf>,
}

impl Default for ArtifactsConfig {
    fn default() -> Self {
        Self {
            kinds: Artifact::ALL.into(),
            exclamations: false,
            language: "en".to_owned(),
            words: Vec::new(),
        }
    }
}
