//! Agreement and correlation coefficients.

use crate::ConfusionMatrix;

/// Cohen's κ between the rows and the columns of `confusion`.
///
/// It is `None` if the expected agreement is 1, as when both sides use a single label.
pub fn compute_cohen_kappa(confusion: &ConfusionMatrix) -> Option<f64> {
    let total = confusion.total_count() as f64;
    let (mut observed, mut expected) = (0.0, 0.0);
    for label in 0..confusion.label_count() {
        observed += confusion.count(label, label) as f64 * total;
        expected += confusion.count_gold(label) as f64 * confusion.count_predicted(label) as f64;
    }
    let denominator = total * total - expected;
    (denominator > 0.0).then(|| (observed - expected) / denominator)
}

/// Pearson's r between two binary variables. It is `None` if either is constant.
pub fn compute_pearson_r(pairs: impl IntoIterator<Item = (bool, bool)>) -> Option<f64> {
    let mut counts = [[0.0; 2]; 2];
    for (first, second) in pairs {
        counts[usize::from(first)][usize::from(second)] += 1.0;
    }
    let [[neither, second], [first, both]]: [[f64; 2]; 2] = counts;
    let variances = (both + first) * (second + neither) * (both + second) * (first + neither);
    (variances > 0.0).then(|| (both * neither - first * second) / variances.sqrt())
}
