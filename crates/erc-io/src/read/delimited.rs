//! Delimited text, as programs and spreadsheets save it.

use std::cmp::Reverse;
use std::io::{self, Read};

use anyhow::{Context, Result, ensure};
use csv::{ByteRecord, ReaderBuilder};
use encoding_rs::Encoding;

use super::data_rows::DataRowFilter;
use super::header;
use super::header::HeaderMatcher;
use super::input::Input;
use super::quoting::{
    Quoting, QuotingEvidence, find_partly_quoted_cells, has_enclosed_rows, unquote_cell,
};
use super::size::check_column_count;
use crate::encoding;
use crate::formula::unescape_formula;
use crate::limits::{MAX_COLUMNS, MAX_LINE_BYTES};
use crate::record::{Cell, Record, RowVisitor};

pub(super) const DELIMITERS: [u8; 4] = *b",;\t|";
/// Text contains no NUL, so this never splits a row.
const NO_DELIMITER: u8 = 0;

/// Messages rarely contain these, so many programs write them without quoting any cell.
const UNQUOTED_DELIMITERS: [u8; 2] = *b"\t|";
const BYTE_ORDER_MARK: &str = "\u{feff}";

#[derive(Clone, Copy, Debug)]
pub(crate) struct Delimited {
    encoding: &'static Encoding,
    delimiter: u8,
    quoting: Quoting,
}

impl Delimited {
    /// Finds the encoding, the header, the delimiter that makes that header widest, and the quoting.
    pub(super) fn open(input: &Input, matcher: &dyn HeaderMatcher) -> Result<(Self, Record)> {
        let encoding = encoding::detect_encoding(input.open_reader()?, &input.origin)
            .with_context(|| input.describe_read_error())?;
        let may_lack_header = input.options.merge_layouts().header.is_some();
        let create_layout = |delimiter| Self {
            encoding,
            delimiter,
            quoting: match UNQUOTED_DELIMITERS.contains(&delimiter) && may_lack_header {
                // Without a header row, an unclosed quote could hide every sampled row.
                true => Quoting::SingleLine,
                false => Quoting::Standard,
            },
        };
        let (mut candidates, mut first_error) = (Vec::new(), None);
        for delimiter in DELIMITERS {
            let mut rows = RowParser::new(input, create_layout(delimiter))?;
            let mut first_rows = Vec::new();
            while !header::is_search_complete(&first_rows) {
                match rows.next() {
                    Ok(Some(row)) => first_rows.push(row),
                    Ok(None) => break,
                    // The delimiter may be wrong. If not, the error recurs in `for_each`.
                    Err(error) => {
                        first_error.get_or_insert(error);
                        break;
                    }
                }
            }
            candidates.extend(first_rows.into_iter().map(|row| (delimiter, row)));
        }
        candidates.sort_by_key(|(_, row)| (row.line, Reverse(row.cells.len())));
        let rows = || candidates.iter().map(|(_, row)| row);
        let (delimiter, header) =
            if let Some(header) = header::build_from_option(rows(), matcher, input)? {
                (select_delimiter(&candidates, header.cells.len()), header)
            } else if let Some(index) = header::find_header(rows(), matcher) {
                candidates.swap_remove(index)
            } else {
                return Err(first_error
                    .unwrap_or_else(|| header::create_not_found_error(rows(), matcher, input)));
            };
        // A file with one column has no delimiter, and its commas belong to the messages.
        let mut layout = create_layout(if header.cells.len() > 1 {
            delimiter
        } else {
            NO_DELIMITER
        });
        if UNQUOTED_DELIMITERS.contains(&layout.delimiter) {
            layout.quoting = layout.detect_quoting(input, &header)?;
        }
        Ok((layout, header))
    }

    /// Reads the whole file, since any row can decide whether quotes are text.
    fn detect_quoting(self, input: &Input, header: &Record) -> Result<Quoting> {
        let quoting = Quoting::Literal;
        let mut rows = RowParser::new(input, Self { quoting, ..self })?;
        let (mut evidence, mut is_header_quoted) = (QuotingEvidence::default(), false);
        while let Some(line) = rows.read_source()? {
            if line < header.line || memchr::memchr(b'"', &rows.source).is_none() {
                continue;
            }
            // A quoted delimiter or line break leaves a line with another number of cells.
            if !(header.width()..=header.cells.len()).contains(&rows.cells.len()) {
                return Ok(Quoting::Standard);
            }
            is_header_quoted |= line == header.line;
            for cell in &rows.cells {
                evidence.add_cell(&String::from_utf8_lossy(cell));
            }
        }
        Ok(evidence.infer_quoting(is_header_quoted))
    }

