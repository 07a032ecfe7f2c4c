//! Finds the lines that two corpora share, whatever their typography and turn boundaries.
//!
//! Conversations are compared as sequences of lower-case letters and digits. A *passage* is a
//! range of that sequence that is too long to occur in two corpora by chance.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use crate::corpus::list_key_characters;
use crate::{Conversation, Corpus};

/// Any range of this length is a passage. MELD and DailyDialog share up to 39 letters by chance.
const PASSAGE_LENGTH: usize = 40;
/// A shorter run of whole turns is a passage if it has one of these turn counts and lengths, or
/// more. Two turns of greetings share 31 letters by chance.
const SHORT_RUN_MINIMUMS: [(usize, usize); 2] = [(2, 32), (3, 24)];
/// A passage in more distinct conversations of one corpus is a template, such as an agent's greeting.
const MAX_CONVERSATIONS_PER_PASSAGE: u8 = 5;
/// Any large odd number serves as the base of the polynomial hash.
const HASH_BASE: u64 = 0x9e37_79b9_7f4a_7c15;

/// What a corpus shares with another.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Copies {
    /// Whether each conversation shares a passage.
    pub is_copied: Vec<bool>,
    /// The number of turns that have at least half of their letters in shared passages.
    pub turn_count: usize,
}

impl Copies {
    /// Finds the passages of `corpus` that also occur in `other`, in linear time.
    pub fn find(corpus: &Corpus, other: &Corpus) -> Self {
        let shared = find_shared_passages([corpus, other]);
        let mut copies = Self {
            is_copied: vec![false; corpus.conversations.len()],
            turn_count: 0,
        };
        if shared.is_empty() {
            return copies;
        }
        for (conversation, is_copied) in corpus.conversations.iter().zip(&mut copies.is_copied) {
            let text = HashedText::new(conversation);
            let mut is_shared = vec![false; text.count_letters()];
            for range in text.list_passages() {
                if shared.contains(&text.hash_range(&range)) {
                    is_shared[range].fill(true);
                    *is_copied = true;
                }
            }
            for turn in &text.turns {
                let shared_count = turn.clone().filter(|&index| is_shared[index]).count();
                copies.turn_count += usize::from(2 * shared_count >= turn.len());
            }
        }
        copies
    }

    /// The number of conversations that share a passage.
    pub fn count_conversations(&self) -> usize {
        self.is_copied
            .iter()
            .filter(|&&is_copied| is_copied)
            .count()
    }
}

/// The hashes of the passages that both `corpora` have, except for templates.
fn find_shared_passages(mut corpora: [&Corpus; 2]) -> HashSet<u64> {
    // Only the smaller corpus is indexed.
    corpora.sort_by_key(|corpus| corpus.turns().map(|turn| turn.text.len()).sum::<usize>());
    let mut conversation_counts = HashMap::<u64, [u8; 2]>::new();
    for (side, corpus) in corpora.into_iter().enumerate() {
        let mut seen = HashSet::new();
        let texts = corpus.conversations.iter().map(HashedText::new);
        for text in texts.filter(|text| seen.insert(text.prefix_hashes[text.count_letters()])) {
            let mut hashes =
                Vec::from_iter(text.list_passages().map(|range| text.hash_range(&range)));
            hashes.retain(|hash| side == 0 || conversation_counts.contains_key(hash));
            hashes.sort_unstable();
            hashes.dedup();
            for hash in hashes {
                let count = &mut conversation_counts.entry(hash).or_default()[side];
                *count = count.saturating_add(1);
            }
        }
    }
    let is_copy = |count: &u8| (1..=MAX_CONVERSATIONS_PER_PASSAGE).contains(count);
    conversation_counts.retain(|_, counts| counts.iter().all(is_copy));
    conversation_counts.into_keys().collect()
}

/// A conversation's letters, in a form that hashes any range without reading it.
struct HashedText {
    /// The hash of the first `index` letters, for each `index` from 0.
    prefix_hashes: Vec<u64>,
    /// The range of each turn that has a letter.
    turns: Vec<Range<usize>>,
}

