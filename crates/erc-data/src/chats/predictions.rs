//! Reads a table of predictions, and joins its rows to turns. No error quotes a cell.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::hash::Hash;
use std::path::Path;

use anyhow::{Context, Result, bail};
use erc_io::read::{Input, Row, Table};

use super::columns::Columns;
use super::ids::canonicalise_id;
use super::mapping::ColumnRole;
use crate::{Corpus, canonicalise_label};

const PREDICTED: &str = "predicted";

/// A conversation's id, and the number of one of its turns.
pub type TurnKey = (String, usize);

/// Returns the id that predictions cite for each conversation. Where concatenated corpora repeat an
/// id, its second use ends in `#2`, its third in `#3`, and so on.
pub fn list_unique_ids(corpus: &Corpus) -> Vec<String> {
    let mut use_counts = HashMap::<String, usize>::new();
    let mut ids = Vec::new();
    for conversation in &corpus.conversations {
        let mut id = conversation.id.clone();
        loop {
            let use_count = use_counts.entry(id.clone()).or_default();
            *use_count += 1;
            match *use_count {
                1 => break,
                use_count => id = format!("{id}#{use_count}"),
            }
        }
        ids.push(id);
    }
    ids
}

/// The optional columns of a [`PredictionTable`] that describe a turn.
#[derive(Clone, Copy, Debug)]
pub struct ContextColumns {
    /// The conversation's id.
    pub conversation: Option<usize>,
    /// The turn's number in its conversation.
    pub turn: Option<usize>,
    /// The speaker, or else the speaker's role.
    pub speaker: Option<usize>,
    /// The message.
    pub text: Option<usize>,
}

/// A table that has the column `predicted`.
#[derive(Debug)]
pub struct PredictionTable {
    /// The file's path, for errors.
    pub origin: String,
    /// All its rows and columns.
    pub table: Table,
    /// The index of the column `predicted`.
    pub predicted_column: usize,
    /// The columns that were recognised by name.
    pub columns: ContextColumns,
}

impl PredictionTable {
    /// Reads the file at `path`, whose header must also have `required_columns` and those that
    /// `mapping` names for the conversation, the speaker and the text.
    pub fn read(path: &Path, required_columns: &[&str], mapping: &Columns) -> Result<Self> {
        let mapped = [
            mapping.conversation.first(),
            mapping.speaker.as_ref(),
            mapping.text.as_ref(),
        ];
        let mut required = [&[PREDICTED], required_columns].concat();
        required.extend(mapped.into_iter().flatten().map(String::as_str));
        let input = Input::open(path)?;
        let origin = input.origin.clone();
        let table = Table::from_input(input, &required)?;
        let find_role = |role: ColumnRole| {
            let header = table.header();
            let matches_fallback = |name: &[String]| role.is_present(&Columns::default(), name);
            (table.find_column(role.name()))
                .or_else(|| header.iter().position(|name| role.matches_alias(name)))
                .or_else(|| header.chunks(1).position(matches_fallback))
        };
        let [conversation, speaker, text] = mapped.map(|name| table.find_column(name?));
        let columns = ContextColumns {
            conversation: conversation.or_else(|| find_role(ColumnRole::Conversation)),
            turn: table.find_column("turn"),
            speaker: speaker
                .or_else(|| find_role(ColumnRole::Speaker))
                .or_else(|| find_role(ColumnRole::Role)),
            text: text.or_else(|| find_role(ColumnRole::Text)),
        };
        let predicted_column = table.find_column(PREDICTED);
        Ok(Self {
            origin,
            predicted_column: predicted_column.expect("the column was required"),
            table,
            columns,
        })
    }

    /// Formats the path and the line of `row`.
    pub fn format_location(&self, row: &Row) -> String {
        format!("{}, line {}", self.origin, row.line)
    }

    /// The conversation id of `row`, spelt as a loaded corpus has it, if the table has ids.
    pub fn get_conversation_id(&self, row: &Row) -> Option<String> {
        Some(canonicalise_id(row.get(self.columns.conversation?)).into_owned())
    }

