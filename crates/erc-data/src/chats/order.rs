//! Parses an order column as numbers or times. `01/02/2024` and `1,234` are ambiguous, so every
//! cell is parsed in both conventions. The column is accepted if its cells exclude one convention,
//! or have the same value in both.

use anyhow::{Result, bail};
use chrono::{DateTime, Datelike, FixedOffset, NaiveDate, NaiveTime};
use erc_io::read::Input;

/// Keys are fixed-point with 9 decimals, so times are nanoseconds and large integers stay exact.
const UNIT: i128 = 1_000_000_000;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Convention {
    /// With a decimal comma.
    DayFirst,
    /// With commas between thousands.
    MonthFirst,
}

/// Values of different kinds cannot be compared.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ValueKind {
    Number,
    TimeOfDay,
    LocalTime,
    TimeWithOffset,
}

pub(super) struct OrderParser<'a> {
    input: &'a Input,
    column: &'a str,
    /// The keys so far under each convention that is still possible.
    candidates: Vec<(Convention, Vec<i128>)>,
    kind: Option<ValueKind>,
    /// The first line on which the conventions differ.
    ambiguous_line: Option<usize>,
}

impl<'a> OrderParser<'a> {
    pub fn new(input: &'a Input, column: &'a str) -> Self {
        let candidates = vec![
            (Convention::DayFirst, Vec::new()),
            (Convention::MonthFirst, Vec::new()),
        ];
        Self {
            input,
            column,
            candidates,
            kind: None,
            ambiguous_line: None,
        }
    }

    /// Every row constrains the convention, but a row gets a key only if `is_selected`.
    pub fn read(&mut self, cell: &str, line: usize, is_selected: bool) -> Result<()> {
        if cell.is_empty() && !is_selected {
            return Ok(());
        }
        let mut first_key = None;
        self.candidates.retain_mut(|(convention, keys)| {
            let value = parse_value(cell, *convention);
            let Some((_, key)) = value.filter(|&(kind, _)| *self.kind.get_or_insert(kind) == kind)
            else {
                return false;
            };
            if *first_key.get_or_insert(key) != key {
                self.ambiguous_line.get_or_insert(line);
            }
            keys.extend(is_selected.then_some(key));
            true
        });
        if self.candidates.is_empty() {
            bail!(
                "{}: the `{}` cell is not a number or a time written like those above it; write \
                 them all one way, such as 12 or 2024-05-31 14:05:00, all with or all without an offset",
                self.input.format_location(line),
                self.column
            );
        }
        Ok(())
    }

    /// Returns the sort key of each selected row.
    pub fn into_keys(mut self) -> Result<Vec<i128>> {
        if let (Some(line), 2) = (self.ambiguous_line, self.candidates.len()) {
            let ambiguity = match self.kind {
                Some(ValueKind::Number) => {
                    "a comma marks decimals or thousands; write numbers as 1234.5"
                }
                _ => "the day or the month comes first; write dates as 2024-05-31",
            };
            bail!(
                "{}: nothing in the `{}` column determines whether {ambiguity}",
                self.input.format_location(line),
                self.column
            );
        }
        Ok(self.candidates.swap_remove(0).1)
    }
}

pub(super) fn parse_value(cell: &str, convention: Convention) -> Option<(ValueKind, i128)> {
    let as_number = parse_number(cell, convention).map(|key| (ValueKind::Number, key));
    as_number
        .or_else(|| parse_date_time(cell, convention))
        .or_else(|| parse_internet_date(cell).map(|key| (ValueKind::TimeWithOffset, key)))
        .or_else(|| parse_time_of_day(cell).map(|key| (ValueKind::TimeOfDay, key)))
}