impl HashedText {
    fn new(conversation: &Conversation) -> Self {
        let (mut prefix_hashes, mut turns, mut hash) = (vec![0], Vec::new(), 0_u64);
        for turn in &conversation.turns {
            let start = prefix_hashes.len() - 1;
            for letter in list_key_characters(&turn.text) {
                hash = hash.wrapping_mul(HASH_BASE).wrapping_add(letter.into());
                prefix_hashes.push(hash);
            }
            turns.push(start..prefix_hashes.len() - 1);
        }
        turns.retain(|turn| !turn.is_empty());
        Self {
            prefix_hashes,
            turns,
        }
    }

    fn count_letters(&self) -> usize {
        self.prefix_hashes.len() - 1
    }

    fn hash_range(&self, range: &Range<usize>) -> u64 {
        let shift = HASH_BASE.wrapping_pow(range.len() as u32);
        self.prefix_hashes[range.end]
            .wrapping_sub(self.prefix_hashes[range.start].wrapping_mul(shift))
    }

    fn list_passages(&self) -> impl Iterator<Item = Range<usize>> {
        let windows = (PASSAGE_LENGTH..=self.count_letters()).map(|end| end - PASSAGE_LENGTH..end);
        windows.chain((0..self.turns.len()).flat_map(|first| self.list_short_runs(first)))
    }

    /// The passages of whole turns that start at the turn `first`.
    fn list_short_runs(&self, first: usize) -> impl Iterator<Item = Range<usize>> {
        let start = self.turns[first].start;
        let runs = (1..).zip(self.turns[first..].iter().map(move |last| start..last.end));
        let is_passage = |(turn_count, run): &(usize, Range<usize>)| {
            (SHORT_RUN_MINIMUMS.iter())
                .any(|&(min_turns, min_length)| *turn_count >= min_turns && run.len() >= min_length)
        };
        (runs.take_while(|(_, run)| run.len() < PASSAGE_LENGTH))
            .filter(is_passage)
            .map(|(_, run)| run)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Turn;

    /// `|` separates the turns of each conversation.
    fn build_corpus(conversations: &[impl AsRef<str>]) -> Corpus {
        let build_turn = |text: &str| Turn {
            text: text.to_owned(),
            ..Turn::default()
        };
        let conversations = conversations.iter().map(|text| Conversation {
            turns: text.as_ref().split('|').map(build_turn).collect(),
            ..Conversation::default()
        });
        Corpus {
            conversations: conversations.collect(),
            ..Corpus::default()
        }
    }

    #[test]
    fn a_run_of_short_lines_is_a_copy_and_a_lone_one_is_not() {
        let other = build_corpus(&[
            "Hi.|Where's the van? I parked it here.|Towed.|Again?|Yes, at noon.|Bye.",
            "Oh, don't go!|I have to go.|No, no, no, no!",
            "Hi, nice to meet you.|Nice to meet you too.",
        ]);
        for (text, expected_count) in [
            ("Hi.", 0),
            ("Hi.|Towed.|Bye.", 0),
            ("Hi, nice to meet you.|Nice to meet you too.", 0),
            ("Oh, don't go!|I have to go.|No, no, no, no!", 3),
            // The typography and the turn boundaries differ.
            (
                "So.|WHERE’S the van ?|I parked it here…|Towed. Again?|Yes--at noon|Oh.",
                4,
            ),
        ] {
            let expected = Copies {
                is_copied: vec![false, expected_count > 0],
                turn_count: expected_count,
            };
            let corpus = build_corpus(&["👍|", text]);
            assert_eq!(Copies::find(&corpus, &other), expected, "{text}");
            let reverse_count = Copies::find(&other, &corpus).count_conversations();
            assert_eq!(reverse_count, usize::from(expected_count > 0), "{text}");
        }
    }

    #[test]
    fn a_template_is_not_a_copy_but_a_repeated_conversation_is() {
        let greeting = "Thank you for contacting us, how may I help you today?";
        let corpus = build_corpus(&[greeting]);
        let count_copies =
            |others: &[String]| Copies::find(&corpus, &build_corpus(others)).turn_count;
        let distinct = Vec::from_iter((0..6).map(|number| format!("{greeting}|Order {number}.")));
        assert_eq!(count_copies(&distinct[..5]), 1);
        assert_eq!(count_copies(&distinct), 0);
        assert_eq!(count_copies(&vec![distinct[0].clone(); 6]), 1);
    }
}
