//! Turns DailyDialog's pre-tokenised text ("I ’ m fine , thanks .") back into plain text.

use crate::normalise_text;

/// What follows an apostrophe inside a word, as in "I'm", "ma'am" and "o'clock".
const WORD_ENDINGS: [&str; 9] = ["s", "t", "m", "d", "ll", "re", "ve", "am", "clock"];

/// The side on which a token attaches to its neighbour without a space.
#[derive(Clone, Copy, PartialEq)]
enum Attachment {
    Neither,
    Left,
    Right,
    Both,
}

/// Normalises a message and removes the spaces around its punctuation. Idempotent.
pub(crate) fn detokenise(text: &str) -> String {
    let spaced = separate_sentences(&normalise_text(text));
    let tokens: Vec<&str> = spaced.split(' ').collect();
    let mut single_quotes_left = (0..tokens.len())
        .filter(|&i| tokens[i] == "'" && !is_inside_word(&tokens, i))
        .count();
    let (mut in_double_quotes, mut in_single_quotes) = (false, false);
    let mut plain = String::with_capacity(spaced.len());
    let mut before = Attachment::Right;
    for (i, &token) in tokens.iter().enumerate() {
        let previous = if i == 0 { "" } else { tokens[i - 1] };
        let next = tokens.get(i + 1).copied().unwrap_or_default();
        let attachment = match token {
            "'" if is_inside_word(&tokens, i) => Attachment::Both,
            "'" => {
                single_quotes_left -= 1;
                // With one quote too many to pair, "two weeks ' study" is a possessive.
                let after_plural = previous.ends_with('s') && !previous.ends_with("ss");
                let possessive = after_plural && single_quotes_left.is_multiple_of(2);
                toggle_quote(
                    &mut in_single_quotes,
                    i == 0 || (single_quotes_left > 0 && !possessive),
                )
            }
            "\"" => toggle_quote(&mut in_double_quotes, !next.is_empty()),
            "(" => Attachment::Right,
            "$" | "£" | "¥" | "#" if next.starts_with(|c: char| c.is_ascii_digit()) => {
                Attachment::Right
            }
            "/" => Attachment::Both,
            "-" if previous == "-" => Attachment::Left,
            _ if token.bytes().all(|byte| b".,!?;:)%".contains(&byte)) => Attachment::Left,
            _ => Attachment::Neither,
        };
        if matches!(before, Attachment::Neither | Attachment::Left)
            && matches!(attachment, Attachment::Neither | Attachment::Right)
        {
            plain.push(' ');
        }
        // The corpus nearly always has "I ’ Ve".
        let miscapitalised = token == "Ve" && previous == "'";
        plain.push_str(if miscapitalised { "ve" } else { token });
        before = attachment;
    }
    plain
}

fn toggle_quote(is_open: &mut bool, may_open: bool) -> Attachment {
    *is_open = !*is_open && may_open;
    if *is_open {
        Attachment::Right
    } else {
        Attachment::Left
    }
}

fn is_inside_word(tokens: &[&str], apostrophe: usize) -> bool {
    let ([.., previous], [_, next, ..]) = tokens.split_at(apostrophe) else {
        return false;
    };
    let ending = next
        .split(|c: char| !c.is_alphabetic())
        .next()
        .unwrap_or_default();
    *previous == "O"
        || WORD_ENDINGS
            .iter()
            .any(|known| known.eq_ignore_ascii_case(ending))
}

/// Restores the space in "I know.Maybe", but leaves "U.S.A" and "Ph.D" alone.
fn separate_sentences(text: &str) -> String {
    let mut spaced = String::with_capacity(text.len());
    let mut copied = 0;
    for (period, _) in text.match_indices('.') {
        let lacks_space = match text.as_bytes().split_at(period) {
            ([.., b'P', b'h'], [_, b'D', ..]) => false,
            (_, [_, b'A'..=b'Z', b'a'..=b'z', ..]) => true,
            ([.., a, b], [_, b'A'..=b'Z', ..]) => {
                a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric()
            }
            _ => false,
        };
        if lacks_space {
            spaced.push_str(&text[copied..=period]);
            spaced.push(' ');
            copied = period + 1;
        }
    }
    spaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{TEXT_PIECES, generate_texts};

    #[test]
    #[rustfmt::skip]
    fn spaces_around_punctuation_are_removed() {
        for (stored, plain) in [
            (" I ’ m fine , thanks . ", "I'm fine, thanks."),
            ("We ’ Ve met Ms.O ' Hara ' s cat !", "We've met Ms. O'Hara's cat!"),
            ("It broke.Then it fell.I saw . . .", "It broke. Then it fell. I saw..."),
            ("A Ph.D in the U.S.A ?", "A Ph.D in the U.S.A?"),
            ("Say “ hello ” ( twice ) .", "Say \"hello\" (twice)."),
            ("Press ' start ' for two days ' rest", "Press 'start' for two days' rest"),
            ("Only $ 4.50 , or 10 % and / or - - less", "Only $4.50, or 10% and/or -- less"),
            ("Two days ' rest , it says ' stop '", "Two days' rest, it says 'stop'"),
            ("", ""),
        ] {
            assert_eq!(detokenise(stored), plain);
        }
    }

    #[test]
    fn is_idempotent_and_normalised() {
        for text in generate_texts(TEXT_PIECES) {
            let once = detokenise(&text);
            assert_eq!(detokenise(&once), once, "{text:?}");
            assert_eq!(normalise_text(&once), once, "{text:?}");
        }
    }
}
