//! The Matthews correlation coefficient.

use crate::ConfusionMatrix;
use crate::ratio::divide_or_zero;

impl ConfusionMatrix {
    /// The multiclass Matthews correlation, from -1 to 1, as scikit-learn's `matthews_corrcoef`.
    ///
    /// It is 0 when the gold labels or the predictions are all the same.
    pub fn compute_mcc(&self) -> f64 {
        // Integers keep these differences of large products exact.
        let total = i128::from(self.total_count());
        // Unknown predictions count as one more label, which is never gold.
        let unknown = i128::from(self.count_unknown());
        let (mut covariance, mut gold_variance) = (0, 0);
        let mut predicted_variance = unknown * (total - unknown);
        for label in 0..self.label_count() {
            let correct = i128::from(self.count(label, label));
            let gold = i128::from(self.count_gold(label));
            let predicted = i128::from(self.count_predicted(label));
            covariance += correct * total - gold * predicted;
            gold_variance += gold * (total - gold);
            predicted_variance += predicted * (total - predicted);
        }
        let scale = (gold_variance as f64 * predicted_variance as f64).sqrt();
        divide_or_zero(covariance as f64, scale)
    }
}
