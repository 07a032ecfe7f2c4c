//! Shifts a trained model's scores to suit the metric, on validation data or unlabelled text.
//!
//! Training fits probabilities, and the most probable label is not the best prediction for an F1
//! that excludes the background or weights all labels equally.

use anyhow::Result;
use erc_metrics::{ConfusionMatrix, Metric, Scores};
use erc_models::Model;
use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::label_shift::estimate_label_shift;
use crate::data::{DEV, TRAIN, TokenisedData};

/// A confusion matrix holds integers, so probabilities are scaled by this factor.
const PROBABILITY_SCALE: f32 = 4096.0;

/// Sets the offsets of `model` that maximise `metric`. Returns a note on any unlabelled text.
pub(super) fn tune_prior(
    model: &mut Model,
    data: &TokenisedData<'_>,
    metric: Metric,
) -> Result<Option<String>> {
    let (inputs, transitions) = (data.inputs, model.get_transitions());
    let (names, background) = (&inputs.labels.names, &inputs.labels.background);
    let classes = Vec::from_iter(0..names.len());
    let decode_shifted = |emissions: &[f32], offsets: &[f32]| {
        let pairs = emissions.iter().zip(offsets.iter().cycle());
        let shifted = Vec::from_iter(pairs.map(|(x, offset)| x + offset));
        transitions.decode(&shifted, &classes)
    };
    let compute_score = |confusion: ConfusionMatrix| Scores::new(&confusion, background)[metric];
    let validation = data.tokens[DEV].encode_all(model)?;
    let gold = &inputs.splits[DEV].gold;

    let Some(unlabelled) = &data.unlabelled else {
        let mut counts = vec![1f32; names.len()];
        let train_labels = inputs.splits[TRAIN].gold.iter().flatten().flatten();
        train_labels.for_each(|&label| counts[label] += 1.0);
        let offsets = select_best_offsets(list_candidates(&counts, background), |offsets| {
            let mut confusion = ConfusionMatrix::new(names.len());
            for (emissions, gold) in validation.iter().zip(gold) {
                for (predicted, gold) in decode_shifted(emissions, offsets).into_iter().zip(gold) {
                    gold.inspect(|&gold| confusion.add(gold, predicted));
                }
            }
            compute_score(confusion)
        });
        model.set_offsets(offsets);
        return Ok(None);
    };

    let (rows, gold): (Vec<_>, Vec<_>) = (validation.iter())
        .flat_map(|emissions| emissions.chunks(names.len()))
        .zip(gold.iter().flatten())
        .filter_map(|(row, label)| Some((row, (*label)?)))
        .unzip();
    let emissions = unlabelled.encode_all(model)?.concat();
    let shift = estimate_label_shift(&rows.concat(), &gold, &emissions, names.len())?;
    let mut candidates = list_candidates(&shift.frequencies, background);
    for candidate in &mut candidates {
        for (offset, base) in candidate.iter_mut().zip(&shift.offsets) {
            *offset = base + shift.temperature * *offset;
        }
    }
    // With no gold labels, the probabilities serve as soft labels.
    model.set_offsets(select_best_offsets(candidates, |offsets| {
        let mut confusion = ConfusionMatrix::new(names.len());
        let rows = shift.probabilities.chunks(names.len());
        for (predicted, row) in decode_shifted(&emissions, offsets).into_iter().zip(rows) {
            for (label, probability) in row.iter().enumerate() {
                let count = (probability * PROBABILITY_SCALE).round() as u64;
                confusion.add_many(label, predicted, count);
            }
        }
        compute_score(confusion)
    }));
    let frequencies = (names.iter().zip(shift.frequencies))
        .map(|(name, frequency)| format!("{name} {:.1}%", 100.0 * frequency))
        .join(", ");
    let note = format!("the unlabelled text is estimated to hold {frequencies}");
    Ok(Some(note))
}

/// Offsets of `-scale × ln(frequency)`, plus a `bias` for the background. Two parameters are too few
/// to overfit. The smallest shift comes last.
fn list_candidates(frequencies: &[f32], background: &[usize]) -> Vec<Vec<f32>> {
    let scales = (0..=5u8).map(|step| f32::from(step) / 5.0);
    let biases = (-8..=8i8).map(|step| f32::from(step) / 4.0);
    let mut grid = Vec::from_iter(iproduct!(scales, biases));
    grid.sort_by(|a, b| (b.0 + b.1.abs()).total_cmp(&(a.0 + a.1.abs())));
    let compute_offsets = |(scale, bias): (f32, f32)| {
        let offsets = frequencies.iter().enumerate().map(|(label, frequency)| {
            f32::from(background.contains(&label)) * bias - scale * frequency.ln()
        });
        offsets.collect()
    };
    grid.into_iter().map(compute_offsets).collect()
}

/// A tie goes to the last candidate.
fn select_best_offsets(
    candidates: Vec<Vec<f32>>,
    compute_score: impl Fn(&[f32]) -> f64 + Sync,
) -> Vec<f32> {
    let scores = Vec::from_par_iter(candidates.par_iter().map(|offsets| compute_score(offsets)));
    let scored = scores.into_iter().zip(candidates);
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, offsets)| offsets).unwrap_or_default()
}
