//! The notes about the corpora that rows were trained on.

use erc_runs::Outcome;

use crate::format::format_list;
use crate::grouping::{deduplicate, group_by};
use crate::row::Row;

/// Repeats the runs' notes about combined corpora and shared lines, with the rows that have each.
pub(super) fn describe_training_data(rows: &[&Row<'_>]) -> Vec<String> {
    let notes = rows.iter().flat_map(|&row| {
        let notes = row.runs.iter().flat_map(|run| &run.record.outcome.notes);
        let notes = notes.filter_map(|note| note.strip_prefix(Outcome::TRAINING_DATA_PREFIX));
        notes.map(move |note| (note, row))
    });
    let by_note = group_by(notes, |&(note, _)| note).into_iter();
    let sentences = by_note.map(|group| {
        let labels = deduplicate(group.iter().map(|(_, row)| row.format_label()));
        format!("Training data of {}: {}.", format_list(labels), group[0].0)
    });
    sentences.collect()
}
