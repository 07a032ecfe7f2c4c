//! The `[episodes]` and `[train]` tables.

use std::collections::BTreeMap;

use erc_data::Split;
use erc_episodes::EpisodeShape;
use erc_metrics::Metric;
use erc_models::Precision;
use serde::{Deserialize, Serialize};

/// The `[episodes]` table.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EpisodesConfig {
    /// Labels per episode; by default all.
    pub ways: Option<usize>,
    /// Support conversations per label.
    pub shots: usize,
    /// Query conversations per label.
    pub queries: usize,
    /// Replaces `shots` in training, where smaller episodes give more steps in the same time.
    pub train_shots: Option<usize>,
    /// Replaces `queries` in training.
    pub train_queries: Option<usize>,
    /// Lets a conversation be in both support and query, as ProtoSeq's authors did.
    pub overlap: bool,
    /// Training episodes per epoch.
    pub train: usize,
    /// Validation episodes after each epoch.
    pub dev: usize,
    /// Episodes per test set.
    pub test: usize,
}

impl Default for EpisodesConfig {
    fn default() -> Self {
        Self {
            ways: None,
            shots: 5,
            queries: 10,
            train_shots: None,
            train_queries: None,
            overlap: false,
            train: 100,
            dev: 100,
            test: 1000,
        }
    }
}

impl EpisodesConfig {
    /// The shape of the episodes of `split`.
    pub(crate) fn get_shape(&self, split: Split) -> EpisodeShape {
        let in_training = |count: Option<usize>| count.filter(|_| split == Split::Train);
        EpisodeShape {
            ways: self.ways,
            shots: in_training(self.train_shots).unwrap_or(self.shots),
            queries: in_training(self.train_queries).unwrap_or(self.queries),
            overlap: self.overlap,
        }
    }
}

/// The `[train]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TrainConfig {
    /// The maximum number of epochs.
    pub max_epochs: usize,
    /// The maximum number of optimiser steps, which may end an epoch early.
    pub max_steps: Option<usize>,
    /// Epochs without a better validation score after which training stops.
    pub patience: usize,
    /// The validation metric that selects the epoch.
    pub select_by: Metric,
    /// Adam's learning rate.
    pub learning_rate: f64,
    /// The learning rate of a pretrained encoder.
    pub pretrained_learning_rate: f64,
    /// Steps over which the rates rise from 0.
    pub warmup_steps: usize,
    /// The schedule after the warm-up.
    pub decay: Decay,
    /// Clips the gradient to this L2 norm.
    pub clip_norm: Option<f64>,
    /// Conversations per step, for a linear head.
    pub batch_size: usize,
    /// AdamW's decay; 0 gives plain Adam.
    pub weight_decay: f64,
    /// The weight of background labels in the loss of a model without a CRF.
    pub background_weight: f32,
    /// Each label's weight in that loss, which `background_weight` multiplies.
    #[serde(skip_serializing_if = "ClassWeights::is_uniform")]
    #[serde(deserialize_with = "super::protocols::parse_class_weights")]
    pub class_weights: ClassWeights,
    /// The fraction of each turn's target that is spread evenly over all labels, in that loss.
    #[serde(skip_serializing_if = "is_zero")]
    pub label_smoothing: f64,
    /// Strips the artifacts of some training turns, and inserts another turn's into others.
    pub augment: AugmentConfig,
    /// Validates, tests and saves a running mean of the weights, over about this many steps.
    pub average_steps: Option<usize>,
    /// After training, shifts a linear head's scores for the best `select_by` on validation data.
    pub tune_prior: bool,
    /// The number format of token-level encoders.
    pub precision: Precision,
}

impl Default for TrainConfig {
    fn default() -> Self {
        Self {
            max_epochs: 100,
            max_steps: None,
            patience: 10,
            select_by: Metric::EmotionMicroF1,
            learning_rate: 1e-3,
            pretrained_learning_rate: 1e-5,
            warmup_steps: 0,
            decay: Decay::None,
            clip_norm: None,
            batch_size: 6,
            weight_decay: 0.0,
            background_weight: 1.0,
            class_weights: ClassWeights::Uniform,
            label_smoothing: 0.0,
            augment: AugmentConfig::default(),
            average_steps: None,
            tune_prior: false,
            precision: Precision::Auto,
        }
    }
}

fn is_zero(value: &f64) -> bool {
    *value == 0.0
}

/// The weights of the labels in the cross-entropy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ClassWeights {
    /// Every label has the weight 1.
    Uniform,
    /// Inversely proportional to the label's count in the training corpus, or in an episode's queries.
    Balanced,
    /// By label name. The other labels have the weight 1.
    #[serde(untagged)]
    ByLabel(BTreeMap<String, f32>),
}

impl ClassWeights {
    pub(crate) fn is_uniform(&self) -> bool {
        *self == Self::Uniform
    }
}

/// The probabilities that a training step uses an augmented form of a turn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct AugmentConfig {
    /// Without its artifacts.
    pub strip: f64,
    /// After the artifact that opens some other turn.
    pub insert: f64,
}

/// The learning rate schedule after the warm-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decay {
    /// The rates stay constant.
    None,
    /// The rates fall linearly, to 0 at `max_epochs` or `max_steps`.
    Linear,
}
