//! The whitespace-separated words of a message, with their positions.

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    /// The byte offset in the message.
    pub start: usize,
    pub starts_line: bool,
    /// Whether it starts a line, or follows `.`, `!` or `?`.
    pub starts_sentence: bool,
}

impl Word<'_> {
    /// Whether a line may have started here before an export removed the line breaks.
    pub fn may_start_line(&self) -> bool {
        self.starts_sentence || !self.text.starts_with(char::is_lowercase)
    }
}

pub(super) fn split_words(text: &str) -> impl Iterator<Item = Word<'_>> {
    let mut previous_end = 0;
    text.split_whitespace().map(move |word| {
        let start = text.len() - text[previous_end..].trim_start().len();
        let starts_line = previous_end == 0 || text[previous_end..start].contains(['\n', '\r']);
        let starts_sentence = starts_line || text[..previous_end].ends_with(['.', '!', '?']);
        previous_end = start + word.len();
        Word {
            text: word,
            start,
            starts_line,
            starts_sentence,
        }
    })
}

/// At most the first `byte_count` bytes of `text`.
pub(super) fn truncate_text(text: &str, byte_count: usize) -> &str {
    &text[..text.floor_char_boundary(byte_count)]
}

/// Whether only blanks precede the first line break or the end of `rest`.
pub(super) fn is_line_end(rest: &str) -> bool {
    let rest = rest.trim_start_matches([' ', '\t', '\u{a0}']);
    rest.is_empty() || rest.starts_with(['\n', '\r'])
}
