//! Formats the scores of one run for a terminal.

use erc_metrics::Metric;
use erc_runs::{Evaluation, Outcome};

use crate::format::{align_columns, describe_background, format_precise_score};

/// Formats the scores of `outcome` on validation data and on its `test_sets`.
pub fn format_outcome(outcome: &Outcome, test_sets: &[String]) -> String {
    let build_line = |name: &str, format_cell: &dyn Fn(Metric) -> String| {
        [name.to_owned()]
            .into_iter()
            .chain(Metric::ALL.map(format_cell))
            .collect()
    };
    let build_score_line = |name: &str, evaluation: &Evaluation| {
        build_line(name, &|metric| {
            format_precise_score(evaluation.scores[metric])
        })
    };
    let mut lines = vec![
        build_line("test_set", &|metric| metric.to_string()),
        build_score_line("(validation)", &outcome.dev),
    ];
    for (name, test) in test_sets.iter().zip(&outcome.tests) {
        lines.push(build_score_line(name, test));
    }
    let background = describe_background(&outcome.background);
    format!("{}\n{background}\n", align_columns(&lines))
}
