//! The notes on rows that score outside predictions, for tables and plots alike.

use crate::format::format_list_note;
use crate::grouping::deduplicate;
use crate::row::Row;

/// Names the `rows` that come from outside predictions, and says how their scores differ.
pub(crate) fn describe_outside_rows(rows: &[&Row<'_>]) -> Vec<String> {
    let name_rows = |prefix, is_listed: fn(&Row<'_>) -> bool| {
        let listed = rows.iter().filter(|row| is_listed(row));
        format_list_note(prefix, deduplicate(listed.map(|row| row.format_label())))
    };
    let has_several_test_sets = deduplicate(rows.iter().map(|row| row.get_test_set())).len() > 1;
    let unknown_counts = rows
        .iter()
        .filter(|row| row.count_unknown() > 0)
        .map(|row| {
            let totals = row
                .runs
                .iter()
                .map(|run| run.evaluation.confusion.total_count());
            let mut name = row.format_label();
            if has_several_test_sets {
                name += &format!(" on {}", row.get_split_name());
            }
            format!(
                "{name} ({} of {})",
                row.count_unknown(),
                totals.sum::<u64>()
            )
        });
    let notes = [
        name_rows(
            "Scored from outside predictions, and not trained here",
            |row| row.is_outside(),
        ),
        name_rows(
            "One file for all seeds, so intervals and tests omit the system's variance over runs",
            |row| row.is_fixed(),
        ),
        name_rows(
            "One prediction per turn, whatever the episode's labels and support set",
            |row| {
                row.get_outside_run()
                    .is_some_and(|run| run.ignores_episodes)
            },
        ),
        format_list_note(
            "Predictions outside the label set, scored as wrong",
            unknown_counts,
        ),
    ];
    notes.into_iter().flatten().collect()
}
