//! The scores of the labels that `data.held_out` hides from training, on one test set.

use erc_metrics::Scores;
use erc_metrics::statistics::{Estimate, apply_holm_correction};
use erc_runs::TableKind;

use super::caveats::describe_groups;
use super::cell::{BestMeans, Cell};
use super::columns::{Column, build_grid_cell, list_grid_indices};
use super::comparison::build_p_value_cell;
use super::layout::{Heading, Table, build_name_cell};
use super::notes::{STALE_NOTE, describe_scores};
use crate::analysis::Analysis;
use crate::grouping::deduplicate;
use crate::held_out::{HeldOutScore, SUBSET_METRIC};
use crate::outside::describe_outside_rows;
use crate::row::Row;

/// Returns `None` if no shown row of this test set is scored on a held-out label.
pub(super) fn build_table(analysis: &Analysis<'_>, all_rows: &[&Row<'_>]) -> Option<Table> {
    all_rows[0].test_index?;
    let (metric, style) = (analysis.primary_metric, analysis.style);
    let mut rows = all_rows.to_vec();
    rows.retain(|row| row.selection.is_shown);
    let scores = list_scores(&rows);
    if scores.is_empty() {
        return None;
    }
    let labels = deduplicate(scores.iter().flat_map(|score| score.labels.iter().copied()));
    let differences = Vec::from_iter(
        scores
            .iter()
            .map(|score| estimate_difference(score, &scores)),
    );
    let p_values = Vec::from_iter(differences.iter().flatten().map(Estimate::compute_p_value));
    let mut adjusted = apply_holm_correction(&p_values).into_iter();

    let mut header = vec![Heading::Word("variant")];
    header.extend(
        list_grid_indices(analysis).map(|index| Column::Grid(index).get_heading(analysis, true)),
    );
    header.extend(
        [
            "labels",
            "trained on them",
            "held-out micro-F1",
            "95% interval",
        ]
        .map(Heading::Word),
    );
    if !p_values.is_empty() {
        header.extend([
            Heading::Word("difference"),
            Heading::Name("p (Holm)".to_owned()),
        ]);
    }
    let first_label_column = header.len();
    header.extend(
        labels
            .iter()
            .map(|label| Heading::Name(format!("{label} F1"))),
    );
    header.push(Column::Score(metric).get_heading(analysis, true));

    let best = BestMeans::new(&rows, &[metric]);
    let mut lines = Vec::new();
    for (score, difference) in scores.iter().zip(differences) {
        let (row, mut line) = (score.row, vec![build_name_cell(analysis, score.row)]);
        line.extend(list_grid_indices(analysis).map(|index| build_grid_cell(row, index)));
        let spread = Scores::compute_std(&score.seeds)
            .map(|std| format!(" ± {}", style.format_score(std[SUBSET_METRIC])));
        line.extend([
            Cell::new(score.labels.join(", ")),
            Cell::new(describe_exposure(row)),
            Cell::from_numbers(
                style.format_score(score.compute_mean()) + &spread.unwrap_or_default(),
            ),
            Cell::from_interval(score.compute_interval(), style),
        ]);
        if let Some(difference) = difference {
            line.push(Cell::from_numbers(
                style.format_difference(difference.value),
            ));
            line.extend(adjusted.next().map(build_p_value_cell));
        }
        line.resize(first_label_column, Cell::default());
        line.extend(labels.iter().map(|label| {
            let class = (row.compute_label_scores(label)).filter(|_| score.labels.contains(label));
            Cell::from_score(class.map(|class| class.mean.f1), style)
        }));
        line.push(Cell::from_row(row, metric, &best));
        lines.push(line);
    }

    let mut notes = vec![
        describe_scores(analysis),
        "Held-out micro-F1 covers only the listed labels, and pools the turns of all test episodes. \
         The last column covers the trained labels too."
            .to_owned(),
    ];
    if let Some(baseline) = &analysis.results.tables.baseline
        && !p_values.is_empty()
    {
        notes.push(format!(
            "Differences in held-out micro-F1 are from {}, with two-sided tests paired by conversation.",
            style.get_display_name(baseline)
        ));
    }
    notes.extend(describe_groups(analysis, &rows, &[metric]));
    notes.extend(describe_outside_rows(&rows));
    if rows.iter().any(|row| row.is_stale()) {
        notes.push(STALE_NOTE.to_owned());
    }
    let title = format!("Held-out labels on {}", rows[0].get_split_name());
    Some(Table::new(&title, header, lines, &notes).with_subject(TableKind::HeldOut, Some(rows[0])))
}

/// A row that holds no label out is scored on each set of held-out labels, as a reference.
fn list_scores<'a>(rows: &[&'a Row<'a>]) -> Vec<HeldOutScore<'a>> {
    let mut scores = Vec::new();
    for labels in deduplicate(rows.iter().map(|row| row.list_held_out())) {
        for &row in rows {
            let held_out = row.list_held_out();
            if held_out.is_empty() || held_out == labels {
                scores.extend(HeldOutScore::new(row, labels.clone()));
            }
        }
    }
    scores
}

/// Whether the finished `row` was trained on the labels of its line.
fn describe_exposure(row: &Row<'_>) -> &'static str {
    match (
        row.runs[0].record.outcome.outside,
        row.list_held_out().is_empty(),
    ) {
        (Some(_), _) => "unknown",
        (None, true) => "yes",
        (None, false) => "no",
    }
}

/// The difference from the baseline's score, if the two rows' emotion scores are tested too.
fn estimate_difference(score: &HeldOutScore<'_>, all: &[HeldOutScore<'_>]) -> Option<Estimate> {
    score.row.get_paired_test(SUBSET_METRIC)?;
    let baseline_label = &score.row.comparison.as_ref()?.baseline;
    let baseline = (all.iter()).find(|other| {
        other.labels == score.labels && other.row.format_raw_label() == *baseline_label
    })?;
    (score.sample.as_ref()?).estimate_difference(baseline.sample.as_ref()?, SUBSET_METRIC)
}
