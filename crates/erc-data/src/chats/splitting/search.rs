//! Assigns groups of conversations to splits, so that each split has every label.

use super::groups::{ANY_LABEL, Group};

/// The cost of a label missing from train, dev and test. A model cannot be scored on a label that
/// it never saw, so train has priority.
const ABSENCE_COSTS: [u64; 3] = [1 << 20, 2, 3];
/// An empty split costs more than any missing label.
const EMPTY_SPLIT_FACTOR: u64 = 1 << 30;

/// Starts with every group in train. Moves a group if that improves label coverage or, at equal
/// coverage, brings the split sizes closer to their targets.
pub(super) struct LocalSearch<'a> {
    groups: &'a [Group],
    splits: &'a [usize],
    pub group_splits: Vec<usize>,
    /// For each label, the number of groups in each split that have it.
    pub counts: Vec<[usize; 3]>,
    /// Each split's conversation count minus its target.
    excess: [i64; 3],
}

impl<'a> LocalSearch<'a> {
    pub fn new(groups: &'a [Group], labels: usize, splits: &'a [usize], targets: [i64; 3]) -> Self {
        let mut search = Self {
            groups,
            splits,
            group_splits: vec![0; groups.len()],
            counts: vec![[0; 3]; labels],
            excess: targets.map(|target| -target),
        };
        for group in groups {
            search.excess[0] += group.members.len() as i64;
            for &label in &group.labels {
                search.counts[label][0] += 1;
            }
        }
        search
    }

    pub fn optimise(mut self, order: &[usize]) -> Self {
        let mut has_moved = true;
        while std::mem::take(&mut has_moved) {
            for &group in order {
                let others = self
                    .splits
                    .iter()
                    .filter(|&&split_index| split_index != self.group_splits[group]);
                let best = others
                    .map(|&split_index| (self.compute_move_cost(group, split_index), split_index))
                    .min();
                if let Some((_, split_index)) = best.filter(|&(cost, _)| cost < (0, 0)) {
                    self.move_to(group, split_index);
                    has_moved = true;
                }
            }
        }
        self
    }

    /// The change in the cost of absent labels, and in the squared error of the sizes.
    fn compute_move_cost(&self, group: usize, to: usize) -> (i128, i64) {
        let (Group { members, labels }, from) = (&self.groups[group], self.group_splits[group]);
        let absence = labels.iter().map(|&label| {
            let counts = self.counts[label];
            compute_absence_cost(label, from) * i128::from(counts[from] == 1)
                - compute_absence_cost(label, to) * i128::from(counts[to] == 0)
        });
        let size = members.len() as i64;
        (
            absence.sum(),
            size * (self.excess[to] - self.excess[from] + size),
        )
    }

    fn move_to(&mut self, group: usize, to: usize) {
        let from = std::mem::replace(&mut self.group_splits[group], to);
        let Group { members, labels } = &self.groups[group];
        self.excess[from] -= members.len() as i64;
        self.excess[to] += members.len() as i64;
        for &label in labels {
            self.counts[label][from] -= 1;
            self.counts[label][to] += 1;
        }
    }

    pub fn compute_absence_cost(&self) -> i128 {
        let label_cost = |(label, counts): (usize, &[usize; 3])| -> i128 {
            self.splits
                .iter()
                .filter(|&&split_index| counts[split_index] == 0)
                .map(|&split_index| compute_absence_cost(label, split_index))
                .sum()
        };
        self.counts.iter().enumerate().map(label_cost).sum()
    }

    /// Whether each label is in train, and in as many splits as its group count allows.
    pub fn has_full_coverage(&self) -> bool {
        self.counts.iter().all(|counts| {
            let present = counts.iter().filter(|&&count| count > 0).count();
            counts[0] > 0 && present == self.splits.len().min(counts.iter().sum())
        })
    }
}

fn compute_absence_cost(label: usize, split_index: usize) -> i128 {
    let factor = if label == ANY_LABEL {
        EMPTY_SPLIT_FACTOR
    } else {
        1
    };
    (ABSENCE_COSTS[split_index] * factor).into()
}
