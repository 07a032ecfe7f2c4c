//! The columns that an export adds, and their cells.

use std::collections::HashSet;

use anyhow::{Context, Result, ensure};
use erc_io::read::Reader;
use erc_io::write::{ColumnType, TableCopy};
use erc_io::{Cell, CellKind, Format, TEMP_FILE_ERROR};

use super::spill::{PredictionReader, PredictionSpill};
use crate::chats::{ColumnMapping, ColumnRole};

/// Plans a copy of the input with the columns `predicted` and `p_LABEL` for each label.
pub(super) fn plan_copy(
    reader: &Reader,
    mapping: &ColumnMapping,
    labels: &[String],
    format: Format,
) -> Result<TableCopy> {
    ensure!(!labels.is_empty(), "there is no label to predict");
    let mut added = vec![("predicted".to_owned(), ColumnType::Text)];
    for label in labels {
        added.push((format!("p_{label}"), ColumnType::Float));
    }
    let names = reader.header().names();
    let existing: HashSet<_> = names.iter().map(|name| name.to_lowercase()).collect();
    let mut distinct = HashSet::new();
    for (name, _) in &added {
        let key = name.trim().to_lowercase();
        ensure!(
            !existing.contains(&key),
            "{} already has a column named `{name}`, which the output adds; rename or remove it. \
             If the file is an earlier output, give it as --support, and the original as the input",
            reader.input().origin
        );
        ensure!(
            distinct.insert(key),
            "two labels would share the column `{name}`; rename one"
        );
    }
    TableCopy::new(reader, format, find_id_column(reader, mapping), added)
}

/// The column that a copy needs to keep the grouping by JSON line or blank line, if it needs one.
pub(super) fn find_id_column(reader: &Reader, mapping: &ColumnMapping) -> Option<&'static str> {
    let role = ColumnRole::Conversation;
    let needs_id = (reader.has_nested_rows() || mapping.has_blocks())
        && !mapping.is_explicit(role)
        && !mapping
            .column(role)
            .is_some_and(|column| role.matches_alias(mapping.name(column)));
    needs_id.then_some(role.name())
}

/// The added cells of each row of the input, in file order.
pub(super) struct PredictionCells<'a> {
    reader: PredictionReader<'a>,
    is_selected: std::slice::Iter<'a, bool>,
    labels: &'a [String],
}

impl<'a> PredictionCells<'a> {
    pub fn new(
        spill: &'a PredictionSpill,
        is_selected: &'a [bool],
        labels: &'a [String],
    ) -> Result<Self> {
        Ok(Self {
            reader: spill.read().context(TEMP_FILE_ERROR)?,
            is_selected: is_selected.iter(),
            labels,
        })
    }

    /// Returns the cells of the next row, or `None` if the copy omits it.
    pub fn next(&mut self) -> Result<Option<Vec<Cell>>> {
        if self.is_selected.next() != Some(&true) {
            return Ok(None);
        }
        let (label, probabilities) = self.reader.next().context(TEMP_FILE_ERROR)?;
        let Some(label) = label else {
            return Ok(Some(vec![Cell::default(); 1 + probabilities.len()]));
        };
        let probabilities = probabilities
            .iter()
            .map(|probability| Cell::new(format!("{probability:.4}"), CellKind::Number));
        Ok(Some(
            std::iter::once(Cell::text(&self.labels[label]))
                .chain(probabilities)
                .collect(),
        ))
    }
}
