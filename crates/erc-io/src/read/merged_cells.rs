//! Copies the value of a merged cell to each row of its range.

use std::collections::BTreeMap;
use std::iter::Peekable;
use std::slice;

use calamine::Dimensions;

use crate::record::{Cell, Record};

pub(super) struct MergedCells<'a> {
    /// The ranges that start below the latest row.
    pending: Peekable<slice::Iter<'a, Dimensions>>,
    /// For each column, the last line of its open range, and that range's value.
    open: BTreeMap<usize, (usize, Cell)>,
    /// The last line that a row or a range has covered.
    last_line: usize,
}

impl<'a> MergedCells<'a> {
    /// `ranges` must be sorted by their first row.
    pub fn new(ranges: &'a [Dimensions]) -> Self {
        Self {
            pending: ranges.iter().peekable(),
            open: BTreeMap::new(),
            last_line: 0,
        }
    }

    /// Whether an empty row that no range covers precedes `row`, which is not yet filled.
    pub fn follows_blank_row(&self, row: &Record) -> bool {
        row.line > self.last_line + 1
    }

    /// Fills the first column of each range that covers `row`. Rows must come in order.
    pub fn fill_row(&mut self, row: &mut Record) {
        self.open.retain(|_, (last_line, _)| *last_line >= row.line);
        for (&column, (_, cell)) in &self.open {
            row.cells
                .resize(row.cells.len().max(column + 1), Cell::default());
            row.cells[column].clone_from(cell);
        }
        self.last_line = self.last_line.max(row.line);
        while let Some(range) = self
            .pending
            .next_if(|range| (range.start.0 as usize) < row.line)
        {
            let (column, last_line) = (range.start.1 as usize, range.end.0 as usize + 1);
            if let Some(cell) = row
                .cells
                .get(column)
                .filter(|_| range.start.0 as usize + 1 == row.line)
            {
                self.open.insert(column, (last_line, cell.clone()));
                self.last_line = self.last_line.max(last_line);
            }
        }
    }
}
