//! One cell of a table, and the way numbers are written in it.

use std::collections::HashMap;

use erc_metrics::Metric;
use erc_metrics::statistics::Interval;

use crate::format::sanitise_text;
use crate::grouping::group_by;
use crate::row::Row;
use crate::style::Style;

#[derive(Clone, Default)]
pub(crate) struct Cell {
    /// One line of text, not yet escaped.
    pub text: String,
    pub is_best: bool,
    /// The result of [`format_stars`], which follows the text.
    pub stars: &'static str,
    /// The score's group, if it is not comparable with the unmarked scores.
    pub marked_group: Option<usize>,
    /// Whether the text is formatted numbers, whose hyphens are minus signs.
    pub is_numeric: bool,
    /// The display name of the variant or system that the cell names, for its citation.
    pub subject: Option<String>,
}

impl Cell {
    pub(super) fn new(text: impl AsRef<str>) -> Self {
        Self {
            text: sanitise_text(text.as_ref()),
            ..Self::default()
        }
    }

    /// The name of a line, which is `text` and refers to `subject`.
    pub(super) fn from_name(text: impl AsRef<str>, subject: &str) -> Self {
        Self {
            subject: Some(sanitise_text(subject)),
            ..Self::new(text)
        }
    }

    /// The name of a line of published scores.
    pub(super) fn from_published_name(system: &str) -> Self {
        Self::from_name(format!("{system} (published)"), system)
    }

    pub(super) fn from_numbers(text: String) -> Self {
        Self {
            text,
            is_numeric: true,
            ..Self::default()
        }
    }

    pub(super) fn from_score(score: Option<f64>, style: Style<'_>) -> Self {
        Self::from_numbers(
            score
                .map(|score| style.format_score(score))
                .unwrap_or_default(),
        )
    }

    pub(super) fn from_interval(interval: Option<Interval>, style: Style<'_>) -> Self {
        let format_interval = |Interval { low, high }| {
            format!(
                "[{}, {}]",
                style.format_score(low),
                style.format_score(high)
            )
        };
        Self::from_numbers(interval.map(format_interval).unwrap_or_default())
    }

    /// A row's mean and standard deviation.
    pub(super) fn from_row(row: &Row<'_>, metric: Metric, best: &BestMeans<'_>) -> Self {
        let Some(mean) = row.mean else {
            return Self::new("missing");
        };
        let format_score = |score| row.style.format_score(score);
        let shown = format_score(mean[metric]);
        let spread = row
            .seed_std
            .map(|std| format!(" ± {}", format_score(std[metric])));
        Self {
            // Scores that are equal after rounding are all bold.
            is_best: best
                .get(row, metric)
                .is_some_and(|best| format_score(best) == shown),
            marked_group: row.get_marked_group(metric),
            ..Self::from_numbers(shown + &spread.unwrap_or_default())
        }
    }
}

/// The highest mean of each test set, metric and group that has several rows.
pub(super) struct BestMeans<'a>(HashMap<(Option<&'a str>, Metric, Option<usize>), f64>);

impl<'a> BestMeans<'a> {
    pub fn new(rows: &[&Row<'a>], metrics: &[Metric]) -> Self {
        let means = metrics.iter().flat_map(|&metric| {
            rows.iter().filter_map(move |row| {
                let key = (row.get_test_set(), metric, row.get_group(metric));
                Some((key, row.mean?[metric]))
            })
        });
        let groups = group_by(means, |&(key, _)| key).into_iter();
        let best = groups
            .filter(|group| group.len() > 1)
            .filter_map(|group| group.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)));
        Self(best.collect())
    }

    fn get(&self, row: &Row<'a>, metric: Metric) -> Option<f64> {
        let key = (row.get_test_set(), metric, row.get_group(metric));
        self.0.get(&key).copied()
    }
}

/// What follows a score or a name to show its [`Row::get_marked_group`].
pub(crate) fn format_group_mark(marked_group: Option<usize>) -> String {
    marked_group.map_or_else(String::new, |group| format!(" †{group}"))
}

/// The significance stars of the row's difference from the baseline.
pub(crate) fn format_stars(row: &Row<'_>, metric: Metric) -> &'static str {
    match row.get_paired_test(metric).map(|test| test.p_holm) {
        Some(..0.001) => "***",
        Some(..0.01) => "**",
        Some(..0.05) => "*",
        _ => "",
    }
}
