//! The `tabular` environment of a table.

use std::collections::{HashMap, HashSet};

use erc_runs::TableSettings;

use super::escape::{escape_text, estimate_length};
use crate::format::{elide_middle, get_metric_words, sanitise_text};
use crate::style::Style;
use crate::table::{Cell, Heading};

/// In characters. TeX fails on a box that is wider than 16,383 points.
const MAX_CELL_LENGTH: usize = 160;
/// In characters. A wider table would be scaled down until it is illegible.
const MAX_LINE_LENGTH: usize = 240;

/// The `\citep` command of each display name that has one.
pub(super) struct Citations(HashMap<String, String>);

impl Citations {
    pub fn new(settings: &TableSettings) -> Self {
        let style = Style::new(settings);
        let commands = settings.citations.iter().map(|(name, keys)| {
            let keys = Vec::from_iter(keys.split(',').map(str::trim)).join(",");
            (
                sanitise_text(style.get_display_name(name)),
                format!(r"~\citep{{{keys}}}"),
            )
        });
        Self(commands.collect())
    }
}

/// Partitions the column indices of a wide table. Each part starts with the column of names.
pub(super) fn split_columns(header: &[Heading], lines: &[Vec<Cell>]) -> Vec<Vec<usize>> {
    let measure_text = |text: &str| text.chars().map(estimate_length).sum::<usize>();
    let (mut parts, mut part, mut length) = (Vec::new(), vec![0], 0);
    for (column, heading) in header.iter().enumerate().skip(1) {
        let cell_lengths = lines.iter().map(|line| measure_text(&line[column].text));
        let column_length = cell_lengths.fold(measure_text(&heading.to_text()), usize::max) + 2;
        if length > 0 && length + column_length > MAX_LINE_LENGTH {
            parts.push(std::mem::replace(&mut part, vec![0]));
            length = 0;
        }
        part.push(column);
        length += column_length;
    }
    parts.push(part);
    parts
}

/// Renders the `columns` of `header` and `lines` that have these indices.
pub(super) fn render_tabular(
    header: &[Heading],
    lines: &[Vec<Cell>],
    columns: &[usize],
    citations: &Citations,
) -> String {
    let header = Vec::from_iter(columns.iter().map(|&column| &header[column]));
    // A name is cited where it first appears.
    let mut cited = HashSet::new();
    let mut take_citation = |name: &str| match citations.0.get(name) {
        Some(command) if cited.insert(name.to_owned()) => command.as_str(),
        _ => "",
    };
    let (upper, mut lower): (Vec<_>, Vec<_>) = header.iter().copied().map(split_heading).unzip();
    for (text, heading) in lower.iter_mut().zip(&header) {
        if let Heading::Name(name) = heading {
            *text += take_citation(&sanitise_text(name));
        }
    }
    let mut text = format!(
        "\\begin{{tabular}}{{{}}}\n\\toprule\n",
        "l".repeat(header.len())
    );
    if upper.iter().any(|word| !word.is_empty()) {
        text += &format_line(&upper);
    }
    text += &(format_line(&lower) + "\\midrule\n");

    let digit_counts: Vec<_> = (columns.iter())
        .map(|&column| {
            let cells = lines.iter().map(|line| &line[column]);
            cells.filter_map(count_integer_digits).max().unwrap_or(0)
        })
        .collect();
    for line in lines {
        let cells = columns
            .iter()
            .zip(&digit_counts)
            .map(|(&column, &digit_count)| {
                let cell = &line[column];
                format_cell(cell, digit_count)
                    + cell.subject.as_deref().map_or("", &mut take_citation)
            });
        text += &format_line(&Vec::from_iter(cells));
    }
    text + "\\bottomrule\n\\end{tabular}"
}

/// Splits `heading` into two lines, which keeps the table narrow.
fn split_heading(heading: &Heading) -> (String, String) {
    let (upper, lower) = match *heading {
        Heading::Word(word) => (String::new(), word[..1].to_uppercase() + &word[1..]),
        Heading::Name(_) => (String::new(), heading.to_text()),
        Heading::Test(metric) => {
            let (qualifier, rest) = get_metric_words(metric);
            (qualifier.to_owned(), rest.to_owned())
        }
        Heading::Dev(metric) => {
            let (qualifier, rest) = get_metric_words(metric);
            (format!("Dev {}", qualifier.to_lowercase()), rest.to_owned())
        }
    };
    (upper, escape_text(&elide_middle(&lower, MAX_CELL_LENGTH)))
}

fn format_line(cells: &[String]) -> String {
    cells.join(" & ") + " \\\\\n"
}

/// The number of digits before the decimal point, if the cell starts with a number.
fn count_integer_digits(cell: &Cell) -> Option<usize> {
    let digits = cell.text.trim_start_matches(['-', '+']).bytes();
    Some(digits.take_while(u8::is_ascii_digit).count())
        .filter(|&count| cell.is_numeric && count > 0)
}

/// A number is padded to `digit_count` integer digits, which aligns the decimal points of a column.
fn format_cell(cell: &Cell, digit_count: usize) -> String {
    let mut text = escape_text(&elide_middle(&cell.text, MAX_CELL_LENGTH));
    if cell.is_numeric {
        text = text.replace('-', "$-$").replace('+', "$+$");
        // A smaller font for the standard deviation keeps the table narrow.
        if let Some((mean, spread)) = text.split_once(r" $\pm$ ") {
            text = format!(r"{mean}{{\scriptsize$\pm${spread}}}");
        }
    }
    if cell.is_best {
        text = format!(r"\textbf{{{text}}}");
    }
    if let Some(padding @ 1..) = count_integer_digits(cell).map(|count| digit_count - count) {
        text = format!(r"\phantom{{{}}}{text}", "0".repeat(padding));
    }
    if !cell.stars.is_empty() {
        text += &format!("$^{{{}}}$", cell.stars);
    }
    if let Some(group) = cell.marked_group {
        text += &format!(r"$^{{\dagger {group}}}$");
    }
    text
}
