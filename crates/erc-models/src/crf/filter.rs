//! Forward filtering: each turn's label distribution, given that turn and the earlier ones alone.

/// `emissions` and the result are `[turns, labels]`. `transitions` is `[labels + 1, labels]`, from row to
/// column, and its last row scores the first label.
pub(super) fn filter_forward(labels: usize, transitions: &[f32], emissions: &[f32]) -> Vec<f64> {
    let weights = Vec::from_iter(transitions.iter().map(|&score| f64::from(score).exp()));
    let (weights, start_weights) = weights.split_at(labels * labels);
    let (mut filtered, mut masses) = (Vec::with_capacity(emissions.len()), start_weights.to_vec());
    for scores in emissions.chunks_exact(labels) {
        let maximum = scores.iter().copied().fold(f32::MIN, f32::max);
        for (mass, score) in masses.iter_mut().zip(scores) {
            *mass *= f64::from(score - maximum).exp();
        }
        let (total, first) = (masses.iter().sum::<f64>(), filtered.len());
        filtered.extend(masses.iter().map(|mass| mass / total));
        masses.fill(0.0);
        for (probability, row) in filtered[first..].iter().zip(weights.chunks_exact(labels)) {
            for (mass, weight) in masses.iter_mut().zip(row) {
                *mass += probability * weight;
            }
        }
    }
    filtered
}
