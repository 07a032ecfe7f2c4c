//! Copies a table into any format, with added columns.

use std::collections::HashSet;
use std::io::Write;

use anyhow::{Context, Result, ensure};

use super::column_type::ColumnType;
use super::delimited::write_delimited;
use super::json::{DocumentCopy, OutputFraming};
use super::table::write_table;
use super::{json, workbook};
use crate::format::Format;
#[cfg(feature = "parquet")]
use crate::read::parquet::ParquetRows;
use crate::read::reader::{Layout, Reader};
use crate::record::{AddedCells, Cell, Record, RowSource};

/// The columns of a copy, checked against the limits of the output format.
#[derive(Debug)]
pub struct TableCopy {
    format: Format,
    id_column: Option<String>,
    /// The input's header, padded with empty names to the widest row.
    input_names: Vec<String>,
    input_types: Vec<ColumnType>,
    added_names: Vec<String>,
    added_types: Vec<ColumnType>,
    row_count: usize,
    /// The input columns to copy. `None` copies all of them, and keeps any nesting.
    selected_columns: Option<Vec<usize>>,
}

impl TableCopy {
    /// Plans a copy with `id_column` before the input's columns and `added` after them.
    pub fn new(
        reader: &Reader,
        format: Format,
        id_column: Option<&str>,
        added: Vec<(String, ColumnType)>,
    ) -> Result<Self> {
        let (added_names, added_types) = added.into_iter().unzip();
        let header = reader.header();
        let copy = Self {
            format,
            id_column: id_column.map(str::to_owned),
            input_names: header.cells.iter().map(|cell| cell.text.clone()).collect(),
            input_types: Vec::new(),
            added_names,
            added_types,
            row_count: 0,
            selected_columns: None,
        };
        let location = || reader.input().format_location(header.line);
        copy.check_cells(&copy.build_header())
            .with_context(location)?;
        Ok(copy)
    }

    /// Checks a row that will be copied, and widens the columns to fit it.
    pub fn register_row(&mut self, record: &Record) -> Result<()> {
        self.row_count += 1;
        let width = self.input_names.len().max(record.width());
        self.input_names.resize(width, String::new());
        #[cfg(feature = "parquet")]
        if self.format == Format::Parquet {
            self.input_types.resize(width, ColumnType::Empty);
            for (column_type, cell) in self.input_types.iter_mut().zip(&record.cells) {
                column_type.widen(cell);
            }
        }
        self.check_cells(&record.cells)
    }

    /// The name of the column that precedes the input's columns.
    pub fn id_column(&self) -> Option<&str> {
        self.id_column.as_deref()
    }

    /// Restricts the copy to a flat table of the input's `columns`, with the id column if
    /// `keeps_id`. Call it at most once, after the last [`register_row`](Self::register_row).
    pub fn select_columns(&mut self, columns: Vec<usize>, keeps_id: bool) {
        self.input_types
            .resize(self.input_names.len(), ColumnType::Empty);
        (self.input_names, self.input_types) = columns
            .iter()
            .map(|&column| (self.input_names[column].clone(), self.input_types[column]))
            .unzip();
        self.id_column.take_if(|_| !keeps_id);
        self.selected_columns = Some(columns);
    }

    /// Appends a column to the added ones.
    pub fn add_column(&mut self, name: &str, column_type: ColumnType) {
        self.added_names.push(name.to_owned());
        self.added_types.push(column_type);
    }

