//! Extracts the text of a message that was exported as HTML.

use std::borrow::Cow;

use html_escape::decode_html_entities;

use super::aliases::contains_alias;

/// Only known elements are markup, so that `<3`, `<smile>` and `<ann@example.org>` stay.
const INLINE_ELEMENTS: &str = "a abbr b big cite code del em font i ins kbd label mark o:p s small \
    span strike strong sub sup time tt u wbr";
const BLOCK_ELEMENTS: &str = "article blockquote body br caption center col colgroup dd div dl dt \
    figcaption figure footer h1 h2 h3 h4 h5 h6 header hr html img li link meta ol p pre section \
    table tbody td tfoot th thead tr ul !doctype ?xml";
/// Elements whose content is not displayed.
const HIDDEN_ELEMENTS: &str = "head script style";

/// Removes tags and comments, and decodes entities. A block element becomes a line break.
pub(crate) fn strip_html(message: &str) -> Cow<'_, str> {
    if !message.contains('<') {
        return decode_html_entities(message);
    }
    // ASCII lower-casing preserves byte offsets.
    let lowercase = message.to_ascii_lowercase();
    let (mut text, mut offset) = (String::new(), 0);
    // After one failed search for a terminator there is no other, which keeps the time linear.
    let mut is_unterminated = false;
    while let Some(start) = message[offset..].find('<').map(|index| offset + index) {
        text.push_str(&message[offset..start]);
        let rest = &lowercase[start..];
        let mut find_end = |terminator: &str| {
            let index = (!is_unterminated).then(|| rest.find(terminator)).flatten();
            is_unterminated = index.is_none();
            index.map(|index| index + terminator.len())
        };
        let length = match parse_tag(rest) {
            _ if rest.starts_with("<!--") => find_end("-->"),
            Some((name, length)) if contains_alias(HIDDEN_ELEMENTS, name) => {
                let is_opening = !rest.starts_with("</");
                let end = is_opening.then(|| find_end(&format!("</{name}>")));
                end.flatten().or(Some(length))
            }
            Some((name, length)) if contains_alias(INLINE_ELEMENTS, name) => Some(length),
            Some((name, length)) if contains_alias(BLOCK_ELEMENTS, name) => {
                if !text.ends_with('\n') {
                    text.push('\n');
                }
                Some(length)
            }
            _ => None,
        };
        if length.is_none() {
            text.push('<');
        }
        offset = start + length.unwrap_or(1);
    }
    text.push_str(&message[offset..]);
    decode_html_entities(&text).trim().to_owned().into()
}

/// The element name and the byte length of the tag at the start of `text`.
pub(crate) fn parse_tag(text: &str) -> Option<(&str, usize)> {
    let end = 1 + text[1..].find(['<', '>'])?;
    let content = text[1..end].trim_start_matches('/').trim_end_matches('/');
    let (name, attributes) = content
        .split_once(char::is_whitespace)
        .unwrap_or((content, ""));
    // Words without `=` are prose, as in `a <b and c> d`.
    let is_tag = attributes.trim().is_empty() || attributes.contains('=') || name == "!doctype";
    (is_tag && text[end..].starts_with('>')).then_some((name, end + 1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::generate_texts;

    #[test]
    fn markup_is_removed_and_prose_is_kept() {
        for (html, expected) in [
            ("<P>It <b>leak</b>s!</P>", "It leaks!"),
            ("one<br/>two<p class=\"a\">three</p>", "one\ntwo\nthree"),
            ("<style>p {}</style><!-- <p> -->caf&eacute;", "café"),
            ("it&#39;s &lt;b&gt; &amp;", "it's <b> &"),
        ] {
            assert_eq!(strip_html(html), expected);
        }
        for prose in ["I <3 R&D", "a <b and c> d", "<smile> >_<", "<!-- hi"] {
            assert_eq!(strip_html(prose), prose);
        }
    }

    #[test]
    fn random_markup_never_grows() {
        let pieces = "<|>|/|p|style|<!--|-->|&|#|;|é| |=|1".split('|');
        for text in generate_texts(&Vec::from_iter(pieces)) {
            assert!(strip_html(&text).len() <= text.len(), "{text}");
        }
    }
}
