//! The stored format of a finished run.

use std::collections::BTreeMap;

use erc_metrics::{ConfusionMatrix, Scores};
use serde::{Deserialize, Serialize};

use crate::conversation_counts::ConversationCounts;

/// Content hashes of a run's inputs, keyed by role (`data.train`), never by name or path.
pub type InputHashes = BTreeMap<String, String>;

/// A finished run, as stored in `runs/<id>/record.json`. It holds no absolute path or host name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The version of this format.
    pub format: u32,
    /// A hash of the seed, the settings that differ from their defaults, and the inputs.
    pub id: String,
    /// The run's seed.
    pub seed: u64,
    /// The [`settings_hash`](crate::Variant::settings_hash) of the variant that requested the run.
    #[serde(rename = "settings")]
    pub settings_hash: String,
    /// Every setting, defaults included, with paths reduced to file names.
    pub config: serde_json::Value,
    /// The content hashes of the inputs.
    pub inputs: InputHashes,
    /// The trainer's [scoring version](crate::Trainer::scoring_version). Format 1 has none, so its
    /// records are stale.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scoring_version: Option<u32>,
    /// In format 1 only: a hash of the program's source code.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The commit that the program was built from.
    pub commit: String,
    /// `cpu`, or `cuda:` and the GPU's index.
    pub device: String,
    /// The run's Slurm job, as `squeue` and `sacct` name it, such as `4321_7`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub slurm_job: Option<String>,
    /// The number of CPU threads that the run could use.
    #[serde(rename = "threads")]
    pub thread_count: usize,
    /// When the run finished, in seconds since the Unix epoch.
    #[serde(rename = "finished")]
    pub finished_at: u64,
    /// The wall-clock time of its process.
    pub seconds: f64,
    /// The scores and the training history.
    pub outcome: Outcome,
}

impl Record {
    /// The format version that this build writes. It reads the earlier ones too.
    pub const FORMAT: u32 = 2;
}

/// The fields of a [`Record`] that planning needs, which are much faster to read than the rest.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordHeader {
    pub(crate) id: String,
    pub(crate) seed: u64,
    #[serde(rename = "settings")]
    pub(crate) settings_hash: String,
    /// The record's [`scoring_version`](Record::scoring_version).
    pub scoring_version: Option<u32>,
    #[serde(rename = "finished")]
    pub(crate) finished_at: u64,
    /// Makes the headers of two records of one run differ, even if they finished in one second.
    seconds: f64,
}

/// The result of training and testing one configuration with one seed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    /// The narrowest number format that the model computed in: `fp32`, `bf16` or `int8`. It is empty
    /// for outside predictions.
    pub precision: String,
    /// The model's labels, in the order of every confusion matrix.
    pub labels: Vec<String>,
    /// The labels that the `emotion_*` metrics exclude.
    pub background: Vec<String>,
    /// Present if the run scored a file of predictions in place of a training.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub outside: Option<OutsideRun>,
    /// The training history.
    pub training: Training,
    /// The validation scores of the selected weights. They may be [absent](Self::get_dev).
    #[serde(
        default = "Evaluation::absent",
        skip_serializing_if = "Evaluation::is_absent"
    )]
    pub dev: Evaluation,
    /// One evaluation per test set, in the configuration's order.
    pub tests: Vec<Evaluation>,
    /// Deviations from the configuration, such as a class too rare to fill its queries.
    pub notes: Vec<String>,
    /// The commit of the Hugging Face model that `model.embeddings` names, if it is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hub_commit: Option<String>,
}

impl Outcome {
    /// Ends each of the `notes` that counts a split's duplicates of training conversations.
    pub const LEAKAGE_SUFFIX: &str = "have a duplicate in training, which inflates their scores";
    /// Starts each of the `notes` about combined corpora, or about the lines that corpora share.
    pub const TRAINING_DATA_PREFIX: &str = "training data: ";

    /// The validation scores, which only outside predictions may lack.
    pub fn get_dev(&self) -> Option<&Evaluation> {
        Some(&self.dev).filter(|dev| !dev.is_absent())
    }
}

/// How the outside predictions of a run were made.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct OutsideRun {
    /// Whether each seed has its own file. Otherwise the predictions have no variance over seeds.
    pub is_seeded: bool,
    /// Whether a turn's one prediction was scored in every episode that queries the turn.
    pub ignores_episodes: bool,
}

/// The history of a training.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Training {
    /// The epoch whose weights were selected, counted from 1.
    pub best_epoch: usize,
    /// The number of optimiser steps.
    #[serde(rename = "steps")]
    pub step_count: usize,
    /// The number of utterances trained on, repeats included.
    #[serde(rename = "utterances")]
    pub utterance_count: u64,
    /// The duration of those steps, without validation.
    pub seconds: f64,
    /// One point per epoch.
    pub curve: Vec<Epoch>,
}

/// One point of a learning curve.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Epoch {
    /// The mean training loss per labelled turn.
    pub loss: f64,
    /// The validation metric that selects the epoch.
    pub dev_score: f64,
}

/// A model's scores on one set of conversations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Evaluation {
    /// The scores; in an episodic run, their means over episodes.
    pub scores: Scores,
    /// The spread of the scores over episodes. `None` in a run without episodes.
    pub episodes: Option<EpisodeSpread>,
    /// Gold against predicted labels, summed over episodes.
    pub confusion: ConfusionMatrix,
    /// The confusion matrix of each topic, if the test set has topics.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub topics: BTreeMap<String, ConfusionMatrix>,
    /// The confusion matrix of each conversation of a test set.
    #[serde(default, skip_serializing_if = "ConversationCounts::is_empty")]
    pub conversations: ConversationCounts,
    /// The number of utterances labelled, repeats included.
    #[serde(rename = "utterances")]
    pub utterance_count: u64,
    /// The duration, encoding included.
    pub seconds: f64,
}

impl Evaluation {
    /// The name of [`ConfusionMatrix::UNKNOWN`] in files and tables. No canonical label has a space.
    pub const UNKNOWN_LABEL: &str = "(any other)";

    /// The value of [`Outcome::dev`] in a run without validation scores. It is not stored.
    pub fn absent() -> Self {
        let confusion = ConfusionMatrix::new(0);
        Self {
            scores: Scores::new(&confusion, &[]),
            episodes: None,
            confusion,
            topics: BTreeMap::new(),
            conversations: ConversationCounts::default(),
            utterance_count: 0,
            seconds: 0.0,
        }
    }

    fn is_absent(&self) -> bool {
        self.confusion.label_count() == 0
    }
}

/// The variation of scores between episodes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EpisodeSpread {
    /// The number of episodes.
    pub count: usize,
    /// The standard deviation of each score.
    pub std: Scores,
}
