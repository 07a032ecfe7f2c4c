//! Rejects corrupt cells in the columns that a caller uses.

use anyhow::{Result, bail, ensure};
use rust_xlsxwriter::utility::column_number_to_name;

use super::reader::Reader;
use crate::mojibake::is_double_encoded;
use crate::record::{Cell, CellKind, Record};

/// Error values, as spreadsheets export them. `#N/A` is absent: as text, it is a missing value.
const ERROR_VALUES: [&str; 9] = [
    "#REF!", "#VALUE!", "#NAME?", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!",
];
const MAX_LISTED_CELLS: usize = 5;

impl Reader {
    /// As [`for_each`](Self::for_each), but fails if a cell in `columns` is double-encoded or holds
    /// a spreadsheet error. In `text_column`, an error value that is stored as a string is a message.
    pub fn for_each_checked(
        &self,
        columns: &[usize],
        text_column: Option<usize>,
        mut visit: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let input = self.input();
        let (mut error_cells, mut first_line) = (Vec::new(), None);
        let result = self.for_each(|record| {
            for (column, cell) in record.cells.iter().enumerate().filter(|(column, _)| columns.contains(column)) {
                ensure!(
                    !is_double_encoded(&cell.text),
                    "{}: the `{}` cell is double-encoded: UTF-8 was decoded as Latin-1 or Windows-1252 \
                     and saved again; export the file again as UTF-8, or correct the garbled characters",
                    input.format_location(record.line),
                    self.header().get_name(column)
                );
                if let Some(description) = describe_error(cell, text_column == Some(column)) {
                    first_line.get_or_insert(record.line);
                    error_cells.push(format!("{} holds {description}", self.format_cell(&record, column)));
                }
            }
            // After the first error, rows are read only to list more.
            ensure!(error_cells.len() < MAX_LISTED_CELLS, "the list of errors is full");
            first_line.map_or_else(|| visit(record), |_| Ok(()))
        });
        let Some(line) = first_line else {
            return result;
        };
        bail!(
            "{}: {}; a spreadsheet error is not a value, so correct or clear such cells in a \
             spreadsheet and save the file again",
            input.format_location(line),
            error_cells.join(", ")
        )
    }

    fn format_cell(&self, record: &Record, column: usize) -> String {
        let name = self.header().get_name(column);
        if self.input().format == crate::Format::Workbook {
            format!(
                "cell {}{} (`{name}`)",
                column_number_to_name(column as u16),
                record.line
            )
        } else {
            format!("the `{name}` cell of line {}", record.line)
        }
    }
}

fn describe_error(cell: &Cell, is_message: bool) -> Option<&str> {
    let text = cell.text.trim();
    match cell.kind {
        // The formula is not quoted, since it may contain a message.
        CellKind::Error if text.starts_with('=') => Some("a formula without a computed value"),
        CellKind::Error => Some(text),
        _ => (!is_message && ERROR_VALUES.contains(&text)).then_some(text),
    }
}
