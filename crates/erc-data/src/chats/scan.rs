//! One pass over a table, which finds its conversations and their order in a few bytes a row.

use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, RandomState};

use anyhow::{Context, Result, bail, ensure};
use erc_io::read::Reader;
use erc_io::{CellKind, Record, normalise_newlines};

use super::columns::describe_mapping_syntax;
use super::html::strip_html;
use super::ids::{
    ConversationKey, PartialSplitDetector, RepeatDetector, ReplyDetector, check_id_cells,
};
use super::inferred_order::{OrderCandidate, infer_keys, sort_messages};
use super::mapping::{ColumnMapping, ColumnRole};
use super::order::OrderParser;
use super::printed_list::{is_message_list, join_items, parse_printed_list};
use crate::limits::MAX_TURNS;
use crate::spec::SplitNotFound;
use crate::{Split, Turn, canonicalise_label, normalise_text};

/// Selects rows. The default selects all.
#[derive(Default, PartialEq)]
pub(crate) struct RowFilter {
    /// Only those that the split column assigns to this.
    pub split: Option<Split>,
    /// Only those of the conversations with these ids.
    pub ids: Option<HashSet<String>>,
}

impl RowFilter {
    fn matches(
        &self,
        record: &Record,
        mapping: &ColumnMapping,
        key: &ConversationKey,
        split: Option<Split>,
    ) -> Result<bool> {
        if self.split.is_some() {
            let is_blank = |role| is_blank(record, mapping, role);
            ensure!(
                split.is_some() || (is_blank(ColumnRole::Split) && is_blank(ColumnRole::Label)),
                "the `split` cell must be train, dev or test; it may be empty only in an \
                 unlabelled conversation"
            );
            if split != self.split {
                return Ok(false);
            }
        }
        Ok(self
            .ids
            .as_ref()
            .is_none_or(|ids| ids.contains(&*key.to_id())))
    }
}

fn is_blank(record: &Record, mapping: &ColumnMapping, role: ColumnRole) -> bool {
    let cell = mapping.column(role).map(|column| record.get(column));
    cell.and_then(|cell| canonicalise_label(&join_items(cell)))
        .is_none()
}

/// A selected row.
pub(crate) struct Message<'a> {
    /// Its index among all rows of the table.
    pub row_index: usize,
    /// The index of its conversation, in order of first appearance.
    pub conversation: usize,
    pub record: &'a Record,
    mapping: &'a ColumnMapping,
    key: ConversationKey<'a>,
}

impl Message<'_> {
    pub fn get(&self, role: ColumnRole) -> &str {
        self.mapping
            .column(role)
            .map_or("", |column| self.record.get(column))
    }

    pub fn get_conversation_id(&self) -> String {
        self.key.to_id().into_owned()
    }

    /// The message as a turn without a label.
    pub fn to_turn(&self) -> Turn {
        let cells = [ColumnRole::Speaker, ColumnRole::Role, ColumnRole::Text];
        let cells = cells.map(|column| self.get(column));
        build_turn(cells, self.record.line, self.mapping.keeps_markup)
    }
}

pub(super) fn build_turn(
    [speaker, role, text]: [&str; 3],
    line: usize,
    keeps_markup: bool,
) -> Turn {
    let text = if keeps_markup {
        text.into()
    } else {
        strip_html(text)
    };
    Turn {
        speaker: normalise_text(&join_items(speaker)),
        role: normalise_text(role),
        text: normalise_newlines(&text),
        label: None,
        line,
        is_suggested: false,
    }
}

/// The id of the conversation of a row that no [`scan`] is visiting.
pub(crate) fn get_conversation_id(record: &Record, mapping: &ColumnMapping) -> String {
    ConversationKey::new(record, mapping).to_id().into_owned()
}

/// "Agent" and "agent" are one speaker, who keeps the first spelling.
#[derive(Default)]
pub(crate) struct SpeakerSpellings(HashMap<String, String>);

