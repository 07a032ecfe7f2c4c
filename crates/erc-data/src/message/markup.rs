//! Converts HTML to text, without the content of the elements that quote an earlier email.

use std::borrow::Cow;

use crate::chats::{parse_tag, strip_html};

/// An empty `>` line, which tells the quote rules that the text after it is new.
const QUOTE_PLACEHOLDER: &str = "<br>&gt;<br>";

pub(super) fn strip_markup(text: &str) -> Cow<'_, str> {
    if !text.contains('<') {
        return strip_html(text);
    }
    let stripped = strip_html(&replace_quote_elements(text)).into_owned();
    if stripped == text.trim() {
        text.into()
    } else {
        stripped.into()
    }
}

fn replace_quote_elements(html: &str) -> String {
    // ASCII lower-casing preserves byte offsets.
    let lowercase = html.to_ascii_lowercase();
    // Gmail puts inline answers inside its `gmail_quote` element, between the blockquotes.
    let last_blockquote = lowercase.rfind("<blockquote");
    let (mut output, mut offset) = (String::new(), 0);
    let (mut quote_name, mut depth) = ("", 0_usize);
    for (start, _) in lowercase.match_indices('<') {
        let Some((name, length)) = parse_tag(&lowercase[start..]) else {
            continue;
        };
        let tag = &lowercase[start..start + length];
        let is_closing = tag.starts_with("</");
        if depth > 0 && name == quote_name {
            depth = if is_closing { depth - 1 } else { depth + 1 };
            offset = start + length;
        } else if depth == 0 && !is_closing {
            let is_quote = name == "blockquote"
                || tag.contains("gmail_attr")
                || tag.contains("yahoo_quoted")
                || (tag.contains("gmail_quote") && last_blockquote < Some(start));
            if is_quote {
                output.extend([&html[offset..start], QUOTE_PLACEHOLDER]);
                (quote_name, depth) = (name, 1);
            }
        }
    }
    if depth == 0 {
        output.push_str(&html[offset..]);
    }
    output
}
