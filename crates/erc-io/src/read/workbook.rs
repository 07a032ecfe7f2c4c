//! Excel workbooks, read cell by cell: a sheet's declared dimensions are never allocated.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;

use anyhow::{Context, Result, ensure};
use calamine::{CellErrorType, DataRef, Dimensions, ExcelDateTime, Reader, Xlsx, XlsxCellFormula};
use chrono::NaiveDateTime;
use zip::ZipArchive;

use super::data_rows::DataRowFilter;
use super::formula_text::{FormulaKind, classify_formula};
use super::header;
use super::header::HeaderMatcher;
use super::input::Input;
use super::merged_cells::MergedCells;
use super::sheet_choice::choose_sheet;
use crate::limits::{
    MAX_COLUMNS, MAX_LINE_BYTES, MAX_MERGED_RANGES, MAX_SHEET_CELLS, MAX_WORKBOOK_BYTES,
    MAX_WORKBOOK_PARTS, MAX_WORKBOOK_SHARED_BYTES, MAX_WORKBOOK_STYLE_TAGS,
};
use crate::panic::catch_panic;
use crate::record::{Cell, CellKind, Record, RowVisitor};

/// Replaces the messages of calamine and zip, which can quote a cell.
const CORRUPT_FILE_ERROR: &str =
    "the workbook is corrupt, protected by a password or not .xlsx; save it again as .xlsx or CSV";

/// The sheet that holds the table.
#[derive(Debug)]
pub(crate) struct Sheet {
    name: String,
    /// The merged ranges that span rows under the header, sorted by their first row.
    merged_ranges: Vec<Dimensions>,
}

impl Sheet {
    pub(super) fn open(input: &Input, matcher: &dyn HeaderMatcher) -> Result<(Self, Record)> {
        let has_merged_cells =
            scan_archive(input.open_file()?).with_context(|| input.origin.clone())?;
        let mut workbook = Workbook::open(input)?;
        let mut sheets = workbook.xlsx.sheets_metadata().to_vec();
        let (index, header) = choose_sheet(
            &sheets,
            |name| workbook.read_first_rows(name),
            matcher,
            input,
        )?;
        let name = sheets.swap_remove(index).name;
        let mut merged_ranges = Vec::new();
        // The ranges follow the cells, so reading them parses the whole sheet.
        if has_merged_cells {
            merged_ranges = guard_call(|| workbook.xlsx.merge_cells_by_sheet_name(&name))
                .with_context(|| input.origin.clone())?;
            merged_ranges.retain(|range| {
                range.start.0 as usize >= header.line && range.end.0 > range.start.0
            });
            merged_ranges.sort_unstable_by_key(|range| range.start);
            merged_ranges.dedup_by_key(|range| range.start);
        }
        Ok((
            Self {
                name,
                merged_ranges,
            },
            header,
        ))
    }

