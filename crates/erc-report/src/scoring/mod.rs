//! `erc score`: the scores of files of predictions, with intervals, paired tests, slices and errors.

mod alignment;
mod error_samples;
mod estimates;
mod options;
mod output;
mod report;
mod slices;

pub use options::{GoldCorpus, ScoreOptions};
pub use report::ScoreReport;
