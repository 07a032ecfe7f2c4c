//! A table that is held in memory, with its columns found by name.

use std::path::Path;

use anyhow::{Context, Result, bail};
use csv::StringRecord;

use super::header::HeaderMatcher;
use super::input::Input;
use super::reader::Reader;
use crate::limits::{MIN_BUDGET_BYTES, MemoryBudget};
use crate::names::{find_columns, fold_name};

/// A whole table in memory, read from any of the formats by its file's extension.
#[derive(Debug)]
pub struct Table {
    header: Vec<String>,
    rows: Vec<Row>,
}

/// A row of a [`Table`].
#[derive(Debug)]
pub struct Row {
    /// The line or row of the file on which it starts, counting from 1.
    pub line: usize,
    cells: StringRecord,
}

impl Row {
    /// The trimmed cell at an index from [`Table::find_column`].
    pub fn get(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }
}

impl Table {
    /// Reads a file whose header is the first row that names all of `required_columns`.
    /// Other columns may share a name.
    pub fn read(path: impl AsRef<Path>, required_columns: &[&str]) -> Result<Self> {
        Self::from_input(Input::open(path.as_ref())?, required_columns)
    }

    /// The index of the column `name`, ignoring case and accents.
    pub fn find_column(&self, name: &str) -> Option<usize> {
        find_columns(name, &self.header).first().copied()
    }

    /// The names of the columns, as written.
    pub fn header(&self) -> &[String] {
        &self.header
    }

    /// The rows under the header, in file order. There is at least one.
    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    /// Reads delimited `text`, which `origin` names in errors.
    pub fn parse(text: &str, origin: &str, required: &[&str]) -> Result<Self> {
        Self::from_input(Input::from_text(origin, text), required)
    }

    /// As [`read`](Self::read), from an open input.
    pub fn from_input(input: Input, required: &[&str]) -> Result<Self> {
        let reader = Reader::open(input, &RequiredColumns(required))?;
        let header = reader.header().names();
        for required_name in required {
            let mut matches = (1..)
                .zip(&header)
                .filter(|(_, name)| fold_name(name) == fold_name(required_name));
            if let (Some((first, _)), Some((second, _))) = (matches.next(), matches.next()) {
                bail!(
                    "{}: columns {first} and {second} are both named `{required_name}`; rename one",
                    reader.input().format_location(reader.header().line)
                );
            }
        }
        let mut budget = MemoryBudget::new(reader.input().size, MIN_BUDGET_BYTES);
        let mut rows = Vec::new();
        reader.for_each(|record| {
            budget
                .reserve(record.byte_count() + record.cells.len() * size_of::<usize>())
                .with_context(|| reader.input().format_location(record.line))?;
            rows.push(Row {
                line: record.line,
                cells: record.cells.iter().map(|cell| &cell.text).collect(),
            });
            Ok(())
        })?;
        Ok(Self { header, rows })
    }
}

struct RequiredColumns<'a>(&'a [&'a str]);

impl HeaderMatcher for RequiredColumns<'_> {
    fn find_missing(&self, names: &[String]) -> Vec<String> {
        let required = self.0.iter().map(|&name| name.to_owned());
        let is_missing = |name: &String| find_columns(name, names).is_empty();
        required.filter(is_missing).collect()
    }

    fn count_recognised(&self, _: &[String]) -> usize {
        self.0.len()
    }

    fn list_explicit_names(&self) -> Vec<String> {
        self.find_missing(&[])
    }

    fn matches_annotations(&self) -> bool {
        true
    }

    fn describe_remedy(&self) -> String {
        format!("give it a header that has `{}`", self.0.join("` and `"))
    }
}