    pub(super) fn for_each(&self, input: &Input, header: &Record, visit: RowVisitor) -> Result<()> {
        let mut merged_cells = MergedCells::new(&self.merged_ranges);
        let mut filter = DataRowFilter::new(header);
        Workbook::open(input)?.for_each_row(&self.name, |mut row| {
            let (line, follows_blank_row) = (row.line, merged_cells.follows_blank_row(&row));
            if row.width() > 0 {
                merged_cells.fill_row(&mut row);
            }
            let is_data = filter.accept_row(&mut row, follows_blank_row);
            if is_data.with_context(|| input.format_location(line))? {
                visit(row)?;
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}

struct Workbook<'a> {
    input: &'a Input,
    xlsx: Xlsx<BufReader<File>>,
    cell_count: u64,
}

impl<'a> Workbook<'a> {
    fn open(input: &'a Input) -> Result<Self> {
        let file = BufReader::new(input.open_file()?);
        let xlsx = guard_call(|| Xlsx::new(file)).with_context(|| input.origin.clone())?;
        Ok(Self {
            input,
            xlsx,
            cell_count: 0,
        })
    }

    fn read_first_rows(&mut self, sheet: &str) -> Result<Vec<Record>> {
        let mut first_rows = Vec::new();
        self.for_each_row(sheet, |row| {
            first_rows.push(row);
            Ok(if header::is_search_complete(&first_rows) {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            })
        })?;
        Ok(first_rows)
    }

    /// Visits each row that has a value.
    fn for_each_row(
        &mut self,
        sheet: &str,
        mut visit: impl FnMut(Record) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let (input, xlsx, cell_count) = (self.input, &mut self.xlsx, &mut self.cell_count);
        let mut cells = guard_call(|| xlsx.worksheet_cells_reader(sheet))
            .with_context(|| input.origin.clone())?;
        let (mut row, mut row_bytes) = (Record::default(), 0);
        while let Some(raw_cell) = guard_call(|| cells.next_cell_with_formula())
            .with_context(|| input.format_location(row.line))?
        {
            let (line, column) = (raw_cell.pos.0 as usize + 1, raw_cell.pos.1 as usize);
            let Some(cell) = convert_cell(raw_cell) else {
                continue;
            };
            ensure!(
                line >= row.line && column < MAX_COLUMNS,
                "{}: {CORRUPT_FILE_ERROR}",
                input.format_location(line)
            );
            if line > row.line {
                let finished = std::mem::take(&mut row);
                (row.line, row_bytes) = (line, 0);
                if finished.line > 0 && visit(finished)?.is_break() {
                    return Ok(());
                }
            }
            let width = row.cells.len().max(column + 1);
            *cell_count += (width - row.cells.len()) as u64;
            row_bytes += cell.text.len();
            ensure!(
                *cell_count <= MAX_SHEET_CELLS && row_bytes <= MAX_LINE_BYTES,
                "{}: the sheet has more than the limit of {MAX_SHEET_CELLS} cells, counting empty \
                 ones, or of {} MiB in a row; delete the unused columns",
                input.format_location(line),
                MAX_LINE_BYTES >> 20
            );
            row.cells.resize(width, Cell::default());
            row.cells[column] = cell;
        }
        if row.line > 0 {
            let _ = visit(row)?;
        }
        Ok(())
    }
}

/// calamine has no memory limits, so each zip entry is streamed once before it opens the file.
/// Returns whether any sheet may have merged cells.
fn scan_archive(file: File) -> Result<bool> {
    let mut archive = guard_call(|| ZipArchive::new(BufReader::new(file)))?;
    ensure!(
        archive.len() <= MAX_WORKBOOK_PARTS,
        "the workbook has more than the limit of {MAX_WORKBOOK_PARTS} parts; save the sheet as CSV"
    );
    let (mut total_bytes, mut shared_bytes) = (0_u64, 0_u64);
    let (merge_tag, mut merge_count) = (memchr::memmem::Finder::new("mergeCell"), 0);
    for index in 0..archive.len() {
        let entry = guard_call(|| archive.by_index(index))?;
        let (declared_size, name) = (entry.size(), guard_call(|| entry.name())?.into_owned());
        total_bytes = total_bytes.saturating_add(declared_size);
        if !name.contains("worksheets") {
            shared_bytes = shared_bytes.saturating_add(declared_size);
        }
        ensure!(
            total_bytes <= MAX_WORKBOOK_BYTES && shared_bytes <= MAX_WORKBOOK_SHARED_BYTES,
            "the workbook decompresses to more than the limit of {} GiB, or of {} MiB outside its \
             sheets; save the sheet as CSV",
            MAX_WORKBOOK_BYTES >> 30,
            MAX_WORKBOOK_SHARED_BYTES >> 20
        );
        let name = name.to_lowercase();
        let mut xml = BufReader::with_capacity(1 << 16, entry.take(declared_size + 1));
        let (mut tag_count, mut text_length) = (0, 0);
        while let chunk @ [_, ..] = xml.fill_buf().ok().context(CORRUPT_FILE_ERROR)? {
            let (length, new_tags) = (chunk.len(), memchr::memchr_iter(b'<', chunk).count());
            tag_count += new_tags;
            // The name occurs at least three times, so one that straddles two chunks is harmless.
            merge_count += merge_tag.find_iter(chunk).count();
            text_length = (text_length + length) * usize::from(new_tags == 0);
            ensure!(
                !name.ends_with(".xml") || text_length <= MAX_LINE_BYTES,
                "a cell is far longer than the limit; shorten or split it"
            );
            xml.consume(length);
        }
        ensure!(xml.get_ref().limit() == 1, CORRUPT_FILE_ERROR);
        ensure!(
            !name.ends_with("styles.xml") || tag_count <= MAX_WORKBOOK_STYLE_TAGS,
            "the workbook's styles have more than the limit of {MAX_WORKBOOK_STYLE_TAGS} tags; \
             save the sheet as CSV"
        );
    }
    ensure!(
        merge_count <= MAX_MERGED_RANGES,
        "the workbook has more than the limit of {MAX_MERGED_RANGES} merged ranges; unmerge them"
    );
    Ok(merge_count > 0)
}

fn guard_call<T, E>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_panic(call)
        .and_then(Result::ok)
        .context(CORRUPT_FILE_ERROR)
}

fn convert_cell(raw_cell: XlsxCellFormula) -> Option<Cell> {
    let formula = raw_cell.formula.filter(|formula| !formula.is_empty());
    Some(match (raw_cell.value, formula) {
        // Libraries store a message such as "=)" as a formula, with no value or with 0.
        (DataRef::Empty, Some(formula)) => match classify_formula(&formula) {
            FormulaKind::Computed => Cell::new(format!("={formula}"), CellKind::Error),
            _ => Cell::text(format!("={formula}")),
        },
        (
            DataRef::Int(0) | DataRef::Float(0.0) | DataRef::Error(CellErrorType::Name),
            Some(formula),
        ) if classify_formula(&formula) == FormulaKind::Text => Cell::text(format!("={formula}")),
        (DataRef::Empty, None) => return None,
        (DataRef::String(text) | DataRef::DurationIso(text), _) => Cell::text(text),
        (DataRef::SharedString(text), _) => Cell::text(text),
        (DataRef::Int(number), _) => Cell::new(number.to_string(), CellKind::Number),
        (DataRef::Float(number), _) => create_number_cell(number),
        (DataRef::Bool(value), _) => Cell::new(value.to_string(), CellKind::Boolean),
        (DataRef::DateTime(serial), _) => {
            create_time_cell(&serial).unwrap_or_else(|| create_number_cell(serial.as_f64()))
        }
        (DataRef::DateTimeIso(text), _) => text
            .parse::<NaiveDateTime>()
            .map_or_else(|_| Cell::text(text), Cell::time),
        (DataRef::Error(error), _) => Cell::new(error.to_string(), CellKind::Error),
    })
}

fn create_number_cell(number: f64) -> Cell {
    match number.is_finite() {
        true => Cell::new(number.to_string(), CellKind::Number),
        false => Cell::text(number.to_string()),
    }
}

fn create_time_cell(serial: &ExcelDateTime) -> Option<Cell> {
    /// The day after 31 December 9999.
    const MAX_DATE_SERIAL: f64 = 2_958_466.0;
    let days = Some(serial.as_f64()).filter(|days| (0.0..MAX_DATE_SERIAL).contains(days))?;
    if serial.is_datetime() && days >= 1.0 {
        return serial.as_datetime().map(Cell::time);
    }
    let duration = serial.as_duration()?;
    let mut text = format!(
        "{:02}:{:02}:{:02}",
        duration.num_hours(),
        duration.num_minutes() % 60,
        duration.num_seconds() % 60
    );
    if duration.subsec_millis() > 0 {
        text += &format!(".{:03}", duration.subsec_millis());
    }
    Some(Cell::new(text, CellKind::Days(days)))
}
