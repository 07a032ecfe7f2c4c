//! Uniform sampling from raw ChaCha output.
//!
//! `rand` may change its seeding, ranges and shuffles between versions. ChaCha's output is fixed,
//! so building on it alone keeps a seed's episodes the same everywhere.

use std::collections::HashSet;

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// The random number stream of one episode.
pub(crate) struct RandomStream(ChaCha8Rng);

impl RandomStream {
    pub(crate) fn new(seed: u64, index: u64) -> Self {
        let mut key = [0; 32];
        key[..8].copy_from_slice(&seed.to_le_bytes());
        let mut generator = ChaCha8Rng::from_seed(key);
        generator.set_stream(index);
        Self(generator)
    }

    /// Up to `count` of `items`, without replacement.
    pub(crate) fn sample_items(&mut self, mut items: Vec<usize>, count: usize) -> Vec<usize> {
        let count = count.min(items.len());
        for next in 0..count {
            let chosen = next + self.sample_index(items.len() - next);
            items.swap(next, chosen);
        }
        items.truncate(count);
        items
    }

    /// Up to `count` members of `pool` that are not in `used`. They are added to `used`.
    ///
    /// The cost is linear in `count` and the size of `used`, and independent of the pool's size.
    pub(crate) fn sample_unused(
        &mut self,
        pool: &[usize],
        count: usize,
        used: &mut HashSet<usize>,
    ) -> Vec<usize> {
        let is_mostly_unused = pool.len() / 2 >= used.len().saturating_add(count);
        if is_mostly_unused {
            // Rejection sampling, with an acceptance rate of at least 1/2.
            let candidates = std::iter::repeat_with(|| pool[self.sample_index(pool.len())]);
            let accepted = candidates.filter(|&member| used.insert(member));
            accepted.take(count).collect()
        } else {
            let unused = pool.iter().filter(|member| !used.contains(member));
            let chosen = self.sample_items(unused.copied().collect(), count);
            used.extend(&chosen);
            chosen
        }
    }

    /// A number in `0..bound`. Scaling 64 bits biases it by at most `bound / 2^64`.
    fn sample_index(&mut self, bound: usize) -> usize {
        ((u128::from(self.0.next_u64()) * bound as u128) >> 64) as usize
    }
}
