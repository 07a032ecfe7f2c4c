//! The quoting conventions of delimited text.

/// How a file uses double quotes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Quoting {
    /// RFC 4180: a quoted cell can contain delimiters and line breaks.
    Standard,
    /// Each line is a row, and quotes around a whole cell are removed.
    SingleLine,
    /// Each line is a row, and quotes are text.
    Literal,
}

/// Infers the quoting of a file from its lines, split at every delimiter.
#[derive(Default)]
pub(super) struct QuotingEvidence {
    /// A quoted cell has doubled quotes, which only an escaping writer produces.
    has_escaped_quote: bool,
    /// A cell has a quote that an escaping writer would not produce.
    has_bare_quote: bool,
}

impl QuotingEvidence {
    pub fn add_cell(&mut self, cell: &str) {
        if cell.contains('"') {
            match unquote_cell(cell) {
                Some(text) => self.has_escaped_quote |= text.contains('"'),
                None => self.has_bare_quote = true,
            }
        }
    }

    /// The quoting, given that each line is a complete row.
    pub fn infer_quoting(&self, is_header_quoted: bool) -> Quoting {
        match (
            self.has_bare_quote,
            self.has_escaped_quote || is_header_quoted,
        ) {
            (false, _) => Quoting::Standard,
            (true, true) => Quoting::SingleLine,
            (true, false) => Quoting::Literal,
        }
    }
}

/// The text of `cell`, if all of it is quoted as RFC 4180 requires.
pub(super) fn unquote_cell(cell: &str) -> Option<String> {
    let length = measure_quoted_prefix(cell)?;
    cell[length..]
        .trim()
        .is_empty()
        .then(|| cell[1..length - 1].replace("\"\"", "\""))
}

/// The length of the quoted string that starts `text`, with both quotes, if it is closed.
fn measure_quoted_prefix(text: &str) -> Option<usize> {
    let mut remaining = text.strip_prefix('"')?;
    loop {
        remaining = remaining.split_once('"')?.1;
        match remaining.strip_prefix('"') {
            Some(after_escape) => remaining = after_escape,
            None => return Some(text.len() - remaining.len()),
        }
    }
}

/// Finds the cells of an RFC 4180 `row` that continue after their closing quote, as in
/// `"Waterproof" they said`. The csv crate drops those quotes, which are text.
///
/// Returns each one's column and source text, or `None` if a quote is unclosed. A cell that
/// spans lines and continues after its closing quote counts as unclosed.
pub(super) fn find_partly_quoted_cells(row: &str, delimiter: u8) -> Option<Vec<(usize, &str)>> {
    let (mut cells, mut remaining) = (Vec::new(), row);
    for column in 0.. {
        let quoted_length = match remaining.starts_with('"') {
            true => measure_quoted_prefix(remaining)?,
            false => 0,
        };
        let suffix = &remaining[quoted_length..];
        let suffix =
            &suffix[..memchr::memchr(delimiter, suffix.as_bytes()).unwrap_or(suffix.len())];
        let cell = &remaining[..quoted_length + suffix.len()];
        if quoted_length > 0 && !suffix.trim().is_empty() {
            if cell.contains(['\r', '\n']) {
                return None;
            }
            cells.push((column, cell));
        }
        match remaining.get(cell.len() + 1..) {
            Some(next) => remaining = next,
            None => break,
        }
    }
    Some(cells)
}

/// Whether `row` spans several lines that are each a complete row, with a first cell that equals
/// the row's own or is an integer like it. Two stray quotes then explain it better than a line break.
pub(super) fn has_enclosed_rows(row: &str, delimiter: u8, column_count: usize) -> bool {
    let delimiter = char::from(delimiter);
    let Some((first_id, _)) = row.split_once(delimiter) else {
        return false;
    };
    let is_integer = |cell: &str| cell.parse::<u64>().is_ok();
    let is_complete_row = |line: &str| {
        let id = line.split(delimiter).next().unwrap_or_default();
        line.split(delimiter).count() == column_count
            && !id.is_empty()
            && (id == first_id || (is_integer(id) && is_integer(first_id)))
    };
    let mut lines = row.split(['\r', '\n']).filter(|line| !line.is_empty());
    column_count > 2 && lines.clone().nth(1).is_some() && lines.all(is_complete_row)
}
