//! Splits a text into words and the gaps between them.

use std::ops::Range;

/// The maximum word count of a repeated phrase.
pub(crate) const MAX_PHRASE_WORDS: usize = 4;

/// Letters and digits, with the apostrophes between them. A hyphen separates words.
pub(crate) struct Word<'a> {
    pub text: &'a str,
    pub range: Range<usize>,
    /// In lower case, with straight apostrophes.
    pub key: String,
    /// The key with each run of a letter collapsed to one, so that "ummm" matches "um".
    pub collapsed: String,
    /// The text between the previous word, or the start, and this one.
    pub before: &'a str,
    /// The text between this word and the next, or the end.
    pub after: &'a str,
    pub is_first: bool,
    pub is_last: bool,
    /// Whether it has a digit, or is part of an address, a path or a tag.
    pub is_code: bool,
}

impl Word<'_> {
    pub fn is_capitalised(&self) -> bool {
        self.text.starts_with(char::is_uppercase)
    }

    pub fn char_count(&self) -> usize {
        self.text.chars().count()
    }

    /// Whether a letter occurs three times in a row. Two are not enough: "good" is not "god".
    pub fn is_elongated(&self) -> bool {
        let skip_chars = |count| self.key.chars().skip(count);
        let mut triples = skip_chars(0).zip(skip_chars(1)).zip(skip_chars(2));
        triples.any(|((a, b), c)| a == b && b == c)
    }
}

pub(crate) fn split_words(text: &str) -> Vec<Word<'_>> {
    let mut words: Vec<Word> = Vec::new();
    let mut offset = 0;
    for chunk in text.split_inclusive(char::is_whitespace) {
        let in_address = is_address(chunk);
        for range in find_word_ranges(chunk) {
            let range = offset + range.start..offset + range.end;
            let before = &text[words.last().map_or(0, |last| last.range.end)..range.start];
            if let Some(previous) = words.last_mut() {
                (previous.after, previous.is_last) = (before, false);
            }
            let word_text = &text[range.clone()];
            let key = word_text.to_lowercase().replace('’', "'");
            words.push(Word {
                text: word_text,
                collapsed: collapse_repeats(&key),
                key,
                before,
                after: &text[range.end..],
                is_first: words.is_empty(),
                is_last: true,
                is_code: in_address || word_text.contains(char::is_numeric),
                range,
            });
        }
        offset += chunk.len();
    }
    words
}

fn find_word_ranges(chunk: &str) -> impl Iterator<Item = Range<usize>> {
    let mut characters = chunk.char_indices();
    std::iter::from_fn(move || {
        let (start, _) = characters.find(|&(_, c)| c.is_alphanumeric())?;
        let end = characters.find(|&(index, c)| match c {
            '\'' | '’' => !chunk[index + c.len_utf8()..].starts_with(char::is_alphanumeric),
            // Combining diacritical marks.
            '\u{300}'..='\u{36f}' => false,
            _ => !c.is_alphanumeric(),
        });
        Some(start..end.map_or(chunk.len(), |(index, _)| index))
    })
}

fn is_address(chunk: &str) -> bool {
    let has_domain = chunk.match_indices('.').any(|(index, _)| {
        chunk[..index].ends_with(char::is_alphanumeric)
            && chunk[index + 1..].starts_with(char::is_lowercase)
    });
    has_domain || chunk.contains(['@', '/', '\\', '_', '=', '#'])
}

fn collapse_repeats(key: &str) -> String {
    let mut previous = None;
    let is_new = |&c: &char| previous.replace(c) != Some(c);
    key.chars().filter(is_new).collect()
}
