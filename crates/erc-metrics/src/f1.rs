//! Precision, recall and F1, per class and averaged.

use serde::{Deserialize, Serialize};

use crate::ConfusionMatrix;
use crate::ratio::divide_or_zero;

/// The method of averaging F1 over labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Average {
    /// The F1 of the labels' pooled counts.
    Micro,
    /// The unweighted mean of the labels' F1.
    Macro,
    /// The mean of the labels' F1, weighted by their support.
    Weighted,
}

/// The one-vs-rest scores of a label.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClassScores {
    /// The fraction of the label's predictions that are correct.
    pub precision: f64,
    /// The fraction of the label's gold instances that are predicted correctly.
    pub recall: f64,
    /// The harmonic mean of precision and recall.
    pub f1: f64,
    /// The number of gold instances.
    pub support: u64,
}

impl ConfusionMatrix {
    /// The scores of one label.
    pub fn compute_class_scores(&self, label: usize) -> ClassScores {
        self.compute_pooled_scores(&[label])
    }

    /// F1 averaged over distinct `labels`, as scikit-learn's `f1_score` with `labels=`.
    ///
    /// A label that is neither gold nor predicted scores 0, which lowers the macro average. An
    /// empty `labels` gives 0.
    pub fn compute_f1(&self, average: Average, labels: &[usize]) -> f64 {
        match average {
            Average::Micro => self.compute_pooled_scores(labels).f1,
            Average::Macro => self.compute_mean_f1(labels, |_| 1.0),
            Average::Weighted => self.compute_mean_f1(labels, |class| class.support as f64),
        }
    }

    fn compute_pooled_scores(&self, labels: &[usize]) -> ClassScores {
        let (mut correct, mut support, mut predicted) = (0, 0, 0);
        for &label in labels {
            correct += self.count(label, label);
            support += self.count_gold(label);
            predicted += self.count_predicted(label);
        }
        ClassScores {
            precision: divide_or_zero(correct as f64, predicted as f64),
            recall: divide_or_zero(correct as f64, support as f64),
            f1: divide_or_zero(2.0 * correct as f64, (support + predicted) as f64),
            support,
        }
    }

    fn compute_mean_f1(&self, labels: &[usize], weight: impl Fn(&ClassScores) -> f64) -> f64 {
        let (mut sum, mut total_weight) = (0.0, 0.0);
        for &label in labels {
            let class = self.compute_class_scores(label);
            sum += weight(&class) * class.f1;
            total_weight += weight(&class);
        }
        divide_or_zero(sum, total_weight)
    }
}
