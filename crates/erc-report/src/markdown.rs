//! Tables in GitHub's Markdown.

use crate::table::{Cell, Heading, Table, format_group_mark};

pub(crate) fn render_table(table: &Table) -> String {
    let mut text = format_line(table.header.iter().map(format_heading));
    text += &format_line(table.header.iter().map(|_| "---".to_owned()));
    for cells in &table.lines {
        text += &format_line(cells.iter().map(format_cell));
    }
    format!(
        "## {}\n\n{text}\n{}\n",
        escape_text(&table.title),
        escape_text(&table.notes.join("\n"))
    )
}

fn format_line(cells: impl Iterator<Item = String>) -> String {
    format!("| {} |\n", cells.collect::<Vec<_>>().join(" | "))
}

fn format_heading(heading: &Heading) -> String {
    match heading {
        Heading::Name(_) => escape_text(&heading.to_text()),
        _ => heading.to_text(),
    }
}

fn format_cell(cell: &Cell) -> String {
    let bold = if cell.is_best { "**" } else { "" };
    let mark = format_group_mark(cell.marked_group);
    format!(
        "{bold}{}{bold}{}{mark}",
        escape_text(&cell.text),
        escape_text(cell.stars)
    )
}

fn escape_text(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        if r"\`*_[]<>|&~#$".contains(character) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}
