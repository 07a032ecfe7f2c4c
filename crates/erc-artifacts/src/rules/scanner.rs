//! Tracks which words of a text the rules have matched.

use std::ops::Range;

use crate::Artifact;
use crate::entries::{EntryIndex, ListKind};
use crate::punctuation::{is_clause_break, is_hyphen};
use crate::words::Word;

/// An artifact, and the index range of its words.
pub(crate) type Match = (Artifact, Range<usize>);

/// The state that the rules share while they scan one text.
pub(super) struct Scanner<'a> {
    pub entries: &'a EntryIndex,
    pub words: &'a [Word<'a>],
    /// For each word, whether it is protected or is already part of an artifact.
    marked: Vec<bool>,
    pub matches: Vec<Match>,
}

impl<'a> Scanner<'a> {
    pub fn new(entries: &'a EntryIndex, words: &'a [Word<'a>]) -> Self {
        let mut scanner = Self {
            entries,
            words,
            marked: words.iter().map(|word| word.is_code).collect(),
            matches: Vec::new(),
        };
        scanner.protect_exceptions();
        scanner
    }

    fn protect_exceptions(&mut self) {
        for index in 0..self.words.len() {
            let rest = &self.words[index..];
            if let Some(length) = self.entries.match_longest(ListKind::Keep, rest) {
                self.marked[index..index + length].fill(true);
            }
        }
        for compound in self.find_compounds() {
            let parts = &self.words[compound.clone()];
            let is_spelt_out = parts.iter().all(|part| part.char_count() == 1)
                && parts.iter().any(|part| part.key != parts[0].key);
            if is_spelt_out {
                self.marked[compound].fill(true);
            }
        }
    }

    /// The runs of words that hyphens join. Most are a single word.
    pub fn find_compounds(&self) -> Vec<Range<usize>> {
        let mut end = 0;
        let compounds = self.words.chunk_by(|word, _| is_hyphen(word.after));
        compounds
            .map(|parts| {
                end += parts.len();
                end - parts.len()..end
            })
            .collect()
    }

    /// The end of the longest entry of `list` that starts at `index`, if its words are unmarked.
    pub fn match_entry(&self, list: ListKind, index: usize) -> Option<usize> {
        let end = index + self.entries.match_longest(list, &self.words[index..])?;
        self.is_unmarked(index..end).then_some(end)
    }

    pub fn is_unmarked(&self, range: Range<usize>) -> bool {
        !self.marked[range].contains(&true)
    }

    pub fn starts_clause(&self, index: usize) -> bool {
        index == 0 || is_clause_break(self.words[index].before)
    }

    /// Whether the word before `end` is the last of its clause.
    pub fn ends_clause(&self, end: usize) -> bool {
        end == self.words.len() || is_clause_break(self.words[end].before)
    }

    pub fn mark_range(&mut self, kind: Artifact, range: Range<usize>) {
        self.marked[range.clone()].fill(true);
        self.matches.push((kind, range));
    }
}
