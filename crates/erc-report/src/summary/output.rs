//! Writes a summary as a table in any format, or as a page.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::NaiveDateTime;
use erc_data::{CorpusSpec, ResourceStore};
use erc_io::write::{ColumnType, Destination, OutputFile, write_table};
use erc_io::{Cell, CellKind, Format};
use polars::prelude::{Column, DataType};

use super::conversations::{Summary, SummaryOptions};
use super::frames::START_COLUMN;
use super::page::render_page;

/// Where a [`Summary`] goes. A file is no more readable than the input, and never replaces it.
pub struct SummaryOutput(Target);

enum Target {
    Table(Destination),
    Page(OutputFile),
}

impl SummaryOutput {
    /// Checks `path`, whose extension selects a table format or HTML. `None` is CSV on stdout.
    pub fn new(
        path: Option<&Path>,
        store: &ResourceStore,
        input: &CorpusSpec,
        options: &SummaryOptions,
    ) -> Result<Self> {
        let input_files = store.list_files(input);
        let protected = Vec::from_iter(input_files.iter().map(PathBuf::as_path));
        if let Some(path) = path {
            let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
            if extension == "html" || extension == "htm" {
                let mut file = OutputFile::new(path, &protected)?;
                if let Some(source) = input.path() {
                    file.restrict_access_to(source);
                }
                return Ok(Self(Target::Page(file)));
            }
            ensure!(
                Format::from_path(path)?.is_some(),
                "{} has no known extension; end it in .html, .csv, .tsv, .xlsx, .json, .jsonl or .parquet",
                path.display()
            );
        }
        ensure!(
            !options.with_text,
            "--with-text quotes messages in a page, so it requires `-o FILE.html`"
        );
        let destination = Destination::new(path, &protected)?.restrict_access_to(input.path());
        Ok(Self(Target::Table(destination)))
    }

    /// Writes `summary`, atomically if the output is a file.
    pub fn write(&self, summary: &Summary) -> Result<()> {
        match &self.0 {
            Target::Table(destination) => write_frame(summary, destination),
            Target::Page(file) => {
                let page = render_page(summary)?;
                file.write(|output| Ok(output.write_all(page.as_bytes())?))
            }
        }
    }
}

fn write_frame(summary: &Summary, destination: &Destination) -> Result<()> {
    let frame = summary.to_frame()?;
    let (mut names, mut types, mut columns) = (Vec::new(), Vec::new(), Vec::new());
    for column in frame.columns() {
        let is_local_time =
            summary.groupings.is_empty() && column.name() == START_COLUMN && !summary.is_utc;
        let (column_type, cells) = iterate_cells(column, is_local_time)?;
        names.push(column.name().to_string());
        types.push(column_type);
        columns.push(cells);
    }
    destination.write(|output| {
        write_table(
            output,
            destination.format,
            &names,
            &types,
            &mut |write_row| {
                (0..frame.height()).try_for_each(|_| {
                    let cells = columns.iter_mut().map(|cells| cells.next().flatten());
                    write_row(&Vec::from_iter(cells.map(Option::unwrap_or_default)))
                })
            },
        )
    })
}

/// `None` is a null.
type Cells<'a> = Box<dyn Iterator<Item = Option<Cell>> + 'a>;

fn iterate_cells(column: &Column, is_local_time: bool) -> Result<(ColumnType, Cells<'_>)> {
    let convert_number = |text: Option<String>| Some(Cell::new(text?, CellKind::Number));
    Ok(match column.dtype() {
        DataType::UInt64 => {
            let texts = column.u64()?.iter().map(|count| Some(count?.to_string()));
            (ColumnType::Integer, Box::new(texts.map(convert_number)))
        }
        DataType::Float64 => {
            let texts = column
                .f64()?
                .iter()
                .map(|value| Some(format!("{:.4}", value?)));
            (ColumnType::Float, Box::new(texts.map(convert_number)))
        }
        _ if is_local_time => {
            let cells = column.str()?.iter().map(|text| {
                let time = NaiveDateTime::parse_from_str(text?, "%F %T").ok()?;
                Some(Cell::new(text?, CellKind::Time(time)))
            });
            (ColumnType::Time, Box::new(cells))
        }
        _ => {
            let cells = column.str()?.iter().map(|text| text.map(Cell::text));
            (ColumnType::Text, Box::new(cells))
        }
    })
}
