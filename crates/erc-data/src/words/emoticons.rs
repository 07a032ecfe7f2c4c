//! Emoticons and emoji.

/// Those that punctuation would break up or a word would absorb. "xD" is a word like any other.
const EMOTICONS: &[&str] = &[
    ":)", ":-)", ":(", ":-(", ":')", ":'(", ":’)", ":’(", ":D", ":-D", ":P", ":-P", ":p", ":-p",
    ":O", ":-O", ":o", ":-o", ":S", ":s", ":/", ":-/", ":|", ":-|", ";)", ";-)", ";(", ";D", ";P",
    ";p", "=)", "=(", "=D", "=/", "^^", "^_^", "-_-", ">_<", "><", "<3", "</3",
];

const ZERO_WIDTH_JOINER: char = '\u{200d}';
/// Makes an emoji of the character before it, as in "‼️".
const EMOJI_SELECTOR: char = '\u{fe0f}';

fn is_pictograph(c: char) -> bool {
    matches!(
        c,
        '\u{231a}'..='\u{23ff}'
            | '\u{2600}'..='\u{27bf}'
            | '\u{2b00}'..='\u{2bff}'
            | '\u{1f000}'..='\u{1faff}'
    )
}

/// Styles, the keycap, skin tones and the tags of regional flags.
fn is_modifier(c: char) -> bool {
    matches!(
        c,
        '\u{fe0e}' | EMOJI_SELECTOR | '\u{20e3}' | '\u{1f3fb}'..='\u{1f3ff}' | '\u{e0020}'..='\u{e007f}'
    )
}

fn is_regional_indicator(c: char) -> bool {
    ('\u{1f1e6}'..='\u{1f1ff}').contains(&c)
}

/// The length in bytes of the emoticon or emoji that `text` starts with.
pub(super) fn match_prefix(text: &str) -> Option<usize> {
    let rest = strip_emoticon(text).or_else(|| strip_emoji(text))?;
    Some(text.len() - rest.len())
}

/// `text` without the emoticons and emoji at its end.
pub(super) fn trim_end(mut text: &str) -> &str {
    loop {
        text =
            text.trim_end_matches(|c| is_pictograph(c) || is_modifier(c) || c == ZERO_WIDTH_JOINER);
        match EMOTICONS
            .iter()
            .find_map(|emoticon| text.strip_suffix(emoticon))
        {
            Some(shorter) => text = shorter,
            None => return text,
        }
    }
}

fn strip_emoticon(text: &str) -> Option<&str> {
    if !text.starts_with(|c: char| c.is_ascii_punctuation()) {
        return None;
    }
    let rest = EMOTICONS
        .iter()
        .find_map(|emoticon| text.strip_prefix(emoticon))?;
    // As in "objet:Départ", "https://", "<3€" and "<3,5".
    let continues = rest.starts_with(|c: char| c.is_alphanumeric() || "/€%'’".contains(c))
        || matches!(rest.as_bytes(), [b',' | b'.', b'0'..=b'9', ..]);
    let is_closed = text[..text.len() - rest.len()].ends_with([')', '^']);
    (is_closed || !continues).then_some(rest)
}

fn strip_emoji(text: &str) -> Option<&str> {
    if let Some(rest) = text.strip_prefix(is_regional_indicator) {
        return Some(rest.strip_prefix(is_regional_indicator).unwrap_or(rest));
    }
    let mut chars = text.chars();
    if !is_pictograph(chars.next()?) && !chars.as_str().starts_with(EMOJI_SELECTOR) {
        return None;
    }
    let mut rest = chars.as_str().trim_start_matches(is_modifier);
    while let Some(joined) = rest.strip_prefix(ZERO_WIDTH_JOINER) {
        let after = joined.strip_prefix(is_pictograph).unwrap_or(joined);
        rest = after.trim_start_matches(is_modifier);
    }
    Some(rest)
}

#[cfg(test)]
mod tests {
    use super::EMOTICONS;
    use crate::tokenise_words;
    use crate::words::tests::assert_tokens;

    #[test]
    fn emoticons_stay_whole_alone_or_after_a_word() {
        for &emoticon in EMOTICONS {
            assert_eq!(tokenise_words(emoticon), [emoticon]);
            assert_eq!(
                tokenise_words(&format!("merci{emoticon}!")),
                ["merci", emoticon, "!"]
            );
            assert_eq!(
                tokenise_words(&format!("merci.{emoticon}")),
                ["merci", ".", emoticon]
            );
        }
        assert_tokens(&[("xD, :))) ^^bon <3<3", "xD , :) ) ) ^^ bon <3 <3")]);
    }

    #[test]
    fn punctuation_before_a_word_or_number_is_no_emoticon() {
        assert_tokens(&[
            ("objet:Départ ok:s'il", "objet : Départ ok : s' il"),
            ("https://a.example", "https : //a.example"),
            ("<30 <3€ <3,5", "< 30 < 3 € < 3,5"),
            ("<b><i> note:(a)", "< b > < i > note : ( a )"),
        ]);
    }

    #[test]
    fn each_emoji_is_one_token() {
        for emoji in ["😡", "❤️", "👍🏽", "👩🏽\u{200d}💻", "🇫🇷", "1️⃣", "‼️"]
        {
            let text = format!("oui{emoji}{emoji}non");
            assert_eq!(tokenise_words(&text), ["oui", emoji, emoji, "non"]);
        }
        assert_tokens(&[("Merci.😊 Oui", "Merci . 😊 Oui")]);
    }
}