impl SpeakerSpellings {
    pub fn unify_spelling(&mut self, turn: &mut Turn) {
        let entry = self.0.entry(turn.speaker.to_lowercase());
        let first = entry.or_insert_with(|| turn.speaker.clone());
        turn.speaker.clone_from(first);
    }
}

/// The messages of each conversation in spoken order, as indices into the selected rows.
#[derive(Debug)]
pub(crate) struct ConversationIndex {
    messages: Vec<u32>,
    /// Where each conversation ends in `messages`.
    ends: Vec<u32>,
}

impl ConversationIndex {
    pub fn message_count(&self) -> usize {
        self.messages.len()
    }

    pub fn conversation_count(&self) -> usize {
        self.ends.len()
    }

    pub fn get_messages(&self, index: usize) -> &[u32] {
        let start = index.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.messages[start as usize..self.ends[index] as usize]
    }
}

/// Visits the selected rows in file order. Returns their conversation index, and notes.
pub(crate) fn scan(
    reader: &Reader,
    mapping: &ColumnMapping,
    filter: &RowFilter,
    mut visit: impl FnMut(&Message) -> Result<()>,
) -> Result<(ConversationIndex, Vec<String>)> {
    let input = reader.input();
    let mut order = mapping
        .column(ColumnRole::Order)
        .map(|column| (column, OrderParser::new(input, mapping.name(column))));
    let mut grouper = ConversationGrouper::default();
    let (mut row_count, mut empty_count, mut first_empty_line) = (0, 0, None);
    let mut order_candidates = OrderCandidate::find_all(mapping);
    order_candidates.retain(|_| mapping.infers_order());
    let (mut repeats, mut replies) = (RepeatDetector::new(mapping), ReplyDetector::new(mapping));
    let (mut partial_splits, mut unassigned_count) = (PartialSplitDetector::default(), 0);
    let (columns, text_column) = (
        mapping.list_required_columns(),
        mapping.column(ColumnRole::Text),
    );
    reader.for_each_checked(&columns, text_column, |record| {
        let (row_index, location) = (row_count, || input.format_location(record.line));
        row_count += 1;
        let split = mapping
            .column(ColumnRole::Split)
            .and_then(|column| Split::from_name(record.get(column)));
        let key = ConversationKey::new(&record, mapping);
        let is_selected = filter
            .matches(&record, mapping, &key, split)
            .with_context(location)?;
        if mapping.column(ColumnRole::Split).is_some() {
            let is_empty = split.is_none() && is_blank(&record, mapping, ColumnRole::Split);
            unassigned_count += usize::from(is_empty && filter.split.is_some());
            partial_splits.read(&key, is_empty).with_context(location)?;
        }
        if let Some((column, order)) = &mut order {
            order.read(record.get(*column), record.line, is_selected)?;
        }
        if !is_selected {
            return Ok(());
        }
        check_cells(&record, mapping, grouper.sizes.is_empty()).with_context(location)?;
        let conversation = grouper
            .add(&record, mapping, &key, split)
            .with_context(location)?;
        if let Some(repeats) = &mut repeats {
            repeats.read(&record, conversation);
        }
        if let Some(replies) = &mut replies {
            replies.read(&record).with_context(location)?;
        }
        for candidate in &mut order_candidates {
            candidate.read(&record);
        }
        let message = Message {
            row_index,
            conversation,
            record: &record,
            mapping,
            key,
        };
        if text_column.is_some() && message.get(ColumnRole::Text).is_empty() {
            empty_count += 1;
            first_empty_line.get_or_insert(record.line);
        }
        visit(&message)
    })?;
    if let (Some(split), []) = (filter.split, &grouper.conversation_indices[..]) {
        bail!(SplitNotFound(format!(
            "{} has no row whose `split` is {split}; add some, or choose another split with \
             :train, :dev or :test after the path",
            input.origin
        )));
    }
    ensure!(
        empty_count < grouper.conversation_indices.len(),
        "{}: every `text` cell is empty; put the messages in that column, or name theirs with {}",
        input.origin,
        describe_mapping_syntax("text")
    );
    let note = first_empty_line.map(|line| {
        format!(
            "{}: the message is empty and is kept as a turn ({empty_count} in all)",
            input.format_note_location(line)
        )
    });
    let mut notes = Vec::from_iter(note);
    if unassigned_count > 0 {
        notes.push(format!(
            "{}: {unassigned_count} unlabelled messages have an empty `split` cell, and are in no split",
            input.name
        ));
    }
    repeats.map(|repeats| repeats.finish(input)).transpose()?;
    let keys = match order {
        Some((_, order)) => Some(order.into_keys()?),
        None => infer_keys(
            order_candidates,
            &grouper.conversation_indices,
            input,
            &mut notes,
        )?,
    };
    Ok((grouper.into_index(keys.as_deref()), notes))
}

