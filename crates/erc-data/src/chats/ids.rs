//! Detects conversation ids that would merge or divide conversations. No error quotes an id.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use anyhow::{Result, bail, ensure};
use erc_io::read::Input;
use erc_io::{Record, fold_name};
use unicode_normalization::UnicodeNormalization;

use super::aliases::{ANNOTATOR, MESSAGE_ID, REPLY_TARGET, TURN_NUMBER};
use super::columns::describe_mapping_syntax;
use super::mapping::{ColumnMapping, ColumnRole};

/// What programs write for a missing or invalid value, in lower case.
const MISSING_IDS: &str = r"na n/a #n/a <na> nan nat null (null) none nil undefined \n";

fn compute_hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// `1`, `1.0` and a full-width `１` are one id.
pub(super) fn canonicalise_id(cell: &str) -> Cow<'_, str> {
    let is_integer = |digits: &&str| !digits.is_empty() && digits.chars().all(char::is_numeric);
    let id = cell.strip_suffix(".0").filter(is_integer).unwrap_or(cell);
    if id.is_ascii() {
        Cow::Borrowed(id)
    } else {
        Cow::Owned(id.nfkc().collect())
    }
}

/// What identifies a row's conversation within its split. Grouping, selection and
/// [`Conversation::id`](crate::Conversation::id) all derive from it.
#[derive(Hash)]
pub(super) enum ConversationKey<'a> {
    /// The canonical id cells, joined by `/`.
    Id(Cow<'a, str>),
    /// In a table without ids, the number of the row's block, or else its line.
    Position(usize),
}

impl<'a> ConversationKey<'a> {
    pub fn new(record: &'a Record, mapping: &ColumnMapping) -> Self {
        let columns = mapping.columns(ColumnRole::Conversation);
        let mut parts = columns.map(|column| canonicalise_id(record.get(column)));
        let escape = |part: Cow<str>| part.replace('\\', "\\\\").replace('/', "\\/");
        match mapping.columns(ColumnRole::Conversation).count() {
            0 if mapping.has_blocks() => Self::Position(record.block + 1),
            0 => Self::Position(record.line),
            1 => Self::Id(parts.next().unwrap_or_default()),
            _ => Self::Id(Vec::from_iter(parts.map(escape)).join("/").into()),
        }
    }

    pub fn to_id(&self) -> Cow<'_, str> {
        match self {
            Self::Id(id) => Cow::Borrowed(id),
            Self::Position(position) => position.to_string().into(),
        }
    }
}

/// Fails if a conversation cell of `record` is missing or was rounded.
pub(super) fn check_id_cells(record: &Record, mapping: &ColumnMapping) -> Result<()> {
    let is_composite = mapping.columns(ColumnRole::Conversation).count() > 1;
    for column in mapping.columns(ColumnRole::Conversation) {
        let (cell, name) = (record.get(column), mapping.name(column));
        ensure!(
            !cell.is_empty(),
            "the `{name}` cell is empty; repeat the id on every row"
        );
        // In a composite key, `NA` may be a region or a country.
        let is_missing = MISSING_IDS
            .split(' ')
            .any(|mark| mark.eq_ignore_ascii_case(cell))
            && !(is_composite && cell == "NA");
        ensure!(
            !is_missing,
            "the `{name}` cell is a missing value, such as NaN or #N/A, and not a conversation id; \
             fill in the id, or remove the row"
        );
        let is_rounded = (cell.contains("E+") || cell.contains("e+"))
            && cell.replace(',', ".").parse::<f64>().is_ok();
        ensure!(
            !is_rounded,
            "the `{name}` cell is in scientific notation: a spreadsheet rounded the ids, so distinct \
             conversations may share one; export the file again, and import that column as text"
        );
    }
    Ok(())
}

/// What a column that identifies messages guarantees.
#[derive(Clone, Copy, PartialEq)]
enum KeyKind {
    /// No value repeats in a conversation.
    MessageId,
    /// Consecutive messages may share a value, as a question and its answer do.
    TurnNumber,
    /// The column is named `id`, and may identify something else than the message.
    GenericId,
    /// There is no such column, so the key is the message itself.
    Content,
}

/// A row's key within its conversation, its content and its line: 16 bytes.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct KeyedRow {
    key_hash: u64,
    line: u32,
    content_hash: u32,
}

/// Finds messages that repeat in a conversation: ids that restart, or one row per annotator.
pub(super) struct RepeatDetector<'a> {
    mapping: &'a ColumnMapping,
    column: usize,
    kind: KeyKind,
    annotator: Option<usize>,
    /// Whether every row is a conversation, so that keys are compared across the file.
    is_file_scope: bool,
    rows: Vec<KeyedRow>,
    /// For turn numbers, the last key of each conversation.
    last_keys: Vec<u64>,
}

