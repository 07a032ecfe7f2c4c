//! The primary metric laid out by two settings, such as training corpus and test set.

use std::collections::HashMap;

use erc_metrics::Metric;
use erc_runs::{Pivot, TableKind};

use super::caveats::{describe_groups, describe_never_predicted, describe_protocols};
use super::cell::{BestMeans, Cell};
use super::columns::Attribute;
use super::layout::{Heading, Table};
use super::notes::{self, PUBLISHED_NOTE};
use crate::analysis::Analysis;
use crate::comparability::excludes_background;
use crate::format::{format_list, format_list_note};
use crate::grouping::{deduplicate, group_by};
use crate::outside::describe_outside_rows;
use crate::row::{Row, VALIDATION};
use crate::selection::format_setting;
use crate::style::Style;

/// Zipped keys can give each axis thousands of values, and nearly every cell would be empty.
const MAX_CELLS: usize = 1_000_000;

/// Builds one table if an axis is the test set, and otherwise one for each test set.
pub(super) fn build_tables(analysis: &Analysis<'_>) -> Vec<Table> {
    let Some(pivot) = &analysis.results.tables.pivot else {
        return Vec::new();
    };
    let spans_test_sets = pivot.rows == Pivot::TEST_SET || pivot.columns == Pivot::TEST_SET;
    let get_scope = |row: &&Row<'_>| (!spans_test_sets).then(|| row.get_split_name().to_owned());
    let build_scope_table = |rows: Vec<&Row<'_>>| {
        let suffix = get_scope(&rows[0]).map_or_else(String::new, |name| format!(" on {name}"));
        let metric = analysis.style.format_metric(analysis.primary_metric);
        let [first, second] =
            [&pivot.rows, &pivot.columns].map(|axis| get_axis_name(analysis, axis));
        let title = format!("{metric}{suffix}, by {first} and {second}");
        let table = build_table(analysis, pivot, &title, &rows);
        table.with_subject(TableKind::Pivot, (!spans_test_sets).then_some(rows[0]))
    };
    group_by(&analysis.rows, get_scope)
        .into_iter()
        .map(build_scope_table)
        .collect()
}

fn get_axis_name<'a>(analysis: &Analysis<'a>, axis: &'a str) -> &'a str {
    let default = if axis == Pivot::TEST_SET {
        "test set"
    } else {
        axis
    };
    analysis.style.find_label(axis).unwrap_or(default)
}

fn build_axis_heading(analysis: &Analysis<'_>, axis: &str) -> Heading {
    match get_axis_name(analysis, axis) {
        Pivot::VARIANT => Heading::Word(Pivot::VARIANT),
        "test set" => Heading::Word("test set"),
        name => Heading::Name(name.to_owned()),
    }
}

/// The value of `row` on the pivot's `axis`, without `tables.labels`.
fn get_coordinate(row: &Row<'_>, axis: &str) -> String {
    match axis {
        Pivot::VARIANT => row.variant.name.clone(),
        Pivot::TEST_SET => row.get_test_set().unwrap_or(VALIDATION).to_owned(),
        key => format_setting(row.variant, key),
    }
}

