//! An experiment's rows, with their selection, groups and significance tests.

use erc_metrics::Metric;
use erc_runs::{Results, TableColumn, VariantResults};
use rayon::prelude::*;
use serde::Deserialize;

use crate::comparability::compute_groups;
use crate::grouping::{deduplicate, group_by};
use crate::row::Row;
use crate::selection::select_cells;
use crate::significance::{compare_with_baseline, resample_rows};
use crate::style::Style;

pub(crate) struct Analysis<'a> {
    pub results: &'a Results,
    /// Every grid cell on every test set, shown or not.
    pub rows: Vec<Row<'a>>,
    /// The metric of intervals, tests, pivots and plots.
    pub primary_metric: Metric,
    /// The metrics by which the runs select their best epoch.
    pub selection_metrics: Vec<Metric>,
    /// Whether there were few enough runs to resample.
    pub is_resampled: bool,
    pub style: Style<'a>,
}

impl<'a> Analysis<'a> {
    pub fn new(results: &'a Results) -> Self {
        let Results {
            variants, tables, ..
        } = results;
        let mut rows: Vec<_> = variants
            .par_iter()
            .zip(select_cells(variants, tables, 1))
            .flat_map_iter(|(variant, selection)| Row::list_rows(variant, &selection))
            .collect();
        let style = Style::new(tables);
        rows.iter_mut().for_each(|row| row.style = style);
        assign_groups(&mut rows);
        let is_resampled = resample_rows(&mut rows);
        if let Some(baseline) = tables.baseline.as_ref().filter(|_| is_resampled) {
            compare_with_baseline(&mut rows, baseline);
        }
        let selection_metrics = deduplicate(variants.iter().filter_map(get_selection_metric));
        let first_column = tables
            .columns
            .iter()
            .flatten()
            .find_map(|column| match column {
                TableColumn::Score(metric) => Some(*metric),
                _ => None,
            });
        Self {
            results,
            rows,
            primary_metric: find_primary_metric(variants, tables.metric.or(first_column)),
            selection_metrics,
            is_resampled,
            style,
        }
    }

    /// The rows of each test set.
    pub fn group_by_test_set(&self) -> Vec<Vec<&Row<'a>>> {
        group_by(&self.rows, |row| row.get_test_set())
    }

    /// The keys of the grid, which every cell has in the same order.
    pub fn list_grid_keys(&self) -> Vec<&'a str> {
        let grid = self.results.variants.iter().take(1);
        grid.flat_map(|variant| &variant.grid)
            .map(|(key, _)| key.as_str())
            .collect()
    }

    /// The validation metric that is printed: the one that chose the grid cells, if any did.
    pub fn get_dev_metric(&self) -> Metric {
        let tables = &self.results.tables;
        let search_metric = tables.search.as_ref().map(|search| search.metric);
        tables
            .best_by
            .or(search_metric)
            .unwrap_or(self.primary_metric)
    }

    /// Whether the tables of scores have `column`, which is one of the default columns.
    pub fn shows_column(&self, column: TableColumn) -> bool {
        let columns = self.results.tables.columns.as_ref();
        columns.is_none_or(|columns| columns.contains(&column))
    }
}

/// Returns the `configured` metric, or else the one by which the first variant selects its epoch.
pub(crate) fn find_primary_metric(
    variants: &[VariantResults],
    configured: Option<Metric>,
) -> Metric {
    let metric = configured.or_else(|| variants.iter().find_map(get_selection_metric));
    metric.unwrap_or(Metric::EmotionMicroF1)
}

/// The metric by which the runs of `variant` select their best epoch.
pub(crate) fn get_selection_metric(variant: &VariantResults) -> Option<Metric> {
    Metric::deserialize(&variant.config["train"]["select_by"]).ok()
}

/// Sets the groups of every row that has a finished run.
fn assign_groups(rows: &mut [Row<'_>]) {
    for mut rows in group_by(rows, |row| row.get_test_set()) {
        let runs: Vec<_> = rows.iter().map(|row| &row.runs[..]).collect();
        let groups = compute_groups(&runs, |index| rows[index].selection.is_shown);
        for (row, groups) in rows.iter_mut().zip(groups) {
            row.groups = groups;
        }
    }
}
