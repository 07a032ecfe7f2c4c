//! Selects the wrong predictions that `--errors` lists.

use std::cmp::Reverse;

use erc_metrics::ConfusionMatrix;
use serde::Serialize;

use super::estimates::Estimator;
use crate::grouping::group_by;

/// A turn that at least one file gets wrong.
#[derive(Serialize)]
pub(super) struct ErrorSample {
    /// The number of turns with the same gold label and the same predictions.
    pub count: usize,
    pub conversation: String,
    pub turn: usize,
    pub label: String,
    /// One per file. A prediction that is no class is given as it was written.
    pub predicted: Vec<String>,
    pub speaker: String,
    pub text: String,
    pub previous_text: String,
}

/// Returns up to `max_count` errors: one of each confusion from the most frequent down, then a
/// second of each, and so on.
pub(super) fn select_errors(estimator: &Estimator<'_>, max_count: usize) -> Vec<ErrorSample> {
    let (alignment, turns) = (estimator.alignment, &estimator.alignment.turns);
    // A turn of several episodes has its most frequent prediction.
    let find_predicted = |file_index, turn_index| {
        let counts = alignment.get_predicted(file_index, turn_index)?.iter();
        let (label, _) = counts
            .filter(|(_, count)| *count > 0)
            .max_by_key(|(_, count)| count)?;
        Some(estimator.find_label(label))
    };
    let errors = (0..turns.len()).filter_map(|index| {
        let gold = estimator.find_label(turns[index].label?);
        let predicted =
            (0..alignment.files.len()).map(|file_index| find_predicted(file_index, index));
        let predicted: Vec<_> = predicted.collect::<Option<_>>()?;
        predicted
            .iter()
            .any(|&label| label != gold)
            .then_some((index, gold, predicted))
    });
    let mut confusions = group_by(errors, |(_, gold, predicted)| (*gold, predicted.clone()));
    confusions.sort_by_key(|errors| Reverse(errors.len()));
    let mut ranked = Vec::new();
    for errors in &confusions {
        ranked.extend(
            errors
                .iter()
                .enumerate()
                .map(|(rank, error)| (rank, errors.len(), error)),
        );
    }
    ranked.sort_by_key(|&(rank, ..)| rank);

    let mut samples = Vec::new();
    for (_, count, (index, gold, predicted)) in ranked.into_iter().take(max_count) {
        let format_predicted = |(file_index, &label): (usize, &usize)| match label {
            ConfusionMatrix::UNKNOWN => {
                let column = alignment.files[file_index].source.predicted_column;
                alignment
                    .get_row(file_index, *index)
                    .map_or("", |row| row.get(column))
                    .to_owned()
            }
            _ => estimator.labels[label].clone(),
        };
        let turn = &turns[*index];
        let previous = (turn.position > 1).then(|| turns[index - 1].text);
        samples.push(ErrorSample {
            count,
            conversation: alignment.ids[turn.conversation].clone(),
            turn: turn.position,
            label: estimator.labels[*gold].clone(),
            predicted: predicted.iter().enumerate().map(format_predicted).collect(),
            speaker: turn.speaker.to_owned(),
            text: turn.text.to_owned(),
            previous_text: previous.unwrap_or_default().to_owned(),
        });
    }
    samples
}
