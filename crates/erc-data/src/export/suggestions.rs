//! Copies the suggested messages of a table, with their context, for a person to label.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_io::read::Reader;
use erc_io::write::{ColumnType, TableCopy};
use erc_io::{Cell, CellKind, Format, Record, TEMP_FILE_ERROR, eq_ignore_case};

use super::Export;
use super::columns::find_id_column;
use crate::chats::{ColumnMapping, ColumnRole, SUGGESTED_COLUMN, get_conversation_id};
use crate::{CorpusSpec, LoadOptions, ResourceStore};

/// A conversation of up to this many turns is copied whole.
const MAX_WHOLE_TURNS: usize = 40;
/// The turns on each side of a suggestion in a longer one: as far as a classifier's neighbours reach.
const CONTEXT_TURNS: usize = 10;
/// They replace the input's columns of these names.
const ADDED_COLUMNS: [(&str, ColumnType); 3] = [
    (SUGGESTED_COLUMN, ColumnType::Integer),
    ("predicted", ColumnType::Text),
    ("label", ColumnType::Text),
];

/// The position of a turn among conversations.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TurnIndex {
    /// The index of its conversation.
    pub conversation: usize,
    /// Its index in spoken order.
    pub turn: usize,
}

impl Export {
    /// As [`Self::open`], for an export that ends with [`Self::write_suggestions`].
    pub fn open_for_suggestions(
        store: &ResourceStore,
        spec: &CorpusSpec,
        options: &LoadOptions,
        output: Option<&Path>,
        labels: &[String],
        protected: &[&Path],
    ) -> Result<Self> {
        // The limits of the output format apply only to the rows that are written.
        let plan_copy = |reader: &Reader, mapping: &ColumnMapping, _: &[String], _| {
            let mut mapped = ColumnRole::ALL
                .into_iter()
                .flat_map(|role| mapping.columns(role));
            let replaced = mapped.find(|&column| is_replaced(mapping.name(column)));
            ensure!(
                replaced.is_none(),
                "{} needs its column `{}`, which the output replaces; rename it",
                reader.input().origin,
                replaced.map_or("", |column| mapping.name(column))
            );
            TableCopy::new(reader, Format::JsonLines, None, Vec::new())
        };
        Self::open_with(store, spec, options, output, labels, protected, plan_copy)
    }

    /// Writes a flat table of the `ranked` turns and their context, one conversation after another,
    /// once every conversation has predictions. Returns the number of rows.
    pub fn write_suggestions(self, ranked: &[TurnIndex]) -> Result<usize> {
        self.check_predictions()?;
        let rows = self.read_excerpt_rows(ranked)?;
        let id_column = find_id_column(&self.reader, &self.mapping);
        let added = ADDED_COLUMNS.map(|(name, column_type)| (name.to_owned(), column_type));
        let format = self.destination.format;
        let mut copy = TableCopy::new(&self.reader, format, id_column, added.into())?;
        let names = self.reader.header().names();
        let mut width = names.len();
        for (record, _) in &rows {
            let location = || self.reader.input().format_location(record.line);
            copy.register_row(record).with_context(location)?;
            width = width.max(record.width());
        }
        let is_kept = |&column: &usize| !names.get(column).is_some_and(|name| is_replaced(name));
        let columns = Vec::from_iter((0..width).filter(is_kept));
        copy.select_columns(columns.clone(), true);
        self.check_unchanged()?;
        self.destination.write(|output| {
            copy.write_rows(output, &mut |write_row| {
                rows.iter().try_for_each(|(record, added)| {
                    let id = id_column.map(|_| get_conversation_id(record, &self.mapping));
                    let get_cell = |&column: &usize| record.cells.get(column).cloned();
                    let cells = columns.iter().map(get_cell).map(Option::unwrap_or_default);
                    let cells = id.map(Cell::text).into_iter().chain(cells);
                    write_row(&Vec::from_iter(cells.chain(added.clone())))
                })
            })
        })?;
        Ok(rows.len())
    }

    /// The input's row and the added cells of each turn to write, in output order.
    fn read_excerpt_rows(&self, ranked: &[TurnIndex]) -> Result<Vec<(Record, [Cell; 3])>> {
        let mut turns_by_message = HashMap::new();
        for &TurnIndex { conversation, turn } in ranked {
            let messages = self.get_message_indices(conversation)?;
            let reach = match messages.len() {
                ..=MAX_WHOLE_TURNS => MAX_WHOLE_TURNS,
                _ => CONTEXT_TURNS,
            };
            let excerpt = messages.iter().enumerate().take(turn + reach + 1);
            for (turn, &message) in excerpt.skip(turn.saturating_sub(reach)) {
                turns_by_message.insert(message, TurnIndex { conversation, turn });
            }
        }
        let ranks = HashMap::<_, usize>::from_iter(ranked.iter().zip(1..));
        let mut predictions = self.predictions.read().context(TEMP_FILE_ERROR)?;
        let (mut is_selected, mut messages) = (self.is_selected.iter(), 0..);
        let mut rows = BTreeMap::new();
        self.reader.for_each(|record| {
            if is_selected.next() != Some(&true) {
                return Ok(());
            }
            let (label, _) = predictions.next().context(TEMP_FILE_ERROR)?;
            if let Some(index) = messages.next().and_then(|next| turns_by_message.get(&next)) {
                let rank =
                    (ranks.get(index)).map(|rank| Cell::new(rank.to_string(), CellKind::Number));
                let predicted = label.map(|label| Cell::text(&self.labels[label]));
                let added = [rank, predicted, None].map(Option::unwrap_or_default);
                rows.insert(*index, (record, added));
            }
            Ok(())
        })?;
        Ok(rows.into_values().collect())
    }
}

fn is_replaced(name: &str) -> bool {
    (ADDED_COLUMNS.iter()).any(|(added, _)| eq_ignore_case(added, name))
}
