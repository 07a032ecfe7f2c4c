//! MPNet (Song et al., 2020): BERT with a learnt attention bias for each relative position.

use anyhow::Result;
use serde_json::Value;

use super::bert::parse_layers;
use super::config_fields::check_supported;
use super::post_norm::{LayerNames, PostNormConfig, RelativeBias};

/// transformers uses these two values whatever `config.json` says.
const FIRST_POSITION: usize = 2;
const BUCKET_COUNT: usize = 32;

pub(super) fn parse_config(json: &Value) -> Result<PostNormConfig> {
    check_supported(
        json,
        &[("relative_attention_num_buckets", BUCKET_COUNT.into())],
    )?;
    let bert = parse_layers(json, FIRST_POSITION)?;
    Ok(PostNormConfig {
        relative_bias: Some(RelativeBias {
            name: "encoder.relative_attention_bias.weight",
            bucket_count: BUCKET_COUNT,
            find_bucket,
        }),
        names: LayerNames {
            qkv: ("attention.attn", ["q", "k", "v"]),
            attention_output: ["attention.attn", "o"],
            attention_norm: "attention.LayerNorm",
            ..bert.names
        },
        ..bert
    })
}

/// Each direction has half of the buckets: one per distance below 8, and then two per doubling.
fn find_bucket(offset: isize) -> usize {
    let bucket = match offset.unsigned_abs() {
        distance @ ..8 => distance,
        distance => 8 + (distance * distance / 64).ilog2() as usize,
    };
    let half = BUCKET_COUNT / 2;
    bucket.min(half - 1) + half * usize::from(offset > 0)
}
