//! The values of all metrics, and their mean and standard deviation over episodes or seeds.

use std::ops::Index;

use serde::{Deserialize, Serialize};

use crate::ratio::divide_or_zero;
use crate::{Average, ConfusionMatrix, Metric};

/// A value for each [`Metric`], read by indexing and stored as a flat map keyed by metric name.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scores {
    accuracy: f64,
    macro_f1: f64,
    weighted_f1: f64,
    mcc: f64,
    emotion_micro_f1: f64,
    emotion_macro_f1: f64,
    emotion_weighted_f1: f64,
}

impl Scores {
    /// Scores a matrix. The `emotion_*` metrics exclude the `background` labels.
    ///
    /// Macro averages run over the labels that are gold or predicted at least once, as
    /// scikit-learn's do by default.
    pub fn new(confusion: &ConfusionMatrix, background: &[usize]) -> Self {
        let labels = 0..confusion.label_count();
        let correct_count: u64 = (labels.clone().map(|label| confusion.count(label, label))).sum();
        let classes: Vec<usize> = labels
            .filter(|&label| confusion.count_gold(label) + confusion.count_predicted(label) > 0)
            .collect();
        let mut emotions = classes.clone();
        emotions.retain(|label| !background.contains(label));
        Self {
            accuracy: divide_or_zero(correct_count as f64, confusion.total_count() as f64),
            macro_f1: confusion.compute_f1(Average::Macro, &classes),
            weighted_f1: confusion.compute_f1(Average::Weighted, &classes),
            mcc: confusion.compute_mcc(),
            emotion_micro_f1: confusion.compute_f1(Average::Micro, &emotions),
            emotion_macro_f1: confusion.compute_f1(Average::Macro, &emotions),
            emotion_weighted_f1: confusion.compute_f1(Average::Weighted, &emotions),
        }
    }

    /// The mean of each metric.
    ///
    /// # Panics
    ///
    /// If `samples` is empty.
    pub fn compute_mean(samples: &[Self]) -> Self {
        assert!(!samples.is_empty(), "`samples` is empty");
        Self::from_fn(|metric| {
            samples.iter().map(|scores| scores[metric]).sum::<f64>() / samples.len() as f64
        })
    }

    /// The sample standard deviation of each metric, or `None` for fewer than two samples.
    pub fn compute_std(samples: &[Self]) -> Option<Self> {
        if samples.len() < 2 {
            return None;
        }
        let mean = Self::compute_mean(samples);
        Some(Self::from_fn(|metric| {
            let squares = samples
                .iter()
                .map(|scores| (scores[metric] - mean[metric]).powi(2));
            (squares.sum::<f64>() / (samples.len() - 1) as f64).sqrt()
        }))
    }

    fn from_fn(value: impl Fn(Metric) -> f64) -> Self {
        Self {
            accuracy: value(Metric::Accuracy),
            macro_f1: value(Metric::MacroF1),
            weighted_f1: value(Metric::WeightedF1),
            mcc: value(Metric::Mcc),
            emotion_micro_f1: value(Metric::EmotionMicroF1),
            emotion_macro_f1: value(Metric::EmotionMacroF1),
            emotion_weighted_f1: value(Metric::EmotionWeightedF1),
        }
    }
}

impl Index<Metric> for Scores {
    type Output = f64;

    fn index(&self, metric: Metric) -> &f64 {
        match metric {
            Metric::Accuracy => &self.accuracy,
            Metric::MacroF1 => &self.macro_f1,
            Metric::WeightedF1 => &self.weighted_f1,
            Metric::Mcc => &self.mcc,
            Metric::EmotionMicroF1 => &self.emotion_micro_f1,
            Metric::EmotionMacroF1 => &self.emotion_macro_f1,
            Metric::EmotionWeightedF1 => &self.emotion_weighted_f1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serialises_as_a_map_keyed_by_metric_name() {
        let scores = Scores::from_fn(|metric| metric as usize as f64);
        let json = serde_json::to_value(scores).unwrap();
        assert_eq!(json.as_object().unwrap().len(), Metric::ALL.len());
        for metric in Metric::ALL {
            assert_eq!(json[metric.name()], scores[metric]);
            assert_eq!(serde_json::to_value(metric).unwrap(), metric.name());
        }
    }

    #[test]
    fn std_requires_two_samples() {
        assert_eq!(Scores::compute_std(&[]), None);
        assert_eq!(Scores::compute_std(&[Scores::from_fn(|_| 1.0)]), None);
    }
}