fn parse_number(cell: &str, convention: Convention) -> Option<i128> {
    let mut digits = cell
        .replace([' ', '\u{a0}', '\u{202f}'], "")
        .replace('−', "-");
    if digits.contains(',') {
        let (thousands, point) = match convention {
            Convention::DayFirst => ('.', ','),
            Convention::MonthFirst => (',', '.'),
        };
        let (integer, fraction) = digits.split_once(point).unwrap_or((&digits, ""));
        let mut groups = integer.trim_start_matches(['+', '-']).split(thousands);
        let first = groups.next()?;
        let is_valid_first_group = (1..=3).contains(&first.len()) && !first.starts_with('0');
        if !groups.all(|group| is_valid_first_group && group.len() == 3) {
            return None;
        }
        digits = format!("{}.{fraction}", integer.replace(thousands, ""));
    } else if convention == Convention::DayFirst && digits.contains('.') {
        // Beside a decimal comma, `1.235` may be over a thousand.
        return None;
    }
    if let Ok(integer) = digits.parse::<i128>() {
        return integer.checked_mul(UNIT);
    }
    let float = digits
        .parse::<f64>()
        .ok()
        .filter(|float| float.abs() < 1e28)?;
    Some(float.trunc() as i128 * UNIT + (float.fract() * UNIT as f64).round() as i128)
}

/// An email's RFC 2822 date, or Twitter's `Mon Mar 31 23:50:00 +0000 2025`.
fn parse_internet_date(cell: &str) -> Option<i128> {
    let time = DateTime::parse_from_rfc2822(cell)
        .or_else(|_| DateTime::parse_from_rfc2822(&cell.replace("UTC", "GMT")))
        .or_else(|_| DateTime::parse_from_str(cell, "%a %b %d %H:%M:%S %z %Y"));
    Some(i128::from(time.ok()?.timestamp()) * UNIT)
}

fn parse_date_time(cell: &str, convention: Convention) -> Option<(ValueKind, i128)> {
    // ISO 8601 allows a comma before the fraction of a second.
    let cell = &if cell.rfind(',') > cell.rfind(':') && cell.contains(':') {
        cell.replace(',', ".")
    } else {
        cell.to_owned()
    };
    let (date, rest) = parse_date(cell, convention)?;
    let rest = rest.trim_start_matches(['T', ' ', ',', 'à']);
    let (time, zone) = if rest.is_empty() {
        (NaiveTime::MIN, rest)
    } else {
        parse_time(rest)?
    };
    let (kind, offset) = match zone.trim() {
        "" => (ValueKind::LocalTime, 0),
        "Z" | "z" | "UTC" | "GMT" => (ValueKind::TimeWithOffset, 0),
        zone => {
            let offset = zone
                .parse()
                .or_else(|_| format!("{zone}:00").parse::<FixedOffset>());
            (ValueKind::TimeWithOffset, offset.ok()?.local_minus_utc())
        }
    };
    let timestamp = date.and_time(time).and_utc();
    let seconds = i128::from(timestamp.timestamp()) - i128::from(offset);
    Some((
        kind,
        seconds * UNIT + i128::from(timestamp.timestamp_subsec_nanos()),
    ))
}

fn parse_date(cell: &str, convention: Convention) -> Option<(NaiveDate, &str)> {
    const WITH_MONTH_NAME: [&str; 3] = ["%d %B %Y", "%d-%B-%Y", "%B %d, %Y"];
    let starts_with_year = cell.bytes().take_while(u8::is_ascii_digit).count() >= 4;
    let numeric: &[&str] = match convention {
        _ if starts_with_year => &["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%Y%m%d"],
        Convention::DayFirst => &["%d/%m/%Y", "%d-%m-%Y", "%d.%m.%Y"],
        Convention::MonthFirst => &["%m/%d/%Y", "%m-%d-%Y", "%m.%d.%Y"],
    };
    numeric
        .iter()
        .chain(&WITH_MONTH_NAME)
        .find_map(
            |format| match NaiveDate::parse_and_remainder(cell, format).ok()? {
                (date, _) if date.year() < 100 && !starts_with_year => {
                    NaiveDate::parse_and_remainder(cell, &format.replace("%Y", "%y")).ok()
                }
                found => Some(found),
            },
        )
}

