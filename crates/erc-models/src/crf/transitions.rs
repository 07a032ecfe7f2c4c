//! Decoding with a trained CRF.

use super::chain::Chain;
use super::filter::filter_forward;

/// A CRF's transition scores as plain numbers, which threads can share.
#[derive(Clone, Debug, PartialEq)]
pub struct Transitions {
    pub(super) labels: usize,
    /// `[labels + 1, labels + 1]`, from row to column, with the conversation's boundary last.
    pub(super) transitions: Vec<f32>,
    /// Whether turns are decoded by filtering, which reads no transition into the boundary.
    pub(super) is_causal: bool,
}

impl Transitions {
    /// No transition is preferred, so that each turn takes its best label.
    pub fn create_uniform(labels: usize) -> Self {
        let transitions = vec![0.0; (labels + 1) * (labels + 1)];
        Self {
            labels,
            transitions,
            is_causal: false,
        }
    }

    /// The number of labels.
    pub fn label_count(&self) -> usize {
        self.labels
    }

    /// Whether no transition is preferred, so that the turns are decoded independently.
    pub fn is_uniform(&self) -> bool {
        self.transitions.iter().all(|&score| score == 0.0)
    }

    /// Whether a turn's label and probabilities depend on no later turn.
    pub fn is_causal(&self) -> bool {
        self.is_causal
    }

    /// `[turns, classes]` emissions → each class's probability at each turn, given no later turn.
    fn filter_emissions(&self, emissions: &[f32], classes: &[usize]) -> Vec<f64> {
        let sources = classes.iter().chain([&self.labels]);
        let rows =
            sources.flat_map(|&from| classes.iter().map(move |&to| self.get_score(from, to)));
        filter_forward(classes.len(), &Vec::from_iter(rows), emissions)
    }

    fn get_score(&self, from: usize, to: usize) -> f32 {
        self.transitions[from * (self.labels + 1) + to]
    }

    /// The transitions among other labels, each given as the labels here that it corresponds to. A transition
    /// scores the mean of theirs, and staying in a label the mean of staying in them.
    pub fn remap_labels(&self, sources_by_label: &[Vec<usize>]) -> Self {
        let boundary = vec![self.labels];
        let states = || sources_by_label.iter().chain([&boundary]).enumerate();
        let mut transitions = Vec::new();
        for (from, sources) in states() {
            for (to, targets) in states() {
                let pairs = sources
                    .iter()
                    .flat_map(|&a| targets.iter().map(move |&b| (a, b)));
                let matching = pairs.filter(|(a, b)| (a == b) == (from == to));
                let scores: Vec<f32> = matching.map(|(a, b)| self.get_score(a, b)).collect();
                transitions.push(scores.iter().sum::<f32>() / scores.len().max(1) as f32);
            }
        }
        Self {
            labels: sources_by_label.len(),
            transitions,
            is_causal: self.is_causal,
        }
    }

    /// Each label's probability at each turn of one conversation, summed over all paths, or in a causal
    /// model over those that end at that turn. `emissions` and the result are `[turns, labels]`.
    pub fn compute_marginals(&self, emissions: &[f32]) -> Vec<f32> {
        if self.is_causal {
            let filtered = self.filter_emissions(emissions, &Vec::from_iter(0..self.labels));
            return filtered.into_iter().map(|value| value as f32).collect();
        }
        let (mut marginals, mut transitions) = (
            vec![0.0; emissions.len()],
            vec![0.0; self.transitions.len()],
        );
        let free = vec![None; emissions.len() / self.labels];
        Chain::new(self.labels, &self.transitions).compute_log_sum(
            emissions,
            &free,
            1.0,
            &mut marginals,
            &mut transitions,
        );
        marginals
            .into_iter()
            .map(|marginal| marginal as f32)
            .collect()
    }

    /// The labels of one conversation: the best path, or in a causal model each turn's most probable
    /// label. `emissions` is `[turns, classes]`, with one column for each label in `classes`.
    pub fn decode(&self, emissions: &[f32], classes: &[usize]) -> Vec<usize> {
        if !self.is_causal {
            return self.find_best_path(emissions, classes);
        }
        // The first of equal classes wins, as in Viterbi.
        let select_label = |row: &[f64]| {
            let best = row.iter().zip(classes).min_by(|a, b| b.0.total_cmp(a.0));
            *best.expect("there is a class").1
        };
        let filtered = self.filter_emissions(emissions, classes);
        filtered.chunks(classes.len()).map(select_label).collect()
    }

    /// Viterbi.
    fn find_best_path(&self, emissions: &[f32], classes: &[usize]) -> Vec<usize> {
        let (boundary, count) = (self.labels, classes.len());
        let find_best_predecessor = |totals: &[f64], to: usize| {
            let arrivals = classes.iter().zip(totals);
            let arrivals =
                arrivals.map(|(&from, total)| total + f64::from(self.get_score(from, to)));
            arrivals
                .enumerate()
                .fold((0, f64::NEG_INFINITY), |best, next| {
                    if next.1 > best.1 { next } else { best }
                })
        };
        // The score of the best path that ends in each class at each turn.
        let mut totals: Vec<f64> = Vec::with_capacity(emissions.len());
        for (turn, emissions) in emissions.chunks_exact(count).enumerate() {
            for (&label, &emission) in classes.iter().zip(emissions) {
                let arrival = match turn {
                    0 => f64::from(self.get_score(boundary, label)),
                    _ => find_best_predecessor(&totals[(turn - 1) * count..], label).1,
                };
                totals.push(arrival + f64::from(emission));
            }
        }
        let mut next = boundary;
        let step_back = |totals| {
            next = classes[find_best_predecessor(totals, next).0];
            next
        };
        let mut path: Vec<usize> = totals.chunks_exact(count).rev().map(step_back).collect();
        path.reverse();
        path
    }
}
