//! Seeded subsampling of whole conversations.

use anyhow::{Result, ensure};

use crate::Corpus;
use crate::shuffle::create_permutation;

impl Corpus {
    /// Samples at least one conversation, in the original order, so that the turn count is as close
    /// to `utterance_count` as possible. Ties go to the smaller count.
    ///
    /// The choice depends only on the seed and the conversations' lengths. Fails if the corpus has
    /// fewer turns than `utterance_count`.
    pub fn subsample(&self, utterance_count: usize, seed: u64) -> Result<Corpus> {
        let available = self.utterance_count();
        ensure!(
            (1..=available).contains(&utterance_count),
            "cannot sample {utterance_count} utterances from a corpus of {available}; ask for 1 to {available}"
        );
        let order = create_permutation(self.conversations.len(), seed);
        let lengths: Vec<_> = order
            .iter()
            .map(|&index| self.conversations[index].turns.len())
            .collect();
        let mut selected: Vec<_> = find_closest_subset(&lengths, utterance_count)
            .map(|index| order[index])
            .collect();
        selected.sort_unstable();
        Ok(self.select(&selected))
    }
}

/// Solves subset sum: returns the indices whose sum is closest to `target`, using the shortest
/// sufficient prefix of `lengths`.
fn find_closest_subset(lengths: &[usize], target: usize) -> impl Iterator<Item = usize> {
    let longest = lengths.iter().copied().max().unwrap_or_default();
    // For each sum, the index of the length that first made it reachable.
    let mut reached_by = vec![None; target + longest + 1];
    // Sums fill up from below, so those still missing are few, and only they are visited.
    let mut missing = Vec::new();
    // If every length so far is even, say, no odd sum is worth visiting.
    let (mut total, mut divisor) = (0, 0);
    for (index, &length) in lengths.iter().enumerate() {
        let mut first_new = total + 1;
        if !length.is_multiple_of(divisor) {
            divisor = compute_gcd(divisor, length);
            missing.clear();
            first_new = 1;
        }
        let sums = first_new..reached_by.len().min(total + length + 1);
        missing
            .extend(sums.filter(|&sum| sum.is_multiple_of(divisor) && reached_by[sum].is_none()));
        total += length;
        missing.retain(|&sum| {
            let earlier = |rest: usize| rest == 0 || reached_by[rest].is_some_and(|by| by < index);
            let is_reached = sum.checked_sub(length).is_some_and(earlier);
            reached_by[sum] = is_reached.then_some(index);
            !is_reached
        });
        if reached_by[target].is_some() {
            break;
        }
    }
    let reachable = (1..reached_by.len()).filter(|&sum| reached_by[sum].is_some());
    let mut sum = reachable
        .min_by_key(|sum| sum.abs_diff(target))
        .unwrap_or_default();
    std::iter::from_fn(move || {
        let index = reached_by[sum]?;
        sum -= lengths[index];
        Some(index)
    })
}

fn compute_gcd(a: usize, b: usize) -> usize {
    a.checked_rem(b).map_or(a, |rest| compute_gcd(b, rest))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_chacha::ChaCha8Rng;
    use rand_chacha::rand_core::SeedableRng;

    use super::*;
    use crate::testing::assert_fails;
    use crate::{Conversation, Turn};

    fn build_corpus(lengths: &[usize]) -> Corpus {
        let turn = Turn {
            text: "hi".into(),
            ..Turn::default()
        };
        let conversations = lengths
            .iter()
            .enumerate()
            .map(|(index, &length)| Conversation {
                id: format!("{index:03}"),
                turns: vec![turn.clone(); length],
                ..Conversation::default()
            });
        Corpus {
            conversations: conversations.collect(),
            ..Corpus::default()
        }
    }

    #[test]
    fn the_sample_size_matches_brute_force() {
        let mut rng = ChaCha8Rng::seed_from_u64(7);
        for seed in 0..500 {
            let count = rng.random_range(1..8);
            let lengths: Vec<usize> = (0..count).map(|_| rng.random_range(1..20)).collect();
            let full_corpus = build_corpus(&lengths);
            let target = rng.random_range(1..=full_corpus.utterance_count());
            let sums = (1..1 << count).map(|choice: usize| {
                let selected = (0..count).filter(|index| choice >> index & 1 == 1);
                selected.map(|index| lengths[index]).sum::<usize>()
            });
            let sample = full_corpus.subsample(target, seed).unwrap();
            assert_eq!(
                Some(sample.utterance_count()),
                sums.min_by_key(|&sum| (sum.abs_diff(target), sum))
            );
            assert!(sample.conversations.is_sorted_by(|a, b| a.id < b.id));
            let is_original = |chat| full_corpus.conversations.contains(chat);
            assert!(sample.conversations.iter().all(is_original));
        }
    }

    /// In quadratic time this would take many minutes.
    #[test]
    fn equal_lengths_are_sampled_in_linear_time() {
        assert_eq!(
            find_closest_subset(&vec![2; 300_000], 300_001).count(),
            150_000
        );
    }

    #[test]
    fn the_sample_depends_on_the_seed() {
        let full_corpus = build_corpus(&[2, 3, 5, 8].repeat(50));
        let sample = |seed| full_corpus.subsample(100, seed).unwrap();
        assert_eq!(sample(1), sample(1));
        assert_ne!(sample(1), sample(2));
    }

    #[test]
    fn an_out_of_range_size_is_rejected() {
        let full_corpus = build_corpus(&[2, 3]);
        assert_eq!(full_corpus.subsample(5, 1).unwrap(), full_corpus);
        assert_fails(full_corpus.subsample(6, 1), "ask for 1 to 5");
        assert_fails(full_corpus.subsample(0, 1), "ask for 1 to 5");
    }
}
