//! Groups the rows whose scores may be ranked and tested against each other, metric by metric.

mod basis;

use std::cmp::Reverse;
use std::collections::HashMap;

use erc_metrics::Metric;
use erc_runs::VariantResults;
use rayon::prelude::*;

use self::basis::Basis;
pub(crate) use self::basis::excludes_background;
use crate::grouping::{deduplicate, group_by};
use crate::run::Run;

/// The group that most of the shown rows are in. The scores of any other group are marked.
pub(crate) const MAIN_GROUP: usize = 1;

/// A row's group for each metric. Rows are comparable if they share a test set and a group.
#[derive(Clone, Copy)]
pub(crate) struct Groups([usize; Metric::ALL.len()]);

impl Groups {
    pub fn get(&self, metric: Metric) -> usize {
        self.0[metric as usize]
    }
}

/// Rows with equal bases.
struct EquivalenceClass<'a> {
    /// More than one if the seeds of a row were scored on different turns.
    bases: &'a [Basis<'a>],
    first_run: Run<'a>,
    row_indices: Vec<usize>,
}

/// Each variant's group on its validation data; `None` without a finished run.
pub(crate) fn compute_validation_groups<'a>(
    variants: impl Iterator<Item = &'a VariantResults>,
    metric: Metric,
) -> Vec<Option<usize>> {
    let runs: Vec<_> = variants
        .map(|variant| Run::list_runs(variant, None))
        .collect();
    let groups = compute_groups(&runs, |_| true).into_iter();
    groups.map(|groups| Some(groups?.get(metric))).collect()
}

/// The groups of each list of runs; `None` for an empty list.
pub(crate) fn compute_groups<'a>(
    rows: &[impl AsRef<[Run<'a>]> + Sync],
    is_shown: impl Fn(usize) -> bool,
) -> Vec<Option<Groups>> {
    let bases: Vec<_> = rows
        .par_iter()
        .map(|runs| list_bases(runs.as_ref()))
        .collect();
    let finished = (0..rows.len()).filter(|&index| !bases[index].is_empty());
    let mut classes: Vec<_> = group_by(finished, |&index| &bases[index])
        .into_iter()
        .map(|row_indices| EquivalenceClass {
            bases: &bases[row_indices[0]],
            first_run: rows[row_indices[0]].as_ref()[0],
            row_indices,
        })
        .collect();
    classes.sort_by_cached_key(|class| {
        let indices = class.row_indices.iter();
        Reverse(indices.filter(|&&index| is_shown(index)).count())
    });

    // A group takes the number of its first class, so that it has the same mark in every column.
    let mut numbers = HashMap::new();
    let mut groups = vec![None; rows.len()];
    for (number, class) in (MAIN_GROUP..).zip(&classes) {
        let unpadded = classes.iter().find(|other| only_adds_padding(class, other));
        let class_groups = Groups(Metric::ALL.map(|metric| {
            let source = unpadded
                .filter(|_| excludes_background(metric))
                .unwrap_or(class);
            let keys = deduplicate(source.bases.iter().map(|basis| basis.get_key(metric)));
            *numbers.entry((metric, keys)).or_insert(number)
        }));
        for &index in &class.row_indices {
            groups[index] = Some(class_groups);
        }
    }
    groups
}

/// Why two rows, given by their finished runs, are in different groups for `metric`.
pub(crate) fn describe_difference(
    runs: &[Run<'_>],
    other_runs: &[Run<'_>],
    metric: Metric,
) -> &'static str {
    match (&list_bases(runs)[..], &list_bases(other_runs)[..]) {
        ([basis], [other]) => basis.describe_difference(other, metric),
        _ => "the seeds of one row were scored on different turns",
    }
}

fn list_bases<'a>(runs: &[Run<'a>]) -> Vec<Basis<'a>> {
    deduplicate(runs.iter().map(Basis::new))
}

/// Whether `padded` was scored on every turn of `unpadded`, and otherwise on padding alone.
///
/// Padding is background, so it cannot raise an emotion score. Trimming can: it removes real turns,
/// and with them their false positives.
fn only_adds_padding(padded: &EquivalenceClass<'_>, unpadded: &EquivalenceClass<'_>) -> bool {
    let ([padded_basis], [unpadded_basis]) = (padded.bases, unpadded.bases) else {
        return false;
    };
    let runs = [padded.first_run, unpadded.first_run];
    let has_same_label_map = || {
        let [left, right] = runs.map(|run| &run.record.config["data"]["labels"]);
        left == right
    };
    let trims_no_turn = || {
        let [left, right] = runs.map(count_turns);
        left.len() == right.len() && left.iter().zip(&right).all(|(a, b)| a >= b)
    };
    padded_basis.pad_turns.is_some()
        && unpadded_basis.pad_turns.is_none()
        && padded_basis.has_same_emotion_turns(unpadded_basis)
        && has_same_label_map()
        && trims_no_turn()
}

/// The number of scored turns in each conversation. Validation records have only the total.
fn count_turns(run: Run<'_>) -> Vec<u64> {
    let confusion = &run.evaluation.confusion;
    match run
        .evaluation
        .conversations
        .parse_entries(confusion.label_count())
    {
        Ok(conversations) if !conversations.is_empty() => (conversations.iter())
            .map(|entries| entries.iter().map(|entry| entry.count).sum())
            .collect(),
        _ => vec![confusion.total_count()],
    }
}
