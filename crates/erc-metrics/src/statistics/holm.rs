//! The correction for multiple comparisons.

/// Holm's step-down adjustment of a family of p-values, which keep their order.
///
/// Rejecting adjusted values below α bounds the family-wise error rate by α, under any dependence.
pub fn apply_holm_correction(p_values: &[f64]) -> Vec<f64> {
    let mut ascending: Vec<usize> = (0..p_values.len()).collect();
    ascending.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let mut adjusted = vec![0.0; p_values.len()];
    let mut running_max = 0.0_f64;
    for (rank, index) in ascending.into_iter().enumerate() {
        running_max = running_max.max((p_values.len() - rank) as f64 * p_values[index]);
        adjusted[index] = running_max.min(1.0);
    }
    adjusted
}
