//! Type inference for typed output formats.

#[cfg(feature = "parquet")]
use crate::record::{Cell, CellKind};

/// The narrowest type that holds all of a column's cells so far.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ColumnType {
    /// Only missing values.
    #[default]
    Empty,
    /// Integers that an `f64` holds exactly.
    Integer,
    /// Integers, at least one of which `f64` would round.
    LongInteger,
    /// Finite numbers.
    Float,
    /// `true` and `false`.
    Boolean,
    /// Timestamps without a time zone.
    Time,
    /// Any other values.
    Text,
}

impl ColumnType {
    #[cfg(feature = "parquet")]
    pub(super) fn widen(&mut self, cell: &Cell) {
        use ColumnType::{Boolean, Empty, Float, Integer, LongInteger, Text, Time};
        let cell_type = match cell.kind {
            CellKind::Missing => return,
            CellKind::Number => match (cell.text.parse::<i64>(), cell.as_float()) {
                (Ok(_), Some(_)) => Integer,
                (Ok(_), None) => LongInteger,
                (Err(_), Some(_)) => Float,
                (Err(_), None) => Text,
            },
            CellKind::Boolean => Boolean,
            CellKind::Time(_) => Time,
            CellKind::Text | CellKind::Days(_) | CellKind::Json | CellKind::Error => Text,
        };
        *self = match (*self, cell_type) {
            (Empty, _) => cell_type,
            (Integer, wider @ (Float | LongInteger)) | (wider @ (Float | LongInteger), Integer) => {
                wider
            }
            (current, _) if current == cell_type => cell_type,
            _ => Text,
        };
    }
}
