//! Computes the statistics of a corpus.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Result, ensure};
use erc_data::{Conversation, Corpus, Rating, Split, find_similar_labels};
use serde::Serialize;

use super::agreement::Agreement;
use super::duplicates::{Duplicates, Leak, find_duplicates};
use super::overlap::{Overlap, format_split_name};
use super::satisfaction::Correlations;
use crate::grouping::count_values;
use crate::scorecard::MAX_LABELS;
use crate::{output, plot};

const MAX_STATUSES: usize = 20;

/// The statistics of a corpus. Its JSON has these fields.
#[derive(Serialize)]
pub struct Inspection {
    #[serde(flatten)]
    pub(super) total_sizes: Sizes,
    pub(super) background: Vec<String>,
    /// An undivided corpus has one split, named `all`.
    pub(super) splits: Vec<SplitStatistics>,
    pub(super) leaks: Vec<Leak>,
    /// Pairs of labels of which one may be a misspelling of the other.
    pub(super) alike_labels: Vec<[String; 2]>,
    /// The number of conversations with each status.
    pub(super) statuses: BTreeMap<String, usize>,
    /// The number of conversations with each satisfaction level.
    pub(super) satisfaction: BTreeMap<Rating, usize>,
    /// Pearson's r by emotion, then by level of satisfaction.
    pub(super) correlations: Option<Correlations>,
    /// Cohen's κ for each requested pair of columns.
    pub agreement: Vec<Agreement>,
    /// What each split shares with each split of the other requested corpora.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub overlaps: Vec<Overlap>,
    #[serde(skip)]
    pub(super) per_episode: usize,
}

#[derive(Default, Serialize)]
pub(super) struct Sizes {
    pub(super) conversations: usize,
    pub(super) utterances: usize,
    pub(super) unlabelled: usize,
    pub(super) longest_conversation: usize,
    /// The number of turns with each label.
    pub(super) labels: BTreeMap<String, usize>,
    /// The number of conversations that have each label.
    pub(super) conversations_by_label: BTreeMap<String, usize>,
}

#[derive(Serialize)]
pub(super) struct SplitStatistics {
    pub(super) split: String,
    #[serde(flatten)]
    pub(super) sizes: Sizes,
    pub(super) duplicates: Duplicates,
    /// The labels that occur in fewer conversations than an episode needs.
    pub(super) rare: Vec<String>,
}

impl Sizes {
    fn count<'a>(conversations: impl Iterator<Item = &'a Conversation>) -> Self {
        let (mut sizes, mut counts) = (Self::default(), BTreeMap::<&str, [usize; 2]>::new());
        for chat in conversations {
            sizes.conversations += 1;
            sizes.utterances += chat.turns.len();
            sizes.longest_conversation = sizes.longest_conversation.max(chat.turns.len());
            let mut seen = BTreeSet::new();
            for label in chat.turns.iter().filter_map(|turn| turn.label.as_deref()) {
                let [turns, conversations] = counts.entry(label).or_default();
                *turns += 1;
                *conversations += usize::from(seen.insert(label));
            }
        }
        let collect_counts = |index: usize| {
            counts
                .iter()
                .map(|(&label, counts)| (label.to_owned(), counts[index]))
                .collect()
        };
        (sizes.labels, sizes.conversations_by_label) = (collect_counts(0), collect_counts(1));
        sizes.unlabelled = sizes.utterances - sizes.labels.values().sum::<usize>();
        sizes
    }
}

impl Inspection {
    /// Inspects `splits`. An episode needs `per_episode` conversations of each label.
    pub fn new(
        splits: &[(Option<Split>, Corpus)],
        is_background: impl Fn(&str) -> bool,
        per_episode: usize,
    ) -> Result<Self> {
        let list_chats = || splits.iter().flat_map(|(_, corpus)| &corpus.conversations);
        let total_sizes = Sizes::count(list_chats());
        ensure!(
            total_sizes.labels.len() <= MAX_LABELS,
            "there are {} different labels; check that the label column holds labels and not text",
            total_sizes.labels.len()
        );
        let named_splits: Vec<_> = splits
            .iter()
            .map(|(split, corpus)| (format_split_name(*split), corpus))
            .collect();
        let (duplicates, leaks) = find_duplicates(&named_splits);
        let build_split_statistics = |((split, corpus), duplicates): ((String, &Corpus), _)| {
            let sizes = Sizes::count(corpus.conversations.iter());
            let is_rare = |label: &&String| {
                sizes.conversations_by_label.get(*label).unwrap_or(&0) < &per_episode
            };
            let rare = total_sizes.labels.keys().filter(is_rare).cloned().collect();
            SplitStatistics {
                split,
                sizes,
                duplicates,
                rare,
            }
        };
        let (background, emotions): (Vec<_>, Vec<_>) = total_sizes
            .labels
            .keys()
            .cloned()
            .partition(|label| is_background(label));
        Ok(Self {
            splits: named_splits
                .into_iter()
                .zip(duplicates)
                .map(build_split_statistics)
                .collect(),
            leaks,
            alike_labels: find_similar_labels(&Vec::from_iter(total_sizes.labels.keys().cloned()))
                .iter()
                .map(|pair| pair.map(String::clone))
                .collect(),
            // A column of free text that happens to be called `status` is not listed.
            statuses: Some(count_values(
                list_chats().filter_map(|chat| chat.status.clone()),
            ))
            .filter(|statuses| statuses.len() <= MAX_STATUSES)
            .unwrap_or_default(),
            satisfaction: count_values(list_chats().filter_map(|chat| chat.satisfaction)),
            correlations: Correlations::new(list_chats(), &emotions),
            agreement: Vec::new(),
            overlaps: Vec::new(),
            total_sizes,
            background,
            per_episode,
        })
    }

    /// Plots the label counts and any correlations in `directory`, and returns the file names.
    pub fn write_plots(&self, directory: &Path) -> Result<Vec<String>> {
        let mut plots = Vec::from_iter(plot::draw_label_counts(&self.total_sizes.labels));
        plots.extend(
            self.correlations
                .as_ref()
                .and_then(|all| plot::draw_correlations(&all.r)),
        );
        let plots = plot::render_plots(&plots)?;
        output::update_files(directory, &plots)?;
        Ok(plots.into_iter().map(|plot| plot.name).collect())
    }
}
