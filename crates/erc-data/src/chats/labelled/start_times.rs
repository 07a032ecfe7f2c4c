//! Finds when each conversation started, from the order column or another column of dates.

use anyhow::{Context, Result, bail, ensure};
use chrono::{DateTime, Datelike, NaiveDate, NaiveDateTime};

use super::LabelledChats;
use crate::canonicalise_label;
use crate::chats::aliases::{CREATION_TIME, DATE, TIME, TIMESTAMP};
use crate::chats::mapping::ColumnRole;
use crate::chats::order::{Convention, ValueKind, parse_value};
use crate::chats::scan::Message;

const START_TIME: &str = "start startedat starttime startdate opened openedat";
const CONVENTIONS: [Convention; 2] = [Convention::DayFirst, Convention::MonthFirst];
const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
const REMEDY: &str = "write dates as 2024-05-31 14:05:00, or name another column with --time";

/// The earliest time of each conversation.
#[derive(Debug)]
pub struct StartTimes {
    /// `None` for a conversation whose cells are empty.
    pub times: Vec<Option<NaiveDateTime>>,
    /// Whether the times are in UTC, because they had offsets or were Unix times.
    pub is_utc: bool,
}

/// The start times that one column gives under one convention.
#[derive(Default)]
struct Interpretation {
    times: Vec<Option<NaiveDateTime>>,
    is_utc: Option<bool>,
    invalid_line: Option<usize>,
}

struct DateColumn {
    column: usize,
    /// A time of day that completes the date in `column`.
    time_of_day_column: Option<usize>,
    /// Whether the column is meant to hold dates. An order column may hold any numbers.
    expects_dates: bool,
    interpretations: [Interpretation; 2],
    /// The first line on which the conventions differ.
    ambiguous_line: Option<usize>,
}

pub(super) struct StartTimeCollector<'a> {
    chats: &'a LabelledChats,
    /// Most reliable first.
    candidates: Vec<DateColumn>,
    is_required: bool,
}

impl<'a> StartTimeCollector<'a> {
    pub fn new(chats: &'a LabelledChats, requires_time: bool) -> Result<Self> {
        let find = |aliases| chats.find_alias_column(aliases);
        let create = |column, expects_dates| DateColumn {
            column,
            time_of_day_column: find(TIME).filter(|_| Some(column) == find(DATE)),
            expects_dates,
            interpretations: Default::default(),
            ambiguous_line: None,
        };
        let mut candidates = Vec::new();
        if let Some(name) = &chats.options.time_column {
            let origin = &chats.input().origin;
            let column = chats.find_column(name)?.with_context(|| {
                format!("{origin} has no column named `{name}`; correct --time")
            })?;
            candidates.push(create(column, true));
        } else {
            let named = [TIMESTAMP, CREATION_TIME, START_TIME, DATE, TIME];
            let named = named.into_iter().find_map(find);
            let order = chats.mapping.column(ColumnRole::Order);
            let is_only_source = named.is_none() && requires_time;
            let order = order.filter(|_| order != named);
            candidates.extend(order.map(|column| create(column, is_only_source)));
            candidates.extend(named.map(|column| create(column, true)));
        }
        Ok(Self {
            chats,
            candidates,
            is_required: requires_time || chats.options.time_column.is_some(),
        })
    }

    pub fn read(&mut self, message: &Message) {
        for candidate in &mut self.candidates {
            candidate.read(message);
        }
    }

    /// Invalid dates are an error if the caller needs or named them, and otherwise get a note.
    pub fn finish(self, notes: &mut Vec<String>) -> Result<Option<StartTimes>> {
        let (chats, mut failure) = (self.chats, None);
        for candidate in self.candidates {
            let expects_dates = candidate.expects_dates;
            match candidate.finish(chats) {
                Ok(start_times) => return Ok(Some(start_times)),
                Err(error) if expects_dates => failure = Some(error),
                Err(_) => {}
            }
        }
        match failure {
            Some(error) if self.is_required => return Err(error),
            Some(error) => notes.push(format!("the start times are omitted: {error}")),
            None => ensure!(
                !self.is_required,
                "{} has no recognised column of dates; name one with --time",
                chats.input().origin
            ),
        }
        Ok(None)
    }
}

