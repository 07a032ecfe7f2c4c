//! Division with scikit-learn's `zero_division=0`.

/// A zero `denominator` gives 0, never NaN, so that scores can be averaged and stored as JSON.
pub(crate) fn divide_or_zero(numerator: f64, denominator: f64) -> f64 {
    if denominator == 0.0 {
        0.0
    } else {
        numerator / denominator
    }
}
