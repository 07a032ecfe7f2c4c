//! The scores of one list of predictions.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use erc_metrics::{ConfusionMatrix, Scores};
use erc_runs::{Evaluation, Outcome};
use serde_json::{Value, json};

use crate::format::{align_columns, describe_background, format_precise_score};

/// A column with more labels than this is free text, whose confusion matrix would exhaust memory.
pub(crate) const MAX_LABELS: usize = 1000;

/// The unique labels, in the order of a confusion matrix.
pub(crate) fn sort_labels<'a>(labels: impl Iterator<Item = &'a String>) -> Result<Vec<String>> {
    let labels = BTreeSet::from_iter(labels);
    ensure!(
        labels.len() <= MAX_LABELS,
        "there are {} different labels; check that the columns hold labels and not text",
        labels.len()
    );
    Ok(labels.into_iter().cloned().collect())
}

/// The rows of a table of predictions, counted by gold and predicted label.
#[derive(Clone, Debug, Default)]
pub struct PredictionCounts {
    by_pair: BTreeMap<(String, String), u64>,
    scored_rows: u64,
    unlabelled_rows: usize,
    unqueried_rows: usize,
    /// The rows with a gold label whose role got no prediction.
    pub(crate) unpredicted_rows: usize,
    /// The labels of the model, which are classes once predicted, even if no row has them as gold.
    pub(crate) model_labels: BTreeSet<String>,
}

impl PredictionCounts {
    /// Adds a row with how often each label was `predicted` for it. In an episodic run, a turn is
    /// a query in any number of episodes.
    pub fn add_row(&mut self, gold: Option<String>, mut predicted: Vec<(String, u32)>) {
        predicted.retain(|&(_, count)| count > 0);
        match gold {
            None => self.unlabelled_rows += 1,
            Some(_) if predicted.is_empty() => self.unqueried_rows += 1,
            Some(gold) => {
                self.scored_rows += 1;
                for (label, count) in predicted {
                    *self.by_pair.entry((gold.clone(), label)).or_default() += u64::from(count);
                }
            }
        }
    }
}

/// Predictions scored over the gold labels. Any other prediction is wrong and adds no class, unless
/// it is a label of the run that wrote the file, so that the scores equal those of its record.
#[derive(Clone, Debug)]
pub struct Scorecard {
    pub(crate) labels: Vec<String>,
    pub(crate) background: Vec<String>,
    confusion: ConfusionMatrix,
    pub(crate) scores: Scores,
    counts: PredictionCounts,
    /// Present if `scores` are means over episodes, and not those of `confusion`.
    pub(crate) episode_count: Option<usize>,
}

impl Scorecard {
    /// Scores the confusion matrix that pools all predictions.
    pub fn new(counts: PredictionCounts, is_background: impl Fn(&str) -> bool) -> Result<Self> {
        if counts.scored_rows == 0 {
            ensure!(
                counts.unqueried_rows == 0,
                "no row with a gold label has a count in `predicted`"
            );
            bail!("no row has a gold label; fill in the column `label`");
        }
        let pairs = counts.by_pair.keys();
        let labels = sort_labels(pairs.flat_map(|(gold, predicted)| {
            counts.model_labels.get(predicted).into_iter().chain([gold])
        }))?;
        let find_index = |label| {
            labels
                .binary_search(label)
                .unwrap_or(ConfusionMatrix::UNKNOWN)
        };
        let mut confusion = ConfusionMatrix::new(labels.len());
        for ((gold, predicted), &count) in &counts.by_pair {
            confusion.add_many(find_index(gold), find_index(predicted), count);
        }
        let background: Vec<_> = (0..labels.len())
            .filter(|&label| is_background(&labels[label]))
            .collect();
        Ok(Self {
            scores: Scores::new(&confusion, &background),
            background: Vec::from_iter(background.iter().map(|&index| labels[index].clone())),
            labels,
            confusion,
            counts,
            episode_count: None,
        })
    }

