//! Selects and names the rows of a plot.

use super::drawing::{Drawing, Plot};
use crate::analysis::Analysis;
use crate::comparability::compute_validation_groups;
use crate::format::elide_middle;
use crate::grouping::group_by;
use crate::row::Row;

/// With more rows than this, a plot shows those with the best validation scores.
const MAX_ROWS: usize = 24;
/// In characters. The middle of a longer name is elided.
pub(super) const MAX_NAME_LENGTH: usize = 56;

/// The rows of a plot, in the file's order. There is at least one, and each has a finished run.
pub(super) struct PlotRows<'a> {
    pub rows: Vec<&'a Row<'a>>,
    /// The number of rows before the selection.
    candidate_count: usize,
}

impl<'a> PlotRows<'a> {
    pub fn select(analysis: &Analysis<'_>, mut rows: Vec<&'a Row<'a>>) -> Option<Self> {
        rows.retain(|row| row.selection.is_shown && !row.runs.is_empty());
        let dev_score = |index: usize| {
            rows[index]
                .dev_mean
                .map_or(0.0, |dev| dev[analysis.get_dev_metric()])
        };
        let mut best: Vec<_> = (0..rows.len()).collect();
        best.sort_by(|&a, &b| dev_score(b).total_cmp(&dev_score(a)));
        if rows.len() > MAX_ROWS {
            // Each group of comparable validation scores is ranked separately, then interleaved.
            let variants = rows.iter().map(|row| row.variant);
            let groups = compute_validation_groups(variants, analysis.get_dev_metric());
            let ranked = group_by(best, |&index| groups[index]).into_iter();
            let mut ranked: Vec<_> = ranked
                .flat_map(|group| group.into_iter().enumerate())
                .collect();
            ranked.sort_unstable();
            best = ranked
                .into_iter()
                .take(MAX_ROWS)
                .map(|(_, index)| index)
                .collect();
        }
        best.sort_unstable();
        (!rows.is_empty()).then(|| Self {
            rows: best.into_iter().map(|index| rows[index]).collect(),
            candidate_count: rows.len(),
        })
    }

    pub fn get_split_name(&self) -> String {
        elide_middle(self.rows[0].get_split_name(), MAX_NAME_LENGTH)
    }

    /// Finishes `drawing`, with a note centred on `centre_x` if rows were left out.
    pub fn finish(&self, mut drawing: Drawing, centre_x: f64, title: &str) -> Plot {
        if self.candidate_count > self.rows.len() {
            let note = format!(
                "The {MAX_ROWS} best of {} on validation.",
                self.candidate_count
            );
            drawing.add_footnote(centre_x, &note);
        }
        drawing.finish(title)
    }
}

pub(super) fn format_row_name(row: &Row<'_>) -> String {
    elide_middle(
        &(row.format_short_label(row.style) + row.get_stale_mark()),
        MAX_NAME_LENGTH,
    )
}
