//! A value on any numeric satisfaction scale.

use std::fmt;

use serde::{Serialize, Serializer};

const UNITS_PER_POINT: f64 = 1e6;

/// A number in fixed point with 6 decimals, so that ratings can be ordered and counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Rating(i64);

impl Rating {
    /// Parses a number with a decimal point or comma, and an optional `%`.
    pub fn parse(cell: &str) -> Option<Self> {
        let number: f64 = cell.trim_end_matches('%').replace(',', ".").parse().ok()?;
        (number.abs() < 1e9).then(|| Self((number * UNITS_PER_POINT).round() as i64))
    }
}

impl fmt::Display for Rating {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        (self.0 as f64 / UNITS_PER_POINT).fmt(formatter)
    }
}

/// Ratings are keys of JSON objects, so they are strings.
impl Serialize for Rating {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
