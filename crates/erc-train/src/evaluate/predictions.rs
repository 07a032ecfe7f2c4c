//! A model's predictions for each turn of a split.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use erc_metrics::{ConfusionMatrix, Scores};
use erc_models::Segments;
use erc_runs::{ConfusionEntry, ConversationCounts, Evaluation, PredictionSource};
use serde_json::json;

use crate::data::{DataSplit, Inputs};

/// How often each turn got each label. A turn is a query in many episodes, or in none.
pub(crate) struct Predictions {
    turns: Segments,
    label_count: usize,
    /// `[turns, labels + 1]`. The last column counts [`ConfusionMatrix::UNKNOWN`].
    counts: Vec<AtomicU32>,
}

impl Predictions {
    pub(super) fn new(split: &DataSplit, label_count: usize) -> Self {
        let turns: Segments = split.gold.iter().map(Vec::len).collect();
        let counts = Vec::from_iter((0..turns.total() * (label_count + 1)).map(|_| 0.into()));
        Self {
            turns,
            label_count,
            counts,
        }
    }

    pub(super) fn add(&self, conversation: usize, turn: usize, label: usize) {
        let turn = self.turns.span(conversation).start + turn;
        let column = label.min(self.label_count);
        self.counts[turn * (self.label_count + 1) + column].fetch_add(1, Relaxed);
    }

    /// The labels that a turn got, each with its count.
    fn list_counts(&self, conversation: usize, turn: usize) -> impl Iterator<Item = (usize, u32)> {
        let turn = self.turns.span(conversation).start + turn;
        let labels = (0..self.label_count).chain([ConfusionMatrix::UNKNOWN]);
        let counts = self.counts[turn * (self.label_count + 1)..].iter();
        let counts = labels.zip(counts.map(|count| count.load(Relaxed)));
        counts.filter(|&(_, count)| count > 0)
    }

    /// Adds the confusion matrix by conversation, and by topic, to `evaluation`.
    pub(super) fn add_breakdowns(&self, split: &DataSplit, evaluation: &mut Evaluation) {
        for (index, conversation) in split.corpus.conversations.iter().enumerate() {
            let mut entries = BTreeMap::new();
            for (turn, &gold) in split.gold[index].iter().enumerate() {
                let Some(gold) = gold else { continue };
                for (predicted, count) in self.list_counts(index, turn) {
                    let empty = ConfusionEntry {
                        gold,
                        predicted,
                        count: 0,
                    };
                    entries.entry((gold, predicted)).or_insert(empty).count += u64::from(count);
                }
            }
            if let Some(topic) = conversation.topic.clone() {
                let create_matrix = || ConfusionMatrix::new(self.label_count);
                let confusion = evaluation.topics.entry(topic).or_insert_with(create_matrix);
                for entry in entries.values() {
                    confusion.add_many(entry.gold, entry.predicted, entry.count);
                }
            }
            (evaluation.conversations).push(entries.into_values(), self.label_count);
        }
    }

    /// Writes JSON Lines that cite each turn by its conversation and number, never by its text.
    /// A user's conversation is cited by its position, since its id may identify a customer.
    pub(super) fn write(&self, split: &DataSplit, names: &[String], path: &Path) -> io::Result<()> {
        let mut file = BufWriter::new(File::create(path)?);
        let get_name = |label: usize| {
            names
                .get(label)
                .map_or(Evaluation::UNKNOWN_LABEL, String::as_str)
        };
        for (index, conversation) in split.corpus.conversations.iter().enumerate() {
            for (turn, gold) in split.gold[index].iter().enumerate() {
                let label = gold.map(|label| &names[label]);
                let counts = self.list_counts(index, turn);
                let predicted = BTreeMap::from_iter(counts.map(|(label, n)| (get_name(label), n)));
                let mut row = match split.sources.is_empty() {
                    true => json!({ "conversation": conversation.id }),
                    false => json!({ PredictionSource::POSITION_KEY: index + 1 }),
                };
                row["turn"] = json!(turn + 1);
                row["label"] = json!(label);
                row["predicted"] = json!(predicted);
                writeln!(file, "{row}")?;
            }
        }
        file.flush()
    }
}

/// Scores one label for each turn of each conversation, whose prediction began at `start`.
pub(super) fn score_predictions(
    inputs: &Inputs,
    split_index: usize,
    predicted: &[Vec<usize>],
    start: Instant,
) -> (Evaluation, Predictions) {
    let (split, labels) = (&inputs.splits[split_index], &inputs.labels);
    let count = labels.names.len();
    let (predictions, mut confusion) =
        (Predictions::new(split, count), ConfusionMatrix::new(count));
    for (index, (gold, predicted)) in split.gold.iter().zip(predicted).enumerate() {
        for (turn, (gold, &predicted)) in gold.iter().zip(predicted).enumerate() {
            predictions.add(index, turn, predicted);
            gold.inspect(|&gold| confusion.add(gold, predicted));
        }
    }
    let evaluation = Evaluation {
        scores: Scores::new(&confusion, &labels.background),
        episodes: None,
        confusion,
        topics: BTreeMap::new(),
        conversations: ConversationCounts::default(),
        utterance_count: predictions.turns.total() as u64,
        seconds: start.elapsed().as_secs_f64(),
    };
    (evaluation, predictions)
}
