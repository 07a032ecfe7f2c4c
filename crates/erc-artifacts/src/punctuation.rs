//! Predicates on the gap between two words.

/// Whether a character only separates words, unlike a quote, a bracket or an emoji.
pub(crate) fn is_separator(c: char) -> bool {
    c.is_whitespace() || ",;:.!?…-–—".contains(c)
}

/// Only spaces, on one line.
pub(crate) fn is_space(gap: &str) -> bool {
    gap.chars().all(|c| c.is_whitespace() && c != '\n')
}

pub(crate) fn is_comma(gap: &str) -> bool {
    gap.trim() == "," && !gap.contains('\n')
}

/// A hyphen with no space, as inside a compound.
pub(crate) fn is_hyphen(gap: &str) -> bool {
    gap == "-"
}

/// A dash directly after an interrupted word: "I-I", "I- I", "I--I".
pub(crate) fn is_dash(gap: &str) -> bool {
    matches!(gap.trim_end_matches(' '), "-" | "--" | "–" | "—")
}

/// Whether the words on either side can belong to one phrase.
pub(crate) fn is_phrase_gap(gap: &str) -> bool {
    is_space(gap) || is_comma(gap) || is_hyphen(gap)
}

/// Whether the words on either side are in different clauses.
pub(crate) fn is_clause_break(gap: &str) -> bool {
    !is_space(gap) && !is_hyphen(gap)
}

pub(crate) fn is_exclamation(gap: &str) -> bool {
    gap.trim_start().starts_with('!')
}

pub(crate) fn is_ellipsis(gap: &str) -> bool {
    gap.contains("..") || gap.contains('…')
}

/// An ellipsis does not count: the sentence may continue after it.
pub(crate) fn ends_sentence(gap: &str) -> bool {
    gap.contains(['!', '?', '\n']) || gap.matches('.').count() == 1
}
