//! Checks of the fields of a `config.json`.

use anyhow::{Result, ensure};
use serde_json::Value;

/// Fails if a key is present with another value than the one that is implemented.
pub(super) fn check_supported(json: &Value, supported: &[(&str, Value)]) -> Result<()> {
    for (key, supported) in supported {
        let value = json.get(key).unwrap_or(supported);
        ensure!(
            value == supported,
            "`{key}` is {value}, and only {supported} is supported"
        );
    }
    Ok(())
}

/// Fails at the first key whose value is not valid.
pub(super) fn check_valid(json: &Value, checks: &[(&str, bool)]) -> Result<()> {
    for (key, is_valid) in checks {
        ensure!(
            is_valid,
            "`{key}` is {}, which no encoder can have: download or export the model again",
            json[key]
        );
    }
    Ok(())
}

/// Fails unless each of `sizes` is from 1 to 2²⁰, and each of `rates` is a dropout rate.
pub(super) fn check_ranges(json: &Value, sizes: &[&str], rates: &[&str]) -> Result<()> {
    const MAX_SIZE: u64 = 1 << 20;
    let is_size = |size| (1..=MAX_SIZE).contains(&size);
    let is_rate = |rate| (0.0..1.0).contains(&rate);
    let sizes = (sizes.iter()).map(|&key| (key, json[key].as_u64().is_none_or(is_size)));
    let rates = (rates.iter()).map(|&key| (key, json[key].as_f64().is_none_or(is_rate)));
    check_valid(json, &Vec::from_iter(sizes.chain(rates)))
}
