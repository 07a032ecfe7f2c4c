//! Decides which words of a text are artifacts.

mod fillers;
mod interjections;
mod repetitions;
mod scanner;

use crate::entries::EntryIndex;
use crate::words::Word;
pub(crate) use scanner::Match;
use scanner::Scanner;

/// The artifacts among `words`, in order.
pub(crate) fn apply_rules(entries: &EntryIndex, words: &[Word]) -> Vec<Match> {
    let mut scanner = Scanner::new(entries, words);
    // The first rule that matches a word takes precedence, so "uh, uh" is not a repetition.
    fillers::mark_fillers(&mut scanner);
    interjections::mark_interjections(&mut scanner);
    repetitions::mark_repetitions(&mut scanner);
    scanner.matches.sort_by_key(|(_, range)| range.start);
    scanner.matches
}
