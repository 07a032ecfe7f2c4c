//! Stutters, restarts and repeated vocatives. Every copy but the last is the artifact.

use super::scanner::Scanner;
use crate::Artifact;
use crate::entries::ListKind;
use crate::punctuation::{is_comma, is_dash, is_exclamation, is_hyphen, is_space};
use crate::words::{MAX_PHRASE_WORDS, Word};

/// A longer prefix of a word is more often a word itself, as in "part-party".
const MAX_FRAGMENT_LETTERS: usize = 3;

pub(super) fn mark_repetitions(scanner: &mut Scanner) {
    let mut index = 0;
    let mut run_start = None;
    while index < scanner.words.len() {
        if let Some(length) = match_repetition(scanner, index, run_start.is_some()) {
            run_start.get_or_insert(index);
            index += length;
        } else {
            if let Some(start) = run_start.take() {
                scanner.mark_range(Artifact::Repetition, start..index);
            }
            index += 1;
        }
    }
}

/// The number of words from `index` that the following words repeat. `in_run` is whether the
/// preceding words were repeated too.
fn match_repetition(scanner: &Scanner, index: usize, in_run: bool) -> Option<usize> {
    // "to" in "head-to-toe" and "in" in "check-in in May" belong to their compounds.
    if index > 0 && is_hyphen(scanner.words[index].before) && !in_run {
        return None;
    }
    let phrase = (1..=MAX_PHRASE_WORDS).find(|&length| {
        is_repeated(scanner, index, length) && is_disfluent(scanner, index, length, in_run)
    });
    phrase.or_else(|| is_fragment(scanner, index).then_some(1))
}

fn is_repeated(scanner: &Scanner, index: usize, length: usize) -> bool {
    let Some(both) = scanner.words.get(index..index + 2 * length) else {
        return false;
    };
    let (first, second) = both.split_at(length);
    first.iter().zip(second).all(|(a, b)| a.key == b.key)
        && first[1..]
            .iter()
            .chain(&second[1..])
            .all(|word| is_space(word.before))
        && scanner.is_unmarked(index..index + length)
}

/// A repetition is often grammatical ("I told you you could") or emphatic ("very, very").
fn is_disfluent(scanner: &Scanner, index: usize, length: usize, in_run: bool) -> bool {
    let next = index + length;
    let gap = scanner.words[next].before;
    if is_dash(gap) {
        return length > 1 || !is_doubled_name(scanner, index);
    }
    let is_delimited = in_run || scanner.starts_clause(index);
    let is_unfinished = |word| scanner.entries.contains(ListKind::Unfinished, word);
    let is_restart = is_unfinished(&scanner.words[next - 1]);
    let is_triple = in_run
        || (is_repeated(scanner, next, length) && scanner.words[next + length].before == gap);
    let is_vocative = length == 1
        && scanner.words[next].is_capitalised()
        && scanner.words[next].char_count() > 1
        && scanner.ends_clause(next + 1);
    if is_space(gap) {
        // Not "again and again and again", whose copies start with a word that can stand alone.
        let starts_unfinished = is_unfinished(&scanner.words[index]);
        (is_restart && starts_unfinished) || (is_delimited && is_triple && length == 1)
    } else if is_comma(gap) {
        is_delimited && (is_restart || is_triple || is_vocative)
    } else {
        let is_exclaimed = |word: &Word| word.is_capitalised() && is_exclamation(word.after);
        gap.trim() == "!"
            && is_delimited
            && is_vocative
            && scanner.words[index..=next].iter().all(is_exclaimed)
    }
}

/// Two capitals inside a clause, as in "a photo of Mei-Mei". "I-I" and "I'm-I'm" always have them.
fn is_doubled_name(scanner: &Scanner, index: usize) -> bool {
    let is_name = |word: &Word| {
        word.is_capitalised() && word.text.contains(char::is_lowercase) && !word.key.contains('\'')
    };
    !scanner.starts_clause(index) && scanner.words[index..index + 2].iter().all(is_name)
}

/// An interrupted prefix of the next word: "wh-what", "you-you're".
fn is_fragment(scanner: &Scanner, index: usize) -> bool {
    let Some([fragment, next_word]) = scanner.words.get(index..index + 2) else {
        return false;
    };
    let Some(rest) = next_word.key.strip_prefix(&fragment.key) else {
        return false;
    };
    // "a C-clamp" names its letter, whereas "C-come in" only starts a sentence.
    let is_letter_name =
        fragment.is_capitalised() && !next_word.is_capitalised() && !scanner.starts_clause(index);
    let is_syllable = fragment.char_count() <= MAX_FRAGMENT_LETTERS
        && !rest.is_empty()
        && is_hyphen(next_word.before)
        && !is_letter_name
        && !scanner.entries.contains(ListKind::Prefix, fragment);
    let is_contracted = rest.starts_with('\'') && is_dash(next_word.before);
    (is_syllable || is_contracted) && scanner.is_unmarked(index..index + 1) && !next_word.is_code
}
