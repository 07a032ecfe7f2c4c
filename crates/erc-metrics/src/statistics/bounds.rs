//! The valid range of each metric.

use super::Interval;
use crate::{Metric, Scores};

fn get_lower_bound(metric: Metric) -> f64 {
    if metric == Metric::Mcc { -1.0 } else { 0.0 }
}

/// Whether each score is within its metric's range. Deserialised scores may not be.
pub fn are_in_range(scores: &Scores) -> bool {
    let is_in_range = |metric| (get_lower_bound(metric)..=1.0).contains(&scores[metric]);
    Metric::ALL.into_iter().all(is_in_range)
}

impl Interval {
    /// The intersection with the range of `metric`.
    pub fn clamp_to_range(self, metric: Metric) -> Self {
        Self {
            low: self.low.max(get_lower_bound(metric)),
            high: self.high.min(1.0),
        }
    }
}
