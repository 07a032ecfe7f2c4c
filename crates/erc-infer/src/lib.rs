//! Text → emotion labels, with a saved model, a support set, or both.
//!
//! A [`Labeller`] loads a model directory once, and then labels any number of conversations:
//!
//! ```
//! use erc_infer::Labeller;
//!
//! // A directory that `erc train` wrote.
//! let mut labeller = Labeller::load("tests/fixtures/linear")?;
//! let turns = labeller.label_conversation([
//!     ("visitor", "I am furious, the parcel never came!"),
//!     ("agent", "It is due today."),
//!     ("visitor", "It came, I am so glad."),
//! ])?;
//! let labels: Vec<&str> = turns.iter().map(|turn| &*turn.label).collect();
//! assert_eq!(labels, ["anger", "neutral", "joy"]);
//! # anyhow::Ok(())
//! ```
//!
//! [`Labeller::open`] also chooses the device, [`Labeller::fit_support`] takes new labels from a few
//! examples, and [`Labeller::label_conversations`] labels a stream in batches.
//!
//! The public modules hold the stages that training shares with labelling.

mod config;
pub mod cost;
pub mod embeddings;
mod labeller;
pub mod labels;
pub mod model_directory;
mod precision;
pub mod sequence;
mod threads;
pub mod tokens;

pub use config::{Embeddings, KnowledgeConfig, ModelConfig};
pub use erc_models::Precision;
pub use labeller::{
    BlankLabels, ConversationLabels, DEFAULT_ENCODER, FitReport, HeldOutPairs, Labeller,
    LabellerOptions, LabellingSummary, ModelInfo, SupportOptions, SupportSet, TurnLabel,
    resolve_columns, select_support_columns,
};
pub use labeller::{
    LabelDefinition, MAX_SUGGESTIONS, SaveOptions, SupportFiles, parse_label_definitions,
};
pub use labeller::{TableLabeller, TableOptions, log_truncation};
pub use threads::{configure_thread_pools, count_cores};
