//! Orders messages by a timestamp or a turn number when no order column is mapped.

use std::cmp::Ordering;

use anyhow::{Result, bail};
use erc_io::Record;
use erc_io::read::Input;

use super::aliases::{ANNOTATOR, CREATION_TIME, DATE, TIME, TIMESTAMP, TURN_NUMBER};
use super::columns::{FILE_ORDER, describe_mapping_syntax};
use super::mapping::{ColumnMapping, ColumnRole};
use super::order::{Convention, ValueKind, parse_value};

/// The key of a cell that is empty, invalid, or of another kind than the first.
const INVALID: i128 = i128::MIN;

/// How many pairs of consecutive messages of a conversation go forwards and backwards.
#[derive(Default)]
pub(super) struct Direction {
    ascent_count: usize,
    descent_count: usize,
}

impl Direction {
    pub fn measure(keys: &[i128], conversation_indices: &[u32]) -> Self {
        let (mut direction, mut last_keys) = (Self::default(), Vec::new());
        for (&key, &conversation) in keys.iter().zip(conversation_indices) {
            let conversation = conversation as usize;
            last_keys.resize(last_keys.len().max(conversation + 1), INVALID);
            if key == INVALID {
                continue;
            }
            match std::mem::replace(&mut last_keys[conversation], key) {
                INVALID => {}
                last => match key.cmp(&last) {
                    Ordering::Greater => direction.ascent_count += 1,
                    Ordering::Less => direction.descent_count += 1,
                    Ordering::Equal => {}
                },
            }
        }
        direction
    }

    pub fn is_newest_first(&self) -> bool {
        self.descent_count > self.ascent_count
    }

    fn is_monotonic(&self) -> bool {
        self.ascent_count == 0 || self.descent_count == 0
    }
}

/// The keys of one column that may order the messages.
pub(super) struct OrderCandidate<'a> {
    name: &'a str,
    column: usize,
    /// A time of day that completes the date in `column`.
    time_column: Option<usize>,
    /// Whether a number may be something else than a position, such as a duration.
    may_be_duration: bool,
    kind: Option<ValueKind>,
    /// The keys in the day-first convention.
    keys: Vec<i128>,
    /// The row indices and keys that differ in the month-first convention.
    month_first_keys: Vec<(u32, i128)>,
    /// The first invalid line in each convention.
    invalid_lines: [Option<usize>; 2],
}

impl<'a> OrderCandidate<'a> {
    /// The candidates of a table, most reliable first.
    pub fn find_all(mapping: &'a ColumnMapping) -> Vec<Self> {
        let find = |aliases| mapping.find_row_column(aliases);
        let create = |column, time_column, may_be_duration| Self {
            name: mapping.name(column),
            column,
            time_column,
            may_be_duration,
            kind: None,
            keys: Vec::new(),
            month_first_keys: Vec::new(),
            invalid_lines: [None; 2],
        };
        let timestamp = find(TIMESTAMP)
            .or_else(|| find(CREATION_TIME).filter(|_| find(ANNOTATOR).is_none()))
            .map(|column| create(column, None, false))
            .or_else(|| find(DATE).map(|column| create(column, find(TIME), false)))
            .or_else(|| find(TIME).map(|column| create(column, None, true)));
        let turn_number = find(TURN_NUMBER).map(|column| create(column, None, false));
        turn_number.into_iter().chain(timestamp).collect()
    }

    pub fn read(&mut self, record: &Record) {
        let cell = record.get(self.column);
        let with_time = self
            .time_column
            .map(|time| format!("{cell} {}", record.get(time)));
        let mut parse_key = |convention| {
            let parse = |cell| parse_value(cell, convention);
            let value = with_time.as_deref().and_then(parse).or_else(|| parse(cell));
            value
                .filter(|&(kind, _)| *self.kind.get_or_insert(kind) == kind)
                .map_or(INVALID, |(_, key)| key)
        };
        let day_first = parse_key(Convention::DayFirst);
        let is_iso_date =
            cell.as_bytes().get(4) == Some(&b'-') && cell.as_bytes().get(7) == Some(&b'-');
        let month_first = if is_iso_date {
            day_first
        } else {
            parse_key(Convention::MonthFirst)
        };
        if month_first != day_first {
            self.month_first_keys
                .push((self.keys.len() as u32, month_first));
        }
        self.keys.push(day_first);
        for (line, key) in self.invalid_lines.iter_mut().zip([day_first, month_first]) {
            if key == INVALID {
                line.get_or_insert(record.line);
            }
        }
    }

