//! Checks on the numbers in a configuration.

/// A setting of the right type that makes no sense.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSetting {
    /// The dotted key within the table that was checked, such as a model's `utterance.filters`.
    pub key: String,
    /// What it must be.
    pub message: String,
}

/// The first invalid setting, if there is one.
pub type CheckResult = Result<(), InvalidSetting>;

/// Far above any published size, and low enough that a typo cannot ask for terabytes.
const MAX_WIDTH: usize = 8192;
const MAX_COUNT: usize = 64;

/// Rejects `key` unless `condition` holds.
pub fn check_that(condition: bool, key: &str, message: impl Into<String>) -> CheckResult {
    if condition {
        return Ok(());
    }
    Err(InvalidSetting {
        key: key.to_owned(),
        message: message.into(),
    })
}

/// A whole number from 1 to `maximum`.
pub fn check_range(key: &str, value: usize, maximum: usize) -> CheckResult {
    check_that(
        (1..=maximum).contains(&value),
        key,
        format!("must be from 1 to {maximum}"),
    )
}

/// A number of units.
pub(crate) fn check_width(key: &str, width: usize) -> CheckResult {
    check_range(key, width, MAX_WIDTH)
}

/// A number of layers, heads or taps.
pub(crate) fn check_count(key: &str, count: usize) -> CheckResult {
    check_range(key, count, MAX_COUNT)
}

pub(crate) fn check_dropout(key: &str, rate: f64) -> CheckResult {
    check_that(
        (0.0..1.0).contains(&rate),
        key,
        "must be at least 0 and below 1",
    )
}

/// A finite number, 0 or more.
pub fn check_not_negative(key: &str, value: f64) -> CheckResult {
    check_that(
        value >= 0.0 && value.is_finite(),
        key,
        "must be a number, 0 or more",
    )
}

/// A finite number above 0.
pub fn check_positive(key: &str, value: f64) -> CheckResult {
    check_that(
        value > 0.0 && value.is_finite(),
        key,
        "must be a number above 0",
    )
}
