//! Word tokenisation in the manner of NLTK's `word_tokenize`, in one pass and without copying.
//!
//! French words, emoticons and emoji, which NLTK has no rules for, need no choice of language.

mod emoticons;
mod french;

/// Words whose period does not end a sentence. NLTK learns such a list from newspapers.
const ABBREVIATIONS: [&str; 14] = [
    "a.m", "co", "dr", "e.g", "i.e", "inc", "jr", "mr", "mrs", "ms", "p.m", "prof", "st", "u.s",
];

/// Endings that become tokens of their own. A word loses at most one of each group, in this order.
const CLITICS: [&[&str]; 3] = [&["'"], &["'s", "'m", "'d"], &["'ll", "'re", "'ve", "n't"]];

/// Contractions of two words, with the length of the first.
const CONTRACTIONS: [(&str, usize); 8] = [
    ("cannot", 3),
    ("d'ye", 1),
    ("gimme", 3),
    ("gonna", 3),
    ("gotta", 3),
    ("lemme", 3),
    ("more'n", 4),
    ("wanna", 3),
];

/// Splits a message into Penn Treebank tokens, keeping their case.
///
/// As in NLTK, a double quote becomes two backticks where it opens and two apostrophes where it
/// closes. Every other token is a slice of `text`.
///
/// ```
/// assert_eq!(erc_data::tokenise_words("I can't, Mr. Li."), ["I", "ca", "n't", ",", "Mr.", "Li", "."]);
/// assert_eq!(erc_data::tokenise_words("J'ai payé 11,5€ :("), ["J'", "ai", "payé", "11,5", "€", ":("]);
/// ```
pub fn tokenise_words(text: &str) -> Vec<&str> {
    let mut tokens = Vec::with_capacity(text.len() / 4 + 1);
    let mut chunks = text.split_whitespace().peekable();
    while let Some(chunk) = chunks.next() {
        let body = emoticons::trim_end(chunk)
            .trim_end_matches([']', ')', '}', '>', '"', '\'', '»', '”', '’']);
        match body.strip_suffix('.') {
            Some(word) if ends_sentence(word, chunks.peek().copied()) => {
                split_punctuation(word, true, &mut tokens);
                tokens.push(".");
                split_punctuation(&chunk[body.len()..], false, &mut tokens);
            }
            _ => split_punctuation(chunk, true, &mut tokens),
        }
    }
    tokens
}

/// Whether the period between `before` and the next chunk of text is a full stop.
fn ends_sentence(before: &str, next: Option<&str>) -> bool {
    if before.ends_with('.') {
        return false;
    }
    let Some(next) = next.and_then(|next| next.chars().next()) else {
        return true;
    };
    let word = before
        .rsplit(|c| is_punctuation(c) || c == '"')
        .next()
        .unwrap_or_default();
    let is_initial = word.chars().count() == 1 && word.starts_with(char::is_alphabetic);
    let is_number = word.starts_with(|c: char| c.is_ascii_digit())
        && word
            .bytes()
            .all(|byte| byte.is_ascii_digit() || b".,-".contains(&byte));
    let continues = next.is_lowercase() || ";:,.!?".contains(next);
    let keeps_period = ABBREVIATIONS
        .iter()
        .any(|known| known.eq_ignore_ascii_case(word))
        || (is_initial && (continues || next.is_uppercase()))
        || (is_number && continues);
    !keeps_period
}

/// Punctuation that is a token in any position.
#[rustfmt::skip]
fn is_punctuation(c: char) -> bool {
    matches!(
        c,
        ';' | '@' | '#' | '$' | '€' | '%' | '&' | '?' | '!' | '*' | '\u{2012}'..='\u{2015}'
            | '(' | ')' | '[' | ']' | '{' | '}' | '<' | '>'
            | '«' | '»' | '‹' | '›' | '“' | '”' | '‘' | '’' | '„'
    )
}

/// Splits text without spaces at its punctuation.
fn split_punctuation<'a>(chunk: &'a str, after_space: bool, tokens: &mut Vec<&'a str>) {
    let (mut word_start, mut offset) = (0, 0);
    while let Some(c) = chunk[offset..].chars().next() {
        let rest = &chunk[offset..];
        let length = emoticons::match_prefix(rest).unwrap_or_else(|| match rest.as_bytes() {
            [b'.', b'.', ..] => rest.len() - rest.trim_start_matches('.').len(),
            [b'-', b'-', ..] | [b'\'', b'\'', ..] | [b'`', b'`', ..] => 2,
            [b',' | b':', b'0'..=b'9', ..] => 0,
            [b',' | b':' | b'"' | b'`', ..] => 1,
            _ if c == '’'
                && french::is_french_apostrophe(&chunk[..offset], &rest[c.len_utf8()..]) =>
            {
                0
            }
            _ if is_punctuation(c) => c.len_utf8(),
            _ => 0,
        });
        if length == 0 {
            offset += c.len_utf8();
            continue;
        }
        split_clitics(&chunk[word_start..offset], tokens);
        let opens = (offset == 0 && after_space) || chunk[..offset].ends_with(['(', '[', '{', '<']);
        tokens.push(match &rest[..length] {
            "\"" | "''" if opens => "``",
            "\"" => "''",
            mark => mark,
        });
        offset += length;
        word_start = offset;
    }
    split_clitics(&chunk[word_start..], tokens);
}