    /// The keys and the first invalid line of each convention that reads the most cells.
    fn take_interpretations(&mut self) -> Vec<(Vec<i128>, Option<usize>)> {
        let mut all = vec![(std::mem::take(&mut self.keys), self.invalid_lines[0])];
        if !self.month_first_keys.is_empty() {
            let mut keys = all[0].0.clone();
            for &(index, key) in &self.month_first_keys {
                keys[index as usize] = key;
            }
            all.push((keys, self.invalid_lines[1]));
        }
        let count_invalid = |keys: &[i128]| keys.iter().filter(|&&key| key == INVALID).count();
        let minimum = all.iter().map(|(keys, _)| count_invalid(keys)).min();
        all.retain(|(keys, _)| Some(count_invalid(keys)) == minimum);
        all
    }
}

/// The columns that may determine the order of the messages.
pub(crate) fn list_order_columns(mapping: &ColumnMapping) -> Vec<usize> {
    if let Some(column) = mapping.column(ColumnRole::Order) {
        return vec![column];
    }
    let candidates = OrderCandidate::find_all(mapping).into_iter();
    let columns = candidates.flat_map(|candidate| [Some(candidate.column), candidate.time_column]);
    columns.flatten().collect()
}

/// Returns sort keys if the file's order is not the spoken order, and then adds a note.
pub(super) fn infer_keys(
    candidates: Vec<OrderCandidate>,
    conversation_indices: &[u32],
    input: &Input,
    notes: &mut Vec<String>,
) -> Result<Option<Vec<i128>>> {
    for mut candidate in candidates {
        let name = candidate.name;
        let mut interpretations = candidate.take_interpretations();
        let measure = |keys: &[i128]| Direction::measure(keys, conversation_indices);
        let directions = Vec::from_iter(interpretations.iter().map(|(keys, _)| measure(keys)));
        if let Some(sorted) = directions
            .iter()
            .find(|direction| direction.descent_count == 0)
        {
            if sorted.ascent_count > 0 {
                return Ok(None);
            }
            continue;
        }
        let monotonic_index = directions.iter().position(Direction::is_monotonic);
        let (mut keys, invalid_line) = interpretations.swap_remove(monotonic_index.unwrap_or(0));
        let direction = measure(&keys);
        let is_cyclic = candidate.kind == Some(ValueKind::TimeOfDay);
        let is_weak =
            is_cyclic || (candidate.may_be_duration && candidate.kind == Some(ValueKind::Number));
        let remedy = format!(
            "write every cell like 2024-05-31 14:05:00, name another column with {}, or keep the \
             file's order with the name `{FILE_ORDER}`",
            describe_mapping_syntax("order")
        );
        if is_weak {
            // Sorting would break a conversation that passes midnight, so only reversal is safe.
            if direction.descent_count <= 1 + 3 * direction.ascent_count {
                continue;
            }
            keys = (0..keys.len() as i128).rev().collect();
        } else if let Some(line) = invalid_line {
            bail!(
                "{}: the rows are not in the order of `{name}`, and this cell is empty or unlike \
                 the others, so they cannot be sorted; {remedy}",
                input.format_location(line)
            );
        } else if let (None, Some((other_keys, _))) = (monotonic_index, interpretations.first())
            && sort_messages(conversation_indices, Some(&keys))
                != sort_messages(conversation_indices, Some(other_keys))
        {
            bail!(
                "{}: the order of the messages depends on whether the day or the month comes \
                 first in `{name}`; {remedy}",
                input.origin
            );
        }
        notes.push(format!(
            "{}: the messages of each conversation are sorted by `{name}`",
            input.name
        ));
        return Ok(Some(keys));
    }
    Ok(None)
}

/// Row indices by conversation, then by key. In a newest-first file, equal keys are reversed too.
pub(super) fn sort_messages(conversation_indices: &[u32], keys: Option<&[i128]>) -> Vec<u32> {
    let is_reversed =
        keys.is_some_and(|keys| Direction::measure(keys, conversation_indices).is_newest_first());
    let mut messages: Vec<u32> = (0..conversation_indices.len() as u32).collect();
    messages.sort_unstable_by_key(|&message| {
        let index = message as usize;
        let position = if is_reversed { !message } else { message };
        (
            conversation_indices[index],
            keys.map(|keys| keys[index]),
            position,
        )
    });
    messages
}
