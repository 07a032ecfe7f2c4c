//! Aligned tables for a terminal.

use crate::format::align_columns;
use crate::table::{Table, format_group_mark};

pub(crate) fn render_table(table: &Table) -> String {
    let mut lines = vec![
        table
            .header
            .iter()
            .map(|heading| heading.to_text())
            .collect(),
    ];
    lines.extend(table.lines.iter().map(|line| {
        line.iter()
            .map(|cell| cell.text.clone() + cell.stars + &format_group_mark(cell.marked_group))
            .collect()
    }));
    let (title, notes) = (&table.title, table.notes.join("\n"));
    format!("{title}\n\n{}\n{notes}\n", align_columns(&lines))
}
