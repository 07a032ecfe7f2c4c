//! Selects the best cells of a search, for runs with more seeds.

use std::num::NonZeroUsize;

use erc_runs::{BestCells, Results, TableSettings};

use crate::analysis::find_primary_metric;
use crate::grouping::count_values;
use crate::selection::select_cells;

/// Selects the `count` cells with the best mean validation score among each set of cells that
/// `tables.best_by` chooses from. It reads no test score, and selects no cell without a finished run.
pub fn select_best_cells(search: &Results, count: NonZeroUsize) -> BestCells<'_> {
    let Results {
        variants, tables, ..
    } = search;
    // `tables.columns` is presentation, and must not change which runs are trained.
    let metric = find_primary_metric(variants, tables.best_by.or(tables.metric));
    let tables = TableSettings {
        best_by: Some(metric),
        ..tables.clone()
    };
    let cells = (variants
        .iter()
        .zip(select_cells(variants, &tables, count.get())))
    .filter(|(cell, selection)| selection.is_shown && !cell.runs.is_empty())
    .map(|(cell, _)| cell);
    let complete = variants.iter().filter(|cell| cell.missing_seeds.is_empty());
    BestCells {
        metric,
        cells: cells.collect(),
        complete_counts: count_values(complete.map(|cell| cell.name.as_str())),
    }
}
