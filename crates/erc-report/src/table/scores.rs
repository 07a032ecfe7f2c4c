//! The scores of every variant on one test set.

use erc_runs::TableKind;

use super::caveats::{describe_groups, describe_never_predicted, describe_protocols};
use super::cell::{BestMeans, Cell};
use super::columns::{Attribute, Column, list_columns};
use super::layout::{Heading, Table, build_name_cell};
use super::notes::{self, PUBLISHED_NOTE};
use crate::analysis::Analysis;
use crate::outside::describe_outside_rows;
use crate::row::Row;

/// `all_rows` are those of one test set, shown or not.
pub(super) fn build_table(analysis: &Analysis<'_>, all_rows: &[&Row<'_>]) -> Table {
    let mut rows = all_rows.to_vec();
    rows.retain(|row| row.selection.is_shown);
    let test_set = all_rows[0].get_test_set();

    let mut columns = list_columns(analysis, &rows, test_set.is_some());
    let metrics: Vec<_> = columns
        .iter()
        .filter_map(Column::get_score_metric)
        .collect();
    let best = BestMeans::new(&rows, &metrics);
    let has_published = |row: &Row<'_>| {
        metrics
            .iter()
            .any(|&metric| row.get_published(metric).is_some())
    };

    let mut notes = vec![notes::describe_scores(analysis)];
    notes.extend(notes::describe_significance(analysis, &rows));
    notes.extend(describe_protocols(analysis, &rows));
    notes.extend(describe_groups(analysis, &rows, &metrics));
    notes.extend(describe_never_predicted(&rows));
    notes.extend(describe_outside_rows(&rows));
    notes.extend(notes::describe_selection(
        analysis,
        rows.len(),
        all_rows.len(),
    ));
    notes.extend(notes::describe_unlabelled_text(&rows));
    notes.extend(notes::describe_leakage(&rows));
    notes.extend(super::training_data::describe_training_data(&rows));
    if rows.iter().any(|row| has_published(row)) {
        notes.push(PUBLISHED_NOTE.to_owned());
    }
    notes.extend(add_attributes(analysis, &rows, &mut columns));
    if rows.iter().any(|row| row.is_stale()) {
        notes.push(notes::STALE_NOTE.to_owned());
    }
    notes.extend(notes::describe_missing_runs(analysis, all_rows));

    let headings = columns
        .iter()
        .map(|column| column.get_heading(analysis, test_set.is_some()));
    let header = [Heading::Word("variant")].into_iter().chain(headings);

    let mut lines = Vec::new();
    for variant_rows in rows.chunk_by(|a, b| a.variant.name == b.variant.name) {
        for row in variant_rows {
            let cells = columns
                .iter()
                .map(|column| column.build_cell(row, analysis, &best));
            lines.push(
                [build_name_cell(analysis, row)]
                    .into_iter()
                    .chain(cells)
                    .collect(),
            );
        }
        // The grid cells of a variant share its published scores.
        let row = variant_rows[0];
        if let Some(system) = row.get_published_system().filter(|_| has_published(row)) {
            let name = Cell::from_published_name(row.style.get_display_name(system));
            let cells = columns
                .iter()
                .map(|column| column.build_published_cell(row));
            lines.push([name].into_iter().chain(cells).collect());
        }
    }
    let title = match test_set {
        Some(_) => format!("Test set: {}", all_rows[0].get_split_name()),
        None => "Validation".to_owned(),
    };
    Table::new(&title, header.collect(), lines, &notes)
        .with_subject(TableKind::Scores, Some(all_rows[0]))
}

/// Returns a note for each attribute that has no column. Without `tables.columns`, an attribute
/// whose values differ gets a column instead.
fn add_attributes(
    analysis: &Analysis<'_>,
    rows: &[&Row<'_>],
    columns: &mut Vec<Column>,
) -> Vec<String> {
    let has_default_columns = analysis.results.tables.columns.is_none();
    let mut notes = Vec::new();
    for attribute in [
        Attribute::Seeds,
        Attribute::Background,
        Attribute::Precision,
        Attribute::Commit,
    ] {
        let is_column =
            |column: &Column| matches!(column, Column::Attribute(other) if *other == attribute);
        let varies = attribute.varies_among(rows);
        match attribute {
            _ if columns.iter().any(is_column) => {}
            _ if has_default_columns && varies => columns.push(Column::Attribute(attribute)),
            // Neither changes how the scores compare, and a commit can identify a paper's authors.
            Attribute::Commit if !has_default_columns => {}
            Attribute::Precision if !has_default_columns && !varies => {}
            _ => notes.extend(attribute.describe_values(rows)),
        }
    }
    notes
}
