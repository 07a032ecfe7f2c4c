//! Formats names, scores and lists, for tables and plots alike.

use std::collections::HashSet;

use erc_metrics::Metric;
use unicode_width::UnicodeWidthStr;

/// A wider cell shifts the rest of its own line, so that it does not pad every other line.
const MAX_COLUMN_WIDTH: usize = 500;
pub(crate) const MAX_LISTED_ITEMS: usize = 8;
const MAX_ITEM_LENGTH: usize = 120;
const MAX_SLUG_LENGTH: usize = 56;

/// A metric's name in prose, as a qualifier, which may be empty, and the rest.
pub(crate) fn get_metric_words(metric: Metric) -> (&'static str, &'static str) {
    match metric {
        Metric::Accuracy => ("", "Accuracy"),
        Metric::MacroF1 => ("", "Macro-F1"),
        Metric::WeightedF1 => ("", "Weighted F1"),
        Metric::Mcc => ("", "MCC"),
        Metric::EmotionMicroF1 => ("Emotion", "micro-F1"),
        Metric::EmotionMacroF1 => ("Emotion", "macro-F1"),
        Metric::EmotionWeightedF1 => ("Emotion", "weighted F1"),
    }
}

/// A metric's name at the start of a sentence.
pub(crate) fn format_metric(metric: Metric) -> String {
    let (qualifier, rest) = get_metric_words(metric);
    format!("{qualifier} {rest}").trim_start().to_owned()
}

pub(crate) const BACKGROUND_PREFIX: &str = "Labels left out of the emotion scores";

pub(crate) fn describe_background(labels: &[String]) -> String {
    match labels {
        [] => format!("{BACKGROUND_PREFIX}: none."),
        labels => format!(
            "{BACKGROUND_PREFIX}: {}.",
            sanitise_text(&labels.join(", "))
        ),
    }
}

pub(crate) fn format_precise_score(score: f64) -> String {
    format!("{score:.4}")
}

/// Replaces control characters, which would split a row or be interpreted by the terminal.
pub(crate) fn sanitise_text(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Replaces the middle of `text` with an ellipsis if it has more than `max_length` characters.
pub(crate) fn elide_middle(text: &str, max_length: usize) -> String {
    let characters: Vec<_> = text.chars().collect();
    if characters.len() <= max_length {
        return text.to_owned();
    }
    let (start, end) = (max_length / 2, characters.len() - (max_length - 1) / 2);
    let kept = [&characters[..start], &['…'], &characters[end..]];
    kept.concat().into_iter().collect()
}

/// Converts `text` to a part of a file name or of a LaTeX label, which is valid on any system.
pub(crate) fn make_slug(text: &str) -> String {
    let text = elide_middle(text, MAX_SLUG_LENGTH).to_ascii_lowercase();
    let words = text.split(|character: char| !character.is_ascii_alphanumeric());
    match words.filter(|word| !word.is_empty()).collect::<Vec<_>>()[..] {
        [] => "unnamed".to_owned(),
        ref words => words.join("_"),
    }
}

/// Appends a number to `name` if it is in `used_names`, and adds the result to them.
pub(crate) fn make_unique(name: String, used_names: &mut HashSet<String>) -> String {
    let numbered = (2..).map(|number| format!("{name}-{number}"));
    let mut names = [name.clone()].into_iter().chain(numbered);
    names
        .find(|name| used_names.insert(name.clone()))
        .unwrap_or(name)
}

/// Joins the first few `items`, and counts the others.
pub(crate) fn format_list(items: impl IntoIterator<Item = String>) -> String {
    let mut items = items
        .into_iter()
        .map(|item| elide_middle(&item, MAX_ITEM_LENGTH));
    let mut listed: Vec<_> = items.by_ref().take(MAX_LISTED_ITEMS).collect();
    if let other_count @ 1.. = items.count() {
        listed.push(format!("and {other_count} more"));
    }
    listed.join("; ")
}

/// Formats a sentence of `prefix` and the list of `items`, or returns `None` if there are none.
pub(crate) fn format_list_note(
    prefix: &str,
    items: impl IntoIterator<Item = String>,
) -> Option<String> {
    let items = format_list(items);
    (!items.is_empty()).then(|| format!("{prefix}: {items}."))
}

/// Lays out lines of cells in left-aligned columns, two spaces apart.
pub fn align_columns(lines: &[Vec<String>]) -> String {
    let lines: Vec<Vec<_>> = lines
        .iter()
        .map(|line| line.iter().map(|cell| sanitise_text(cell)).collect())
        .collect();
    let mut widths = Vec::new();
    for line in &lines {
        widths.resize(widths.len().max(line.len()), 0);
        for (width, cell) in widths.iter_mut().zip(line) {
            *width = cell.width().clamp(*width, MAX_COLUMN_WIDTH);
        }
    }
    let pad_cell = |(cell, width): (&String, &usize)| {
        cell.clone() + &" ".repeat(width.saturating_sub(cell.width()) + 2)
    };
    let mut text = String::new();
    for line in lines {
        text += String::from_iter(line.iter().zip(&widths).map(pad_cell)).trim_end();
        text.push('\n');
    }
    text
}