impl<'a> RepeatDetector<'a> {
    pub fn new(mapping: &'a ColumnMapping) -> Option<Self> {
        let annotator = mapping.find_row_column(ANNOTATOR);
        let is_file_scope = !mapping.has_conversations();
        if is_file_scope && annotator.is_none() {
            return None;
        }
        let candidates = [
            (MESSAGE_ID, KeyKind::MessageId),
            (TURN_NUMBER, KeyKind::TurnNumber),
            ("id", KeyKind::GenericId),
        ];
        let (column, kind) = candidates
            .into_iter()
            .filter(|&(_, kind)| !is_file_scope || kind != KeyKind::TurnNumber)
            // Only the text shows whether rows that share an `id` are copies.
            .filter(|&(_, kind)| {
                kind != KeyKind::GenericId || mapping.column(ColumnRole::Text).is_some()
            })
            .find_map(|(aliases, kind)| Some((mapping.find_row_column(aliases)?, kind)))
            .or(annotator
                .and(mapping.column(ColumnRole::Text))
                .zip(Some(KeyKind::Content)))?;
        Some(Self {
            mapping,
            column,
            kind,
            annotator,
            is_file_scope,
            rows: Vec::new(),
            last_keys: Vec::new(),
        })
    }

    pub fn read(&mut self, record: &Record, conversation: usize) {
        let cell = record.get(self.column);
        if cell.is_empty() || (self.kind == KeyKind::TurnNumber && cell.parse::<f64>().is_err()) {
            return;
        }
        let content = [ColumnRole::Speaker, ColumnRole::Text]
            .map(|role| self.mapping.column(role).map(|column| record.get(column)));
        let key_hash = compute_hash(((!self.is_file_scope).then_some(conversation), cell));
        if self.kind == KeyKind::TurnNumber && self.annotator.is_none() {
            self.last_keys
                .resize(self.last_keys.len().max(conversation + 1), 0);
            if std::mem::replace(&mut self.last_keys[conversation], key_hash) == key_hash {
                return;
            }
        }
        let content_hash = match (self.kind, self.annotator) {
            (KeyKind::Content, Some(annotator)) => compute_hash(record.get(annotator)),
            _ => compute_hash(content),
        };
        self.rows.push(KeyedRow {
            key_hash,
            line: record.line as u32,
            content_hash: content_hash as u32,
        });
    }

    pub fn finish(mut self, input: &Input) -> Result<()> {
        self.rows.sort_unstable();
        let repeats = self
            .rows
            .windows(2)
            .filter(|pair| pair[0].key_hash == pair[1].key_hash);
        let is_identical = |pair: &&[KeyedRow]| pair[0].content_hash == pair[1].content_hash;
        let Some(pair) = repeats.clone().min_by_key(|pair| pair[1].line) else {
            return Ok(());
        };
        let is_copy = match self.kind {
            KeyKind::GenericId if !repeats.clone().all(|pair| is_identical(&pair)) => return Ok(()),
            // A few equal messages with different annotators are a coincidence.
            KeyKind::Content
                if 3 * repeats.filter(|pair| !is_identical(pair)).count() < self.rows.len() =>
            {
                return Ok(());
            }
            KeyKind::Content => true,
            _ => is_identical(&pair),
        };
        let remedy = match self.annotator.map(|column| self.mapping.name(column)) {
            Some(annotator) if is_copy => format!(
                "the file has one row per `{annotator}`; keep one row per message, with a column \
                 for each annotator's label"
            ),
            _ => format!(
                "either rows are duplicated, or the conversation ids restart; remove the \
                 duplicates, or name every column that identifies a conversation, repeating {}",
                describe_mapping_syntax("conversation")
            ),
        };
        bail!(
            "{}: the `{}` cell repeats an earlier one of the same conversation: {remedy}",
            input.format_location(pair[1].line as usize),
            self.mapping.name(self.column)
        )
    }
}

/// Finds rows that reply to one another in a table without conversation ids.
pub(super) struct ReplyDetector<'a> {
    mapping: &'a ColumnMapping,
    /// The column of message ids, and that of the ids that they reply to.
    columns: [usize; 2],
    hashes: [HashSet<u64>; 2],
}

impl<'a> ReplyDetector<'a> {
    pub fn new(mapping: &'a ColumnMapping) -> Option<Self> {
        let target = mapping.find_row_column(REPLY_TARGET)?;
        let id = mapping
            .find_row_column(MESSAGE_ID)
            .or_else(|| mapping.find_row_column("id idstr"))?;
        (!mapping.has_conversations()).then(|| Self {
            mapping,
            columns: [id, target],
            hashes: Default::default(),
        })
    }

    pub fn read(&mut self, record: &Record) -> Result<()> {
        for side in 0..2 {
            // pandas writes an integer column with missing values as floats.
            let cell = record.get(self.columns[side]).trim_end_matches(".0");
            let hash = compute_hash(fold_name(cell));
            let [id, target] = self.columns.map(|column| self.mapping.name(column));
            ensure!(
                cell.is_empty() || !self.hashes[1 - side].contains(&hash),
                "`{target}` links rows by `{id}` into reply chains, but no column identifies a \
                 conversation; add a `conversation` column that holds the id of each chain's first \
                 message, or name one with {}",
                describe_mapping_syntax("conversation")
            );
            self.hashes[side].insert(hash);
        }
        Ok(())
    }
}

/// Finds conversations whose `split` cell is empty on some rows only.
#[derive(Default)]
pub(super) struct PartialSplitDetector(HashMap<u64, bool>);

impl PartialSplitDetector {
    pub fn read(&mut self, key: &ConversationKey, is_empty: bool) -> Result<()> {
        ensure!(
            matches!(key, ConversationKey::Position(_))
                || *self.0.entry(compute_hash(key)).or_insert(is_empty) == is_empty,
            "the `split` cell is empty on only some rows of this conversation; repeat it on every row"
        );
        Ok(())
    }
}
