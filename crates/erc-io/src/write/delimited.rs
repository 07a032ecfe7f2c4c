//! Writes CSV and TSV.

use std::io::Write;

use anyhow::Result;

use crate::formula::escape_formula;
use crate::record::{Cell, RowSource};

/// Writes `header` and `rows`, and escapes cells that a spreadsheet would evaluate.
pub fn write_delimited(
    output: &mut dyn Write,
    delimiter: u8,
    header: &[Cell],
    rows: RowSource,
) -> Result<()> {
    let mut writer = csv::WriterBuilder::new()
        .delimiter(delimiter)
        .from_writer(output);
    let mut write_row = |cells: &[Cell]| {
        for cell in cells {
            writer.write_field(&*escape_formula(&cell.text))?;
        }
        Ok(writer.write_record(None::<&str>)?)
    };
    write_row(header)?;
    rows(&mut write_row)?;
    Ok(writer.flush()?)
}
