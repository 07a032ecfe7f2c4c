//! Hesitations: "uh" anywhere, and "like" between commas.

use std::ops::Range;

use super::scanner::Scanner;
use crate::Artifact;
use crate::entries::ListKind;
use crate::punctuation::{is_comma, is_hyphen, is_space};

pub(super) fn mark_fillers(scanner: &mut Scanner) {
    let mut words = scanner.words.iter();
    let is_all_caps = !words.any(|word| word.text.contains(char::is_lowercase));
    // An entry counts only from the start of a compound to the end of one: "er" is in "do-er".
    for Range { start, .. } in scanner.find_compounds() {
        let hesitation = match_hesitation(scanner, start)
            .filter(|&end| !is_content_word(scanner, start..end, is_all_caps));
        if let Some(end) = hesitation.or_else(|| match_aside(scanner, start)) {
            scanner.mark_range(Artifact::Filler, start..end);
        }
    }
}

/// Follows hyphens, as in "um-uh".
fn match_hesitation(scanner: &Scanner, start: usize) -> Option<usize> {
    let mut end = scanner.match_entry(ListKind::Filler, start)?;
    while end < scanner.words.len() && is_hyphen(scanner.words[end].before) {
        end = scanner.match_entry(ListKind::Filler, end)?;
    }
    Some(end)
}

/// "the ER", "5 um" and "nice, eh?" are not hesitations.
fn is_content_word(scanner: &Scanner, range: Range<usize>, is_all_caps: bool) -> bool {
    let (first, last) = (&scanner.words[range.start], &scanner.words[range.end - 1]);
    let is_acronym = !is_all_caps && !first.text.contains(char::is_lowercase);
    let previous = scanner.words[..range.start].last();
    let is_unit = is_space(first.before)
        && previous.is_some_and(|word| word.text.ends_with(char::is_numeric));
    is_acronym || is_unit || last.after.trim_start().starts_with('?')
}

fn match_aside(scanner: &Scanner, start: usize) -> Option<usize> {
    let end = scanner.match_entry(ListKind::Aside, start)?;
    let last = &scanner.words[end - 1];
    // With a capital, the French "ben" is a name.
    let is_aside =
        is_comma(scanner.words[start].before) && is_comma(last.after) && !last.is_capitalised();
    is_aside.then_some(end)
}