    /// Reads the input again and writes the copy. `get_id` fills the id column. `is_complete`
    /// states that no row is omitted, in which case JSON records without rows are copied too.
    pub fn write(
        &self,
        output: &mut (dyn Write + Send),
        reader: &Reader,
        get_id: &dyn Fn(&Record) -> String,
        next_cells: AddedCells,
        is_complete: bool,
    ) -> Result<()> {
        let (input, added) = (reader.input(), &self.added_names);
        let mut rows = |write_row: &mut dyn FnMut(&[Cell]) -> Result<()>| {
            reader.for_each(|mut record| {
                let Some(added_cells) = next_cells()? else {
                    return Ok(());
                };
                let id = self.id_column.as_ref().map(|_| Cell::text(get_id(&record)));
                if let Some(columns) = &self.selected_columns {
                    let get_cell = |&column: &usize| record.cells.get(column).cloned();
                    let cells = columns.iter().map(get_cell).map(Option::unwrap_or_default);
                    record.cells = cells.collect();
                }
                record.cells.resize(self.input_names.len(), Cell::default());
                record.cells.splice(..0, id);
                record.cells.extend(added_cells);
                write_row(&record.cells)
            })
        };
        match (self.format, reader.layout()) {
            // The other arms may copy whole documents or batches, which hold every column.
            _ if self.selected_columns.is_some() => self.write_rows(output, &mut rows),
            (Format::Delimited(delimiter), _) => {
                write_delimited(output, delimiter, &self.build_header(), &mut rows)
            }
            (Format::Workbook, _) => workbook::write(output, &self.build_header(), &mut rows),
            (Format::JsonLines | Format::Json, Layout::Json(file, flattener)) => {
                let framing = match self.format {
                    Format::Json if file.is_collection() => OutputFraming::Array,
                    Format::Json => OutputFraming::Values,
                    _ => OutputFraming::Lines,
                };
                let mut copy = DocumentCopy {
                    flattener,
                    added,
                    next_cells,
                    is_complete,
                };
                copy.write(output, file, input, framing)
            }
            #[cfg(feature = "parquet")]
            (Format::JsonLines | Format::Json, Layout::NestedParquet(flattener)) => {
                let mut copy = DocumentCopy {
                    flattener,
                    added,
                    next_cells,
                    is_complete,
                };
                copy.write(output, &ParquetRows, input, OutputFraming::Lines)
            }
            (Format::JsonLines | Format::Json, _) => {
                json::write(output, &self.build_unique_names(), &mut rows)
            }
            #[cfg(feature = "parquet")]
            (Format::Parquet, Layout::Parquet | Layout::NestedParquet(_))
                if !reader.has_nested_rows() =>
            {
                super::parquet::copy(output, input, added, &self.added_types, next_cells)
            }
            #[cfg(feature = "parquet")]
            (Format::Parquet, Layout::NestedParquet(flattener))
                if is_complete && let Some(key) = flattener.shape.get_top_level_list() =>
            {
                super::parquet::copy_lists(output, input, key, added, &self.added_types, next_cells)
            }
            #[cfg(feature = "parquet")]
            (Format::Parquet, _) => {
                let types = self.list_types();
                super::parquet::write(output, &self.build_unique_names(), &types, &mut rows)
            }
        }
    }

    /// Writes a flat table of `rows`, each of which has the cells of every column of the copy.
    pub fn write_rows(&self, output: &mut (dyn Write + Send), rows: RowSource) -> Result<()> {
        let (names, types) = (self.build_unique_names(), self.list_types());
        write_table(output, self.format, &names, &types, rows)
    }

    fn list_types(&self) -> Vec<ColumnType> {
        let id_type = self.id_column.as_ref().map(|_| ColumnType::Text);
        [id_type.as_slice(), &self.input_types, &self.added_types].concat()
    }

    fn build_header(&self) -> Vec<Cell> {
        let names = self.id_column.iter().chain(&self.input_names);
        names.chain(&self.added_names).map(Cell::text).collect()
    }

    /// The header for formats that require non-empty, unique names.
    fn build_unique_names(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let make_unique = |(number, Cell { text: mut name, .. }): (usize, Cell)| {
            if name.is_empty() {
                name = format!("column_{number}");
            }
            while !seen.insert(name.clone()) {
                name = format!("{name}_{number}");
            }
            name
        };
        (1..).zip(self.build_header()).map(make_unique).collect()
    }

    fn check_cells(&self, cells: &[Cell]) -> Result<()> {
        let column_count =
            self.id_column.iter().len() + self.input_names.len() + self.added_names.len();
        match self.format {
            Format::Workbook => workbook::check_limits(self.row_count, column_count, cells)?,
            Format::Delimited(_) => ensure!(
                cells.iter().all(|cell| !cell.text.contains('\0')),
                "a cell holds a NUL character, which CSV cannot; remove it, or write .jsonl or .parquet"
            ),
            _ => {}
        }
        Ok(())
    }
}
