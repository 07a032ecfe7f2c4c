//! Splits a corpus that has no splits of its own.

mod folds;
mod groups;
mod search;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

pub use self::folds::Folds;
use self::groups::{Group, build_groups};
use self::search::LocalSearch;
use crate::shuffle::create_permutation;
use crate::{Conversation, Split};

/// Local search can end in a local optimum, so it restarts with other group orders.
const MAX_ATTEMPTS: u64 = 16;

/// How a file without a split column is split when one of its splits is requested.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct SplitConfig {
    /// A column, such as the customer, whose conversations stay in one split.
    pub by: Option<String>,
    /// Determines the splits. It is independent of a run's seed, so that all runs share them.
    pub seed: u64,
    /// The fraction of conversations for dev.
    pub dev: f64,
    /// The fraction of conversations for test.
    pub test: f64,
}

impl Default for SplitConfig {
    fn default() -> Self {
        Self {
            by: None,
            seed: 0,
            dev: 0.15,
            test: 0.15,
        }
    }
}

/// The result of applying a [`SplitConfig`].
pub(super) struct SplitAssignment {
    pub splits: Vec<Split>,
    /// The number of labels that are missing from at least one split.
    pub incomplete_label_count: usize,
}

impl SplitConfig {
    /// Fails unless `dev` and `test` leave some conversations for train.
    pub fn check(&self) -> Result<()> {
        let Self { by, dev, test, .. } = self;
        ensure!(
            *dev >= 0.0 && *test >= 0.0 && dev + test < 1.0,
            "`dev` ({dev}) and `test` ({test}) under [data.split] must be fractions from 0 that add \
             up to less than 1, such as 0.15"
        );
        ensure!(
            by.as_ref().is_none_or(|by| !by.trim().is_empty()),
            "`by` under [data.split] is empty; name a column, or remove it to split by conversation"
        );
        Ok(())
    }

    /// The prefix of the note about a generated split.
    pub(crate) fn describe(&self, file: &str) -> String {
        let by = self
            .by
            .as_ref()
            .map_or_else(|| "conversation".to_owned(), |by| format!("`{by}`"));
        format!(
            "{file} has no `split` column, so it is split by {by} with seed {}",
            self.seed
        )
    }

    /// `group_keys` pairs conversation indices with their values in the column `by`.
    pub(super) fn assign_splits(
        &self,
        conversations: &[Conversation],
        group_keys: &[(usize, String)],
    ) -> Result<SplitAssignment> {
        let (groups, labels) = build_groups(conversations, group_keys);
        let mut splits = vec![Split::Train; conversations.len()];
        Ok(SplitAssignment {
            incomplete_label_count: self.assign_groups(&groups, labels, &mut splits)?,
            splits,
        })
    }

