//! The entries of the word lists, and how they match a text.

use std::collections::{BTreeMap, BTreeSet};
use std::iter::zip;

use crate::punctuation::is_phrase_gap;
use crate::words::Word;

/// The word list that an entry belongs to, which determines how the rules treat it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum ListKind {
    /// A filler in any position.
    Filler,
    /// A filler only between two commas.
    Aside,
    /// An interjection when punctuation delimits it.
    Interjection,
    /// An interjection when it is a sentence of its own, or is delimited in an exclamatory one.
    Cry,
    /// An interjection only directly before an exclamation mark.
    Exclamation,
    /// Never an artifact.
    Keep,
    /// Forms hyphenated words, so it is not a stuttered syllable.
    Prefix,
    /// Must be followed by another word.
    Unfinished,
    /// Is followed by a comma.
    Opener,
    /// Governs the words after it, so no comma follows it within a sentence.
    Governor,
    /// Usually starts a clause.
    ClauseStart,
    /// Starts a clause that a comma separates from the main one.
    Subordinator,
}

impl ListKind {
    pub const NAMES: [(&str, Self); 12] = [
        ("filler", Self::Filler),
        ("aside", Self::Aside),
        ("interjection", Self::Interjection),
        ("cry", Self::Cry),
        ("exclamation", Self::Exclamation),
        ("keep", Self::Keep),
        ("prefix", Self::Prefix),
        ("unfinished", Self::Unfinished),
        ("opener", Self::Opener),
        ("governor", Self::Governor),
        ("clause", Self::ClauseStart),
        ("subordinator", Self::Subordinator),
    ];

    /// Whether its entries are only ever compared with single words. Those lists come last.
    pub fn is_single_word(self) -> bool {
        self >= Self::Prefix
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct EntryWord {
    /// The separator before this word, without spaces.
    separator: String,
    key: String,
    collapsed: String,
}

impl EntryWord {
    fn matches(&self, word: &Word, list: ListKind) -> bool {
        let is_elongation = || self.collapsed == word.collapsed && word.is_elongated();
        // "that that" is grammar and "that-that" a stutter, whereas "oh, my" is "oh my".
        (self.key == word.key || is_elongation())
            && (list != ListKind::Keep || [word.before.trim(), START].contains(&&*self.separator))
    }

    fn to_canonical_text(&self) -> String {
        let separator = match self.separator.as_str() {
            START => "",
            "" => " ",
            "," => ", ",
            other => other,
        };
        format!("{separator}{}", self.key)
    }
}

/// The separator of an entry's first word.
const START: &str = "^";

/// Every list's entries, keyed by the collapsed form of their first word.
#[derive(Clone, Debug, Default)]
pub(crate) struct EntryIndex(BTreeMap<String, BTreeSet<(ListKind, Vec<EntryWord>)>>);

impl EntryIndex {
    /// `phrase` has at least one word.
    pub fn insert(&mut self, list: ListKind, phrase: &[Word]) {
        let parts = phrase.iter().map(|word| EntryWord {
            separator: if word.is_first {
                START
            } else {
                word.before.trim()
            }
            .to_owned(),
            key: word.key.clone(),
            collapsed: word.collapsed.clone(),
        });
        let bucket = self.0.entry(phrase[0].collapsed.clone()).or_default();
        bucket.insert((list, parts.collect()));
    }

    /// The number of words in the longest entry of `list` that `words` start with.
    pub fn match_longest(&self, list: ListKind, words: &[Word]) -> Option<usize> {
        let bucket = self.0.get(&words.first()?.collapsed)?;
        let matching = bucket.iter().filter(|(entry_list, parts)| {
            *entry_list == list
                && parts.len() <= words.len()
                && zip(parts, words).all(|(part, word)| part.matches(word, list))
                && words[1..parts.len()]
                    .iter()
                    .all(|word| is_phrase_gap(word.before))
        });
        matching.map(|(_, parts)| parts.len()).max()
    }

    pub fn contains(&self, list: ListKind, word: &Word) -> bool {
        self.match_longest(list, std::slice::from_ref(word))
            .is_some()
    }

    /// The entries of a list in canonical spelling, sorted.
    pub fn format_entries(&self, list: ListKind) -> BTreeSet<String> {
        let entries = self.0.values().flatten();
        entries
            .filter(|(entry_list, _)| *entry_list == list)
            .map(|(_, parts)| parts.iter().map(EntryWord::to_canonical_text).collect())
            .collect()
    }
}
