//! The runs of one model on one test set, over seeds.

use super::estimate::VarianceComponent;
use super::{Estimate, Jackknife};
use crate::{Metric, Scores};

/// The runs of one model on one test set.
///
/// The variance of their mean score is that of a jackknife over conversations plus that of a
/// jackknife over seeds. The seed × conversation interaction enters both terms, so intervals are
/// conservative. With one seed, only the first term is included.
#[derive(Clone, Debug, PartialEq)]
pub struct RunSample {
    seeds: Vec<Scores>,
    /// The mean over seeds with each conversation left out.
    left_out: Vec<Scores>,
}

impl RunSample {
    /// Combines each seed's reported scores and jackknife.
    ///
    /// Estimates are centred on the reported scores, which may be means over episodes. It is
    /// `None` without a run, or if the runs have different numbers of conversations.
    pub fn new(runs: &[(Scores, Jackknife)]) -> Option<Self> {
        let group_count = runs.first()?.1.left_out.len();
        let mean_without = |group| {
            let seeds: Vec<_> = runs.iter().map(|(_, run)| run.left_out[group]).collect();
            Scores::compute_mean(&seeds)
        };
        let mut group_counts = runs.iter().map(|(_, run)| run.left_out.len());
        let is_aligned = group_counts.all(|count| count == group_count);
        is_aligned.then(|| Self {
            seeds: runs.iter().map(|(scores, _)| *scores).collect(),
            left_out: (0..group_count).map(mean_without).collect(),
        })
    }

    /// The mean over seeds.
    pub fn estimate_mean(&self, metric: Metric) -> Estimate {
        let left_out: Vec<_> = self.left_out.iter().map(|scores| scores[metric]).collect();
        let components = [
            Some(compute_jackknife_variance(&left_out)),
            self.compute_seed_variance(metric),
        ];
        Estimate::new(self.compute_mean(metric), components.into_iter().flatten())
    }

    /// This sample's mean minus that of `baseline`, which was scored on the same conversations.
    ///
    /// Conversations are paired. Seeds are not, since a seed initialises two models differently.
    /// It is `None` if the numbers of conversations differ.
    pub fn estimate_difference(&self, baseline: &Self, metric: Metric) -> Option<Estimate> {
        if self.left_out.len() != baseline.left_out.len() {
            return None;
        }
        let pairs = self.left_out.iter().zip(&baseline.left_out);
        let left_out: Vec<_> = pairs.map(|(a, b)| a[metric] - b[metric]).collect();
        let components = [
            Some(compute_jackknife_variance(&left_out)),
            self.compute_seed_variance(metric),
            baseline.compute_seed_variance(metric),
        ];
        let difference = self.compute_mean(metric) - baseline.compute_mean(metric);
        Some(Estimate::new(difference, components.into_iter().flatten()))
    }

    fn compute_mean(&self, metric: Metric) -> f64 {
        Scores::compute_mean(&self.seeds)[metric]
    }

    /// The jackknife variance of a mean over seeds equals s² / n.
    fn compute_seed_variance(&self, metric: Metric) -> Option<VarianceComponent> {
        let size = self.seeds.len();
        let variance = Scores::compute_std(&self.seeds)?[metric].powi(2) / size as f64;
        Some(VarianceComponent { variance, size })
    }
}

fn compute_jackknife_variance(left_out: &[f64]) -> VarianceComponent {
    let size = left_out.len();
    let mean = left_out.iter().sum::<f64>() / size as f64;
    let squares: f64 = left_out.iter().map(|value| (value - mean).powi(2)).sum();
    VarianceComponent {
        variance: squares * (size - 1) as f64 / size as f64,
        size,
    }
}