    /// Sets the item of `assigned` for each member of `groups`. Returns the number of labels that
    /// are missing from at least one split.
    fn assign_groups(
        &self,
        groups: &[Group],
        labels: usize,
        assigned: &mut [Split],
    ) -> Result<usize> {
        let fractions = [1.0 - self.dev - self.test, self.dev, self.test];
        let splits: Vec<usize> = (0..3)
            .filter(|&split_index| fractions[split_index] > 0.0)
            .collect();
        ensure!(
            groups.len() >= splits.len(),
            "its conversations form {} indivisible groups, too few for {} splits; add \
             conversations, or change `by` under [data.split]",
            groups.len(),
            splits.len()
        );
        let conversation_count: usize = groups.iter().map(|group| group.members.len()).sum();
        let targets =
            fractions.map(|fraction| (fraction * conversation_count as f64).round() as i64);
        let run_search = |attempt_index: u64| {
            let seed = self.seed.wrapping_mul(MAX_ATTEMPTS);
            let order = create_permutation(groups.len(), seed.wrapping_add(attempt_index));
            LocalSearch::new(groups, labels, &splits, targets).optimise(&order)
        };
        let mut best = run_search(0);
        for attempt_index in 1..MAX_ATTEMPTS {
            if best.has_full_coverage() {
                break;
            }
            let candidate = run_search(attempt_index);
            best = std::cmp::min_by_key(best, candidate, LocalSearch::compute_absence_cost);
        }
        for (group, &split_index) in groups.iter().zip(&best.group_splits) {
            for &member in &group.members {
                assigned[member] = Split::ALL[split_index];
            }
        }
        let incomplete = best
            .counts
            .iter()
            .filter(|counts| splits.iter().any(|&split_index| counts[split_index] == 0));
        Ok(incomplete.count())
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::Turn;
    use crate::testing::assert_fails;

    fn build_config(dev: f64, test: f64) -> SplitConfig {
        let (by, seed) = (None, 0);
        SplitConfig {
            by,
            seed,
            dev,
            test,
        }
    }

    fn build_conversation(text: &str, labels: &[String]) -> Conversation {
        let turn = |label: &String| Turn {
            text: text.to_owned(),
            label: Some(label.clone()),
            ..Turn::default()
        };
        Conversation {
            turns: labels.iter().map(turn).collect(),
            ..Conversation::default()
        }
    }

    #[test]
    fn splits_preserve_groups_label_coverage_and_sizes() {
        for seed in 0..200 {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            let count = rng.random_range(60..150);
            let mut labels = vec![vec!["neutral".to_owned()]; count];
            // Each rare label occurs with three customers, and labels may share a customer.
            for rare in 0..4 {
                for third in 0..3 {
                    labels[third * 16 + rng.random_range(0..16)].push(format!("rare-{rare}"));
                }
            }
            labels[50].push("unique".to_owned());
            let mut chats: Vec<_> = (0..count)
                .map(|index| build_conversation(&format!("chat {index}"), &labels[index]))
                .collect();
            chats[59] = build_conversation("CHAT 55!", &labels[59]);
            let group_keys: Vec<_> = (0..count)
                .map(|index| (index, (index / 2).to_string()))
                .collect();

            let split_config = SplitConfig {
                seed,
                ..SplitConfig::default()
            };
            let assignment = split_config.assign_splits(&chats, &group_keys).unwrap();
            let splits = &assignment.splits;
            let repeated = split_config.assign_splits(&chats, &group_keys).unwrap();
            assert_eq!(*splits, repeated.splits);
            assert!(splits.chunks(2).all(|pair| pair.first() == pair.last()));
            assert_eq!((splits[55], splits[50]), (splits[59], Split::Train));
            assert_eq!(assignment.incomplete_label_count, 1, "seed {seed}");
            for split in [Split::Dev, Split::Test] {
                let size = splits.iter().filter(|&&other| other == split).count() as f64;
                assert!((size - 0.15 * count as f64).abs() <= 3.0, "seed {seed}");
                for label in (0..4).map(|rare| format!("rare-{rare}")) {
                    assert!(
                        (0..count)
                            .any(|index| splits[index] == split && labels[index].contains(&label))
                    );
                }
            }
        }
    }

    #[test]
    fn small_corpora_fill_every_split_or_fail() {
        let chats = ["a", "b", "c"].map(|text| build_conversation(text, &[text.to_owned()]));
        let splits = |split_config: SplitConfig, count: usize| {
            split_config
                .assign_splits(&chats[..count], &[])
                .map(|d| d.splits)
        };
        let found = splits(SplitConfig::default(), 3).unwrap();
        assert!(Split::ALL.iter().all(|split| found.contains(split)));
        assert_fails(splits(SplitConfig::default(), 2), "too few for 3 splits");
        let without_dev = splits(build_config(0.0, 0.15), 2).unwrap();
        assert!(!without_dev.contains(&Split::Dev));
    }

    #[test]
    fn fractions_are_validated() {
        for (dev, test) in [(-0.1, 0.1), (0.5, 0.5), (15.0, 15.0), (f64::NAN, 0.1)] {
            assert_fails(build_config(dev, test).check(), "[data.split]");
        }
    }
}
