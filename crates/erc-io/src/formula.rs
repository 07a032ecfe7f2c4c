//! Keeps a spreadsheet from running a CSV cell as a formula, in a way that reading undoes.
//!
//! Text that looks like a formula gets an apostrophe in front. So that text which already has one
//! there reads back too, an odd number of them grows by two. An even number is left alone, since
//! people type `''` for a double quote.

use std::borrow::Cow;

/// Escapes `text` so that no spreadsheet evaluates it. Numbers such as `-3` are unchanged.
pub fn escape_formula(text: &str) -> Cow<'_, str> {
    match count_escape_prefix(text) {
        Some(0) => format!("'{text}").into(),
        Some(count) if count % 2 == 1 => format!("''{text}").into(),
        _ => text.into(),
    }
}

/// The inverse of [`escape_formula`].
pub(crate) fn unescape_formula(cell: &str) -> &str {
    match count_escape_prefix(cell) {
        Some(1) => &cell[1..],
        Some(count) if count % 2 == 1 => &cell[2..],
        _ => cell,
    }
}

pub(crate) fn looks_like_formula(text: &str) -> bool {
    let is_number = || text.replacen(',', ".", 1).parse().is_ok_and(f64::is_finite);
    text.trim_start().starts_with(['=', '+', '-', '@']) && !is_number()
}

fn count_escape_prefix(text: &str) -> Option<usize> {
    let rest = text.trim_start_matches('\'');
    looks_like_formula(rest).then_some(text.len() - rest.len())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::generate_texts;

    #[test]
    fn only_formulas_are_escaped() {
        for (text, cell) in [
            ("- Je ne sais pas.", "'- Je ne sais pas."),
            ("=)", "'=)"),
            ("\t@x", "'\t@x"),
            ("+1 merci", "'+1 merci"),
            ("-inf", "'-inf"),
            ("'=)", "'''=)"),
        ] {
            assert_eq!(escape_formula(text), cell);
        }
        for text in ["-3", "+1.5", "-3,5", "'tis", "'-3", "''- Oui ?''", ""] {
            assert_eq!(escape_formula(text), text);
        }
    }

    #[test]
    fn escaping_round_trips() {
        for text in generate_texts(&["'", "'", "'", "=", "-", "3", " ", "a"]) {
            let cell = escape_formula(&text);
            assert!(!looks_like_formula(&cell), "{text:?}");
            assert_eq!(unescape_formula(&cell), text);
            assert_eq!(escape_formula(unescape_formula(&cell)), cell);
        }
    }
}
