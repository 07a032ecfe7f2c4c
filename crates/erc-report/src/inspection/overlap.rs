//! Counts the lines that a corpus shares with another.

use erc_data::{Copies, Corpus, Split};
use serde::Serialize;

/// What one split of the inspected corpus shares with one split of another corpus.
#[derive(Serialize)]
pub struct Overlap {
    pub(super) split: String,
    /// The other corpus.
    pub(super) corpus: String,
    pub(super) corpus_split: String,
    /// The number of conversations of `split` that share a passage.
    pub(super) conversations: usize,
    /// The number of turns of `split` that have a copy.
    pub(super) utterances: usize,
}

impl Overlap {
    /// Compares each of `splits` with each of `other_splits`, which are of the corpus `other_name`.
    pub fn compare_splits(
        splits: &[(Option<Split>, Corpus)],
        other_name: &str,
        other_splits: &[(Option<Split>, Corpus)],
    ) -> Vec<Self> {
        let mut overlaps = Vec::new();
        for (split, corpus) in splits {
            for (other_split, other) in other_splits {
                let copies = Copies::find(corpus, other);
                overlaps.push(Self {
                    split: format_split_name(*split),
                    corpus: other_name.to_owned(),
                    corpus_split: format_split_name(*other_split),
                    conversations: copies.count_conversations(),
                    utterances: copies.turn_count,
                });
            }
        }
        overlaps
    }
}

/// An undivided corpus has one split, named `all`.
pub(super) fn format_split_name(split: Option<Split>) -> String {
    split.map_or("all".to_owned(), |split| split.to_string())
}
