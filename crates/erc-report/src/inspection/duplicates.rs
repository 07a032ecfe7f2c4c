//! Finds duplicate conversations, ignoring case and punctuation, and identical long messages.

use std::collections::HashSet;

use erc_data::{Conversation, Corpus};
use rayon::prelude::*;
use serde::Serialize;

/// A message of this length is unlikely to occur twice by chance.
const MIN_LONG_MESSAGE_BYTES: usize = 60;

/// The conversations that duplicate an earlier one.
#[derive(Default, Serialize)]
pub(super) struct Duplicates {
    pub conversations: usize,
    /// The line on which the first duplicate starts, if the source has line numbers.
    pub first_line: Option<usize>,
}

/// The data that `split` shares with the earlier split `from`.
#[derive(Serialize)]
pub(super) struct Leak {
    pub split: String,
    pub from: String,
    #[serde(flatten)]
    pub duplicates: Duplicates,
    pub long_messages: usize,
}

impl Duplicates {
    fn count(
        corpus: &Corpus,
        keys: &[String],
        mut is_duplicate: impl FnMut(usize) -> bool,
    ) -> Self {
        let mut duplicates = Self::default();
        for (index, chat) in corpus.conversations.iter().enumerate() {
            // A conversation of emoji alone has an empty key.
            if !keys[index].is_empty() && is_duplicate(index) {
                duplicates.conversations += 1;
                duplicates.first_line = duplicates
                    .first_line
                    .or(Some(chat.turns[0].line).filter(|&line| line > 0));
            }
        }
        duplicates
    }
}

fn list_long_messages(corpus: &Corpus) -> impl Iterator<Item = &str> {
    let turns = corpus.turns();
    turns
        .map(|turn| turn.text.as_str())
        .filter(|text| text.len() >= MIN_LONG_MESSAGE_BYTES)
}

/// The duplicates within each split, and the leaks from each split into each later one.
pub(super) fn find_duplicates(splits: &[(String, &Corpus)]) -> (Vec<Duplicates>, Vec<Leak>) {
    let compute_keys = |(_, corpus): &(String, &Corpus)| {
        corpus
            .conversations
            .par_iter()
            .map(Conversation::compute_duplicate_key)
            .collect()
    };
    let keys: Vec<Vec<String>> = splits.iter().map(compute_keys).collect();
    let (mut duplicates, mut leaks) = (Vec::new(), Vec::new());
    for (index, (from, corpus)) in splits.iter().enumerate() {
        let mut seen = HashSet::new();
        duplicates.push(Duplicates::count(corpus, &keys[index], |chat| {
            !seen.insert(&keys[index][chat])
        }));
        let list_later_splits = || splits.iter().zip(&keys).skip(index + 1);
        let messages: HashSet<&str> = list_later_splits()
            .next()
            .map(|_| list_long_messages(corpus).collect())
            .unwrap_or_default();
        leaks.extend(list_later_splits().map(|((split, corpus), keys)| {
            Leak {
                split: split.clone(),
                from: from.clone(),
                duplicates: Duplicates::count(corpus, keys, |chat| seen.contains(&keys[chat])),
                long_messages: list_long_messages(corpus)
                    .filter(|text| messages.contains(text))
                    .count(),
            }
        }));
    }
    (duplicates, leaks)
}
