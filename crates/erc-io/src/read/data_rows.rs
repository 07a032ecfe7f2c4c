//! Separates data rows from titles, blank rows and repeated headers, and numbers their blocks.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use crate::names::fold_name;
use crate::record::Record;

pub(super) struct DataRowFilter<'a> {
    header: &'a Record,
    names: Vec<String>,
    folded_names: Vec<String>,
    /// The block of the latest data row.
    block: Option<usize>,
    has_blank_row: bool,
}

impl<'a> DataRowFilter<'a> {
    pub fn new(header: &'a Record) -> Self {
        let names = header.names();
        Self {
            header,
            folded_names: names.iter().map(|name| fold_name(name)).collect(),
            names,
            block: None,
            has_blank_row: false,
        }
    }

    /// Returns whether `row` holds data, and sets its block. `follows_blank_row` reports a blank row
    /// that the parser skipped.
    pub fn accept_row(&mut self, row: &mut Record, follows_blank_row: bool) -> Result<bool> {
        let is_blank = row.width() == 0;
        self.has_blank_row |= follows_blank_row || is_blank;
        if is_blank || row.line <= self.header.line || self.is_repeated_header(row)? {
            return Ok(false);
        }
        let increment = usize::from(std::mem::take(&mut self.has_blank_row));
        row.block = self.block.map_or(0, |block| block + increment);
        self.block = Some(row.block);
        Ok(true)
    }

    /// Fails if `row` is a header with other columns, whose rows would be misread.
    fn is_repeated_header(&self, row: &Record) -> Result<bool> {
        // In a single column, a message can equal the column's name.
        let [first_name, _, ..] = &self.names[..] else {
            return Ok(false);
        };
        // A fast test that rejects nearly all data rows.
        let is_equal = |a: &str, b: &str| !a.is_empty() && a.eq_ignore_ascii_case(b);
        let first_cell = row.get_name(0);
        let is_candidate = self.names.iter().enumerate().any(|(column, name)| {
            is_equal(name, first_cell) || (column == 1 && is_equal(name, row.get(column)))
        }) || first_name == first_cell;
        if !is_candidate {
            return Ok(false);
        }
        let cells: Vec<_> = (0..row.width())
            .map(|column| fold_name(row.get_name(column)))
            .collect();
        if cells == self.folded_names {
            return Ok(true);
        }
        let cells: HashSet<_> = cells.iter().filter(|cell| !cell.is_empty()).collect();
        let match_count = self
            .folded_names
            .iter()
            .filter(|name| cells.contains(name))
            .count();
        ensure!(
            2 * match_count <= self.names.len(),
            "this row is a second header, with other columns or another column order than the \
             first; give the concatenated exports the same columns, or keep them in separate files"
        );
        Ok(false)
    }
}
