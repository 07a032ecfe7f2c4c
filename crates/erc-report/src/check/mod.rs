//! The regression check, which compares new scores with a stored baseline.

mod baseline;
mod bless;
mod cause;
mod comparison;

pub use baseline::Baseline;
pub use comparison::BaselineComparison;
