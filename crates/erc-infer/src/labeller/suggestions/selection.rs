//! The choice among candidates: a pure function of their probabilities and vectors.
//!
//! Each pick serves the label that has the fewest examples so far. It is a turn on that label's
//! decision boundary, typical of the input, and unlike the earlier picks.

use erc_models::download;
use tch::{Kind, Tensor};

/// How far a likely member of the label is preferred to one that is only as likely as its rival.
const PROBABILITY_EXPONENT: f32 = 0.35;
/// A candidate's density is its mean cosine to the nearest few of a sample of the candidates.
const DENSITY_SAMPLE_SIZE: i64 = 800;
const DENSITY_NEIGHBOUR_COUNT: i64 = 10;
const MIN_DENSITY: f64 = 0.01;

#[derive(Clone, Copy)]
pub(super) struct Candidate<'a> {
    pub(super) vector: &'a [f32],
    pub(super) probabilities: &'a [f32],
}

impl Candidate<'_> {
    /// Highest where `label` and its likeliest rival are tied, and both are likely.
    fn compute_uncertainty(&self, label: usize) -> f32 {
        let rivals = (self.probabilities.iter().enumerate()).filter(|&(other, _)| other != label);
        let rival = rivals.fold(f32::MIN_POSITIVE, |highest, (_, &value)| highest.max(value));
        let own = self.probabilities[label];
        let share = own / (own + rival);
        share * (1.0 - share) * own.powf(PROBABILITY_EXPONENT)
    }
}

/// The indices of up to `count` candidates, the most useful first. `label_counts` has the number of
/// labelled turns of each label.
pub(super) fn select_candidates(
    candidates: &[Candidate],
    label_counts: &[usize],
    count: usize,
) -> Vec<usize> {
    if candidates.is_empty() {
        return Vec::new();
    }
    let directions = compute_directions(candidates);
    let densities = compute_densities(&directions);
    // One minus the highest cosine to a pick.
    let mut novelties = vec![1.0_f32; candidates.len()];
    let (mut counts, mut selected) = (label_counts.to_vec(), Vec::new());
    let mut remaining = Vec::from_iter(0..candidates.len());
    while selected.len() < count
        && let Some(label) = (0..counts.len()).min_by_key(|&label| counts[label])
    {
        let scores = remaining.iter().map(|&index| {
            candidates[index].compute_uncertainty(label) * densities[index] * novelties[index]
        });
        let Some((position, _)) = scores.enumerate().min_by(|a, b| b.1.total_cmp(&a.1)) else {
            break;
        };
        let best = remaining.remove(position);
        let cosines = download(&directions.mv(&directions.get(best as i64)));
        for (novelty, cosine) in novelties.iter_mut().zip(cosines) {
            *novelty = novelty.min(1.0 - cosine).max(0.0);
        }
        counts[label] += 1;
        selected.push(best);
    }
    selected
}

/// `[candidates, width]`: the vectors, centred and of length 1.
fn compute_directions(candidates: &[Candidate]) -> Tensor {
    let rows = Vec::from_iter(candidates.iter().map(|candidate| candidate.vector));
    let mut vectors = Tensor::from_slice(&rows.concat()).view([rows.len() as i64, -1]);
    vectors -= vectors.mean_dim(0, true, Kind::Float);
    vectors /= vectors.norm_scalaropt_dim(2, [1], true).clamp_min(1e-12);
    vectors
}

/// `[candidates]`. An outlier is uncertain too, but its label tells little about other turns.
fn compute_densities(directions: &Tensor) -> Vec<f32> {
    let count = directions.size()[0];
    if count < 2 * DENSITY_NEIGHBOUR_COUNT {
        return vec![1.0; count as usize];
    }
    let sample = directions.slice(0, 0, count, (count / DENSITY_SAMPLE_SIZE).max(1));
    let cosines = directions.matmul(&sample.tr());
    let (nearest, _) = cosines.topk(DENSITY_NEIGHBOUR_COUNT, 1, true, true);
    // The nearest may be the candidate itself.
    let others = nearest.slice(1, 1, DENSITY_NEIGHBOUR_COUNT, 1);
    download(
        &others
            .mean_dim(1, false, Kind::Float)
            .clamp_min(MIN_DENSITY),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn select_rows(
        rows: &[([f32; 3], [f32; 3])],
        label_counts: [usize; 3],
        count: usize,
    ) -> Vec<usize> {
        let candidates = rows.iter().map(|(vector, probabilities)| Candidate {
            vector,
            probabilities,
        });
        select_candidates(&Vec::from_iter(candidates), &label_counts, count)
    }

    #[test]
    fn the_rarest_label_gets_its_uncertain_and_distinct_members_first() {
        let rows = [
            ([1.0, 0.0, 0.0], [0.5, 0.5, 0.0]),
            ([0.0, 1.0, 0.0], [0.0, 0.01, 0.99]),
            ([0.0, 0.0, 1.0], [0.5, 0.0, 0.5]),
            ([0.0, 0.0, 1.0], [0.5, 0.0, 0.5]),
            ([-1.0, 0.0, 0.0], [0.7, 0.0, 0.3]),
        ];
        assert_eq!(select_rows(&rows, [9, 2, 0], 3), [2, 4, 0]);
        assert_eq!(select_rows(&rows, [9, 0, 2], 1), [0]);
        assert_eq!(select_rows(&rows, [0; 3], 9).len(), rows.len());
        assert!(select_rows(&[], [0; 3], 9).is_empty());
    }

    #[test]
    fn a_member_of_a_cluster_precedes_an_outlier() {
        let probabilities = [0.5, 0.5, 0.0];
        let mut rows = vec![([0.0, 0.0, 1.0], probabilities)];
        rows.extend(
            [[1.0, 0.0, 0.0], [-1.0, 0.0, 0.0]]
                .repeat(12)
                .into_iter()
                .map(|vector| (vector, probabilities)),
        );
        assert_eq!(select_rows(&rows, [0, 9, 9], 3), [1, 2, 0]);
    }
}
