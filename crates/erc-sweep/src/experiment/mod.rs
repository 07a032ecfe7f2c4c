//! Experiment files: seeds, base settings, variants and a grid, validated as a whole.

mod best;
mod deserializer;
mod document;
mod grid;
mod limits;
mod load;
mod outside;
mod overrides;
mod presentation;
mod published;
mod random;
mod resolve;
mod sections;
mod slurm;
mod spelling;
mod tree;
mod typed;

pub use best::{BestRequest, choose_search, is_search_finished};
pub use load::Experiment;
pub use overrides::Overrides;
pub use slurm::SlurmSettings;
