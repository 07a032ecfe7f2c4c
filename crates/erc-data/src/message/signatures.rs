//! Finds the signatures and legal disclaimers of an email.

use std::ops::Range;

use super::phrases::{
    ABBREVIATIONS, CLIENT_INTRODUCTIONS, CLIENTS, DISCLAIMER_SUBJECTS, FIRST_PERSON_WORDS,
    INFORMAL_SIGN_OFFS, LEGAL_TERMS, NAME_PARTICLES, POSTSCRIPTS, PRINT_NOTICES, PROSE_WORDS,
    SIGN_OFFS,
};
use super::words::{Word, is_line_end, split_words, truncate_text};

/// A longer line or sentence is not a part of a signature.
const MAX_SEGMENT_BYTES: usize = 300;

/// The ascending byte ranges of signatures and disclaimers.
pub(super) fn find_signatures(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    // A signature follows a message, and "Saludos" as the first word is a greeting.
    for word in split_words(text).skip(1).filter(Word::may_start_line) {
        if ranges.last().is_some_and(|range| word.start < range.end) {
            continue;
        }
        let rest = &text[word.start..];
        let is_delimiter = word.starts_line && rest.strip_prefix("-- ").is_some_and(is_line_end);
        let remainder = if is_delimiter || is_disclaimer(rest) {
            Some(skip_to_postscript(rest))
        } else {
            strip_sign_off(rest, word).map(skip_signature_segments)
        };
        ranges.extend(remainder.map(|remainder| word.start..text.len() - remainder.len()));
    }
    ranges
}

fn skip_to_postscript(text: &str) -> &str {
    let postscript = split_words(text)
        .find(|word| word.may_start_line() && POSTSCRIPTS.is_prefix_of(&text[word.start..]));
    postscript.map_or("", |word| &text[word.start..])
}

/// Whether `text` starts with a confidentiality notice, or a request not to print the email.
fn is_disclaimer(text: &str) -> bool {
    if !DISCLAIMER_SUBJECTS.is_prefix_of(text) {
        return PRINT_NOTICES.is_prefix_of(text);
    }
    let window = truncate_text(text, MAX_SEGMENT_BYTES);
    let end = window.find(['.', '!', '?']).unwrap_or(window.len());
    let (sentence, rest) = window.split_at(end);
    !rest.starts_with(['!', '?'])
        && LEGAL_TERMS.count_matches(sentence) > 0
        && LEGAL_TERMS.count_matches(window) > 1
        && FIRST_PERSON_WORDS.count_matches(sentence) == 0
        && !sentence.contains(" I ")
}

/// The rest of `text` after the first line or sentence of a signature that starts at `word`.
fn strip_sign_off<'a>(text: &'a str, word: Word) -> Option<&'a str> {
    // Within a sentence, one word without a comma is prose, as in "I AM SINCERELY DISAPPOINTED".
    let sign_off = SIGN_OFFS.strip_prefix(text).filter(|rest| {
        word.starts_sentence
            || word.text.ends_with(',')
            || text.len() - rest.len() > word.text.len()
    });
    if let Some(rest) = sign_off.or_else(|| strip_client(text)) {
        let name = rest.strip_prefix([',', '.']).unwrap_or(rest);
        return match is_line_end(name) {
            true => Some(name),
            false => strip_signature_segment(name),
        };
    }
    let is_dashes = word.text == "--";
    let rest = match is_dashes {
        true => &text[word.text.len()..],
        false => INFORMAL_SIGN_OFFS.strip_prefix(text)?,
    };
    let remainder = strip_signature_segment(rest)?;
    // Within a line, `--` is usually a dash, so contact details must follow it.
    let has_contact = || rest[..rest.len() - remainder.len()].contains(['@', '|', '+']);
    let is_whole_line = word.starts_line && is_line_end(rest);
    (is_whole_line || (is_dashes && has_contact())).then_some(remainder)
}

/// The rest of `text` after a phrase such as "Sent from my iPhone".
fn strip_client(text: &str) -> Option<&str> {
    let client = CLIENT_INTRODUCTIONS.strip_prefix(text)?;
    CLIENTS.strip_prefix(client.strip_prefix(' ')?)
}

fn skip_signature_segments(mut text: &str) -> &str {
    while let Some(rest) = strip_signature_segment(text) {
        text = rest;
    }
    text
}

/// The rest of `text` after its first line or sentence, if that is a name, a title or an address.
fn strip_signature_segment(text: &str) -> Option<&str> {
    let text = text.trim_start();
    let window = truncate_text(text, MAX_SEGMENT_BYTES);
    let mut previous = "";
    let next_segment = split_words(window).find(|word| {
        let rest = &text[word.start..];
        let follows_abbreviation = previous.len() < 3 || ABBREVIATIONS.is_prefix_of(previous);
        previous = word.text;
        (word.start > 0 && (word.starts_line || (word.starts_sentence && !follows_abbreviation)))
            || POSTSCRIPTS.is_prefix_of(rest)
            || is_disclaimer(rest)
            || (word.start > 0 && strip_client(rest).is_some())
    });
    let length = next_segment.map_or(text.len(), |word| word.start);
    let is_signature =
        (1..=MAX_SEGMENT_BYTES).contains(&length) && !is_prose(text[..length].trim_end());
    is_signature.then(|| &text[length..])
}

/// Names, titles and addresses have mostly capitalised words, and no pronoun or exclamation.
fn is_prose(segment: &str) -> bool {
    let (mut capitalised_count, mut lowercase_count, mut uppercase_count) = (0, 0, 0);
    for word in segment.split_whitespace() {
        let letters = word.trim_end_matches([',', '.', ':', ';']);
        let is_contact = letters.contains(['@', '.', '/']);
        if word.ends_with(['!', '?']) || (!is_contact && PROSE_WORDS.is_prefix_of(word)) {
            return true;
        }
        if is_contact || NAME_PARTICLES.is_prefix_of(word) || letters == "iOS" {
            continue;
        }
        if word.starts_with(char::is_lowercase) {
            lowercase_count += 1;
        } else if letters.len() > 1 && letters.chars().all(char::is_uppercase) {
            uppercase_count += 1;
        } else if word.starts_with(char::is_uppercase) {
            capitalised_count += 1;
        }
    }
    // "Terrible service." is a sentence, and "Responsable achats" is a title.
    let is_tie = lowercase_count == capitalised_count && lowercase_count > 0;
    let is_shouted = uppercase_count > 2 && capitalised_count == 0;
    let is_emoticon = !segment.contains(char::is_alphanumeric) && !segment.starts_with(['-', '_']);
    lowercase_count > capitalised_count
        || (is_tie && segment.ends_with('.'))
        || is_shouted
        || is_emoticon
}