fn parse_time(text: &str) -> Option<(NaiveTime, &str)> {
    const FORMATS: [&str; 6] = [
        "%I:%M:%S%.f %p",
        "%I:%M %p",
        "%H:%M:%S%.f",
        "%H:%M",
        "%Hh%M",
        "%H%M%S%.f",
    ];
    FORMATS
        .iter()
        .find_map(|format| NaiveTime::parse_and_remainder(text, format).ok())
}

/// A time of day, or a duration of any number of hours.
fn parse_time_of_day(cell: &str) -> Option<i128> {
    let cell = cell.replace(',', ".");
    let since_midnight = |text: &str| {
        let (time, _) = parse_time(text).filter(|(_, rest)| rest.is_empty())?;
        (time - NaiveTime::MIN).num_nanoseconds().map(i128::from)
    };
    since_midnight(&cell).or_else(|| {
        let (hours, rest) = cell.split_once(':')?;
        Some(
            i128::from(hours.parse::<u32>().ok()?) * 3600 * UNIT
                + since_midnight(&format!("00:{rest}"))?,
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{assert_fails, generate_texts};

    fn parse_keys(cells: &[&str]) -> Result<Vec<i128>> {
        let input = Input::from_text("c.csv", "");
        let mut order = OrderParser::new(&input, "sent");
        for (line, cell) in (2..).zip(cells) {
            order.read(cell, line, true)?;
        }
        order.into_keys()
    }

    #[test]
    fn values_sort_numerically_or_chronologically() {
        for ascending in [
            &["-1", "2", "9.5", "10", "1e3"][..],
            &["1,125", "1,5", "2", "1 000,5", "1.001,5"],
            &["999", "1,000", "1,000.5", "1,000,000"],
            &["1790000000000000001", "1790000000000000002"],
            &[
                "2024-05-01",
                "2024-05-01 9:05",
                "2024-05-01T09:05:00,5",
                "20240501T100000",
            ],
            &[
                "2024-10-27T02:30:00+02:00",
                "2024-10-27 02:10:00+01",
                "2024-10-27T01:20Z",
                "2024-10-26T22:00:00-0400",
            ],
            &["02/01/2024 10:00", "13/01/2024 à 9h05", "01.02.24"],
            &["1/2/24 11:00 AM", "1/2/24 1:00 PM", "1/13/24", "2/1/2024"],
            &["30 April 2024", "01-May-24", "May 2, 2024 10:00"],
            &[
                "Tue, 1 Apr 2025 01:50:00 +0200",
                "Mon Mar 31 23:55:00 +0000 2025",
                "Mon, 31 Mar 2025 19:58:00 -0400 (EDT)",
                "Tue, 01 Apr 2025 00:04:00 GMT",
                "6 Apr 2025 23:55:00 +0000",
            ],
            &["9:05", "09:05:01,5", "1:00 PM", "26:00:00"],
        ] {
            let keys = parse_keys(ascending).unwrap();
            assert!(keys.is_sorted_by(|a, b| a < b), "{ascending:?}");
        }
    }

    #[test]
    fn ambiguous_and_invalid_values_are_reported() {
        for (cells, expected) in [
            (
                &["01/01/2024", "01/02/2024"][..],
                "line 3: nothing in the `sent` column determines whether the day",
            ),
            (&["1", "1,234"], "decimals or thousands"),
            (&["999", "1.234,5", "1.235"], "line 4"),
            (&["13/01/2024", "01/13/2024"], "line 3: the `sent` cell"),
            (&["2024-05-01 10:00", "2024-05-01 10:00Z"], "line 3"),
            (&["1", "2024-05-01"], "line 3"),
            (&["1", ""], "line 3"),
            (&["NaN"], "line 2"),
            (&["secret"], "line 2"),
        ] {
            assert!(!assert_fails(parse_keys(cells), expected).contains("secret"));
        }
    }

    #[test]
    fn random_input_does_not_panic() {
        let pieces = "1|2024|99999999999|-|/|:|,|.| |T|+|é".split('|');
        for text in generate_texts(&Vec::from_iter(pieces)) {
            let _ = parse_keys(&[&text]);
        }
    }
}