fn check_cells(record: &Record, mapping: &ColumnMapping, is_first: bool) -> Result<()> {
    let cell = mapping
        .column(ColumnRole::Text)
        .and_then(|column| record.cells.get(column));
    ensure!(
        cell.is_none_or(|cell| cell.kind != CellKind::Json),
        "the message is a list or an object; make it a string, or name another key with {}",
        describe_mapping_syntax("text")
    );
    let label = mapping
        .column(ColumnRole::Label)
        .and_then(|column| record.cells.get(column));
    ensure!(
        label.is_none_or(
            |cell| cell.kind != CellKind::Json || parse_printed_list(&cell.text).is_some()
        ),
        "the label is an object or a nested list; name the field that holds it, such as \
         meta.emotion, with {}",
        describe_mapping_syntax("label")
    );
    // A later message may be a list that somebody pasted.
    ensure!(
        !is_first || cell.is_none_or(|cell| !is_message_list(cell.text.trim())),
        "the message cell is a printed list, so a row holds a whole conversation; export the \
         dataset as JSON Lines or Parquet, which keep lists, or write one row per message"
    );
    Ok(())
}

#[derive(Default)]
struct ConversationGrouper {
    /// Keyed by a 128-bit hash of the id, so that millions of ids take little memory.
    indices: HashMap<[[u8; 8]; 2], u32>,
    hashers: [RandomState; 2],
    /// The line or block of the previous row, where there are no ids.
    last_position: Option<usize>,
    conversation_indices: Vec<u32>,
    sizes: Vec<u32>,
}

impl ConversationGrouper {
    /// Returns the index of a row's conversation. Ids are scoped to their split.
    fn add(
        &mut self,
        record: &Record,
        mapping: &ColumnMapping,
        key: &ConversationKey,
        split: Option<Split>,
    ) -> Result<usize> {
        let next = self.sizes.len() as u32;
        let index = if let ConversationKey::Position(position) = *key {
            // Rows share a line where each line of JSON is a conversation.
            next - u32::from(self.last_position.replace(position) == Some(position))
        } else {
            let hash = self
                .hashers
                .each_ref()
                .map(|hasher| hasher.hash_one((split, key)).to_le_bytes());
            *self.indices.entry(hash).or_insert(next)
        };
        if index == next {
            check_id_cells(record, mapping)?;
            self.sizes.push(0);
        }
        self.conversation_indices.push(index);
        let size = &mut self.sizes[index as usize];
        *size += 1;
        ensure!(
            *size as usize <= MAX_TURNS,
            "a conversation has more than the limit of {MAX_TURNS} messages; split it, or name \
             the columns that identify one with {}",
            describe_mapping_syntax("conversation")
        );
        Ok(index as usize)
    }

    fn into_index(self, keys: Option<&[i128]>) -> ConversationIndex {
        let (conversation_indices, mut ends) = (self.conversation_indices, self.sizes);
        drop(self.indices);
        let messages = sort_messages(&conversation_indices, keys);
        let mut total = 0;
        for end in &mut ends {
            total += *end;
            *end = total;
        }
        ConversationIndex { messages, ends }
    }
}
