//! Splits plain text into sentences.

use std::iter::repeat_n;
use std::ops::RangeInclusive;

use itertools::Itertools;
use unicode_segmentation::UnicodeSegmentation;

use super::phrases::ABBREVIATIONS;

const MAX_SENTENCE_WORDS: usize = 60;
const PIECE_WORDS: usize = 30;
/// The lengths of a line plus the next word at which mail clients wrap.
const WRAP_COLUMNS: RangeInclusive<usize> = 64..=100;
/// The length from which a line continues on a next line that starts in lower case.
const MIN_WRAPPED_LENGTH: usize = 40;
/// After a full stop, the segmenter takes quadratic time in a run of brackets or quotes.
const MAX_SYMBOL_RUN: usize = 16;

pub(super) fn split_sentences(text: &str) -> Vec<String> {
    let mut sentences: Vec<String> = Vec::new();
    let mut has_content = false;
    for paragraph in join_wrapped_lines(text) {
        let masked = mask_false_boundaries(&paragraph);
        for (start, sentence) in masked.split_sentence_bound_indices() {
            for piece in split_long_sentence(&paragraph[start..start + sentence.len()]) {
                let is_fragment = !piece.contains(|c: char| c.is_alphabetic() || is_emoji(c));
                match sentences.last_mut() {
                    Some(last) if is_fragment || !has_content => last.extend([" ", &piece]),
                    _ => sentences.push(piece),
                }
                has_content |= !is_fragment;
            }
        }
    }
    sentences
}

/// The non-blank lines with single spaces, where a hard-wrapped paragraph is one line.
fn join_wrapped_lines(text: &str) -> Vec<String> {
    let mut paragraphs: Vec<String> = Vec::new();
    let mut previous = "";
    for line in text
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(str::trim)
    {
        let spaced = line.split_whitespace().join(" ");
        match paragraphs.last_mut() {
            _ if line.is_empty() => {}
            Some(last) if is_wrapped(previous, line) => last.extend([" ", &spaced]),
            _ => paragraphs.push(spaced),
        }
        previous = line;
    }
    paragraphs
}

fn is_wrapped(line: &str, next_line: &str) -> bool {
    let length = line.chars().count();
    let next_word = next_line.split_whitespace().next().unwrap_or_default();
    let is_list_item = next_word.starts_with(['-', '*', '•'])
        || (next_word.len() < 4
            && next_word.starts_with(char::is_numeric)
            && next_word.ends_with(['.', ')']));
    (length >= MIN_WRAPPED_LENGTH && next_word.starts_with(char::is_lowercase))
        || (!is_list_item && WRAP_COLUMNS.contains(&(length + 1 + next_word.chars().count())))
}

/// A copy with the same byte offsets, and letters for the punctuation that ends no sentence.
fn mask_false_boundaries(paragraph: &str) -> String {
    let mut masked = String::with_capacity(paragraph.len());
    for word in paragraph.split_inclusive(' ') {
        let is_abbreviation = ABBREVIATIONS.strip_prefix(word) == Some(" ");
        let is_url = word.contains("://");
        let mut run_length = 0;
        for (index, character) in word.char_indices() {
            run_length = if character.is_alphanumeric() {
                0
            } else {
                run_length + 1
            };
            let is_masked = match character {
                ' ' => false,
                '.' | '!' | '?' => is_abbreviation || (is_url && index + 2 < word.len()),
                _ => run_length > MAX_SYMBOL_RUN,
            };
            if is_masked {
                masked.extend(repeat_n('x', character.len_utf8()));
            } else {
                masked.push(character);
            }
        }
    }
    masked
}

fn split_long_sentence(sentence: &str) -> Vec<String> {
    let words = Vec::from_iter(sentence.split_whitespace());
    let piece_count = match words.len() {
        0..=MAX_SENTENCE_WORDS => words.len().min(1),
        word_count => (word_count + PIECE_WORDS / 2) / PIECE_WORDS,
    };
    let get_start = |index: usize| index * words.len() / piece_count;
    (0..piece_count)
        .map(|index| words[get_start(index)..get_start(index + 1)].join(" "))
        .collect()
}

fn is_emoji(character: char) -> bool {
    matches!(
        character,
        '\u{2300}'..='\u{23ff}' | '\u{2600}'..='\u{27bf}' | '\u{2b00}'..='\u{2bff}' | '\u{1f000}'..='\u{1faff}'
    )
}
