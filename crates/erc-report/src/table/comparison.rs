//! The paired tests against the baseline on one test set.

use erc_runs::TableKind;

use super::caveats::describe_single_seeds;
use super::cell::{Cell, format_stars};
use super::columns::{Column, build_grid_cell, list_grid_indices};
use super::layout::{Heading, Table, build_name_cell};
use super::notes::{STALE_NOTE, describe_search};
use crate::analysis::Analysis;
use crate::format::format_list_note;
use crate::grouping::{deduplicate, group_by};
use crate::row::Row;

/// Returns `None` if no row has a baseline to be compared with.
pub(super) fn build_table(analysis: &Analysis<'_>, rows: &[&Row<'_>]) -> Option<Table> {
    let (metric, baseline) = (
        analysis.primary_metric,
        analysis.results.tables.baseline.as_ref()?,
    );
    let compared: Vec<_> = rows
        .iter()
        .filter_map(|&row| Some((row, row.comparison.as_ref()?)))
        .collect();
    let test_set = compared.first()?.0.get_split_name();

    let style = analysis.style;
    let grid_indices = list_grid_indices(analysis);

    let mut header = vec![Heading::Word("variant")];
    header.extend(
        (grid_indices.clone()).map(|index| Column::Grid(index).get_heading(analysis, true)),
    );
    header.extend(["difference", "95% interval"].map(Heading::Word));
    header.extend(["p", "p (Holm)"].map(|name| Heading::Name(name.to_owned())));
    let build_line = |row| {
        let mut line = vec![build_name_cell(analysis, row)];
        line.extend(
            grid_indices
                .clone()
                .map(|index| build_grid_cell(row, index)),
        );
        line.extend(row.get_difference(metric).map(|difference| Cell {
            stars: format_stars(row, metric),
            ..Cell::from_numbers(style.format_difference(difference.value))
        }));
        match row.get_paired_test(metric) {
            Some(test) => line.extend([
                Cell::from_interval(Some(test.difference.compute_interval()), style),
                build_p_value_cell(test.difference.compute_p_value()),
                build_p_value_cell(test.p_holm),
            ]),
            None => line.push(Cell::new("not tested")),
        }
        line.resize(header.len(), Cell::default());
        line
    };
    let lines = compared.iter().map(|&(row, _)| build_line(row)).collect();

    let mut notes = Vec::from_iter(
        style
            .is_percent
            .then(|| "Differences are in percentage points.".to_owned()),
    );
    let baseline = style.get_display_name(baseline);
    let comparable = compared
        .iter()
        .filter(|(row, _)| row.get_difference(metric).is_some());
    let against = match deduplicate(
        comparable.filter_map(|(_, against)| against.baseline_display_label.as_ref()),
    )[..]
    {
        [] => baseline.to_owned(),
        [label] => label.clone(),
        _ => format!("{baseline} with the same settings"),
    };
    let tested = rows.iter().filter_map(|row| row.get_paired_test(metric));
    if let test_count @ 1.. = tested.count() {
        notes.push(format!(
            "Two-sided tests, paired by conversation. Holm's adjustment covers the {test_count} \
             tested here; the intervals are not adjusted."
        ));
    }
    notes.extend(describe_single_seeds(rows, metric));
    let untested = compared
        .iter()
        .filter_map(|(row, against)| Some((row, *against.differences[&metric].as_ref().err()?)));
    for rows in group_by(untested, |&(_, reason)| reason) {
        let labels = rows.iter().map(|(row, _)| row.format_label());
        notes.extend(format_list_note(
            &format!("Not tested, as {}", rows[0].1),
            labels,
        ));
    }
    notes.extend(describe_search(analysis));
    if rows
        .iter()
        .any(|row| row.selection.is_shown && row.is_stale())
    {
        notes.push(STALE_NOTE.to_owned());
    }
    let title = format!(
        "{} on {test_set}, against {against}",
        style.format_metric(metric)
    );
    Some(
        Table::new(&title, header, lines, &notes)
            .with_subject(TableKind::Comparisons, Some(rows[0])),
    )
}

pub(super) fn build_p_value_cell(p: f64) -> Cell {
    if p < 0.001 {
        Cell::new("<0.001")
    } else {
        Cell::from_numbers(format!("{p:.3}"))
    }
}
