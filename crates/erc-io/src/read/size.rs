//! Checks the size of a table against the limits.

use anyhow::{Result, ensure};

use crate::limits::{MAX_CELL_BYTES, MAX_CELLS, MAX_COLUMNS, MAX_ROWS, MAX_TABLE_BYTES};
use crate::record::Record;

#[derive(Default)]
pub(super) struct TableSize {
    pub row_count: usize,
    pub cell_count: u64,
    pub byte_count: u64,
}

impl TableSize {
    pub fn add_record(&mut self, record: &Record) -> Result<()> {
        for cell in &record.cells {
            ensure!(
                cell.text.len() <= MAX_CELL_BYTES,
                "a cell is longer than the limit of {} KiB; shorten or split it",
                MAX_CELL_BYTES >> 10
            );
            self.byte_count += cell.text.len() as u64;
        }
        self.row_count += 1;
        self.cell_count += record.cells.len() as u64;
        self.check()
    }

    pub fn check(&self) -> Result<()> {
        for (size, limit, unit) in [
            (self.row_count as u64, MAX_ROWS as u64, "rows"),
            (self.cell_count, MAX_CELLS, "cells"),
            (self.byte_count, MAX_TABLE_BYTES, "decompressed bytes"),
        ] {
            ensure!(
                size <= limit,
                "the table has more than the limit of {limit} {unit}; split it into several files"
            );
        }
        Ok(())
    }
}

pub(super) fn check_column_count(column_count: usize) -> Result<()> {
    ensure!(
        column_count <= MAX_COLUMNS,
        "there are more than the limit of {MAX_COLUMNS} columns; remove those that are not needed"
    );
    Ok(())
}
