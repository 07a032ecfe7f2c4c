//! Suggestions for misspelt names.

use std::borrow::Borrow;

/// Edit distance takes quadratic time, so only this many characters are compared.
const MAX_COMPARED_CHARS: usize = 100;
/// A longer list of valid names would obscure the suggestion.
const MAX_LISTED_NAMES: usize = 24;

/// Returns the valid name with the smallest edit distance from `actual`, ignoring case.
pub(super) fn find_nearest<'a>(
    actual: &str,
    valid: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let candidates = valid.into_iter().filter(|name| *name != actual);
    candidates.min_by_key(|name| compute_distance(actual, name))
}

/// Whether `actual` could be a typo of `expected`.
pub(super) fn is_typo(actual: &str, expected: &str) -> bool {
    compute_distance(actual, expected) <= expected.len().div_ceil(3)
}

/// Returns the remedy for the unknown name `actual`: the nearest valid name, then all of them.
pub(super) fn suggest_name(actual: &str, valid: &[impl Borrow<str>]) -> String {
    match find_nearest(actual, valid.iter().map(Borrow::borrow)) {
        None => "remove it".to_owned(),
        Some(name) if !(2..=MAX_LISTED_NAMES).contains(&valid.len()) => {
            format!("did you mean `{name}`?")
        }
        Some(name) => format!("did you mean `{name}`? (valid here: {})", valid.join(", ")),
    }
}

fn compute_distance(a: &str, b: &str) -> usize {
    let truncate =
        |name: &str| String::from_iter(name.chars().take(MAX_COMPARED_CHARS)).to_lowercase();
    strsim::damerau_levenshtein(&truncate(a), &truncate(b))
}
