//! Writes an Excel workbook, a row at a time.

use std::io::Write;

use anyhow::{Context, Result, ensure};
use chrono::{Datelike, NaiveTime};
use rust_xlsxwriter::{Format, Workbook, Worksheet, XlsxError};

use crate::files::TEMP_FILE_ERROR;
use crate::formula::looks_like_formula;
use crate::limits::{MAX_COLUMNS, MAX_SHEET_CELL_LENGTH, MAX_SHEET_ROWS};
use crate::panic::catch_panic;
use crate::record::{Cell, CellKind, RowSource};

/// Fails unless a sheet can hold this many rows under its header, and these cells.
pub(super) fn check_limits(row_count: usize, column_count: usize, cells: &[Cell]) -> Result<()> {
    const REMEDY: &str = "write .csv, .jsonl or .parquet instead";
    ensure!(
        row_count < MAX_SHEET_ROWS,
        "a workbook holds at most {MAX_SHEET_ROWS} rows, with the header; {REMEDY}"
    );
    ensure!(
        column_count <= MAX_COLUMNS,
        "a workbook holds at most {MAX_COLUMNS} columns, with the added ones; {REMEDY}"
    );
    let fits = |text: &str| {
        text.len() <= MAX_SHEET_CELL_LENGTH || text.encode_utf16().count() <= MAX_SHEET_CELL_LENGTH
    };
    ensure!(
        cells.iter().all(|cell| fits(&cell.text)),
        "a workbook's cell holds at most {MAX_SHEET_CELL_LENGTH} characters; {REMEDY}"
    );
    Ok(())
}

pub(super) fn write(
    output: &mut (dyn Write + Send),
    header: &[Cell],
    rows: RowSource,
) -> Result<()> {
    // rust_xlsxwriter panics when its temporary file cannot grow.
    catch_panic(|| {
        let mut workbook = Workbook::new();
        let sheet = workbook.add_worksheet_with_constant_memory()?;
        sheet.set_freeze_panes(1, 0)?;
        let (styles, mut row) = (Styles::new(), 0);
        let mut write_row = |cells: &[Cell]| {
            for (column, cell) in (0..).zip(cells) {
                styles.write(sheet, row, column, cell)?;
            }
            row += 1;
            Ok(())
        };
        write_row(header)?;
        rows(&mut write_row)?;
        Ok(workbook.save_to_writer(output)?)
    })
    .context(TEMP_FILE_ERROR)?
}

struct Styles {
    date: Format,
    time: Format,
    time_of_day: Format,
    duration: Format,
    /// Stays text even once someone edits the cell.
    literal: Format,
}

impl Styles {
    fn new() -> Self {
        let create_format = |pattern| Format::new().set_num_format(pattern);
        Self {
            date: create_format("yyyy-mm-dd"),
            time: create_format("yyyy-mm-dd hh:mm:ss"),
            time_of_day: create_format("hh:mm:ss"),
            duration: create_format("[h]:mm:ss"),
            literal: Format::new().set_quote_prefix(),
        }
    }

    fn write(
        &self,
        sheet: &mut Worksheet,
        row: u32,
        column: u16,
        cell: &Cell,
    ) -> Result<(), XlsxError> {
        let text = &cell.text;
        match cell.kind {
            CellKind::Number if let Some(number) = cell.as_float() => {
                sheet.write_number(row, column, number)
            }
            CellKind::Boolean => sheet.write_boolean(row, column, text == "true"),
            CellKind::Time(time) if (1900..=9999).contains(&time.year()) => {
                let style = if time.time() == NaiveTime::MIN {
                    &self.date
                } else {
                    &self.time
                };
                sheet.write_datetime_with_format(row, column, time, style)
            }
            CellKind::Days(days) => {
                let style = if days < 1.0 {
                    &self.time_of_day
                } else {
                    &self.duration
                };
                sheet.write_number_with_format(row, column, days, style)
            }
            _ if looks_like_formula(text) => {
                sheet.write_string_with_format(row, column, text, &self.literal)
            }
            _ => sheet.write_string(row, column, text),
        }
        .map(drop)
    }
}

#[test]
fn row_limit_includes_the_header() {
    assert!(check_limits((1 << 20) - 1, 1, &[]).is_ok());
    crate::testing::assert_fails(check_limits(1 << 20, 1, &[]), "at most 1048576 rows");
}