fn split_clitics<'a>(word: &'a str, tokens: &mut Vec<&'a str>) {
    let mut stem = word;
    if let Some(quoted) = strip_opening_quote(word) {
        tokens.push("'");
        stem = quoted;
    }
    while let Some((elided, rest)) = french::split_elision(stem) {
        tokens.push(elided);
        stem = rest;
    }
    // Clitics are removed from the end, so each is inserted before the previous one.
    let first = tokens.len();
    if stem.contains('\'') {
        for group in CLITICS {
            if let Some((head, clitic)) = group.iter().find_map(|clitic| split_ending(stem, clitic))
            {
                tokens.insert(first, clitic);
                stem = head;
            }
        }
    }
    let contraction = CONTRACTIONS
        .iter()
        .find(|(contraction, _)| contraction.eq_ignore_ascii_case(stem));
    let endings = tokens.len() - first;
    if let Some(&(_, length)) = contraction {
        tokens.extend([&stem[..length], &stem[length..]]);
    } else if !stem.is_empty() {
        french::split_pronouns(stem, tokens);
    }
    tokens[first..].rotate_left(endings);
}

fn split_ending<'a>(word: &'a str, ending: &str) -> Option<(&'a str, &'a str)> {
    let (head, tail) = word.split_at_checked(word.len().checked_sub(ending.len())?)?;
    (!head.is_empty() && tail.eq_ignore_ascii_case(ending)).then_some((head, tail))
}

/// The word after a single quote, unless that quote begins a clitic.
fn strip_opening_quote(word: &str) -> Option<&str> {
    let quoted = word.strip_prefix('\'')?;
    let start = quoted.split(|c: char| !c.is_alphanumeric()).next()?;
    let is_clitic = ["re", "ve", "ll", "m", "t", "s", "d", "n"]
        .iter()
        .any(|clitic| clitic.eq_ignore_ascii_case(start));
    (!start.is_empty() && !is_clitic).then_some(quoted)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TEXT_PIECES, generate_texts};

    #[rustfmt::skip]
    const CHAT_PIECES: &[&str] = &[
        " ", "'", "’", "-", "-", ".", ":", ")", "^", "<", "3", "€", "l", "J", "Ç", "qu", "aujourd",
        "a", "é", "t", "on", "vous", "allez", "m'en", "😀", "🇫", "🏽", "\u{200d}", "\u{fe0f}",
    ];

    /// Each case is a text and its tokens with spaces between them.
    #[track_caller]
    pub(super) fn assert_tokens(cases: &[(&str, &str)]) {
        for (text, tokens) in cases {
            assert_eq!(tokenise_words(text), tokens.split(' ').collect::<Vec<_>>());
        }
    }

    #[test]
    fn agrees_with_nltk() {
        for line in include_str!("../tests/fixtures/nltk_words.jsonl").lines() {
            let (text, expected): (String, Vec<String>) = serde_json::from_str(line).unwrap();
            assert_eq!(tokenise_words(&text), expected);
        }
    }

    #[test]
    fn loses_nothing_but_spaces_and_the_form_of_quotes() {
        let strip_ignored =
            |text: &str| text.replace(|c: char| c.is_whitespace() || "\"'`".contains(c), "");
        for text in generate_texts(TEXT_PIECES).chain(generate_texts(CHAT_PIECES)) {
            let tokens = tokenise_words(&text);
            assert!(!tokens.contains(&""), "{text:?}");
            assert_eq!(strip_ignored(&tokens.concat()), strip_ignored(&text));
        }
    }

    /// In quadratic time this would take many minutes.
    #[test]
    fn long_runs_without_spaces_finish() {
        for piece in ["j'", "j’", "a’", "a", "-tu", "-on", ":)", "😀\u{200d}", "🇫"] {
            let text = format!("a{0}.{0}", piece.repeat(30_000));
            assert_eq!(tokenise_words(&text).concat(), text);
        }
    }
}
