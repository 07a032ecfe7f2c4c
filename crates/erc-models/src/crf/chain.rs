//! The sum over all paths of one conversation, with its gradient.

/// Forward-backward on probabilities rescaled at each turn, which needs no logarithm per transition.
pub(super) struct Chain {
    labels: usize,
    /// The exponentials of the transition scores.
    transitions: Vec<f64>,
}

impl Chain {
    pub(super) fn new(labels: usize, scores: &[f32]) -> Self {
        let transitions = scores.iter().map(|&score| f64::from(score).exp()).collect();
        Self {
            labels,
            transitions,
        }
    }

    /// The log of the summed exponentiated scores of the paths that agree with `fixed`. Adds
    /// `sign` times its gradient, the expected use of each emission and transition, to the last two.
    pub(super) fn compute_log_sum(
        &self,
        emissions: &[f32],
        fixed: &[Option<usize>],
        sign: f64,
        to_emissions: &mut [f64],
        to_transitions: &mut [f64],
    ) -> f64 {
        // The chain runs from the boundary, through the turns, to the boundary again.
        let (states, boundary, turns) = (self.labels + 1, self.labels, fixed.len());
        let mut log_sum = 0.0;
        let mut likelihoods = vec![0.0; (turns + 2) * states];
        likelihoods[(turns + 1) * states + boundary] = 1.0;
        for (turn, (scores, fixed)) in emissions.chunks(self.labels).zip(fixed).enumerate() {
            let allowed = fixed.map_or(0..self.labels, |label| label..label + 1);
            let maximum = scores[allowed.clone()]
                .iter()
                .copied()
                .fold(f32::MIN, f32::max);
            log_sum += f64::from(maximum);
            for label in allowed {
                likelihoods[(turn + 1) * states + label] = f64::from(scores[label] - maximum).exp();
            }
        }

        let mut forward = vec![0.0; likelihoods.len()];
        forward[boundary] = 1.0;
        for step in 1..turns + 2 {
            let (before, now) = forward[(step - 1) * states..].split_at_mut(states);
            let (now, likelihoods) = (&mut now[..states], &mut likelihoods[step * states..]);
            for (mass, transitions) in before.iter().zip(self.transitions.chunks(states)) {
                now.iter_mut()
                    .zip(transitions)
                    .for_each(|(sum, weight)| *sum += mass * weight);
            }
            let total: f64 = now
                .iter()
                .zip(&*likelihoods)
                .map(|(mass, weight)| mass * weight)
                .sum();
            log_sum += total.ln();
            for (mass, likelihood) in now.iter_mut().zip(likelihoods) {
                *likelihood /= total;
                *mass *= *likelihood;
            }
        }

        let (mut backward, mut next_weights) = (vec![1.0; states], vec![0.0; states]);
        for step in (0..turns + 1).rev() {
            for (to, next_weights) in next_weights.iter_mut().enumerate() {
                *next_weights = backward[to] * likelihoods[(step + 1) * states + to];
            }
            for (from, backward) in backward.iter_mut().enumerate() {
                let mass = sign * forward[step * states + from];
                *backward = 0.0;
                for (to, next_weights) in next_weights.iter().enumerate() {
                    let through = self.transitions[from * states + to] * next_weights;
                    to_transitions[from * states + to] += mass * through;
                    *backward += through;
                }
                if step > 0 && from != boundary {
                    to_emissions[(step - 1) * self.labels + from] += mass * *backward;
                }
            }
        }
        log_sum
    }
}
