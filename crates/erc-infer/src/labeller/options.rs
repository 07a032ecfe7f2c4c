//! The choice of a labeller's model, and what is known of that model before it is loaded.

use std::path::PathBuf;

use anyhow::Result;
use erc_data::LoadOptions;
use erc_models::{
    ContextConfig, FrozenConfig, HeadConfig, LogisticConfig, Precision, UtteranceConfig,
};

use super::training_history::TrainingHistory;
use crate::config::{Embeddings, ModelConfig};
use crate::cost::{estimate_turn_seconds, exceeds_gpu_startup};
use crate::model_directory::ModelCard;

/// The encoder that is used with a support set and no model.
pub const DEFAULT_ENCODER: &str = "erc:emotions";

/// Twelve layers of width 768.
const BASE_LAYER_WEIGHT_COUNT: usize = 85_000_000;

/// Which encoder a [`Labeller`](crate::Labeller) has, and where it computes.
#[derive(Clone, Debug, Default)]
pub struct LabellerOptions {
    /// Without one, the encoder is frozen and a support set is required.
    pub model_directory: Option<PathBuf>,
    /// Replaces [`DEFAULT_ENCODER`]. With a model, the location of its embeddings.
    pub encoder: Option<Embeddings>,
    /// By default a model's own, and otherwise the fastest.
    pub precision: Option<Precision>,
    /// `None` for the CPU.
    pub gpu_index: Option<usize>,
    /// Whether each turn is labelled from itself and earlier turns alone. A model that was saved
    /// with it is always causal.
    pub causal: bool,
}

impl LabellerOptions {
    /// The model's card, or that of a frozen encoder with no labels.
    pub(super) fn read_card(&self) -> Result<ModelCard> {
        if let Some(directory) = &self.model_directory {
            return ModelCard::read(directory);
        }
        let mut card = ModelCard::default();
        card.model = ModelConfig {
            embeddings: (self.encoder.clone()).unwrap_or_else(|| DEFAULT_ENCODER.to_owned().into()),
            utterance: UtteranceConfig::Frozen(FrozenConfig::default()),
            context: ContextConfig::None {},
            head: HeadConfig::Logistic(LogisticConfig::default()),
            crf: false,
            ..card.model
        };
        Ok(card)
    }

    /// Whether `message_count` messages are likely to take longer on all cores than starting a GPU
    /// does. It downloads nothing, so a pretrained encoder counts as one of base size.
    pub fn benefits_from_gpu(&self, message_count: usize) -> Result<bool> {
        let model = self.read_card()?.model;
        let weight_count = usize::from(model.is_pretrained()) * BASE_LAYER_WEIGHT_COUNT;
        let seconds = estimate_turn_seconds(&model, weight_count) * message_count as f64;
        Ok(self.precision != Some(Precision::Int8) && exceeds_gpu_startup(seconds))
    }

    /// The local model and encoder, which no output may replace.
    pub fn list_paths(&self) -> Vec<PathBuf> {
        let mut paths = Vec::from_iter(self.model_directory.clone());
        if let Some(Embeddings::Path(path)) = &self.encoder {
            paths.push(path.clone());
        }
        paths
    }

    /// Reads the model's settings, and no weights.
    pub fn read_model_info(&self) -> Result<ModelInfo> {
        let card = self.read_card()?;
        let labels = card.to_output_label_set();
        Ok(ModelInfo {
            history: TrainingHistory::new(&card, self.encoder.as_ref()),
            background_names: labels.list_background_names(),
            labels: labels.spellings,
            load_options: LoadOptions {
                typography: card.typography,
                columns: card.columns,
                split_config: card.split,
                trained_conversations: card.trained_conversations,
                ..LoadOptions::default()
            }
            .with_stored_settings(card.read_settings),
        })
    }
}

/// What a model directory says about its inputs and outputs. Without a model, the defaults.
#[derive(Clone, Debug, Default)]
pub struct ModelInfo {
    /// Its labels, as its training corpus spelt them.
    pub labels: Vec<String>,
    load_options: LoadOptions,
    pub(super) background_names: Vec<String>,
    pub(super) history: TrainingHistory,
}

impl ModelInfo {
    /// How the model's training file was loaded.
    pub fn load_options(&self) -> &LoadOptions {
        &self.load_options
    }
}
