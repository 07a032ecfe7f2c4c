//! Scores a model or a labeller on a run's splits.

use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use erc_infer::Labeller;
use erc_models::{Model, Precision};
use erc_runs::{Evaluation, Outcome, PredictionSource, Training};
use itertools::Itertools;

use super::episodic::evaluate_episodes;
use super::predictions::{Predictions, score_predictions};
use crate::data::{DEV, DataSplit, Inputs, TRAIN, TokenisedData};

pub(super) fn get_predictions_path(directory: &Path, split: &DataSplit) -> PathBuf {
    directory.join(format!("predictions-{}.jsonl", split.role))
}

/// Scores `model` on one split: in episodes if the run has them, and otherwise each turn once.
pub(crate) fn evaluate_model(
    model: &Model,
    data: &TokenisedData<'_>,
    split_index: usize,
) -> Result<(Evaluation, Predictions)> {
    if let Some(episodes) = &data.episodes {
        return evaluate_episodes(model, data, split_index, &episodes.by_split[split_index]);
    }
    let (inputs, start, transitions) = (data.inputs, Instant::now(), model.get_transitions());
    let classes = Vec::from_iter(0..inputs.labels.names.len());
    let emissions = data.tokens[split_index].encode_all(model)?;
    let decode_rows = |rows: &Vec<f32>| transitions.decode(rows, &classes);
    let predicted = Vec::from_iter(emissions.iter().map(decode_rows));
    Ok(score_predictions(inputs, split_index, &predicted, start))
}

/// Fits and saves the labeller's classifier if it has none, and scores the other splits with it.
/// `training` is absent if that fit is the run's only training.
pub(crate) fn evaluate_labeller(
    mut labeller: Labeller,
    inputs: &Inputs,
    precision: Precision,
    training: Option<Training>,
    output_directory: &Path,
) -> Result<Outcome> {
    let (start, support) = (Instant::now(), &inputs.splits[TRAIN].corpus);
    let mut truncated_counts = vec![0];
    if labeller.needs_support() {
        let report = labeller.fit_conversations(&support.conversations, inputs.labels.clone())?;
        truncated_counts[TRAIN] = report.truncated_turn_count;
        labeller.write_classifier(output_directory)?;
    }
    let training = training.unwrap_or_else(|| Training {
        utterance_count: support.utterance_count() as u64,
        seconds: start.elapsed().as_secs_f64(),
        ..Training::default()
    });
    let evaluate = |split_index: usize| {
        let (start, mut predicted) = (Instant::now(), Vec::new());
        let conversations = inputs.splits[split_index].corpus.conversations.iter();
        let summary = labeller.label_conversations(conversations.map(Ok), |labels| {
            predicted.push(labels.predicted);
            Ok(())
        })?;
        truncated_counts.push(summary.truncated_turn_count);
        Ok(score_predictions(inputs, split_index, &predicted, start))
    };
    let mut outcome = evaluate_splits(inputs, precision, training, output_directory, evaluate)?;
    outcome.notes = inputs.list_notes(truncated_counts);
    Ok(outcome)
}

/// Scores the validation and test splits, and writes their predictions. The outcome has no notes.
pub(crate) fn evaluate_splits(
    inputs: &Inputs,
    precision: Precision,
    training: Training,
    output_directory: &Path,
    mut evaluate: impl FnMut(usize) -> Result<(Evaluation, Predictions)>,
) -> Result<Outcome> {
    let evaluate = |index| evaluate(index).map(Some);
    Ok(Outcome {
        precision: precision.name().to_owned(),
        training,
        ..collect_outcome(inputs, output_directory, evaluate)?
    })
}

/// As [`evaluate_splits`], with no precision or training. `evaluate` may skip the validation split.
pub(super) fn collect_outcome(
    inputs: &Inputs,
    output_directory: &Path,
    mut evaluate: impl FnMut(usize) -> Result<Option<(Evaluation, Predictions)>>,
) -> Result<Outcome> {
    let Inputs { labels, splits, .. } = inputs;
    let mut score_split = |index: usize| {
        let Some((mut evaluation, predictions)) = evaluate(index)? else {
            return Ok(Evaluation::absent());
        };
        if index != DEV {
            predictions.add_breakdowns(&splits[index], &mut evaluation);
        }
        let path = get_predictions_path(output_directory, &splits[index]);
        let written = predictions.write(&splits[index], &labels.names, &path);
        written.with_context(|| format!("cannot write {}", path.display()))?;
        if !splits[index].sources.is_empty() {
            PredictionSource::write_all(&splits[index].sources, &path)?;
        }
        anyhow::Ok(evaluation)
    };
    Ok(Outcome {
        hub_commit: None,
        precision: String::new(),
        labels: labels.names.clone(),
        background: labels.list_background_names(),
        outside: None,
        training: Training::default(),
        dev: score_split(DEV)?,
        tests: (DEV + 1..splits.len()).map(score_split).try_collect()?,
        notes: Vec::new(),
    })
}
