//! The contents of a table, independent of its output format.

use erc_metrics::Metric;
use erc_runs::{TableColumn, TableKind};

use super::cell::Cell;
use crate::analysis::Analysis;
use crate::format::sanitise_text;
use crate::row::Row;

pub(crate) struct Table {
    pub kind: TableKind,
    /// The test set as written in the file, if the table has exactly one.
    pub test_set: Option<String>,
    /// The display name of the table's test set or validation set, if it has exactly one.
    pub split_name: Option<String>,
    pub title: String,
    pub header: Vec<Heading>,
    /// The first cell of a line is its name.
    pub lines: Vec<Vec<Cell>>,
    /// Complete sentences, which are printed below the table.
    pub notes: Vec<String>,
}

pub(crate) enum Heading {
    /// A fixed heading, which a format may capitalise.
    Word(&'static str),
    /// A name from the experiment file.
    Name(String),
    Test(Metric),
    Dev(Metric),
}

impl Heading {
    /// The heading as plain text. A metric has the name of its column in `summary.csv`.
    pub fn to_text(&self) -> String {
        match self {
            Self::Word(word) => (*word).to_owned(),
            Self::Name(name) => sanitise_text(name),
            Self::Test(metric) => metric.to_string(),
            Self::Dev(metric) => format!("dev_{metric}"),
        }
    }
}

impl Table {
    pub(super) fn new(
        title: &str,
        header: Vec<Heading>,
        lines: Vec<Vec<Cell>>,
        notes: &[String],
    ) -> Self {
        Self {
            kind: TableKind::Scores,
            test_set: None,
            split_name: None,
            title: sanitise_text(title),
            header,
            lines,
            notes: notes.iter().map(|note| sanitise_text(note)).collect(),
        }
    }

    /// `row` is any row of the table, or `None` if the table spans several test sets.
    pub(super) fn with_subject(self, kind: TableKind, row: Option<&Row<'_>>) -> Self {
        Self {
            kind,
            test_set: row.and_then(Row::get_test_set).map(String::from),
            split_name: row.map(|row| sanitise_text(row.get_split_name())),
            ..self
        }
    }
}

/// Without grid columns, the name includes the values that distinguish the variant's cells.
pub(super) fn build_name_cell(analysis: &Analysis<'_>, row: &Row<'_>) -> Cell {
    let name = row.style.get_display_name(&row.variant.name);
    let text = if analysis.shows_column(TableColumn::Grid) {
        name.to_owned()
    } else {
        row.format_short_label(row.style)
    };
    Cell::from_name(text + row.get_stale_mark(), name)
}
