//! Chooses the sheet of a workbook that holds the table.
//!
//! Errors give a sheet's 1-based number, since it may be named after a customer.

use anyhow::{Context, Result, bail};
use calamine::{Sheet, SheetType, SheetVisible};

use super::header::{self, HeaderMatcher};
use super::input::Input;
use crate::names::find_columns;
use crate::record::Record;

struct Candidate {
    index: usize,
    header: Record,
    /// Whether the sheet is visible, then whether it has more than one known column.
    priority: (bool, bool),
}

/// Returns the index of the sheet to read, and its header.
pub(super) fn choose_sheet(
    sheets: &[Sheet],
    mut read_first_rows: impl FnMut(&str) -> Result<Vec<Record>>,
    matcher: &dyn HeaderMatcher,
    input: &Input,
) -> Result<(usize, Record)> {
    let requested = match (&input.options.explicit.sheet, &input.options.stored.sheet) {
        (Some(name), _) => Some(find_sheet(sheets, name, input)?),
        (None, Some(name)) => find_sheet(sheets, name, input).ok().inspect(|index| {
            let (origin, number) = (&input.origin, index + 1);
            tracing::info!(
                "note: {origin}: reading sheet {number}, as in training; `--sheet` chooses another"
            );
        }),
        (None, None) => None,
    };
    // Only the best are kept, since a header may be large and the sheets many.
    let (mut best, mut closest_row) = (None::<Candidate>, None::<Record>);
    // Each visible sheet with rows: its index, whether it is a table rather than a short column of
    // notes, and whether it has the required columns.
    let mut filled_sheets = Vec::new();
    for (index, sheet) in sheets.iter().enumerate() {
        if sheet.typ != SheetType::WorkSheet
            || requested.is_some_and(|requested| requested != index)
        {
            continue;
        }
        let mut rows = read_first_rows(&sheet.name)?;
        rows.retain(|row| row.width() > 0);
        if rows.is_empty() {
            continue;
        }
        let is_visible = sheet.visible == SheetVisible::Visible;
        let is_table = header::is_search_complete(&rows) || rows.iter().any(has_several_values);
        let header = header::build_from_option(&rows, matcher, input)?
            .or_else(|| header::find_header(&rows, matcher).map(|index| rows.swap_remove(index)));
        if is_visible {
            // One row under a cell such as "Content" is a note under its title.
            let has_messages = header.as_ref().is_some_and(|header| {
                header.line > 0 && rows.iter().filter(|row| row.line > header.line).count() > 1
            });
            filled_sheets.push((index, is_table || has_messages, header.is_some()));
        }
        if let Some(header) = header {
            let is_wide =
                matcher.count_recognised(&header.names()) > 1 && (header.line > 0 || is_table);
            let priority = (is_visible, is_wide);
            if best.as_ref().is_none_or(|best| priority > best.priority) {
                best = Some(Candidate {
                    index,
                    header,
                    priority,
                });
            }
        } else {
            let rows = closest_row.into_iter().chain(rows);
            closest_row = rows.min_by_key(|row| {
                (
                    matcher.find_missing(&row.names()).len(),
                    !has_several_values(row),
                )
            });
        }
    }
    let Some(Candidate {
        index,
        header,
        priority: (_, is_wide),
    }) = best
    else {
        return Err(header::create_not_found_error(&closest_row, matcher, input));
    };
    filled_sheets.retain(|&(other, ..)| other != index);
    if let Some((other, ..)) = filled_sheets
        .iter()
        .find(|&&(_, is_table, has_header)| is_table || (has_header && !is_wide))
    {
        bail!(
            "{}: sheets {} and {} both hold rows; choose one by name or number with `--sheet`, or \
             hide the others",
            input.origin,
            index.min(*other) + 1,
            index.max(*other) + 1
        );
    }
    if !filled_sheets.is_empty() {
        tracing::info!(
            "note: {}: reading sheet {}; the other sheets hold only notes",
            input.origin,
            index + 1
        );
    }
    Ok((index, header))
}

fn find_sheet(sheets: &[Sheet], name: &str, input: &Input) -> Result<usize> {
    let names: Vec<_> = sheets
        .iter()
        .map(|sheet| sheet.name.trim().to_owned())
        .collect();
    let find_by_number = || {
        name.parse::<usize>()
            .ok()?
            .checked_sub(1)
            .filter(|&index| index < sheets.len())
    };
    find_columns(name, &names).first().copied().or_else(find_by_number).with_context(|| {
        format!(
            "{} has no sheet named `{name}`; give `--sheet` the name on a tab, or a number from 1 to {}",
            input.origin,
            sheets.len()
        )
    })
}

fn has_several_values(row: &Record) -> bool {
    row.cells
        .iter()
        .filter(|cell| !cell.text.trim().is_empty())
        .nth(1)
        .is_some()
}
