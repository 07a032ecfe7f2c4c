//! The scores of every file on a set of turns, with intervals and tests against the first file.

use std::collections::BTreeMap;

use erc_metrics::statistics::{Interval, Jackknife, RunSample};
use erc_metrics::{ConfusionMatrix, Metric, Scores};

use super::alignment::Alignment;
use crate::row::Test;
use crate::significance::adjust_tests;

/// A jackknife scores up to 1,000 matrices, each of the square of this size.
pub(super) const MAX_RESAMPLED_LABELS: usize = 256;

/// One file's scores on a set of turns.
pub(super) struct FileEstimates {
    pub scores: Scores,
    /// `None` with fewer than two conversations, or more than [`MAX_RESAMPLED_LABELS`] labels.
    pub sample: Option<RunSample>,
    /// Empty for the first file, and without a sample.
    pub tests: BTreeMap<Metric, Test>,
}

impl FileEstimates {
    pub fn get_interval(&self, metric: Metric) -> Option<Interval> {
        let estimate = self.sample.as_ref()?.estimate_mean(metric);
        Some(estimate.compute_interval().clamp_to_range(metric))
    }
}

/// Scores sets of turns over the classes that all files share.
pub(super) struct Estimator<'a> {
    pub alignment: &'a Alignment<'a>,
    /// Sorted.
    pub labels: Vec<String>,
    pub background: Vec<usize>,
}

impl Estimator<'_> {
    pub fn find_label(&self, label: &str) -> usize {
        let index = self
            .labels
            .binary_search_by(|other| other.as_str().cmp(label));
        index.unwrap_or(ConfusionMatrix::UNKNOWN)
    }

    /// Scores each file on the ascending `turn_indices`. `reported` has each file's scores if they
    /// are known, since those of a run with episodes are means, and not pooled.
    pub fn estimate_files(
        &self,
        turn_indices: &[usize],
        reported: Option<&[Scores]>,
    ) -> Vec<FileEstimates> {
        let (turns, label_count) = (&self.alignment.turns, self.labels.len());
        let mut files = Vec::<FileEstimates>::new();
        for file_index in 0..self.alignment.files.len() {
            let list_cells = |indices: &[usize]| {
                Vec::from_iter(
                    indices
                        .iter()
                        .flat_map(|&index| self.list_cells(file_index, index)),
                )
            };
            let conversations =
                turn_indices.chunk_by(|&a, &b| turns[a].conversation == turns[b].conversation);
            let conversations = Vec::from_iter(conversations.map(list_cells));
            let mut confusion = ConfusionMatrix::new(label_count);
            for &(gold, predicted, count) in conversations.iter().flatten() {
                confusion.add_many(gold, predicted, count);
            }
            let scores = reported.map_or_else(
                || Scores::new(&confusion, &self.background),
                |scores| scores[file_index],
            );
            let sample = (label_count <= MAX_RESAMPLED_LABELS)
                .then(|| Jackknife::new(&conversations, label_count, &self.background))
                .and_then(|jackknife| RunSample::new(&[(scores, jackknife?)]));
            let test_metric = |metric| {
                let baseline = files.first()?.sample.as_ref()?;
                Some((
                    metric,
                    Test::new(sample.as_ref()?.estimate_difference(baseline, metric)?),
                ))
            };
            let tests = Metric::ALL.into_iter().filter_map(test_metric).collect();
            files.push(FileEstimates {
                scores,
                sample,
                tests,
            });
        }
        files
    }

    /// The `(gold, predicted, count)` entries of one turn.
    fn list_cells(
        &self,
        file_index: usize,
        turn_index: usize,
    ) -> impl Iterator<Item = (usize, usize, u64)> {
        let gold = self.alignment.turns[turn_index].label;
        let predicted = self.alignment.get_predicted(file_index, turn_index);
        gold.zip(predicted)
            .into_iter()
            .flat_map(move |(gold, counts)| {
                let counts = counts.iter().filter(|(_, count)| *count > 0);
                counts.map(move |(label, count)| {
                    (
                        self.find_label(gold),
                        self.find_label(label),
                        u64::from(*count),
                    )
                })
            })
    }
}

/// Applies Holm's adjustment to the tests of `family`, metric by metric.
pub(super) fn adjust_family<'a>(family: impl Iterator<Item = &'a mut FileEstimates>) {
    let mut family = Vec::from_iter(family);
    for metric in Metric::ALL {
        adjust_tests(
            family
                .iter_mut()
                .filter_map(|file| file.tests.get_mut(&metric)),
        );
    }
}
