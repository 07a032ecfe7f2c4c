//! Finds the header among title rows and data rows.

use anyhow::{Result, anyhow};

use super::input::Input;
use crate::limits::{MAX_LINE_BYTES, MAX_TITLE_ROWS};
use crate::names::fold_name;
use crate::record::{Cell, Record};

/// The error for a table in which no row names the required columns.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct HeaderNotFound(pub(crate) String);

/// Identifies the header by the columns that the caller needs.
pub trait HeaderMatcher {
    /// Returns the required columns that are not in `names`.
    fn find_missing(&self, names: &[String]) -> Vec<String>;

    /// Counts the required and optional columns in `names`.
    fn count_recognised(&self, names: &[String]) -> usize;

    /// The remedy in the error for a missing column.
    fn describe_remedy(&self) -> String;

    /// The column names that the user gave. Nested data gets a column for each dotted one.
    fn list_explicit_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Whether a list of the required values may annotate a list of messages under any key. A list of
    /// texts is the messages themselves.
    fn matches_annotations(&self) -> bool {
        false
    }
}

/// Whether `rows` reaches the row or byte limit of the header search.
pub(super) fn is_search_complete(rows: &[Record]) -> bool {
    rows.len() > MAX_TITLE_ROWS
        || rows.iter().map(Record::byte_count).sum::<usize>() > MAX_LINE_BYTES
}

/// Returns the index of the first of `rows` that has the required columns. A title such as
/// "Message" can match too, so a later row wins if it is wider and has more known columns.
pub(super) fn find_header<'a>(
    rows: impl IntoIterator<Item = &'a Record>,
    matcher: &dyn HeaderMatcher,
) -> Option<usize> {
    let candidates = rows.into_iter().enumerate().filter_map(|(index, row)| {
        let names = row.names();
        (row.width() > 0 && matcher.find_missing(&names).is_empty())
            .then(|| (index, row.width(), matcher.count_recognised(&names)))
    });
    candidates
        .reduce(|best, next| {
            if next.1 > best.1 && next.2 > best.2 {
                next
            } else {
                best
            }
        })
        .map(|(index, ..)| index)
}

/// Returns the header that the options give, unless `rows`, in line order, have their own.
pub(super) fn build_from_option<'a>(
    rows: impl IntoIterator<Item = &'a Record>,
    matcher: &dyn HeaderMatcher,
    input: &Input,
) -> Result<Option<Record>> {
    let rows = Vec::from_iter(rows.into_iter().filter(|row| row.width() > 0));
    let stored = input.options.stored.header.as_ref();
    let stored = stored.filter(|names| starts_with_data(&rows, names.len()));
    let Some(names) = input.options.explicit.header.as_ref().or(stored) else {
        return Ok(None);
    };
    let has_own_header = rows.iter().any(|row| {
        let names = row.names();
        matcher.find_missing(&names).is_empty() && matcher.count_recognised(&names) > 1
    });
    if has_own_header {
        return Ok(None);
    }
    build_from_names(names.iter().cloned(), matcher, input).map(Some)
}

/// Whether the first line is evidently data in at most `column_count` columns: one of its cells, such
/// as a speaker, recurs in its column. A header with unrecognised names has no such cell.
fn starts_with_data(rows: &[&Record], column_count: usize) -> bool {
    let (first_rows, later_rows) =
        rows.split_at(rows.partition_point(|row| row.line == rows[0].line));
    first_rows.iter().any(|first| {
        let (names, columns) = (first.names(), 0..first.width());
        // pandas names the columns of a frame `0,1,2` by default.
        let is_numbered = columns
            .clone()
            .all(|column| names[column] == column.to_string());
        let shares_cell = |other: &&Record| {
            let is_shared =
                |column| !first.get(column).is_empty() && first.get(column) == other.get(column);
            columns.clone().any(is_shared) && other.names() != names
        };
        columns.len() <= column_count && !is_numbered && later_rows.iter().any(shares_cell)
    })
}

/// The error for `rows` with no header. It quotes only a row that is evidently column names.
pub(super) fn create_not_found_error<'a>(
    rows: impl IntoIterator<Item = &'a Record>,
    matcher: &dyn HeaderMatcher,
    input: &Input,
) -> anyhow::Error {
    let rows: Vec<_> = rows.into_iter().filter(|row| row.width() > 0).collect();
    let missing_names = rows.iter().map(|row| matcher.find_missing(&row.names()));
    let Some(missing) = missing_names.min_by_key(Vec::len) else {
        return anyhow!("{} is empty; export it again", input.origin);
    };
    let mut message = format!(
        "{} has no column named `{}`; {}. The layout must be a table with one row per message",
        input.origin,
        missing.join("` or `"),
        matcher.describe_remedy()
    );
    if let Some(header) = rows.iter().find(|row| is_evident_header(row, matcher)) {
        message += &format!(
            ". The columns found are `{}`",
            header.names()[..header.width()].join("`, `")
        );
    } else if rows[0].line > 0 {
        message += ". If the file has no header row, name its columns in order, as in `--header speaker,text,label`";
    }
    anyhow!(HeaderNotFound(message))
}

/// Whether `row` is certainly column names, and so holds no message or speaker.
fn is_evident_header(row: &Record, matcher: &dyn HeaderMatcher) -> bool {
    const MAX_NAME_BYTES: usize = 40;
    const MAX_NAME_COUNT: usize = 100;
    let is_name = |name: &String| {
        name.len() <= MAX_NAME_BYTES
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || " _-.".contains(c))
    };
    let names = row.names();
    let is_id = |name: &String| fold_name(name) == "id" || name.to_lowercase().ends_with("_id");
    (2..=MAX_NAME_COUNT).contains(&row.width())
        && names.iter().all(is_name)
        && (names.iter().any(is_id)
            || matcher.count_recognised(&names) > matcher.count_recognised(&[]) + 1)
}

/// The header of a format that stores its columns' names apart from its rows.
pub(super) fn build_from_names(
    names: impl Iterator<Item = String>,
    matcher: &dyn HeaderMatcher,
    input: &Input,
) -> Result<Record> {
    let cells = names.map(Cell::text).collect();
    let header = Record::new(0, cells);
    match find_header([&header], matcher) {
        Some(_) => Ok(header),
        None => Err(create_not_found_error([&header], matcher, input)),
    }
}