fn build_table(
    analysis: &Analysis<'_>,
    pivot: &Pivot,
    title: &str,
    all_rows: &[&Row<'_>],
) -> Table {
    let metric = analysis.primary_metric;
    let rows = all_rows
        .iter()
        .copied()
        .filter(|row| row.selection.is_shown);
    let get_coordinates = |row: &&Row<'_>| {
        (
            get_coordinate(row, &pivot.rows),
            get_coordinate(row, &pivot.columns),
        )
    };
    let coordinates = deduplicate(rows.clone().map(|row| get_coordinates(&row)));
    let rows_by_cell = group_by(rows.clone(), get_coordinates);
    let single_rows = rows_by_cell.iter().filter(|rows| rows.len() == 1).flatten();
    let single_rows: Vec<_> = single_rows.copied().collect();
    let best = BestMeans::new(&single_rows, &[metric]);
    let build_cell = |rows: &[&Row<'_>]| match rows {
        [] => Cell::default(),
        [row] => {
            let mut cell = Cell::from_row(row, metric, &best);
            cell.text += row.get_stale_mark();
            cell
        }
        several => Cell::new(format!("{} rows", several.len())),
    };

    let columns = deduplicate(coordinates.iter().map(|(_, column)| column));
    let names = deduplicate(coordinates.iter().map(|(name, _)| name));
    if names.len() * columns.len() > MAX_CELLS {
        let note = format!("Not shown, as it has over {MAX_CELLS} cells. Change tables.pivot.");
        let header = vec![build_axis_heading(analysis, &pivot.rows)];
        return Table::new(title, header, Vec::new(), &[note]);
    }
    let cell_rows: HashMap<_, _> = coordinates
        .iter()
        .map(|(a, b)| (a, b))
        .zip(&rows_by_cell)
        .collect();
    let mut lines = Vec::new();
    for name in names {
        let cells: Vec<&[&Row<'_>]> = (columns.iter())
            .map(|&column| cell_rows.get(&(name, column)).map_or(&[][..], |rows| rows))
            .collect();
        let scores = cells.iter().map(|rows| build_cell(rows));
        let label = analysis.style.get_display_name(name);
        lines.push(
            [Cell::from_name(label, label)]
                .into_iter()
                .chain(scores)
                .collect(),
        );
        lines.extend(build_published_lines(
            pivot,
            name,
            &cells,
            metric,
            analysis.style,
        ));
    }

    let mut notes = vec![notes::describe_scores(analysis)];
    notes.extend(describe_protocols(analysis, &single_rows));
    notes.extend(describe_groups(analysis, &single_rows, &[metric]));
    notes.extend(describe_never_predicted(&single_rows));
    notes.extend(describe_outside_rows(&single_rows));
    notes.extend(notes::describe_selection(
        analysis,
        rows.count(),
        all_rows.len(),
    ));
    notes.extend(notes::describe_unlabelled_text(&single_rows));
    // A paper may include the pivot table without the tables of scores.
    notes.extend(notes::describe_leakage(&single_rows));
    notes.extend(Attribute::Seeds.describe_values(&single_rows));
    if excludes_background(metric) {
        notes.extend(Attribute::Background.describe_values(&single_rows));
    }
    if single_rows
        .iter()
        .any(|row| row.get_published(metric).is_some())
    {
        notes.push(PUBLISHED_NOTE.to_owned());
    }
    if single_rows.iter().any(|row| row.is_stale()) {
        notes.push(notes::STALE_NOTE.to_owned());
    }
    let colliding = rows_by_cell.iter().filter(|rows| rows.len() > 1).flatten();
    let colliding = format_list(deduplicate(colliding.map(|row| row.format_label())));
    if !colliding.is_empty() {
        notes.push(format!(
            "A cell that several rows fall in has no score. These share one: {colliding}. \
             Pivot on what tells them apart, or set tables.best_by if they are cells of a grid."
        ));
    }
    let incomplete = single_rows
        .iter()
        .filter(|row| !row.variant.missing_seeds.is_empty());
    let incomplete = deduplicate(incomplete.map(|row| row.format_label()));
    notes.extend(format_list_note("Seeds are missing from", incomplete));

    let labels = columns
        .iter()
        .map(|name| analysis.style.get_display_name(name));
    let mut header = vec![build_axis_heading(analysis, &pivot.rows)];
    header.extend(labels.map(|label| Heading::Name(label.to_owned())));
    Table::new(title, header, lines, &notes)
}

/// Builds one line per system whose published scores belong to the `cells` of `line_name`.
fn build_published_lines(
    pivot: &Pivot,
    line_name: &str,
    cells: &[&[&Row<'_>]],
    metric: Metric,
    style: Style<'_>,
) -> Vec<Vec<Cell>> {
    let scores = cells.iter().enumerate().filter_map(|(column, rows)| {
        let [row] = rows else { return None };
        let system = row.get_published_system()?;
        // A column's heading already names the system, so such scores share one line.
        let is_heading = pivot.columns == Pivot::VARIANT && system == row.variant.name;
        let name = if is_heading { line_name } else { system };
        Some((name, column, row.get_published(metric)?))
    });
    let build_line = |scores: Vec<(&str, usize, f64)>| {
        let mut line = vec![Cell::default(); 1 + cells.len()];
        line[0] = Cell::from_published_name(style.get_display_name(scores[0].0));
        for (_, column, score) in scores {
            line[1 + column] = Cell::from_score(Some(score), style);
        }
        line
    };
    let by_name = group_by(scores, |&(name, ..)| name);
    by_name.into_iter().map(build_line).collect()
}
