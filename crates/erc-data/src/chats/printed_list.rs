//! Lists that Python, NumPy or a JSON encoder printed into a cell.

/// The items of a list such as `['a', "b"]`, `['a' 'b']` or `[1, 2]`, with escapes left in place.
pub(super) fn parse_printed_list(cell: &str) -> Option<Vec<&str>> {
    let is_separator = |c: char| c == ',' || c.is_whitespace();
    let mut rest = cell.strip_prefix('[')?.strip_suffix(']')?;
    let mut items = Vec::new();
    loop {
        rest = rest.trim_start_matches(is_separator);
        match rest.chars().next() {
            None => return Some(items),
            Some(quote @ ('\'' | '"')) => {
                let mut is_escaped = false;
                let length = rest[1..].find(|c| {
                    let is_end = c == quote && !is_escaped;
                    is_escaped = c == '\\' && !is_escaped;
                    is_end
                })?;
                items.push(&rest[1..=length]);
                rest = &rest[length + 2..];
            }
            Some(_) => {
                let (item, tail) = rest.split_once(is_separator).unwrap_or((rest, ""));
                item.parse::<f64>().ok()?;
                items.push(item);
                rest = tail;
            }
        }
    }
}

/// Whether `cell` is a printed list of several messages, or of message objects.
pub(super) fn is_message_list(cell: &str) -> bool {
    let is_object_list =
        (cell.starts_with("[{'") || cell.starts_with("[{\"")) && cell.ends_with("}]");
    is_object_list
        || (cell.contains(['\'', '"'])
            && parse_printed_list(cell).is_some_and(|items| items.len() > 1))
}

/// The items of a printed list joined by commas, or else `cell` itself.
pub(super) fn join_items(cell: &str) -> std::borrow::Cow<'_, str> {
    parse_printed_list(cell).map_or(cell.into(), |items| items.join(",").into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lists_of_literals_are_joined() {
        for (cell, expected) in [
            ("['joy']", "joy"),
            ("[]", ""),
            (r#"['a\'b' "é", '']"#, r"a\'b,é,"),
            ("[4, 27]", "4,27"),
            ("[laughs]", "[laughs]"),
            ("['open]", "['open]"),
        ] {
            assert_eq!(join_items(cell), expected);
        }
    }
}
