//! A seeded permutation that is stable across releases.

use rand_chacha::ChaCha8Rng;
use rand_chacha::rand_core::{Rng, SeedableRng};

/// Built on raw ChaCha output, since `rand` may change its seeding and shuffles between versions.
pub(crate) fn create_permutation(count: usize, seed: u64) -> Vec<usize> {
    let mut key = [0; 32];
    key[..8].copy_from_slice(&seed.to_le_bytes());
    let mut rng = ChaCha8Rng::from_seed(key);
    let mut ranked: Vec<_> = (0..count).map(|index| (rng.next_u64(), index)).collect();
    ranked.sort_unstable();
    ranked.into_iter().map(|(_, index)| index).collect()
}
