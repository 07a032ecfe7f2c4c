//! Compares each value of a baseline with the same value of new runs.

use std::collections::{BTreeMap, BTreeSet};

use erc_metrics::Metric;

use super::baseline::{Baseline, Entry};
use super::cause::Cause;
use crate::format::align_columns;

/// Applies to the metrics that the experiment's `[tolerances]` omits.
const DEFAULT_TOLERANCE: f64 = 0.01;

/// Each value of a baseline, compared with the same value of new runs.
#[derive(Default)]
pub struct BaselineComparison {
    lines: Vec<Vec<String>>,
    difference_count: usize,
    causes: BTreeSet<Cause>,
}

impl BaselineComparison {
    /// An increase fails like a decrease, because a data leak or a miscount raises scores.
    pub fn new(expected: &Baseline, actual: &Baseline, tolerances: &BTreeMap<Metric, f64>) -> Self {
        let mut comparison = Self::default();
        let is_same_row =
            |a: &Entry, b: &Entry| (&a.variant, &a.test_set) == (&b.variant, &b.test_set);
        for old in &expected.entries {
            match actual.entries.iter().find(|new| is_same_row(old, new)) {
                None => comparison.add_unmatched_row(old, "present", "absent"),
                Some(new) => {
                    if comparison.compare_entries(old, new, tolerances) {
                        let cause = Cause::identify((expected, old), (actual, new));
                        comparison.causes.insert(cause);
                    }
                }
            }
        }
        for new in &actual.entries {
            if !expected.entries.iter().any(|old| is_same_row(old, new)) {
                comparison.add_unmatched_row(new, "absent", "present");
            }
        }
        comparison
    }

    fn add_unmatched_row(&mut self, entry: &Entry, old: &str, new: &str) {
        self.add_line(entry, ["the whole row", old, new, "", ""], true);
        self.causes.insert(Cause::Experiment);
    }

    /// Adds a line for each value, and returns whether any is outside its tolerance.
    pub(super) fn compare_entries(
        &mut self,
        old_entry: &Entry,
        new_entry: &Entry,
        tolerances: &BTreeMap<Metric, f64>,
    ) -> bool {
        let previous_count = self.difference_count;
        for metric in Metric::ALL {
            let (old, new) = (old_entry.scores[metric], new_entry.scores[metric]);
            let tolerance = tolerances
                .get(&metric)
                .copied()
                .unwrap_or(DEFAULT_TOLERANCE);
            let cells = [
                metric.to_string(),
                format!("{old:.4}"),
                format!("{new:.4}"),
                format!("{:+.4}", new - old),
                tolerance.to_string(),
            ];
            let differs = (new - old).abs() > tolerance;
            self.add_line(new_entry, cells.each_ref().map(String::as_str), differs);
        }
        let [old, new] = [old_entry, new_entry].map(|entry| entry.scored_turns.to_string());
        self.add_line(new_entry, ["scored turns", &old, &new, "", "0"], old != new);
        self.difference_count > previous_count
    }

    fn add_line(&mut self, entry: &Entry, cells: [&str; 5], differs: bool) {
        let verdict = if differs { "moved" } else { "ok" };
        let line = [entry.variant.as_str(), &entry.test_set]
            .into_iter()
            .chain(cells)
            .chain([verdict]);
        self.lines.push(line.map(str::to_owned).collect());
        self.difference_count += usize::from(differs);
    }

    /// The number of values that are outside their tolerance.
    pub fn count_differences(&self) -> usize {
        self.difference_count
    }

    /// Each distinct cause of the differences, with its remedy.
    pub fn explain_causes(&self) -> Vec<String> {
        self.causes.iter().map(Cause::to_string).collect()
    }

    /// An aligned table for a terminal.
    pub fn to_text(&self) -> String {
        let header = "variant test_set figure baseline now change tolerance verdict".split(' ');
        align_columns(&[&[header.map(str::to_owned).collect()], &self.lines[..]].concat())
    }
}
