//! Finds the quoted parts of an email.

use std::ops::Range;

use super::phrases::{
    DATE_HEADERS, DATE_PREPOSITIONS, FORWARD_INTRODUCTIONS, PhraseSet, QUOTE_TITLES,
    RECIPIENT_HEADERS, SENDER_HEADERS, SENT_HEADERS, SUBJECT_HEADERS, VERBS_AFTER_AUTHOR,
    VERBS_BEFORE_AUTHOR, WEEKDAY_ABBREVIATIONS,
};
use super::words::{Word, is_line_end, split_words, truncate_text};

const MAX_ATTRIBUTION_BYTES: usize = 250;
const MAX_HEADER_BLOCK_BYTES: usize = 500;

/// The ascending byte ranges of `>` lines, their attributions, and an unmarked quote at the end.
pub(super) fn find_quotes(text: &str) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for word in split_words(text).filter(Word::may_start_line) {
        let previous_end = ranges.last().map(|range| range.end);
        if previous_end.is_some_and(|end| word.start < end) {
            continue;
        }
        let rest = &text[word.start..];
        let length = if word.starts_line && rest.starts_with('>') {
            let follows_quote = previous_end.is_some_and(|end| is_blank(&text[end..word.start]));
            measure_quoted_line(rest, follows_quote)
        } else if let Some(length) = measure_attribution(rest, word.starts_line) {
            // On one line, the end of a `>` quote is unknown.
            let quote = &rest[length..];
            let is_marked = is_line_end(quote) && quote.trim_start().starts_with('>');
            Some(if is_marked { length } else { rest.len() })
        } else {
            // Headers at the very start are the message's own.
            (is_separator(rest) || (word.start > 0 && is_header_block(rest))).then_some(rest.len())
        };
        ranges.extend(length.map(|length| word.start..word.start + length));
    }
    ranges
}

/// Reads from the end, where the text between two quotes first differs from whitespace.
fn is_blank(text: &str) -> bool {
    text.trim_end().is_empty()
}

/// The length of the first line of `text`, unless its `>` is an emoticon or "more than".
fn measure_quoted_line(text: &str, follows_quote: bool) -> Option<usize> {
    let (line, rest) = text.split_at(text.find(['\n', '\r']).unwrap_or(text.len()));
    let content = line.trim_start_matches('>');
    let is_emoticon = content.starts_with([':', '_', '.', '<', '=', ';', '(']);
    let is_comparison =
        (content.trim_start()).starts_with(|c: char| c.is_numeric() || "$€£".contains(c));
    let is_in_block = follows_quote || rest.trim_start().starts_with('>');
    (!is_emoticon && (!is_comparison || is_in_block)).then_some(line.len())
}

/// The text after "On" if a date follows it.
fn strip_date_preposition(text: &str) -> Option<&str> {
    let date = DATE_PREPOSITIONS.strip_prefix(text)?;
    let mut words = truncate_text(date, 40).split_whitespace().take(3);
    (words.any(|word| word.starts_with(char::is_numeric))).then_some(date)
}

/// The length of "On DATE, NAME wrote:" at the start of `text`.
fn measure_attribution(text: &str, starts_line: bool) -> Option<usize> {
    let date = strip_date_preposition(text)?;
    let window = truncate_text(date, MAX_ATTRIBUTION_BYTES);
    let (author, length) = find_author(window)?;
    let (header, quote) = date.split_at(length);
    let has_time = (header.as_bytes().windows(3))
        .any(|bytes| matches!(bytes, [b'0'..=b'9', b':', b'0'..=b'9']));
    let is_whole_line = starts_line && is_line_end(quote);
    let has_name = !author.starts_with(char::is_lowercase) || author.contains('@');
    let has_client_format =
        has_time || header.contains('@') || WEEKDAY_ABBREVIATIONS.is_prefix_of(header.trim_start());
    // A writer's own "On 3 May you wrote: ..." has at most one of these three properties.
    let evidence = [is_whole_line, has_name, has_client_format];
    let is_attribution = quote.trim_start().starts_with('>')
        || evidence.into_iter().filter(|&is_met| is_met).count() > 1;
    is_attribution.then_some(text.len() - quote.len())
}

/// The word of the author's name that is next to the verb, and the offset after the final colon.
fn find_author(header: &str) -> Option<(&str, usize)> {
    let mut previous = "";
    for word in split_words(header) {
        let rest = &header[word.start..];
        if let Some(quote) = strip_label(&VERBS_AFTER_AUTHOR, rest) {
            return Some((previous, header.len() - quote.len()));
        }
        if let Some(author) = VERBS_BEFORE_AUTHOR.strip_prefix(rest) {
            let (name, quote) = author.split_once(':')?;
            return Some((name.split_whitespace().next()?, header.len() - quote.len()));
        }
        // The words so far are the writer's, and the attribution may start here.
        let is_restart =
            word.text.starts_with(char::is_uppercase) && strip_date_preposition(rest).is_some();
        if is_restart || word.text.ends_with(['!', '?']) {
            return None;
        }
        previous = word.text;
    }
    None
}

/// The rest of `text` after one of `labels` and a colon.
fn strip_label<'a>(labels: &PhraseSet, text: &'a str) -> Option<&'a str> {
    let rest = labels.strip_prefix(text)?;
    (rest.trim_start_matches([' ', '\u{a0}', '\u{202f}'])).strip_prefix(':')
}

/// Whether `text` starts with a line such as "-----Original Message-----".
fn is_separator(text: &str) -> bool {
    let window = truncate_text(text, MAX_ATTRIBUTION_BYTES);
    let title = window.trim_start_matches(['-', '_', '#', '=']);
    let has_rule = window.len() - title.len() > 1;
    let title = title.trim_start();
    FORWARD_INTRODUCTIONS.is_prefix_of(text)
        || (has_rule && (QUOTE_TITLES.is_prefix_of(title) || is_header_block(title)))
}

/// Whether `text` starts with Outlook's headers. "From: Paris To: Rome Date: 3 May" does not.
fn is_header_block(text: &str) -> bool {
    let window = truncate_text(text, MAX_HEADER_BLOCK_BYTES);
    let has_header = |names: &PhraseSet| {
        split_words(window).any(|word| strip_label(names, &window[word.start..]).is_some())
    };
    strip_label(&SENDER_HEADERS, window).is_some()
        && if has_header(&SENT_HEADERS) {
            has_header(&RECIPIENT_HEADERS) || has_header(&SUBJECT_HEADERS)
        } else {
            has_header(&DATE_HEADERS) && has_header(&SUBJECT_HEADERS)
        }
}