    /// Parses the whole number in a cell. pandas may write it as `1.0`.
    pub fn parse_number(&self, row: &Row, column: usize) -> Result<usize> {
        (canonicalise_id(row.get(column)).parse().ok()).with_context(|| {
            let (location, name) = (self.format_location(row), &self.table.header()[column]);
            format!("{location}: `{name}` must be a whole number, counted from 1")
        })
    }

    /// Parses the cells `conversation` and `turn`. Fails if the table lacks either column.
    pub fn parse_key(&self, row: &Row) -> Result<TurnKey> {
        let (id, turn_column) = (self.get_conversation_id(row).zip(self.columns.turn))
            .with_context(|| {
                format!(
                    "{} needs the columns `conversation` and `turn`; copy them from `erc export`",
                    self.origin
                )
            })?;
        Ok((id, self.parse_number(row, turn_column)?))
    }

    /// Returns the canonical label of a `predicted` cell, or `None` if it is empty.
    pub fn parse_prediction(&self, row: &Row) -> Option<String> {
        canonicalise_label(row.get(self.predicted_column))
    }
}

/// Finds the row of each scored turn, and rejects repeated, extra and missing turns.
pub struct TurnJoin<'a, Key> {
    file: &'a PredictionTable,
    /// Each key's row index, and whether the key was looked up.
    rows: HashMap<Key, (usize, bool)>,
    missing_count: usize,
    first_missing: Option<String>,
}

impl<'a, Key: Eq + Hash> TurnJoin<'a, Key> {
    /// Indexes the rows of `file` for which `parse_key` returns a key. Fails if two have one key.
    pub fn new(
        file: &'a PredictionTable,
        mut parse_key: impl FnMut(&'a Row) -> Result<Option<Key>>,
    ) -> Result<Self> {
        let (all_rows, mut rows) = (file.table.rows(), HashMap::<Key, (usize, bool)>::new());
        for (index, row) in all_rows.iter().enumerate() {
            match parse_key(row)?.map(|key| rows.entry(key)) {
                Some(Entry::Vacant(entry)) => _ = entry.insert((index, false)),
                Some(Entry::Occupied(entry)) => bail!(
                    "{}: the row repeats the turn of line {}; keep one prediction per turn",
                    file.format_location(row),
                    all_rows[entry.get().0].line
                ),
                None => {}
            }
        }
        Ok(Self {
            file,
            rows,
            missing_count: 0,
            first_missing: None,
        })
    }

    /// Returns the index of the row that has `key`, which is then not an extra row.
    pub fn find_row(&mut self, key: &Key) -> Option<usize> {
        let (index, is_used) = self.rows.get_mut(key)?;
        *is_used = true;
        Some(*index)
    }

    /// Counts a scored turn that has no row. `describe_turn` must not quote a conversation id.
    pub fn add_missing(&mut self, describe_turn: impl FnOnce() -> String) {
        self.missing_count += 1;
        self.first_missing.get_or_insert_with(describe_turn);
    }

    /// Fails if a row was never looked up, or a turn is missing. `gold_name` names the turns.
    pub fn finish(self, gold_name: &str) -> Result<()> {
        let unused = self.rows.into_values().filter(|&(_, is_used)| !is_used);
        let extra = Vec::from_iter(unused.map(|(index, _)| index));
        if let Some(&first) = extra.iter().min() {
            bail!(
                "{}: the row is not a turn of {gold_name} (extra rows: {}); check the split, copy \
                 `conversation` and `turn` from `erc export`, which counts turns from 1, and remove \
                 any other rows",
                self.file.format_location(&self.file.table.rows()[first]),
                extra.len()
            );
        }
        if let Some(turn) = self.first_missing {
            bail!(
                "{} has no row for {turn} (missing turns: {}); add a row for every labelled turn, \
                 with an empty `{PREDICTED}` if the system gave no answer",
                self.file.origin,
                self.missing_count
            );
        }
        Ok(())
    }
}
