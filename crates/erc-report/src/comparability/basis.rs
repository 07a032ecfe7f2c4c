//! What a run was scored on, and which parts of that each metric depends on.

use std::collections::{BTreeMap, BTreeSet};

use erc_metrics::Metric;
use erc_runs::{Evaluation, Record};

use crate::run::Run;

/// The turns and labels that one run was scored on, according to its record.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Basis<'a> {
    pub corpus_hash: Option<&'a str>,
    /// `None` if the whole corpus was scored once.
    pub episodes: Option<EpisodeShape>,
    /// The number of scored turns for each of the model's labels.
    pub gold_counts: BTreeMap<&'a str, u64>,
    pub background: BTreeSet<&'a str>,
    pub pad_turns: Option<u64>,
    pub held_out: Vec<&'a str>,
}

/// With the corpus, this determines the episodes, since every run samples them with one seed.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct EpisodeShape {
    count: usize,
    ways: u64,
    shots: Option<u64>,
    queries: Option<u64>,
    overlap: bool,
}

impl EpisodeShape {
    fn new(record: &Record, evaluation: &Evaluation) -> Option<Self> {
        let config = &record.config["episodes"];
        Some(Self {
            count: evaluation.episodes.as_ref()?.count,
            ways: (config["ways"].as_u64()).unwrap_or(record.outcome.labels.len() as u64),
            shots: config["shots"].as_u64(),
            queries: config["queries"].as_u64(),
            overlap: config["overlap"] == true,
        })
    }
}

/// The part of a [`Basis`] that one metric depends on. Equal keys mean comparable scores.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct MetricKey<'a> {
    corpus_hash: Option<&'a str>,
    episodes: Option<EpisodeShape>,
    /// The gold counts of the labels that the metric covers.
    gold_counts: Vec<(&'a str, u64)>,
    /// Turns of the other labels still count, as false positives.
    background_turn_count: u64,
    /// Background labels without a gold turn, whose predictions the metric ignores.
    unused_background: Vec<&'a str>,
    /// Learning a label from a support set alone is another task than being trained on it.
    held_out: Vec<&'a str>,
}

impl<'a> Basis<'a> {
    pub fn new(run: &Run<'a>) -> Self {
        let (record, confusion) = (run.record, &run.evaluation.confusion);
        let count_gold = |gold| confusion.compute_class_scores(gold).support;
        let labels = record.outcome.labels.iter().map(String::as_str);
        Self {
            corpus_hash: run.get_corpus_hash(),
            episodes: EpisodeShape::new(record, run.evaluation),
            gold_counts: labels
                .zip((0..confusion.label_count()).map(count_gold))
                .collect(),
            background: record
                .outcome
                .background
                .iter()
                .map(String::as_str)
                .collect(),
            pad_turns: record.config["data"]["pad_turns"].as_u64(),
            held_out: run.list_held_out(),
        }
    }

    pub fn get_key(&self, metric: Metric) -> MetricKey<'a> {
        let counts = self
            .gold_counts
            .iter()
            .map(|(&label, &count)| (label, count));
        let (background, mut gold_counts): (Vec<_>, Vec<_>) = counts
            .partition(|(label, _)| excludes_background(metric) && self.background.contains(label));
        // A label without a gold turn enters a macro average once it is predicted.
        if !matches!(metric, Metric::MacroF1 | Metric::EmotionMacroF1) {
            gold_counts.retain(|&(_, count)| count > 0);
        }
        let unused = background.iter().filter(|&&(_, count)| count == 0);
        MetricKey {
            corpus_hash: self.corpus_hash,
            episodes: self.episodes,
            gold_counts,
            background_turn_count: background.iter().map(|&(_, count)| count).sum(),
            unused_background: unused.map(|&(label, _)| label).collect(),
            held_out: self.held_out.clone(),
        }
    }

    /// Whether the two differ in nothing but the number of background turns and `pad_turns`.
    pub fn has_same_emotion_turns(&self, other: &Self) -> bool {
        let is_kept = |(label, count): (&&str, &u64)| {
            let other_count = other.gold_counts.get(label);
            other_count.is_some_and(|other| other == count || self.background.contains(label))
        };
        (self.corpus_hash, self.episodes) == (other.corpus_hash, other.episodes)
            && self.background == other.background
            && self.held_out == other.held_out
            && self.gold_counts.len() == other.gold_counts.len()
            && self.gold_counts.iter().all(is_kept)
    }

    /// The first cause for which the two have different keys for `metric`, as a clause.
    pub fn describe_difference(&self, other: &Self, metric: Metric) -> &'static str {
        let [our_turns, their_turns] = [self, other].map(|basis| basis.get_key(Metric::Accuracy));
        let has_other_turns = our_turns != their_turns;
        if self.corpus_hash != other.corpus_hash {
            "the rows were scored on other conversations"
        } else if self.held_out != other.held_out {
            "data.held_out hides other labels from training"
        } else if self.episodes != other.episodes {
            "the rows were scored on other episodes"
        } else if excludes_background(metric) && self.background != other.background {
            "the background labels differ"
        } else if has_other_turns && self.pad_turns != other.pad_turns {
            "data.pad_turns adds or trims scored turns"
        } else if has_other_turns {
            "the gold labels differ"
        } else {
            "the models have other labels to predict"
        }
    }
}

pub(crate) fn excludes_background(metric: Metric) -> bool {
    match metric {
        Metric::Accuracy | Metric::MacroF1 | Metric::WeightedF1 | Metric::Mcc => false,
        Metric::EmotionMicroF1 | Metric::EmotionMacroF1 | Metric::EmotionWeightedF1 => true,
    }
}
