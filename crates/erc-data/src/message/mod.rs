//! Extracts what the writer of a chat message or an email wrote now.
//!
//! Every rule also works on an email that was flattened to one line, and keeps ambiguous text.
//! A rule reads a bounded window after each word, so the time is linear.

mod markup;
mod phrases;
mod quotes;
mod sentences;
mod signatures;
#[cfg(test)]
mod tests;
mod words;

use std::borrow::Cow;
use std::ops::Range;

/// Removes HTML markup, quoted replies, signatures and legal disclaimers.
///
/// Returns `text` itself if it has none of them, or nothing else.
pub fn extract_body(text: &str) -> Cow<'_, str> {
    find_body(text).unwrap_or(text.into())
}

/// The sentences of [`extract_body`], with single spaces. There is always at least one: if the
/// removal leaves nothing, it is `text` itself.
///
/// ```
/// let email = "It broke. I am furious! Regards, Jane Smith";
/// assert_eq!(erc_data::extract_sentences(email), ["It broke.", "I am furious!"]);
/// ```
pub fn extract_sentences(text: &str) -> Vec<String> {
    match find_body(text) {
        Some(body) => sentences::split_sentences(&body),
        None => vec![text.to_owned()],
    }
}

/// `None` if the body is blank.
fn find_body(text: &str) -> Option<Cow<'_, str>> {
    let mut body = markup::strip_markup(text);
    for find_ranges in [quotes::find_quotes, signatures::find_signatures] {
        let ranges = find_ranges(&body);
        if !ranges.is_empty() {
            body = remove_ranges(&body, &ranges).into();
        }
    }
    (!body.trim().is_empty()).then_some(body)
}

/// Joins the text around the ascending, disjoint byte `ranges` with blank lines.
fn remove_ranges(text: &str, ranges: &[Range<usize>]) -> String {
    let (mut parts, mut offset) = (Vec::new(), 0);
    for range in ranges {
        parts.push(text[offset..range.start].trim());
        offset = range.end;
    }
    parts.push(text[offset..].trim());
    parts.retain(|part| !part.is_empty());
    parts.join("\n\n")
}
