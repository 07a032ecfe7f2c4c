//! Pools the predictions of the folds of a cross-validation into the outcome of one run.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use erc_data::Folds;
use erc_metrics::{ConfusionMatrix, Scores};
use erc_models::Precision;
use erc_runs::{Evaluation, Outcome, PredictionSource, Training};
use itertools::Itertools;
use serde::Deserialize;

use super::outcome::{evaluate_splits, get_predictions_path};
use super::predictions::Predictions;
use crate::data::{DEV, Inputs};

/// The result of training and scoring one fold.
pub(crate) struct FoldRun {
    pub(crate) directory: PathBuf,
    pub(crate) outcome: Outcome,
}

/// One line of a fold's predictions.
#[derive(Deserialize)]
struct PredictionLine {
    predicted: BTreeMap<String, u32>,
}

/// Scores the predictions of all `runs` against `inputs`, whose splits are each the whole corpus.
/// The pooled files in `output_directory` replace those of the folds.
pub(crate) fn pool_folds(
    inputs: &Inputs,
    runs: &[FoldRun],
    output_directory: &Path,
) -> Result<Outcome> {
    let folds = inputs.folds.as_ref().expect("`data.folds` is set");
    let outcomes = || runs.iter().map(|run| &run.outcome);
    let first = &runs[0].outcome;
    let training = Training {
        step_count: outcomes().map(|fold| fold.training.step_count).sum(),
        utterance_count: outcomes().map(|fold| fold.training.utterance_count).sum(),
        seconds: outcomes().map(|fold| fold.training.seconds).sum(),
        ..first.training.clone()
    };
    let evaluate = |split_index| pool_split(inputs, folds, runs, split_index);
    let mut notes = Vec::from_iter(outcomes().flat_map(|fold| fold.notes.clone()).unique());
    if !training.curve.is_empty() {
        notes.push(format!(
            "the best epochs of the folds are {}; the learning curve is that of fold 1",
            outcomes().map(|fold| fold.training.best_epoch).join(", ")
        ));
    }
    Ok(Outcome {
        precision: first.precision.clone(),
        hub_commit: first.hub_commit.clone(),
        notes,
        ..evaluate_splits(
            inputs,
            Precision::Auto,
            training,
            output_directory,
            evaluate,
        )?
    })
}

/// A conversation is tested in exactly one fold, and validates any number of the others.
fn pool_split(
    inputs: &Inputs,
    folds: &Folds,
    runs: &[FoldRun],
    split_index: usize,
) -> Result<(Evaluation, Predictions)> {
    let (split, labels) = (&inputs.splits[split_index], &inputs.labels);
    let predictions = Predictions::new(split, labels.names.len());
    let mut confusion = ConfusionMatrix::new(labels.names.len());
    let (mut utterance_count, mut seconds) = (0, 0.0);
    for (fold_index, FoldRun { directory, outcome }) in runs.iter().enumerate() {
        let path = get_predictions_path(directory, split);
        let predicted = read_predicted_labels(&path, &labels.names)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let turns = (folds.list_indices(fold_index, split.kind).into_iter())
            .flat_map(|index| (0..split.gold[index].len()).map(move |turn| (index, turn)));
        for ((index, turn), label) in turns.zip_eq(predicted) {
            predictions.add(index, turn, label);
        }
        // These files number the conversations within the fold, so they join with no corpus.
        PredictionSource::remove_with_predictions(&path)?;
        let evaluation = match split_index {
            DEV => &outcome.dev,
            _ => &outcome.tests[0],
        };
        confusion.merge(&evaluation.confusion);
        utterance_count += evaluation.utterance_count;
        seconds += evaluation.seconds;
    }
    let evaluation = Evaluation {
        scores: Scores::new(&confusion, &labels.background),
        episodes: None,
        confusion,
        topics: BTreeMap::new(),
        conversations: Default::default(),
        utterance_count,
        seconds,
    };
    Ok((evaluation, predictions))
}

/// The index among `names` of each line's one prediction.
fn read_predicted_labels(path: &Path, names: &[String]) -> Result<Vec<usize>> {
    let parse_line = |line: &str| {
        let PredictionLine { predicted } = serde_json::from_str(line)?;
        let label = predicted
            .keys()
            .next()
            .and_then(|name| names.binary_search(name).ok());
        label.context("`predicted` has none of the run's labels")
    };
    fs::read_to_string(path)?.lines().map(parse_line).collect()
}
