//! Writes flat rows in any format.

use std::io::Write;

use anyhow::Result;

use super::column_type::ColumnType;
use super::delimited::write_delimited;
use super::{json, workbook};
use crate::format::Format;
use crate::record::{Cell, RowSource};

/// Writes `rows`, which have a cell for each of the unique `names`. Only Parquet uses `types`.
/// [`Format::Json`] gives an array of objects.
#[cfg_attr(
    not(feature = "parquet"),
    expect(unused_variables, reason = "only Parquet has column types")
)]
pub fn write_table(
    output: &mut (dyn Write + Send),
    format: Format,
    names: &[String],
    types: &[ColumnType],
    rows: RowSource,
) -> Result<()> {
    let header = Vec::from_iter(names.iter().map(Cell::text));
    match format {
        Format::Delimited(delimiter) => write_delimited(output, delimiter, &header, rows),
        Format::Workbook => workbook::write(output, &header, &mut |write_row| {
            let mut row_count = 0;
            rows(&mut |cells| {
                row_count += 1;
                workbook::check_limits(row_count, names.len(), cells)?;
                write_row(cells)
            })
        }),
        Format::JsonLines => json::write(output, names, rows),
        Format::Json => json::write_array(output, names, rows),
        #[cfg(feature = "parquet")]
        Format::Parquet => super::parquet::write(output, names, types, rows),
    }
}
