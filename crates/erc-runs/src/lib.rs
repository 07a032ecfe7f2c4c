//! The record of a run, typed, and its store. This crate knows nothing of libtorch or executors.
//!
//! A [`Trainer`] turns a configuration into an [`Outcome`]. The [`Store`] keeps that in a
//! [`Record`], which a [`RunWriter`] commits, and [`Results`] groups the records for tables.

mod conversation_counts;
mod failure;
mod files;
mod gitignore;
mod hash;
mod index;
mod memory;
mod model_directory;
mod prediction_source;
mod record;
mod results;
mod reuse;
mod run_writer;
mod search;
mod store;
mod tables;
mod tensorboard;
mod trainer;
mod validation;
mod variant;

pub use conversation_counts::{ConfusionEntry, ConversationCounts};
pub use erc_io::Lease;
pub use failure::FailureRecord;
pub use hash::compute_short_hash;
pub use index::{Index, IndexEntry};
pub use memory::MemoryKind;
pub use model_directory::ModelDirectoryWriter;
pub use prediction_source::PredictionSource;
pub use record::{
    EpisodeSpread, Epoch, Evaluation, InputHashes, Outcome, OutsideRun, Record, RecordHeader,
    Training,
};
pub use results::{Results, SeedResult, VariantResults};
pub use reuse::{ReuseIndex, ReuseKey, compute_training_hash};
pub use run_writer::RunWriter;
pub use search::{BestCells, SearchSummary, VariantSearch};
pub use store::Store;
pub use tables::{
    LatexWidth, Pivot, Published, PublishedScores, TableColumn, TableKind, TableSettings,
};
pub use tensorboard::{EventWriter, build_event_path};
pub use trainer::{
    ConfigDescription, InvalidSetting, PRIVATE_TABLE_KEY, Progress, ReusableRun, RunContext,
    Trainer,
};
pub use variant::{Variant, VariantInputs, format_label};
