//! Restricts an export to some of the input's columns.

use anyhow::{Result, bail};
use erc_io::write::ColumnType;
use erc_io::{find_closest, find_columns, fold_name};
use itertools::Itertools;

use super::Export;
use crate::chats::{ColumnRole, ConversationIndex, list_order_columns};

const TURN_COLUMN: &str = "turn";

impl Export {
    /// Makes the copy a flat table of the input columns in `names`, in that order, and the
    /// predictions. If `names` is empty, the copy keeps every column.
    ///
    /// The copy gains a `turn` column if it would otherwise lose the order of the messages.
    pub fn keep_columns(&mut self, names: &[String]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let header = self.reader.header().names();
        let mut columns = Vec::new();
        let mut keeps_id = false;
        for name in names {
            match find_columns(name, &header)[..] {
                [column] => columns.push(column),
                [] if self.table_copy.id_column() == Some(&fold_name(name)) => keeps_id = true,
                [] => bail!(
                    "{} has no column named `{name}`; correct --keep{}",
                    self.origin(),
                    find_closest(name, &Vec::from_iter(header.iter().map(String::as_str)))
                        .map_or_else(String::new, |other| format!(". Did you mean `{other}`?"))
                ),
                _ => bail!(
                    "{} has two columns named `{name}`, which --keep names; rename one",
                    self.origin()
                ),
            }
        }
        let columns = Vec::from_iter(columns.into_iter().unique());
        let is_kept = |column: usize| columns.contains(&column);
        // The generated id repeats the conversation columns, so it must not outlive them.
        keeps_id |= self.mapping.columns(ColumnRole::Conversation).all(is_kept);
        let has_turn_column = columns
            .iter()
            .any(|&column| fold_name(&header[column]) == TURN_COLUMN);
        let keeps_order = list_order_columns(&self.mapping).into_iter().all(is_kept);
        self.table_copy.select_columns(columns, keeps_id);
        if !keeps_order && !has_turn_column {
            self.turn_numbers = compute_turn_numbers(&self.conversation_index);
        }
        if self.turn_numbers.is_some() {
            self.table_copy.add_column(TURN_COLUMN, ColumnType::Integer);
            self.notes.push(format!(
                "--keep omits the column that orders the messages, so the output has `{TURN_COLUMN}`"
            ));
        }
        Ok(())
    }
}

/// Each message's number in its conversation, from 1, or `None` if the file is in spoken order.
fn compute_turn_numbers(index: &ConversationIndex) -> Option<Vec<u32>> {
    let conversations = (0..index.conversation_count()).map(|number| index.get_messages(number));
    if conversations.clone().all(<[u32]>::is_sorted) {
        return None;
    }
    let mut numbers = vec![0; index.message_count()];
    for (&message, number) in conversations.flat_map(|messages| messages.iter().zip(1..)) {
        numbers[message as usize] = number;
    }
    Some(numbers)
}
