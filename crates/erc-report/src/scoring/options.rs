//! What `erc score` is asked to compute.

use std::path::Path;

use erc_data::{Corpus, LoadOptions};

/// A corpus that has the gold labels of the predictions.
pub struct GoldCorpus<'a> {
    /// Its name in errors.
    pub name: String,
    /// Its conversations.
    pub corpus: Corpus,
    /// The file that it was read from, if it has no name.
    pub path: Option<&'a Path>,
}

/// The options of a [`ScoreReport`](crate::ScoreReport).
#[derive(Default)]
pub struct ScoreOptions<'a> {
    /// The source of the gold labels. Without it, they are those of the first file that has any.
    pub gold: Option<GoldCorpus<'a>>,
    /// How `gold` was read. Without `gold`, its column mapping applies to the predictions.
    pub load_options: LoadOptions,
    /// The column of gold labels, if it has no recognised name.
    pub label_column: Option<&'a str>,
    /// Additional background labels. Without it, a run's predictions have that run's.
    pub background: Option<Vec<String>>,
    /// Each is `shift`, `position`, `speaker`, `length`, `artifact` or a column to slice turns by.
    pub slice_keys: &'a [String],
    /// The language of the word lists for `artifact`; by default English.
    pub language: Option<&'a str>,
    /// The maximum number of wrong predictions to list.
    pub error_count: Option<usize>,
}
