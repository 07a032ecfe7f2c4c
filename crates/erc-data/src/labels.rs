//! How labels are spelt, and which ones mean "no emotion".

use std::collections::HashMap;
use std::sync::LazyLock;

use anyhow::{Result, ensure};
use erc_io::fold_name;

use crate::limits::MAX_LABEL_LENGTH;
use crate::normalise_text;

/// What R, pandas, spreadsheets and databases write for a missing value.
const MISSING: [&str; 6] = ["", "na", "n/a", "#n/a", "nan", "null"];

/// The first lines of `label_synonyms.txt`, "neutral" and "no emotion", are background.
const BACKGROUND_GROUP_COUNT: usize = 2;

static SYNONYM_LINES: LazyLock<Vec<&str>> = LazyLock::new(|| {
    let lines = include_str!("label_synonyms.txt").lines();
    lines.filter(|line| !line.starts_with('#')).collect()
});

/// Maps each folded name in `label_synonyms.txt` to the index of its line.
static SYNONYM_GROUPS: LazyLock<HashMap<String, usize>> = LazyLock::new(|| {
    let groups = SYNONYM_LINES.iter().enumerate();
    groups
        .flat_map(|(group, line)| line.split(", ").map(move |name| (fold_name(name), group)))
        .collect()
});

/// Removes terminal escape sequences, control characters and bidirectional overrides.
pub fn strip_escape_codes(text: &str) -> String {
    let (mut stripped, mut characters) = (String::new(), text.chars().peekable());
    while let Some(character) = characters.next() {
        match character {
            '\u{1b}' => match characters.next_if(|c| "[]PX^_()".contains(*c)) {
                // A control sequence ends at its final byte, and a character set has only that.
                Some('[' | '(' | ')') => _ = characters.find(|c| ('@'..='~').contains(c)),
                // A control string ends at BEL, or at ESC and a backslash.
                Some(_) => _ = characters.find(|c| matches!(c, '\u{7}' | '\\')),
                None => {}
            },
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {}
            _ if !character.is_control() => stripped.push(character),
            _ if character.is_whitespace() => stripped.push(' '),
            _ => {}
        }
    }
    stripped
}

/// The label in `cell` as it is printed: in its own case, trimmed, and without escape codes.
pub fn format_label(cell: &str) -> String {
    strip_zero_fraction(strip_escape_codes(cell).trim()).to_owned()
}

/// pandas writes the integers of a column that has a missing value as `1.0`.
fn strip_zero_fraction(label: &str) -> &str {
    match label.split_once('.') {
        Some((integer, fraction))
            if integer.parse::<i64>().is_ok()
                && !fraction.is_empty()
                && fraction.bytes().all(|digit| digit == b'0') =>
        {
            integer
        }
        _ => label,
    }
}

/// The one spelling of a label: trimmed, in lower case, with `_` between words.
///
/// Sentence punctuation after a word goes, so `joy.` is `joy`, while `:)`, `?` and `1.5` stay.
/// `1.0` is `1`, and escape codes are removed.
/// `None` means unlabelled: an empty cell, or a missing-value mark such as `NA`.
pub fn canonicalise_label(cell: &str) -> Option<String> {
    // Without ESC, a C1 control is Windows-1252 punctuation, which `normalise_text` repairs.
    let without_escapes = cell.contains('\u{1b}').then(|| strip_escape_codes(cell));
    let normalised = normalise_text(without_escapes.as_deref().unwrap_or(cell));
    let lowercase = strip_zero_fraction(&normalised).to_lowercase();
    let stripped = lowercase.trim_end_matches(['.', ',', ';', ':', '!', '?', ' ']);
    // A lone letter may be the mouth of a face, as in `D:`.
    let has_word = stripped.chars().filter(|c| c.is_alphabetic()).count() > 1;
    let label = if has_word { stripped } else { &lowercase }.replace(' ', "_");
    (!MISSING.contains(&label.as_str())).then_some(label)
}

/// As [`canonicalise_label`], but a cell too long to be a label is an error that does not quote it.
/// It is likely a message, and labels are printed and stored.
pub fn parse_label(cell: &str) -> Result<Option<String>> {
    ensure!(
        cell.trim().chars().count() <= MAX_LABEL_LENGTH,
        "the label is longer than the limit of {MAX_LABEL_LENGTH} characters; check that the cell holds a label and not text"
    );
    Ok(canonicalise_label(cell))
}

/// Whether a canonical label stays out of the `emotion_*` scores by default.
pub fn is_background(label: &str) -> bool {
    find_synonym_group(label).is_some_and(|group| group < BACKGROUND_GROUP_COUNT)
}

fn find_synonym_group(label: &str) -> Option<usize> {
    SYNONYM_GROUPS.get(&fold_name(label)).copied()
}