    /// Takes the means over episodes from the evaluation in `outcome` that has the same confusion
    /// matrix and background labels, if there is one. Counts by turn do not determine those means.
    pub fn use_episode_means(&mut self, outcome: &Outcome) {
        let has_same_background = (self.labels.iter())
            .all(|label| self.background.contains(label) == outcome.background.contains(label));
        let find_index = |label: &String| match label.as_str() {
            Evaluation::UNKNOWN_LABEL => Some(ConfusionMatrix::UNKNOWN),
            _ => outcome.labels.iter().position(|other| other == label),
        };
        let has_same_counts = |Evaluation { confusion, .. }: &&Evaluation| {
            let mut counts = self.counts.by_pair.iter();
            confusion.total_count() == self.confusion.total_count()
                && counts.all(|((gold, predicted), &count)| {
                    let cell = find_index(gold).zip(find_index(predicted));
                    cell.is_some_and(|(gold, predicted)| confusion.count(gold, predicted) == count)
                })
        };
        let mut evaluations = outcome.tests.iter().chain(outcome.get_dev());
        if has_same_background
            && let Some(evaluation) = evaluations.find(has_same_counts)
            && let Some(episodes) = &evaluation.episodes
        {
            (self.scores, self.episode_count) = (evaluation.scores, Some(episodes.count));
        }
    }

    /// The number of predictions that are not classes.
    pub(crate) fn count_unknown(&self) -> u64 {
        self.confusion.count_unknown()
    }

    /// Whether the rows come from episodes, and so do not have one prediction each.
    fn is_episodic(&self) -> bool {
        self.episode_count.is_some()
            || self.counts.unqueried_rows > 0
            || self.counts.scored_rows != self.confusion.total_count()
    }

    /// One flat object: the metrics, `background`, and the row counts `scored` and `skipped`.
    /// Rows from episodes add `unqueried`, `predictions` and `episodes`, which is null if the
    /// metrics are pooled. Predictions that are not gold labels add their count, `unknown`.
    pub fn to_json(&self) -> Value {
        let mut object = json!(self.scores);
        object["background"] = json!(self.background);
        object["scored"] = json!(self.counts.scored_rows);
        object["skipped"] = json!(self.counts.unlabelled_rows);
        if let count @ 1.. = self.counts.unpredicted_rows {
            object["unpredicted"] = json!(count);
        }
        if let count @ 1.. = self.count_unknown() {
            object["unknown"] = json!(count);
        }
        if self.is_episodic() {
            object["unqueried"] = json!(self.counts.unqueried_rows);
            object["predictions"] = json!(self.confusion.total_count());
            object["episodes"] = json!(self.episode_count);
        }
        object
    }

    /// Lines that say which rows and labels were scored.
    pub(crate) fn describe_rows(&self) -> String {
        format!(
            "Rows scored: {}. Skipped for lack of a gold label: {}.\n{}{}{}\n",
            self.counts.scored_rows,
            self.counts.unlabelled_rows,
            self.describe_unpredicted(),
            self.describe_episodes(),
            describe_background(&self.background),
        )
    }

    fn describe_unpredicted(&self) -> String {
        match self.counts.unpredicted_rows {
            0 => String::new(),
            count => format!("Skipped because their role got no prediction: {count}.\n"),
        }
    }

    fn describe_episodes(&self) -> String {
        if !self.is_episodic() {
            return String::new();
        }
        let total = self.confusion.total_count();
        let aggregation = match self.episode_count {
            Some(count) => format!(
                "The metrics are the run's means over {count} episodes. Any other table pools its {total} predictions."
            ),
            None => format!(
                "The metrics pool {total} predictions, so they differ from the run's means over episodes. \
                 Those need the unedited file beside its record.json, and the run's background labels."
            ),
        };
        format!(
            "Rows that no episode queried: {}.\n{aggregation}\n",
            self.counts.unqueried_rows
        )
    }

    pub(crate) fn format_class_table(&self) -> String {
        let header = ["label", "precision", "recall", "f1", "support"];
        let mut lines = vec![header.map(String::from).to_vec()];
        for (index, label) in self.labels.iter().enumerate() {
            let class = self.confusion.compute_class_scores(index);
            let [precision, recall, f1] =
                [class.precision, class.recall, class.f1].map(format_precise_score);
            let support = class.support.to_string();
            lines.push(vec![label.clone(), precision, recall, f1, support]);
        }
        align_columns(&lines)
    }

    pub(crate) fn format_confusion_table(&self) -> String {
        let mut lines = vec![[&[r"gold \ predicted".to_owned()], &self.labels[..]].concat()];
        lines[0].extend((self.count_unknown() > 0).then(|| Evaluation::UNKNOWN_LABEL.to_owned()));
        let column_count = lines[0].len() - 1;
        for (gold, label) in self.labels.iter().enumerate() {
            let columns = (0..self.labels.len()).chain([ConfusionMatrix::UNKNOWN]);
            let counts = (columns.take(column_count))
                .map(|predicted| self.confusion.count(gold, predicted).to_string());
            lines.push([label.clone()].into_iter().chain(counts).collect());
        }
        align_columns(&lines)
    }
}