    pub(super) fn for_each(self, input: &Input, header: &Record, visit: RowVisitor) -> Result<()> {
        let mut rows = RowParser::new(input, self)?;
        let mut filter = DataRowFilter::new(header);
        let column_count = header.cells.len();
        while let Some(mut row) = rows.next()? {
            let line = row.line;
            let location = || input.format_location(line);
            // In a single column, only the byte-order mark distinguishes a header from a message.
            let is_later_header = rows.has_byte_order_mark && row.names() == header.names();
            if !is_later_header
                && filter
                    .accept_row(&mut row, rows.follows_blank_line)
                    .with_context(location)?
            {
                rows.check_row(&row, column_count).with_context(location)?;
                row.cells.truncate(column_count);
                visit(row)?;
            }
        }
        Ok(())
    }
}

/// The delimiter that gives the most `rows` exactly `column_count` cells, or else that splits the
/// most rows. In a tie, the one that is rarer in messages wins.
fn select_delimiter(rows: &[(u8, Record)], column_count: usize) -> u8 {
    let score_delimiter = |delimiter: &u8| {
        let widths = rows
            .iter()
            .filter(|(other, _)| other == delimiter)
            .map(|(_, row)| row.cells.len());
        let match_count = widths
            .clone()
            .filter(|&width| width == column_count)
            .count();
        let split_count = widths.clone().filter(|&width| width > 1).count();
        let splits_all = split_count > 0 && split_count == widths.count();
        (splits_all, match_count, split_count)
    };
    DELIMITERS
        .into_iter()
        .max_by_key(score_delimiter)
        .unwrap_or(b',')
}

struct RowParser<'a> {
    input: &'a Input,
    layout: Delimited,
    csv: csv::Reader<RecordingReader>,
    /// The latest row, and the text that it was read from.
    cells: ByteRecord,
    source: Vec<u8>,
    follows_blank_line: bool,
    /// Concatenating files leaves a byte-order mark in front of each later file's first row.
    has_byte_order_mark: bool,
    has_unclosed_quote: bool,
    /// The csv crate's own count misses blank lines and lone carriage returns.
    line: usize,
}

impl<'a> RowParser<'a> {
    fn new(input: &'a Input, layout: Delimited) -> Result<Self> {
        let reader = RecordingReader {
            text: Box::new(encoding::create_decoder(
                input.open_reader()?,
                layout.encoding,
            )),
            buffered: Vec::new(),
            consumed: 0,
        };
        Ok(Self {
            input,
            layout,
            csv: create_csv_reader(reader, layout),
            cells: ByteRecord::new(),
            source: Vec::new(),
            follows_blank_line: false,
            has_byte_order_mark: false,
            has_unclosed_quote: false,
            line: 1,
        })
    }

    fn next(&mut self) -> Result<Option<Record>> {
        let Some(line) = self.read_source()? else {
            return Ok(None);
        };
        let cells = self
            .decode_cells()
            .with_context(|| self.input.format_location(line))?;
        Ok(Some(Record::new(line, cells)))
    }

    /// Reads a row into `cells` and `source`, and returns its first line.
    fn read_source(&mut self) -> Result<Option<usize>> {
        let start = self.csv.position().byte();
        let has_record = self.csv.read_byte_record(&mut self.cells);
        if !has_record.with_context(|| self.input.format_location(self.line))? {
            return Ok(None);
        }
        // A row ends at the CR of a CRLF, and the LF comes with the next row.
        let follows_cr = self.source.ends_with(b"\r");
        let length = (self.csv.position().byte() - start) as usize;
        let consumed = self.csv.get_mut().take_consumed(length);
        let consumed = &consumed[usize::from(follows_cr && consumed.starts_with(b"\n"))..];
        let blank_length = consumed
            .iter()
            .take_while(|byte| b"\r\n".contains(byte))
            .count();
        let (blank_lines, source) = consumed.split_at(blank_length);
        let line = self.line + count_line_breaks(blank_lines);
        self.follows_blank_line = line > self.line;
        self.line = line + count_line_breaks(source);
        let unmarked = source.strip_prefix(BYTE_ORDER_MARK.as_bytes());
        self.has_byte_order_mark = unmarked.is_some();
        self.source.clear();
        self.source.extend_from_slice(unmarked.unwrap_or(source));
        if self.has_byte_order_mark {
            // The mark hid the first cell's opening quote.
            create_csv_reader(self.source.as_slice(), self.layout)
                .read_byte_record(&mut self.cells)?;
        }
        Ok(Some(line))
    }