/// The names on the line of `label_synonyms.txt` that contains `label`, if any.
pub(crate) fn list_synonyms(label: &str) -> impl Iterator<Item = &'static str> {
    let line = find_synonym_group(label).map(|group| SYNONYM_LINES[group]);
    line.into_iter().flat_map(|line| line.split(", "))
}

/// Whether two labels are translations, inflections or abbreviations of one name.
pub fn are_synonyms(first: &str, second: &str) -> bool {
    find_synonym_group(first).is_some_and(|group| find_synonym_group(second) == Some(group))
}

/// Returns the pairs of labels that differ only by accents or by one letter. Only the first 500
/// labels are compared, since a column of ids may be mistaken for labels.
pub fn find_similar_labels(labels: &[String]) -> Vec<[&String; 2]> {
    let labels = &labels[..labels.len().min(500)];
    let stripped: Vec<String> = labels.iter().map(|label| fold_name(label)).collect();
    let is_word = |name: &str| name.chars().count() > 4 && name.chars().all(char::is_alphabetic);
    let are_similar = |&(a, b): &(usize, usize)| {
        let (a, b) = (&stripped[a], &stripped[b]);
        (a == b && a.starts_with(char::is_alphabetic))
            || (is_word(a) && is_word(b) && strsim::damerau_levenshtein(a, b) == 1)
    };
    let pairs = (0..labels.len()).flat_map(|later| (0..later).map(move |earlier| (earlier, later)));
    pairs
        .filter(are_similar)
        .map(|(a, b)| [&labels[a], &labels[b]])
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_label_agree() {
        for (cell, label) in [
            ("Joy ", Some("joy")),
            ("\u{a0}JOY", Some("joy")),
            ("No  emotion", Some("no_emotion")),
            ("Cole\u{300}re", Some("colère")),
            ("none", Some("none")),
            (" ", None),
            ("NA", None),
            ("#N/A", None),
        ] {
            assert_eq!(canonicalise_label(cell).as_deref(), label, "{cell:?}");
        }
    }

    #[test]
    fn aliases_of_no_emotion_are_background() {
        for cell in [
            "Neutral",
            "neutre",
            "NEU",
            "no-emotion",
            "Aucune émotion",
            "sans emotion",
            "pas d’émotion",
            "Keine Emotion",
            "중립",
        ] {
            assert!(is_background(&canonicalise_label(cell).unwrap()), "{cell}");
        }
        assert!(!is_background("emotion"));
    }

    #[test]
    fn integers_lose_a_zero_fraction_and_escape_codes_are_removed() {
        for (cell, expected) in [
            ("1.0", "1"),
            (" -1.00", "-1"),
            ("1.10", "1.10"),
            ("v1.0", "v1.0"),
            ("\u{1b}[1;31mJoy\u{1b}[0m", "Joy"),
            ("\u{1b}]0;title\u{7}Joy", "Joy"),
            ("\u{1b}]8;;x\u{1b}\\Joy\u{1b}(B", "Joy"),
            ("Jo\u{8}y\u{202e}\r", "Joy"),
        ] {
            assert_eq!(format_label(cell), expected, "{cell:?}");
            assert_eq!(canonicalise_label(cell), Some(expected.to_lowercase()));
        }
    }

    #[test]
    fn translations_are_synonyms_and_related_emotions_are_not() {
        assert!(are_synonyms("anger", "Colère") && are_synonyms("neu", "neutre"));
        for (first, second) in [("fear", "worry"), ("neutre", "no_emotion"), ("a", "b")] {
            assert!(!are_synonyms(first, second), "{first}");
        }
    }

    #[test]
    fn near_spellings_are_paired_but_numbers_and_short_names_are_not() {
        let labels = [
            "-1", "1", "colere", "colère", "level_1", "level_2", "mad", "sad", "suprise",
            "surprise",
        ]
        .map(String::from);
        assert_eq!(
            find_similar_labels(&labels),
            [["colere", "colère"], ["suprise", "surprise"]]
        );
    }

    /// In quadratic time this would take many minutes.
    #[test]
    fn only_the_first_labels_are_compared() {
        let labels: Vec<_> = (0..200_000).map(|id| id.to_string()).collect();
        assert!(find_similar_labels(&labels).is_empty());
    }

    #[test]
    fn trailing_punctuation_is_removed_only_after_a_word() {
        for cell in ["joy.", "Joy!", "joy…", "joy ?!", "joy,", "joy;"] {
            assert_eq!(canonicalise_label(cell).as_deref(), Some("joy"), "{cell:?}");
        }
        for cell in [":)", "-1", "1.5", "?", "!!", "...", "d:", "joy_(mild)"] {
            assert_eq!(canonicalise_label(cell).as_deref(), Some(cell));
        }
        assert_eq!(canonicalise_label("N/A."), None);
    }
}
