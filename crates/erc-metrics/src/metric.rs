//! The names of the reported metrics.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One of the reported metrics. Higher is better for all of them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    /// The fraction of correct predictions, which is the micro-F1 over all labels.
    Accuracy,
    /// Macro-F1 over the labels that are gold or predicted at least once.
    MacroF1,
    /// Support-weighted F1 over all labels.
    WeightedF1,
    /// The multiclass Matthews correlation over all labels.
    Mcc,
    /// Micro-F1 without the background labels.
    EmotionMicroF1,
    /// [`MacroF1`](Self::MacroF1) without the background labels.
    EmotionMacroF1,
    /// Support-weighted F1 without the background labels.
    EmotionWeightedF1,
}

impl Metric {
    /// Every metric, in the order of a table's columns.
    pub const ALL: [Self; 7] = [
        Self::Accuracy,
        Self::MacroF1,
        Self::WeightedF1,
        Self::Mcc,
        Self::EmotionMicroF1,
        Self::EmotionMacroF1,
        Self::EmotionWeightedF1,
    ];

    /// The metric's name in experiment files, records and tables.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Accuracy => "accuracy",
            Self::MacroF1 => "macro_f1",
            Self::WeightedF1 => "weighted_f1",
            Self::Mcc => "mcc",
            Self::EmotionMicroF1 => "emotion_micro_f1",
            Self::EmotionMacroF1 => "emotion_macro_f1",
            Self::EmotionWeightedF1 => "emotion_weighted_f1",
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(self.name())
    }
}
