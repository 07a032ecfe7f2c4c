//! Streams the rows of a table of any format, within the limits.

use anyhow::{Context, Result, ensure};

use super::delimited::Delimited;
use super::header::HeaderMatcher;
use super::input::Input;
use super::json::JsonFile;
use super::nested::Flattener;
use super::options::TableLayout;
#[cfg(feature = "parquet")]
use super::parquet::ParquetRows;
use super::size::{TableSize, check_column_count};
use super::workbook::Sheet;
use crate::format::Format;
use crate::record::Record;

/// A table with a known header. It retains no rows: each pass reads the file again.
#[derive(Debug)]
pub struct Reader {
    input: Input,
    header: Record,
    layout: Layout,
}

/// The format-specific state that [`Reader::open`] detects.
#[derive(Debug)]
pub(crate) enum Layout {
    Delimited(Delimited),
    Sheet(Sheet),
    Json(JsonFile, Flattener),
    #[cfg(feature = "parquet")]
    Parquet,
    #[cfg(feature = "parquet")]
    NestedParquet(Flattener),
}

impl Reader {
    /// Detects the layout, and finds the header with `matcher`.
    pub fn open(mut input: Input, matcher: &dyn HeaderMatcher) -> Result<Self> {
        let (layout, mut header) =
            match input.format {
                Format::Delimited(_) => Delimited::open(&input, matcher)
                    .map(|(layout, header)| (Layout::Delimited(layout), header)),
                Format::Workbook => Sheet::open(&input, matcher)
                    .map(|(layout, header)| (Layout::Sheet(layout), header)),
                Format::JsonLines | Format::Json => {
                    let file = JsonFile::open(&input)?;
                    input.has_numbered_records = file.is_numbered;
                    Flattener::open(&file, &input, matcher)
                        .map(|(flattener, header)| (Layout::Json(file, flattener), header))
                }
                #[cfg(feature = "parquet")]
                Format::Parquet if super::parquet::has_nested_columns(&input)? => {
                    Flattener::open(&ParquetRows, &input, matcher)
                        .map(|(flattener, header)| (Layout::NestedParquet(flattener), header))
                }
                #[cfg(feature = "parquet")]
                Format::Parquet => super::parquet::read_header(&input, matcher)
                    .map(|header| (Layout::Parquet, header)),
            }?;
        if matches!(layout, Layout::Delimited(_) | Layout::Sheet(_)) {
            header.cells.truncate(header.width());
        }
        check_column_count(header.cells.len())
            .and_then(|()| TableSize::default().add_record(&header))
            .with_context(|| input.format_location(header.line))?;
        let reader = Self {
            input,
            header,
            layout,
        };
        if !reader.input.options.is_shared {
            reader
                .find_unused_options()
                .ensure_empty(&reader.input.origin)?;
        }
        Ok(reader)
    }

    /// The explicit options that do not apply to this table.
    pub fn find_unused_options(&self) -> TableLayout {
        let is_sheet = matches!(self.layout, Layout::Sheet(_));
        let has_rows = is_sheet || matches!(self.layout, Layout::Delimited(_));
        let TableLayout { header, sheet } = self.input.options.explicit.clone();
        TableLayout {
            header: header.filter(|_| !has_rows || self.header.line > 0),
            sheet: sheet.filter(|_| !is_sheet),
        }
    }

    /// The source of the table.
    pub fn input(&self) -> &Input {
        &self.input
    }

    /// The names of the columns. Its line is 0 in formats where they are not a row.
    pub fn header(&self) -> &Record {
        &self.header
    }

    pub(crate) fn layout(&self) -> &Layout {
        &self.layout
    }

    /// Whether the rows come from lists of messages, in JSON or Parquet.
    pub fn has_nested_rows(&self) -> bool {
        self.get_flattener()
            .is_some_and(|flattener| flattener.shape.is_nested())
    }

    /// Whether `column` belongs to the object that holds a list of messages, and not to a message.
    pub fn is_line_column(&self, column: usize) -> bool {
        self.get_flattener()
            .is_some_and(|flattener| flattener.is_conversation_column(column))
    }

    fn get_flattener(&self) -> Option<&Flattener> {
        match &self.layout {
            Layout::Json(_, flattener) => Some(flattener),
            #[cfg(feature = "parquet")]
            Layout::NestedParquet(flattener) => Some(flattener),
            _ => None,
        }
    }

    /// Visits each row under the header; there is at least one. A row of a workbook may have fewer
    /// or more cells than the header.
    pub fn for_each(&self, mut visit: impl FnMut(Record) -> Result<()>) -> Result<()> {
        let (input, header) = (&self.input, &self.header);
        let mut size = TableSize::default();
        let visit = &mut |record: Record| {
            size.add_record(&record)
                .with_context(|| input.format_location(record.line))?;
            visit(record)
        };
        match &self.layout {
            Layout::Delimited(text) => text.for_each(input, header, visit),
            Layout::Sheet(sheet) => sheet.for_each(input, header, visit),
            Layout::Json(file, flattener) => flattener.for_each(file, input, visit),
            #[cfg(feature = "parquet")]
            Layout::NestedParquet(flattener) => flattener.for_each(&ParquetRows, input, visit),
            #[cfg(feature = "parquet")]
            Layout::Parquet => super::parquet::for_each(input, visit),
        }?;
        ensure!(
            size.row_count > 0,
            "{} has a header but no rows; export it again",
            input.origin
        );
        Ok(())
    }
}
