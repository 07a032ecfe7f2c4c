//! Keeps a bounded number of candidates from a stream of labelled conversations.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use erc_data::{Conversation, Turn, TurnIndex, compute_duplicate_key, normalise_text};
use sha2::{Digest, Sha256};

use super::MAX_SUGGESTIONS;
use super::selection::{Candidate, select_candidates};
use crate::labeller::support_set::SupportSet;

/// How many candidates a pool keeps when it shrinks, which it does at twice as many.
const CAPACITY: usize = 8192;

pub(super) struct CandidatePool {
    count: usize,
    label_counts: Vec<usize>,
    /// The texts that are labelled or were candidates. It takes about 16 bytes per distinct text.
    seen_hashes: HashSet<u64>,
    entries: Vec<PoolEntry>,
    conversation_count: usize,
}

struct PoolEntry {
    index: TurnIndex,
    text_hash: u64,
    vector: Vec<f32>,
    probabilities: Vec<f32>,
}

impl CandidatePool {
    pub(super) fn new(
        count: usize,
        label_count: usize,
        support: Option<&SupportSet>,
    ) -> Result<Self> {
        ensure!(
            (1..=MAX_SUGGESTIONS).contains(&count),
            "the number of suggestions is {count}, expected 1 to {MAX_SUGGESTIONS}"
        );
        let (mut label_counts, mut seen_hashes) = (vec![0; label_count], HashSet::new());
        if let Some(support) = support {
            ensure!(
                support.labels().len() == label_count,
                "the labeller was fitted to another support set"
            );
            for turn in support.corpus.turns() {
                let label = turn.label.as_ref();
                if let Some(label) = label.and_then(|name| support.labels.find_index(name)) {
                    label_counts[label] += 1;
                    seen_hashes.extend(hash_text(turn));
                }
            }
        }
        Ok(Self {
            count,
            label_counts,
            seen_hashes,
            entries: Vec::new(),
            conversation_count: 0,
        })
    }

    /// Adds the next conversation, with its `[turns, width]` and `[turns, labels]` values.
    pub(super) fn add_conversation(
        &mut self,
        conversation: &Conversation,
        vectors: &[f32],
        probabilities: &[f32],
        is_excluded: impl Fn(&Turn) -> bool,
    ) {
        let vectors = vectors.chunks(vectors.len() / conversation.turns.len());
        let rows = vectors.zip(probabilities.chunks(self.label_counts.len()));
        for (index, (turn, (vector, probabilities))) in
            conversation.turns.iter().zip(rows).enumerate()
        {
            if !is_excluded(turn)
                && let Some(text_hash) = hash_text(turn)
                && self.seen_hashes.insert(text_hash)
            {
                self.entries.push(PoolEntry {
                    index: TurnIndex {
                        conversation: self.conversation_count,
                        turn: index,
                    },
                    text_hash,
                    vector: vector.to_vec(),
                    probabilities: probabilities.to_vec(),
                });
            }
            if self.entries.len() >= 2 * CAPACITY {
                self.shrink_entries();
            }
        }
        self.conversation_count += 1;
    }

    /// Keeps each label's likeliest entries, in half of the capacity, and a uniform sample.
    fn shrink_entries(&mut self) {
        let (entries, label_count) = (&mut self.entries, self.label_counts.len());
        let mut likely_hashes = HashSet::new();
        for label in 0..label_count {
            entries.sort_by(|a, b| b.probabilities[label].total_cmp(&a.probabilities[label]));
            let likely = entries.iter().take(CAPACITY / 2 / label_count);
            likely_hashes.extend(likely.map(|entry| entry.text_hash));
        }
        entries.sort_by_key(|entry| (!likely_hashes.contains(&entry.text_hash), entry.text_hash));
        entries.truncate(CAPACITY);
    }

    pub(super) fn select_turns(mut self) -> Vec<TurnIndex> {
        self.entries.sort_by_key(|entry| entry.index);
        let candidates = Vec::from_iter(self.entries.iter().map(|entry| Candidate {
            vector: &entry.vector,
            probabilities: &entry.probabilities,
        }));
        let selected = select_candidates(&candidates, &self.label_counts, self.count);
        Vec::from_iter(selected.into_iter().map(|index| self.entries[index].index))
    }
}

/// Equal for texts that differ only in case, spacing and punctuation. `None` for an empty one.
fn hash_text(turn: &Turn) -> Option<u64> {
    let key = compute_duplicate_key([normalise_text(&turn.text).trim()].into_iter());
    let digest = Sha256::digest(&key);
    let bytes = digest.first_chunk().filter(|_| !key.is_empty());
    bytes.copied().map(u64::from_le_bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_stream_is_bounded_and_keeps_a_rare_label() {
        let mut pool = CandidatePool::new(2, 2, None).unwrap();
        for number in 0..3 * CAPACITY {
            let turn = Turn {
                text: number.to_string(),
                ..Turn::default()
            };
            let conversation = Conversation {
                turns: vec![turn],
                ..Conversation::default()
            };
            let rare = if number == 7 { 0.7 } else { 0.0 };
            pool.add_conversation(&conversation, &[rare], &[1.0 - rare, rare], |_| false);
            assert!(pool.entries.len() < 2 * CAPACITY);
        }
        let selected = pool.select_turns();
        assert!(selected.iter().any(|index| index.conversation == 7));
    }
}