impl DateColumn {
    fn read(&mut self, message: &Message) {
        let (record, conversation) = (message.record, message.conversation);
        let cell = record.get(self.column);
        let with_time = self
            .time_of_day_column
            .map(|column| format!("{cell} {}", record.get(column)));
        let mut first_value = None;
        for (interpretation, convention) in self.interpretations.iter_mut().zip(CONVENTIONS) {
            if interpretation.invalid_line.is_some() {
                continue;
            }
            let times = &mut interpretation.times;
            times.resize(times.len().max(conversation + 1), None);
            let parse = |cell| parse_date(cell, convention, self.expects_dates);
            let value = with_time.as_deref().and_then(parse).or_else(|| parse(cell));
            match value {
                Some((time, is_utc)) if *interpretation.is_utc.get_or_insert(is_utc) == is_utc => {
                    let start = times[conversation].get_or_insert(time);
                    *start = time.min(*start);
                    if *first_value.get_or_insert(time) != time {
                        self.ambiguous_line.get_or_insert(record.line);
                    }
                }
                None if canonicalise_label(cell).is_none() => {}
                _ => interpretation.invalid_line = Some(record.line),
            }
        }
    }

    fn finish(self, chats: &LabelledChats) -> Result<StartTimes> {
        let (input, name) = (chats.input(), chats.mapping.name(self.column));
        let [day_first, month_first] = self.interpretations;
        let invalid_lines = (day_first.invalid_line, month_first.invalid_line);
        let interpretation = match (invalid_lines, self.ambiguous_line) {
            ((Some(first), Some(second)), _) => bail!(
                "{}: the `{name}` cell is not a date written like those above it; {REMEDY}",
                input.format_location(first.max(second))
            ),
            ((None, None), Some(line)) => bail!(
                "{}: nothing in the `{name}` column determines whether the day or the month comes \
                 first; {REMEDY}",
                input.format_location(line)
            ),
            ((None, _), _) => day_first,
            _ => month_first,
        };
        let is_utc = interpretation
            .is_utc
            .with_context(|| format!("{}: every `{name}` cell is empty; {REMEDY}", input.origin))?;
        Ok(StartTimes {
            times: interpretation.times,
            is_utc,
        })
    }
}

/// Returns the time to the second, and whether it is in UTC.
fn parse_date(
    cell: &str,
    convention: Convention,
    accepts_numbers: bool,
) -> Option<(NaiveDateTime, bool)> {
    let (kind, key) = parse_value(cell, convention)?;
    let (time, is_utc) = match kind {
        ValueKind::LocalTime => (convert_nanoseconds(key)?, false),
        ValueKind::TimeWithOffset => (convert_nanoseconds(key)?, true),
        ValueKind::Number if accepts_numbers => convert_number(key)?,
        ValueKind::Number | ValueKind::TimeOfDay => return None,
    };
    (1..=9999).contains(&time.year()).then_some((time, is_utc))
}

fn convert_nanoseconds(nanoseconds: i128) -> Option<NaiveDateTime> {
    let seconds = nanoseconds.div_euclid(NANOSECONDS_PER_SECOND);
    Some(DateTime::from_timestamp(seconds.try_into().ok()?, 0)?.naive_utc())
}

/// Reads a number, given with 9 fixed decimals, by its magnitude. The ranges cover 2001 to 2063
/// at least, and do not overlap.
fn convert_number(key: i128) -> Option<(NaiveDateTime, bool)> {
    /// The serial number of 1970-01-01 in a spreadsheet.
    const UNIX_EPOCH_SERIAL: i128 = 25_569;
    let integer = key / NANOSECONDS_PER_SECOND;
    let local_time = match integer {
        36_000..60_000 => {
            let nanoseconds = (key - UNIX_EPOCH_SERIAL * NANOSECONDS_PER_SECOND) * 86_400;
            convert_nanoseconds(nanoseconds + NANOSECONDS_PER_SECOND / 2)
        }
        19_000_000..30_000_000 => NaiveDate::parse_from_str(&integer.to_string(), "%Y%m%d")
            .ok()
            .map(NaiveDateTime::from),
        19_000_000_000_000..30_000_000_000_000 => {
            NaiveDateTime::parse_from_str(&integer.to_string(), "%Y%m%d%H%M%S").ok()
        }
        _ => {
            let units_per_second = [1, 1_000, 1_000_000, NANOSECONDS_PER_SECOND];
            let is_plausible =
                |units: &i128| (900_000_000..4_000_000_000).contains(&(integer / units));
            let units = units_per_second.into_iter().find(is_plausible)?;
            return Some((convert_nanoseconds(key / units)?, true));
        }
    };
    Some((local_time?, false))
}
