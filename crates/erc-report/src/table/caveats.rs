//! The notes that change how a score is read, for tables and plots alike.

use erc_metrics::Metric;

use crate::analysis::Analysis;
use crate::comparability::{MAIN_GROUP, describe_difference};
use crate::format::{MAX_LISTED_ITEMS, format_list, format_list_note};
use crate::grouping::{deduplicate, group_by};
use crate::row::Row;

/// Which of `rows` are not comparable with the others on which of `metrics`, and why.
pub(crate) fn describe_groups(
    analysis: &Analysis<'_>,
    rows: &[&Row<'_>],
    metrics: &[Metric],
) -> Vec<String> {
    let mut notes = Vec::new();
    for test_set_rows in group_by(rows.iter().copied(), |row| row.get_test_set()) {
        let Some(reference) = find_reference(analysis, test_set_rows[0].get_test_set()) else {
            continue;
        };
        let mut mismatches = Vec::new();
        for &row in &test_set_rows {
            let marked = (metrics.iter().copied())
                .filter(|&metric| row.get_marked_group(metric).is_some())
                .map(|metric| {
                    (
                        describe_difference(&row.runs, &reference.runs, metric),
                        metric,
                    )
                });
            for same_cause in group_by(marked, |&(cause, _)| cause) {
                let names = same_cause
                    .iter()
                    .map(|(_, metric)| row.style.get_display_name(metric.name()));
                mismatches.push((row, same_cause[0].0, Vec::from_iter(names)));
            }
        }
        let scope = if test_set_rows.len() < rows.len() {
            format!(" on {}", reference.get_split_name())
        } else {
            String::new()
        };
        for same_note in group_by(mismatches, |(_, cause, names)| (*cause, names.clone())) {
            let (_, cause, names) = &same_note[0];
            let prefix = format!(
                "Not ranked or tested against {} in {}{scope}, as {cause}",
                reference.format_label(),
                names.join(", ")
            );
            notes.extend(format_list_note(
                &prefix,
                same_note.iter().map(|(row, ..)| row.format_label()),
            ));
        }
    }
    if !notes.is_empty() {
        notes.push(
            "A score marked † is comparable only with those that have the same number.".to_owned(),
        );
    }
    notes
}

/// Which of `rows` hold out which labels, and which are cross-validated.
pub(crate) fn describe_protocols(analysis: &Analysis<'_>, rows: &[&Row<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    let finished = Vec::from_iter(rows.iter().copied().filter(|row| !row.runs.is_empty()));
    let format_scope = |group: &[&Row<'_>]| match group.len() == finished.len() {
        true => "every row".to_owned(),
        false => format_list(deduplicate(group.iter().map(|row| row.format_label()))),
    };
    for group in group_by(finished.iter().copied(), |row| row.list_held_out()) {
        let labels = group[0].list_held_out().join(", ");
        if !labels.is_empty() {
            let scope = format_scope(&group);
            notes.push(format!(
                "Held out from the training and validation of {scope}: {labels}."
            ));
        }
    }
    let get_fold_count = |row: &&Row<'_>| row.runs[0].record.config["data"]["folds"].as_u64();
    for group in group_by(finished.iter().copied(), get_fold_count) {
        if let Some(fold_count) = get_fold_count(&group[0]) {
            notes.push(format!(
                "Scores of {} pool {fold_count} folds by conversation. All seeds share the folds, so \
                 intervals and tests omit the variance between fold assignments.",
                format_scope(&group)
            ));
        }
    }
    let is_tuned_on_folds = |row: &&Row<'_>| {
        get_fold_count(row).is_some() && row.test_index.is_some() && !row.variant.grid.is_empty()
    };
    if analysis.results.tables.best_by.is_some() && finished.iter().any(is_tuned_on_folds) {
        notes.push(
            "The validation scores that chose the grid cells include conversations that other folds \
             test, which inflates the test scores."
                .to_owned(),
        );
    }
    notes
}

/// The first shown row of `test_set` that has no mark in any metric.
fn find_reference<'a>(analysis: &'a Analysis<'_>, test_set: Option<&str>) -> Option<&'a Row<'a>> {
    analysis.rows.iter().find(|row| {
        row.selection.is_shown
            && row.get_test_set() == test_set
            && (Metric::ALL.iter()).all(|&metric| row.get_group(metric) == Some(MAIN_GROUP))
    })
}

/// Which of `rows` have no stars in `metric` because a side has one seed.
pub(crate) fn describe_single_seeds(rows: &[&Row<'_>], metric: Metric) -> Option<String> {
    let untested = rows.iter().filter(|row| {
        (row.get_difference(metric)).is_some_and(|difference| difference.test.is_none())
    });
    format_list_note(
        "Not tested, as the row or the baseline has one seed, so the variance over seeds is unknown",
        untested.map(|row| row.format_label()),
    )
}

/// The gold labels that `rows` never predict. Labels that the same rows miss share a note.
pub(crate) fn describe_never_predicted(rows: &[&Row<'_>]) -> Vec<String> {
    let has_several_test_sets = deduplicate(rows.iter().map(|row| row.get_test_set())).len() > 1;
    let misses = rows.iter().flat_map(|&row| {
        let labels = row.list_never_predicted().into_iter();
        labels.map(move |(label, seed_count)| {
            let mut name = row.format_label();
            if has_several_test_sets {
                name += &format!(" on {}", row.get_split_name());
            }
            if seed_count < row.runs.len() {
                name += &format!(" ({seed_count} of {} seeds)", row.runs.len());
            }
            (label, name)
        })
    });
    let by_label = group_by(misses, |&(label, _)| label).into_iter();
    let by_label = by_label.map(|misses| {
        let label = misses[0].0.to_owned();
        let names = misses.into_iter().map(|(_, name)| name);
        (label, Vec::from_iter(names))
    });
    let by_rows = group_by(by_label, |(_, names)| names.clone());
    let mut notes = Vec::new();
    for labels in by_rows.iter().take(MAX_LISTED_ITEMS) {
        let prefix = format!(
            "Never predicted by {}",
            format_list(labels[0].1.iter().cloned())
        );
        notes.extend(format_list_note(
            &prefix,
            labels.iter().map(|(label, _)| label.clone()),
        ));
    }
    let others = by_rows.into_iter().skip(MAX_LISTED_ITEMS).flatten();
    notes.extend(format_list_note(
        "Never predicted by the rows that summary.csv names",
        others.map(|(label, _)| label),
    ));
    notes
}
