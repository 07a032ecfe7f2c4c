//! The most recently used vectors of an encoder, within a limit in bytes.

use anyhow::Result;
use erc_models::Segments;
use indexmap::IndexSet;
use lru::LruCache;
use sha2::{Digest, Sha256};

/// The tokens of the turns that are encoded together: a conversation, or a single turn.
pub(crate) type Passage<'a> = Vec<&'a [u32]>;
/// The SHA-256 of a passage, which is shorter than its tokens and does not reveal them.
type Key = [u8; 32];

/// About 20,000 vectors of the default encoder.
pub(super) const DEFAULT_CACHE_BYTES: usize = 128 << 20;
/// A key, the links of its list node, and its slot in the hash table.
const ENTRY_OVERHEAD_BYTES: usize = 96;

pub(crate) struct MemoryCache {
    /// `[turns, width]` values for each passage.
    entries: LruCache<Key, Box<[f32]>>,
    byte_count: usize,
    pub(crate) max_byte_count: usize,
    /// The turns of all cache misses so far.
    pub(crate) encoded_turn_count: usize,
}

impl MemoryCache {
    pub(super) fn new(max_byte_count: usize) -> Self {
        Self {
            entries: LruCache::unbounded(),
            byte_count: 0,
            max_byte_count,
            encoded_turn_count: 0,
        }
    }

    /// `[turns, width]` values for `passages`. `encode` gets each uncached passage once, and is not
    /// called if there is none.
    pub(crate) fn get_or_encode(
        &mut self,
        passages: &[Passage<'_>],
        encode: impl FnOnce(&[Passage<'_>]) -> Result<Vec<f32>>,
    ) -> Result<Vec<f32>> {
        let keys = Vec::from_iter(passages.iter().map(hash_passage));
        let (mut new_keys, mut new_passages) = (IndexSet::new(), Vec::new());
        for (key, passage) in keys.iter().zip(passages) {
            if !self.entries.contains(key) && new_keys.insert(key) {
                new_passages.push(passage.clone());
            }
        }
        if !new_passages.is_empty() {
            let values = encode(&new_passages)?;
            let turns = Segments::from_iter(new_passages.iter().map(Vec::len));
            let width = values.len() / turns.total();
            for (key, vectors) in new_keys.into_iter().zip(turns.split(&values, width)) {
                self.byte_count += count_entry_bytes(vectors);
                self.entries.put(*key, vectors.into());
            }
            self.encoded_turn_count += turns.total();
        }
        let mut values = Vec::new();
        for key in &keys {
            values.extend_from_slice(self.entries.get(key).expect("nothing is evicted yet"));
        }
        while self.byte_count > self.max_byte_count
            && let Some((_, vectors)) = self.entries.pop_lru()
        {
            self.byte_count -= count_entry_bytes(&vectors);
        }
        Ok(values)
    }
}

fn count_entry_bytes(vectors: &[f32]) -> usize {
    size_of_val(vectors) + ENTRY_OVERHEAD_BYTES
}

fn hash_passage(passage: &Passage<'_>) -> Key {
    let mut hasher = Sha256::new();
    update_hash(&mut hasher, passage);
    hasher.finalize().into()
}

/// Adds each turn's length and tokens to `hasher`.
pub(super) fn update_hash(hasher: &mut Sha256, passage: &Passage<'_>) {
    for text in passage {
        hasher.update(text.len().to_le_bytes());
        hasher.update(bytemuck::cast_slice(text));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Looks up texts of one token, whose vector is that token. Returns those that were encoded.
    fn list_misses(cache: &mut MemoryCache, tokens: &[u32]) -> Vec<u32> {
        let passages = Vec::from_iter(tokens.chunks(1).map(|text| vec![text]));
        let to_values = |tokens: &[u32]| Vec::from_iter(tokens.iter().map(|&token| token as f32));
        let mut misses = Vec::new();
        let values = cache.get_or_encode(&passages, |new_passages| {
            misses = new_passages.concat().concat();
            Ok(to_values(&misses))
        });
        assert_eq!(values.unwrap(), to_values(tokens));
        misses
    }

    #[test]
    fn the_least_recently_used_vector_is_evicted() {
        let cache = &mut MemoryCache::new(3 * count_entry_bytes(&[0.0]));
        assert_eq!(list_misses(cache, &[1, 2, 2, 3]), [1, 2, 3]);
        for token in 4..100 {
            assert_eq!(list_misses(cache, &[1, token]), [token]);
            assert_eq!(cache.entries.len(), 3);
        }
        assert_eq!(list_misses(cache, &[2, 98, 97, 1]), [2, 97]);
    }

    #[test]
    fn a_call_may_exceed_the_limit_and_leaves_the_cache_within_it() {
        let cache = &mut MemoryCache::new(2 * count_entry_bytes(&[0.0]));
        assert_eq!(list_misses(cache, &[1, 2, 3, 4, 1]), [1, 2, 3, 4]);
        assert_eq!(list_misses(cache, &[1, 2, 3, 4]), [2, 3]);
        assert_eq!(cache.byte_count, cache.max_byte_count);
    }

    #[test]
    fn the_boundaries_between_turns_are_part_of_the_key() {
        let (first, second): (Passage, Passage) = (vec![&[1, 2], &[3]], vec![&[1], &[2, 3]]);
        assert_ne!(hash_passage(&first), hash_passage(&second));
    }
}