    fn decode_cells(&mut self) -> Result<Vec<Cell>> {
        let source = encoding::validate_text(&self.source)?;
        // Spreadsheets pad rows with empty cells, as far as their own last column.
        let last_filled = self.cells.iter().rposition(|cell| !cell.is_empty());
        check_column_count(last_filled.map_or(0, |last| last + 1))?;
        let create_cell = |text: &str| Cell::text(unescape_formula(text));
        let decode_cell = |bytes| {
            let text = String::from_utf8_lossy(bytes);
            match self.layout.quoting {
                Quoting::SingleLine if let Some(unquoted) = unquote_cell(&text) => {
                    create_cell(&unquoted)
                }
                _ => create_cell(&text),
            }
        };
        let mut cells: Vec<_> = self
            .cells
            .iter()
            .take(MAX_COLUMNS)
            .map(decode_cell)
            .collect();
        self.has_unclosed_quote = false;
        if self.layout.quoting == Quoting::Standard && source.contains('"') {
            let row = source.trim_end_matches(['\r', '\n']);
            let partly_quoted = find_partly_quoted_cells(row, self.layout.delimiter);
            self.has_unclosed_quote = partly_quoted.is_none();
            for (column, text) in partly_quoted.into_iter().flatten() {
                if let Some(cell) = cells.get_mut(column) {
                    *cell = create_cell(text);
                }
            }
        }
        Ok(cells)
    }

    /// Checks the quoting and the cell count of `row`, which must be the latest row.
    fn check_row(&self, row: &Record, column_count: usize) -> Result<()> {
        // The csv crate accepts an unclosed quote, and would merge the next rows into one cell.
        ensure!(
            !self.has_unclosed_quote,
            "a quote opens a cell and is not closed; close it, and double the quotes inside the cell"
        );
        let is_multiline = self.line
            > row.line + usize::from(self.source.ends_with(b"\n") || self.source.ends_with(b"\r"));
        ensure!(
            !is_multiline
                || !has_enclosed_rows(
                    &String::from_utf8_lossy(&self.source),
                    self.layout.delimiter,
                    column_count
                ),
            "a quote opens a cell that encloses the next rows; if the quote is text, put quotes \
             around its cell and double the quotes inside"
        );
        ensure!(
            !self.source.ends_with("\u{fffd}".as_bytes()),
            "the file ends in the middle of a character; export it again"
        );
        ensure!(
            (row.width()..=row.cells.len()).contains(&column_count),
            "the header has {column_count} columns but this row has {}; give every row a cell for each \
             column, and put quotes around cells that hold the delimiter or a line break",
            self.cells.len()
        );
        Ok(())
    }
}

fn create_csv_reader<R: Read>(text: R, layout: Delimited) -> csv::Reader<R> {
    ReaderBuilder::new()
        .delimiter(layout.delimiter)
        .quoting(layout.quoting == Quoting::Standard)
        .has_headers(false)
        .flexible(true)
        .from_reader(text)
}

fn count_line_breaks(text: &[u8]) -> usize {
    let ends = memchr::memchr2_iter(b'\r', b'\n', text);
    ends.filter(|&index| !text[index..].starts_with(b"\r\n"))
        .count()
}

/// Buffers the bytes that the csv crate reads, so that each row's source text can be checked.
struct RecordingReader {
    text: Box<dyn Read>,
    buffered: Vec<u8>,
    consumed: usize,
}

impl RecordingReader {
    fn take_consumed(&mut self, length: usize) -> &[u8] {
        self.consumed += length;
        &self.buffered[self.consumed - length..self.consumed]
    }
}

impl Read for RecordingReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.buffered.drain(..std::mem::take(&mut self.consumed));
        if self.buffered.len() > MAX_LINE_BYTES {
            return Err(io::Error::other(format!(
                "the row is longer than the limit of {} MiB; look for a quote that is not closed",
                MAX_LINE_BYTES >> 20
            )));
        }
        let length = self.text.read(buffer)?;
        self.buffered.extend_from_slice(&buffer[..length]);
        Ok(length)
    }
}
