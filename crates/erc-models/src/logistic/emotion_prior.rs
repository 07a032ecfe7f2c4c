//! What a pretrained emotion classifier says of a user's labels.

use erc_kernels::compute_dot_product;
use serde::{Deserialize, Serialize};

/// A linear classifier of emotions, which reads the last values of a vector.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmotionHead {
    /// `[emotions, width]`
    pub weights: Vec<f32>,
    /// `[emotions]`
    pub biases: Vec<f32>,
}

impl EmotionHead {
    fn width(&self) -> usize {
        self.weights.len() / self.biases.len().max(1)
    }

    /// The probability of each emotion.
    pub fn compute_probabilities(&self, vector: &[f32]) -> Vec<f32> {
        let input = &vector[vector.len() - self.width()..];
        let rows = self.weights.chunks(self.width()).zip(&self.biases);
        let scores = Vec::from_iter(rows.map(|(row, bias)| compute_dot_product(input, row) + bias));
        let maximum = scores.iter().copied().fold(f32::MIN, f32::max);
        let exponentials = scores.iter().map(|score| (score - maximum).exp());
        let total: f32 = exponentials.clone().sum();
        exponentials.map(|value| value / total).collect()
    }
}

/// A head, and the emotions that each label covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EmotionPrior {
    /// Scores the emotions.
    pub head: EmotionHead,
    /// The indices of each label's emotions. A label with none is compatible with every emotion.
    pub label_emotions: Vec<Vec<usize>>,
}

impl EmotionPrior {
    /// `[labels]`: the logarithm of the probability of each label's emotions.
    fn compute_log_probabilities(&self, vector: &[f32]) -> Vec<f32> {
        let probabilities = self.head.compute_probabilities(vector);
        let sum_emotions = |emotions: &Vec<usize>| {
            let terms = emotions.iter().map(|&emotion| probabilities[emotion]);
            let total = terms.reduce(|sum, term| sum + term).unwrap_or(1.0);
            total.max(f32::MIN_POSITIVE).ln()
        };
        self.label_emotions.iter().map(sum_emotions).collect()
    }
}

/// The part of a regression's scores that comes from a prior.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct WeightedPrior {
    pub(super) prior: EmotionPrior,
    /// `[labels]`: the factor on each log-probability.
    pub(super) weights: Vec<f32>,
    /// The label whose log-probability is first subtracted from all.
    pub(super) reference_label: Option<usize>,
}

impl WeightedPrior {
    /// `[labels]`
    pub(super) fn compute_offsets(&self, vector: &[f32]) -> Vec<f32> {
        let values = self.prior.compute_log_probabilities(vector);
        let reference = self.reference_label.map_or(0.0, |label| values[label]);
        let pairs = values.iter().zip(&self.weights);
        pairs
            .map(|(value, weight)| weight * (value - reference))
            .collect()
    }

    pub(super) fn has_shape(&self, label_count: usize, width: usize) -> bool {
        let EmotionPrior {
            head,
            label_emotions,
        } = &self.prior;
        let emotion_count = head.biases.len();
        [label_emotions.len(), self.weights.len()] == [label_count; 2]
            && self.reference_label.is_none_or(|label| label < label_count)
            && (1..=width).contains(&head.width())
            && head.weights.len() == emotion_count * head.width()
            && (label_emotions.iter().flatten()).all(|&emotion| emotion < emotion_count)
    }
}
