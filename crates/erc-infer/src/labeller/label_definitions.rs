//! Labels that are given by name, and the syntax of `--labels`.

use anyhow::{Result, bail, ensure};
use erc_data::{Emotion, canonicalise_label, is_background};

/// A longer comma-separated item is prose, and not a label's name.
const MAX_NAME_WORDS: usize = 3;

/// A label that needs no labelled example.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelDefinition {
    /// As the output spells it.
    pub name: String,
    /// What it means. It may be empty.
    pub description: String,
}

/// Parses the values of `--labels`, each a comma-separated list of `NAME` or `NAME=DESCRIPTION`.
///
/// A description continues past a comma that prose follows, or up to its closing quote if it is
/// quoted. Where an item could be either a label or part of a description, it is an error.
pub fn parse_label_definitions(values: &[String]) -> Result<Vec<LabelDefinition>> {
    let mut definitions = Vec::new();
    for value in values {
        let items = split_items(value);
        // `--labels 'a=x, y' --labels b` gives each flag one label.
        let is_single_label = values.len() > 1
            && items[0].contains('=')
            && !items[1..].iter().any(|item| item.contains('='));
        let mut items = &items[..];
        while let [first, rest @ ..] = items {
            let (name, description) = first.split_once('=').unwrap_or((first, ""));
            let mut description = description.to_owned();
            items = rest;
            if let Some(unquoted) = strip_quotes(&description) {
                description = unquoted.to_owned();
            } else if first.contains('=') {
                let count = count_description_items(first, rest, is_single_label)?;
                description = [&[&*description], &rest[..count]].concat().join(",");
                items = &rest[count..];
            }
            ensure!(
                !name.trim().is_empty(),
                "--labels has an item without a name; write NAME or NAME=DESCRIPTION between \
                 commas, and quote a value that has spaces"
            );
            definitions.push(LabelDefinition {
                name: name.trim().to_owned(),
                description: description.trim().to_owned(),
            });
        }
    }
    Ok(definitions)
}

/// Splits `value` at its commas, except those in a quoted description or between two digits of one.
fn split_items(value: &str) -> Vec<&str> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (index, _) in value.match_indices(',') {
        let is_digit = |character: char| character.is_ascii_digit();
        let is_inside = value[start..index]
            .split_once('=')
            .is_some_and(|(_, description)| {
                let (description, rest) = (description.trim(), &value[index + 1..]);
                let is_open_quote = |quote| description.starts_with(quote) && rest.contains(quote);
                (strip_quotes(description).is_none() && ['"', '\''].into_iter().any(is_open_quote))
                    || (description.ends_with(is_digit) && is_digit_group(rest))
            });
        if !is_inside {
            items.push(&value[start..index]);
            start = index + 1;
        }
    }
    items.push(&value[start..]);
    items
}

/// Whether `text` starts with the three digits that follow a thousands separator.
fn is_digit_group(text: &str) -> bool {
    text.bytes().take_while(u8::is_ascii_digit).count() == 3
}

fn strip_quotes(description: &str) -> Option<&str> {
    let strip_quote = |quote| description.trim().strip_prefix(quote)?.strip_suffix(quote);
    ['"', '\''].into_iter().find_map(strip_quote)
}

/// How many of the items in `rest` continue the description that the item `first` starts.
fn count_description_items(first: &str, rest: &[&str], is_single_label: bool) -> Result<usize> {
    let count_words = |item: &str| {
        let name = item.split('=').next().unwrap_or(item);
        name.split_whitespace().count()
    };
    // Prose has a space after a comma.
    let is_spaced = |item: &&&str| item.starts_with(char::is_whitespace) && !item.contains('=');
    let count = rest.iter().take_while(is_spaced).count();
    let is_label_like = |item: &&str| {
        let is_known = |name: String| is_background(&name) || Emotion::from_label(&name).is_some();
        count_words(item) <= 1 || canonicalise_label(item).is_some_and(is_known)
    };
    let last_spaced = rest[..count].last().filter(|_| !is_single_label);
    let is_unclear = |item: &&&str| is_single_label || count_words(item) > MAX_NAME_WORDS;
    let ambiguous = last_spaced.filter(|item| is_label_like(item));
    if let Some(item) = ambiguous.or(rest.get(count).filter(is_unclear)) {
        let name = first.split('=').next().unwrap_or(first).trim();
        bail!(
            "--labels: `{}` could be a label or part of the description of `{name}`; give each \
             label a --labels of its own, or quote the description, as in \
             --labels '{name}=\"first, second\"'",
            item.trim()
        );
    }
    Ok(count)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_values(values: &[&str]) -> Result<String> {
        let values = Vec::from_iter(values.iter().map(|&value| value.to_owned()));
        let definitions = parse_label_definitions(&values)?.into_iter();
        let items = definitions.map(|label| format!("{}[{}]", label.name, label.description));
        Ok(items.collect())
    }

    #[test]
    fn commas_separate_labels_except_in_prose_and_quotes() {
        for (values, expected) in [
            (&["anger, joy,no emotion"][..], "anger[]joy[]no emotion[]"),
            (&["a,b=is rude,c", "d"], "a[]b[is rude]c[]d[]"),
            (&["a=is rude,no emotion"], "a[is rude]no emotion[]"),
            (&["a=is rude, b=is kind"], "a[is rude]b[is kind]"),
            (&["a=rude, loud, or cold,b"], "a[rude, loud, or cold]b[]"),
            (&["a=rage, fury", "b"], "a[rage, fury]b[]"),
            (&["a=\"x,y=z\", b"], "a[x,y=z]b[]"),
            (&["a='it's x, y',b='z'"], "a[it's x, y]b[z]"),
            (&["a=over 1,000 euros,b"], "a[over 1,000 euros]b[]"),
            (&["1=level 1,2=level 2"], "1[level 1]2[level 2]"),
        ] {
            assert_eq!(parse_values(values).unwrap(), expected);
        }
    }

    #[test]
    fn ambiguous_and_nameless_items_are_errors() {
        for (values, expected) in [
            (&["a=is rude, joy, fear"][..], "`fear` could be a label"),
            (&["a=is rude, no emotion"], "`no emotion` could be a label"),
            (&["a=rude,loud", "b"], "`loud` could be a label"),
            (&["a=is rude,or else very loud"], "description of `a`"),
            (&["anger,"], "without a name"),
            (&["=is rude"], "without a name"),
        ] {
            let error = parse_values(values).unwrap_err().to_string();
            assert!(error.contains(expected), "{values:?}: {error}");
        }
    }
}
