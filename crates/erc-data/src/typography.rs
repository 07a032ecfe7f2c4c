//! One spelling for quotes, dashes and spaces, so that corpora differ in their words alone.

use encoding_rs::WINDOWS_1252;
use serde::{Deserialize, Serialize};
use unicode_normalization::UnicodeNormalization;

/// Whether messages are normalised on loading.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Typography {
    /// Passed through [`normalise_text`]. DailyDialog is also detokenised.
    #[default]
    Normalised,
    /// As in the file, with each message trimmed.
    Raw,
}

/// Unicode NFKC with ASCII quotes and dashes, single spaces and no invisible characters.
///
/// Applying it twice changes nothing more.
pub fn normalise_text(text: &str) -> String {
    let plain = if text.bytes().all(|byte| (b' '..=b'~').contains(&byte)) {
        text
    } else {
        // Before NFKC, which would break up ´ and ″, and after, since it produces more such marks.
        &simplify_punctuation(simplify_punctuation(text.chars().map(repair_latin1)).nfkc())
    };
    plain.split_whitespace().collect::<Vec<_>>().join(" ")
}

/// Windows-1252 punctuation that was once read as Latin-1 survives as control characters.
fn repair_latin1(c: char) -> char {
    if !('\u{80}'..='\u{9f}').contains(&c) {
        return c;
    }
    let byte = [c as u8];
    let (decoded, _) = WINDOWS_1252.decode_without_bom_handling(&byte);
    decoded.chars().next().unwrap_or(c)
}

fn simplify_punctuation(text: impl Iterator<Item = char>) -> String {
    let mut plain = String::new();
    for c in text {
        match c {
            '‘' | '’' | '‚' | '‛' | '′' | '´' | 'ʼ' => plain.push('\''),
            '“' | '”' | '„' | '‟' | '″' | '«' | '»' => plain.push('"'),
            '\u{2010}'..='\u{2013}' | '\u{2212}' => plain.push('-'),
            '—' | '―' => plain.push_str("--"),
            '。' => plain.push('.'),
            '、' => plain.push(','),
            // Soft hyphens, zero-width spaces and direction marks. Joiners stay: emoji need them.
            '\u{ad}' | '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2060}' | '\u{feff}' => {}
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            _ if c.is_whitespace() => plain.push(' '),
            _ if c.is_control() => {}
            _ => plain.push(c),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TEXT_PIECES, generate_texts};

    #[test]
    fn punctuation_becomes_ascii() {
        for (text, plain) in [
            ("  two\u{a0} words\r\n", "two words"),
            ("“It’s fine…”", "\"It's fine...\""),
            ("It\u{92}s \u{93}fine\u{94}\u{85}", "It's \"fine\"..."),
            ("I´m 5–6 days late—again", "I'm 5-6 days late--again"),
            ("cafe\u{301} ｏｋ？", "café ok?"),
            ("\u{feff}re\u{ad}fund\u{7f}", "refund"),
            ("👩\u{200d}💻 Vraiment ?", "👩\u{200d}💻 Vraiment ?"),
        ] {
            assert_eq!(normalise_text(text), plain);
        }
    }

    #[test]
    fn is_idempotent() {
        for text in generate_texts(TEXT_PIECES) {
            let once = normalise_text(&text);
            assert_eq!(normalise_text(&once), once, "{text:?}");
        }
    }
}
