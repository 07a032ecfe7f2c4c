//! Rows and cells, as every format yields them.

use anyhow::Result;
use chrono::{NaiveDateTime, NaiveTime};

/// A value as text, with the type that a typed format needs to write it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Cell {
    /// The value, formatted as text.
    pub text: String,
    /// Its type in the source file.
    pub kind: CellKind,
}

/// The type of a [`Cell`].
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum CellKind {
    /// Null, as distinct from an empty string.
    #[default]
    Missing,
    /// A string.
    Text,
    /// A finite number in JSON syntax.
    Number,
    /// `true` or `false`.
    Boolean,
    /// A date or timestamp without a time zone.
    Time(NaiveDateTime),
    /// A time of day or a duration, in days.
    Days(f64),
    /// A JSON list or object.
    Json,
    /// A workbook's error value, such as `#REF!`, or a formula without a computed value.
    Error,
}

impl Cell {
    /// Creates a cell of type `kind`.
    pub fn new(text: impl Into<String>, kind: CellKind) -> Self {
        Self {
            text: text.into(),
            kind,
        }
    }

    /// Creates a string cell.
    pub fn text(text: impl Into<String>) -> Self {
        Self::new(text, CellKind::Text)
    }

    pub(crate) fn time(time: NaiveDateTime) -> Self {
        let is_date = time.time() == NaiveTime::MIN;
        let text = if is_date {
            time.date().to_string()
        } else {
            time.to_string()
        };
        Self::new(text, CellKind::Time(time))
    }

    /// Parses the number, unless it is an integer, such as an id, that `f64` would round.
    pub fn as_float(&self) -> Option<f64> {
        let number: f64 = self.text.parse().ok()?;
        let is_integer = !self.text.contains(['.', 'e', 'E']);
        let is_exact = !is_integer || number.to_string() == self.text;
        (number.is_finite() && is_exact).then_some(number)
    }
}

/// A row of a table.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// The line or row of the file on which it starts, counting from 1.
    pub line: usize,
    /// The cells, in column order.
    pub cells: Vec<Cell>,
    /// The index of its block. Blank lines, or a sheet's empty rows, separate blocks of data rows.
    pub block: usize,
}

impl Record {
    /// Creates a row of block 0.
    pub fn new(line: usize, cells: Vec<Cell>) -> Self {
        Self {
            line,
            cells,
            block: 0,
        }
    }

    /// A cell's trimmed text.
    pub fn get(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", |cell| cell.text.trim())
    }

    /// The number of cells up to the last non-empty one.
    pub fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.get(column).is_empty())
            .map_or(0, |last| last + 1)
    }

    /// The length of all its text.
    pub fn byte_count(&self) -> usize {
        self.cells.iter().map(|cell| cell.text.len()).sum()
    }

    /// The cells as the names of columns.
    pub fn names(&self) -> Vec<String> {
        (0..self.cells.len())
            .map(|column| self.get_name(column).to_owned())
            .collect()
    }

    pub(crate) fn get_name(&self, column: usize) -> &str {
        // A program that does not expect a byte-order mark saves it as part of the first name.
        self.get(column).trim_start_matches('\u{feff}')
    }
}

/// Receives each row of a table.
pub(crate) type RowVisitor<'a> = &'a mut dyn FnMut(Record) -> Result<()>;
/// Passes each row of a table to a writer's callback.
pub type RowSource<'a> = &'a mut dyn FnMut(&mut dyn FnMut(&[Cell]) -> Result<()>) -> Result<()>;
/// Yields the cells to append to the next row, or `None` to omit that row.
pub type AddedCells<'a> = &'a mut dyn FnMut() -> Result<Option<Vec<Cell>>>;
