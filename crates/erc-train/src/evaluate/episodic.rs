//! Evaluation in episodes, for a model with a prototype head.

use std::time::Instant;

use anyhow::Result;
use erc_episodes::Episode;
use erc_metrics::{ConfusionMatrix, Scores};
use erc_models::{Model, Prototypes};
use erc_runs::{EpisodeSpread, Evaluation};
use rayon::prelude::*;

use super::predictions::Predictions;
use crate::data::{DataSplit, Inputs, TokenisedData, check_classes, list_turn_classes};

/// The weights are fixed, so each conversation is encoded once for all `episodes`.
pub(super) fn evaluate_episodes(
    model: &Model,
    data: &TokenisedData<'_>,
    split_index: usize,
    episodes: &[Episode],
) -> Result<(Evaluation, Predictions)> {
    let start = Instant::now();
    let split = &data.inputs.splits[split_index];
    let mut is_drawn = vec![false; split.gold.len()];
    for episode in episodes {
        check_classes(episode)?;
        let indices = episode.support.iter().chain(&episode.query);
        indices.for_each(|&index| is_drawn[index] = true);
    }
    let tokens = &data.tokens[split_index];
    let vectors =
        tokens.encode_selected(model, |encoded| encoded.output, |index| is_drawn[index])?;

    let transitions = data.inputs.held_out.expand_transitions(model);
    let predict_queries = |episode_index: usize| {
        let episode = &episodes[episode_index];
        let prototypes = compute_prototypes(episode, split, &vectors);
        let decode_query = |&index: &usize| {
            let emissions = prototypes.compute_emissions(&vectors[index]);
            transitions.decode(&emissions, &episode.classes)
        };
        Vec::from_iter(episode.query.iter().map(decode_query))
    };
    Ok(score_episodes(
        data.inputs,
        split_index,
        episodes,
        predict_queries,
        start,
    ))
}

/// Scores predictions that began at `start`. For an episode's index, `predict_queries` returns the
/// label of each turn of each query conversation.
pub(super) fn score_episodes(
    inputs: &Inputs,
    split_index: usize,
    episodes: &[Episode],
    predict_queries: impl Fn(usize) -> Vec<Vec<usize>> + Sync,
    start: Instant,
) -> (Evaluation, Predictions) {
    let (split, labels) = (&inputs.splits[split_index], &inputs.labels);
    let label_count = labels.names.len();
    let predictions = Predictions::new(split, label_count);
    let compute_confusion = |(episode_index, episode): (usize, &Episode)| {
        let mut confusion = ConfusionMatrix::new(label_count);
        for (&index, predicted) in episode.query.iter().zip(predict_queries(episode_index)) {
            let pairs = split.gold[index].iter().zip(&predicted);
            for (turn, (&gold, &predicted)) in pairs.enumerate() {
                // A turn of a label outside the episode is context only.
                if gold.is_none_or(|gold| episode.classes.contains(&gold)) {
                    predictions.add(index, turn, predicted);
                    gold.inspect(|&gold| confusion.add(gold, predicted));
                }
            }
        }
        confusion
    };
    let (mut confusion, mut scores) = (ConfusionMatrix::new(label_count), Vec::new());
    for episode_confusion in
        Vec::from_par_iter(episodes.par_iter().enumerate().map(compute_confusion))
    {
        scores.push(Scores::new(&episode_confusion, &labels.background));
        confusion.merge(&episode_confusion);
    }
    let count = episodes.len();
    let evaluation = Evaluation {
        scores: Scores::compute_mean(&scores),
        episodes: Scores::compute_std(&scores).map(|std| EpisodeSpread { count, std }),
        utterance_count: confusion.total_count(),
        confusion,
        topics: Default::default(),
        conversations: Default::default(),
        seconds: start.elapsed().as_secs_f64(),
    };
    (evaluation, predictions)
}

/// `vectors` has the `[turns, width]` values of each conversation of `split`.
fn compute_prototypes(episode: &Episode, split: &DataSplit, vectors: &[Vec<f32>]) -> Prototypes {
    let (support, classes) = (&episode.support, &episode.classes);
    let width = vectors[support[0]].len() / split.gold[support[0]].len();
    let rows = (support.iter())
        .flat_map(|&index| vectors[index].chunks(width))
        .zip(list_turn_classes(split, support, classes))
        .filter_map(|(row, class)| Some((row, class?)));
    Prototypes::new(rows, classes.len(), width)
}
