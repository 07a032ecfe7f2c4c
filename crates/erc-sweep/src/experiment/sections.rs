//! Validates the `[tables]` and `[tolerances]` sections, on which no run depends.

use std::collections::{BTreeMap, BTreeSet};

use erc_metrics::Metric;
use erc_runs::{InvalidSetting, Pivot, TableSettings, Variant};

use super::spelling::suggest_name;

/// `names` has all of the file's variants, including any that `--set` excluded from `variants`.
pub(super) fn validate_tables(
    tables: &TableSettings,
    names: &[&str],
    variants: &[Variant],
) -> Result<(), InvalidSetting> {
    if let Some(baseline) = &tables.baseline {
        validate_name("tables.baseline", baseline, "a variant", names)?;
    }
    let Some(Pivot { rows, columns }) = &tables.pivot else {
        return Ok(());
    };
    validate_pivot_axis("tables.pivot.rows", rows, variants)?;
    validate_pivot_axis("tables.pivot.columns", columns, variants)?;
    if rows == columns {
        let message = format!("its rows and columns are both `{rows}`; change one");
        return Err(InvalidSetting::new("tables.pivot", message));
    }
    Ok(())
}

fn validate_pivot_axis(key: &str, name: &str, variants: &[Variant]) -> Result<(), InvalidSetting> {
    let mut valid = BTreeSet::from([Pivot::VARIANT, Pivot::TEST_SET].map(String::from));
    for variant in variants {
        valid.extend(variant.grid.iter().map(|(key, _)| key.clone()));
        collect_keys(&variant.description.config, "", &mut valid);
        if valid.contains(name) {
            break;
        }
    }
    let valid: Vec<_> = valid.iter().map(String::as_str).collect();
    validate_name(key, name, "`variant`, `test_set` or a setting", &valid)
}

fn collect_keys(config: &serde_json::Value, prefix: &str, keys: &mut BTreeSet<String>) {
    for (key, value) in config.as_object().into_iter().flatten() {
        keys.insert(format!("{prefix}{key}"));
        collect_keys(value, &format!("{prefix}{key}."), keys);
    }
}

fn validate_name(
    key: &str,
    name: &str,
    expected: &str,
    valid: &[&str],
) -> Result<(), InvalidSetting> {
    if valid.contains(&name) {
        return Ok(());
    }
    let message = format!("`{name}` is not {expected}; {}", suggest_name(name, valid));
    Err(InvalidSetting::new(key, message))
}

pub(super) fn validate_tolerances(
    tolerances: &BTreeMap<Metric, f64>,
) -> Result<(), InvalidSetting> {
    for (metric, tolerance) in tolerances {
        if !(0.0..=1.0).contains(tolerance) {
            let message = format!("must be a fraction from 0 to 1, such as 0.02, not {tolerance}");
            return Err(InvalidSetting::new(format!("tolerances.{metric}"), message));
        }
    }
    Ok(())
}
