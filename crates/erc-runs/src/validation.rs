//! The invariants of an [`Outcome`], which tables rely on.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use erc_metrics::statistics::are_in_range;
use erc_metrics::{ConfusionMatrix, Metric};

use crate::record::{Epoch, Evaluation, Outcome, Training};

/// Larger than any test set, but the sum over all of an experiment's runs cannot overflow.
const MAX_TURNS: u128 = 1 << 40;

impl Outcome {
    /// Fails if a value is out of range or contradicts another.
    pub fn validate(&self) -> Result<()> {
        let labels: HashSet<_> = self.labels.iter().collect();
        ensure!(
            labels.len() == self.labels.len(),
            "`labels` has a label twice"
        );
        ensure!(
            self.background.iter().all(|label| labels.contains(label)),
            "a label in `background` is not among `labels`"
        );
        validate_training(&self.training)?;
        ensure!(
            self.get_dev().is_some() || self.outside.is_some(),
            "`dev` is missing"
        );
        let mut evaluations = self.tests.iter().chain(self.get_dev());
        evaluations.try_for_each(|evaluation| validate_evaluation(evaluation, labels.len()))
    }
}

fn validate_training(training: &Training) -> Result<()> {
    let (best_epoch, epoch_count) = (training.best_epoch, training.curve.len());
    ensure!(
        (epoch_count.min(1)..=epoch_count).contains(&best_epoch),
        "`best_epoch` is {best_epoch} of {epoch_count} epochs"
    );
    let is_in_range =
        |epoch: &Epoch| epoch.dev_score.abs() <= 1.0 && epoch.loss.abs() <= f32::MAX.into();
    let is_valid = training.curve.iter().all(is_in_range);
    ensure!(is_valid, "a point of `curve` is out of range");
    Ok(())
}

fn validate_evaluation(evaluation: &Evaluation, label_count: usize) -> Result<()> {
    ensure!(are_in_range(&evaluation.scores), "a score is out of range");
    if let Some(spread) = &evaluation.episodes {
        let is_in_range = |&metric: &Metric| (0.0..=2.0).contains(&spread.std[metric]);
        let is_valid = Metric::ALL.iter().all(is_in_range);
        ensure!(is_valid, "a spread in `episodes.std` is out of range");
    }
    for confusion in evaluation.topics.values().chain([&evaluation.confusion]) {
        validate_confusion(confusion, label_count)?;
    }
    evaluation.conversations.validate(&evaluation.confusion)
}

fn validate_confusion(confusion: &ConfusionMatrix, label_count: usize) -> Result<()> {
    let row_count = confusion.label_count();
    ensure!(
        row_count == label_count,
        "a confusion matrix has {row_count} rows for {label_count} labels"
    );
    let turn_count: u128 = confusion
        .list_cells()
        .map(|(gold, predicted)| u128::from(confusion.count(gold, predicted)))
        .sum();
    ensure!(
        turn_count <= MAX_TURNS,
        "a confusion matrix counts {turn_count} turns, and the limit is {MAX_TURNS}"
    );
    Ok(())
}
