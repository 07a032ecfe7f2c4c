//! The frequencies of rotary position embeddings (Su et al., 2021), from their settings in `config.json`.

use std::f32::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

/// The radians per position of each of the `head_width / 2` pairs of columns.
///
/// `settings` is transformers 5's `rope_parameters` or transformers 4's `rope_scaling`, and may be null.
/// `default_base` applies if it has no `rope_theta`. The arithmetic is in `f32`, as in transformers.
pub(super) fn compute_frequencies(
    settings: &Value,
    default_base: f64,
    head_width: usize,
) -> Result<Vec<f32>> {
    ensure!(
        settings.is_null() || settings.is_object(),
        "the rotary settings are {settings}, expected an object"
    );
    let read_number = |key: &str, default: Option<f64>| {
        let number = settings.get(key).map_or(default, Value::as_f64);
        let number = number
            .filter(|&number| number > 0.0)
            .map(|number| number as f32);
        number.with_context(|| format!("the rotary setting `{key}` must be a positive number"))
    };
    ensure!(
        read_number("partial_rotary_factor", Some(1.0))? == 1.0,
        "`partial_rotary_factor` is {}, and only 1 is supported",
        settings["partial_rotary_factor"]
    );
    let base = read_number("rope_theta", Some(default_base))?;
    let exponents = (0..head_width)
        .step_by(2)
        .map(|column| column as f32 / head_width as f32);
    let frequencies = exponents.map(|exponent| base.powf(exponent).recip());
    let rope_type = settings.get("rope_type").or(settings.get("type"));
    Ok(match rope_type.map_or(Some("default"), Value::as_str) {
        Some("default") => frequencies.collect(),
        Some("linear") => {
            let factor = read_number("factor", None)?;
            frequencies.map(|frequency| frequency / factor).collect()
        }
        Some("llama3") => {
            let factor = read_number("factor", None)?;
            let low = read_number("low_freq_factor", None)?;
            let high = read_number("high_freq_factor", None)?;
            let trained_length = read_number("original_max_position_embeddings", None)?;
            ensure!(
                low < high,
                "`low_freq_factor` is {low}, expected less than `high_freq_factor`, {high}"
            );
            // A pair that turned fewer than `low` times in pretraining is slowed by the whole factor.
            let scale_frequency = |frequency: f32| {
                let turn_count = trained_length * frequency / TAU;
                let kept = ((turn_count - low) / (high - low)).clamp(0.0, 1.0);
                (1.0 - kept) * frequency / factor + kept * frequency
            };
            frequencies.map(scale_frequency).collect()
        }
        _ => bail!(
            "`rope_type` is {}, and only \"default\", \"linear\" and \"llama3\" are supported",
            rope_type.unwrap_or(&Value::Null)
        ),
    })
}
