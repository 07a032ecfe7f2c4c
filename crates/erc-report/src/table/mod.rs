//! The formatted tables of an experiment.

pub(crate) mod caveats;
mod cell;
mod columns;
mod comparison;
mod held_out;
mod layout;
mod notes;
mod pivot;
mod scores;
mod training_data;

pub(crate) use cell::{Cell, format_group_mark, format_stars};
pub(crate) use layout::{Heading, Table};
pub(crate) use notes::describe_search;

use crate::analysis::Analysis;

/// Builds the scores and the comparisons of each test set, followed by the pivot tables.
pub(crate) fn build_tables(analysis: &Analysis<'_>) -> Vec<Table> {
    let mut tables = Vec::new();
    for rows in analysis.group_by_test_set() {
        tables.push(scores::build_table(analysis, &rows));
        tables.extend(held_out::build_table(analysis, &rows));
        tables.extend(comparison::build_table(analysis, &rows));
    }
    tables.extend(pivot::build_tables(analysis));
    tables
}
