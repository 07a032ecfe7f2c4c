//! Name matching that ignores case, accents and separators.

use unicode_normalization::UnicodeNormalization;
use unicode_normalization::char::is_combining_mark;

/// Lower-cases `name`, and removes its accents and word separators.
pub fn fold_name(name: &str) -> String {
    let is_separator = |c: char| c.is_whitespace() || "_-.'’°".contains(c);
    name.nfkd()
        .filter(|&c| !is_combining_mark(c) && !is_separator(c))
        .flat_map(char::to_lowercase)
        .collect()
}

/// Whether two names differ in letter case at most.
pub fn eq_ignore_case(a: &str, b: &str) -> bool {
    a.chars()
        .flat_map(char::to_lowercase)
        .eq(b.chars().flat_map(char::to_lowercase))
}

/// Returns the candidate that `name` is most likely a misspelling of: it has the same first letter,
/// and is one edit away, or two if the candidate has at least 8 characters.
pub fn find_closest<'a>(name: &str, candidates: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let measure_distance = |candidate: &str| {
        let candidate = candidate.to_lowercase();
        let length = candidate.chars().count();
        let max_distance = if length < 8 { 1 } else { 2 };
        // The length is checked first, since comparing takes 100 times the name's size.
        let is_comparable = name.chars().nth(length + max_distance).is_none()
            && name.chars().next() == candidate.chars().next();
        is_comparable
            .then(|| strsim::damerau_levenshtein(&name, &candidate))
            .filter(|&distance| distance <= max_distance)
    };
    let close = candidates
        .iter()
        .filter_map(|&candidate| Some((measure_distance(candidate)?, candidate)));
    close.min().map(|(_, candidate)| candidate)
}

/// Returns the indices of `name` in `names`, under the strictest comparison that matches.
pub fn find_columns(name: &str, names: &[String]) -> Vec<usize> {
    let eq_folded = |a: &str, b: &str| fold_name(a) == fold_name(b);
    let comparators: [fn(&str, &str) -> bool; 3] = [str::eq, eq_ignore_case, eq_folded];
    let mut matches = comparators.into_iter().map(|is_equal| {
        let is_match = |other: &str| !other.is_empty() && is_equal(other, name.trim());
        Vec::from_iter((0..names.len()).filter(|&index| is_match(&names[index])))
    });
    matches.find(|found| !found.is_empty()).unwrap_or_default()
}
