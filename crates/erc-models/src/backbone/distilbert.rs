//! DistilBERT (Sanh et al., 2019): BERT without token types, and under other names.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::config_fields::{check_ranges, check_supported, check_valid};
use super::post_norm::{LayerNames, PostNormConfig};
use crate::layers::{Activation, TransformerSettings};

const NAMES: LayerNames = LayerNames {
    layers: "transformer.layer",
    qkv: ("attention", ["q_lin", "k_lin", "v_lin"]),
    attention_output: ["attention", "out_lin"],
    attention_norm: "sa_layer_norm",
    expand: ["ffn", "lin1"],
    contract: ["ffn", "lin2"],
    output_norm: "output_layer_norm",
};

/// `sinusoidal_pos_embds` decides only the initial values of the position table, which the weights hold.
#[derive(Deserialize)]
struct Fields {
    vocab_size: usize,
    dim: usize,
    n_layers: usize,
    n_heads: usize,
    hidden_dim: usize,
    max_position_embeddings: usize,
    dropout: f64,
    attention_dropout: f64,
}

pub(super) fn parse_config(json: &Value) -> Result<PostNormConfig> {
    check_supported(json, &[("activation", "gelu".into())])?;
    let fields = Fields::deserialize(json)?;
    check_ranges(
        json,
        &["dim", "n_layers", "n_heads", "hidden_dim"],
        &["dropout", "attention_dropout"],
    )?;
    let config = PostNormConfig {
        vocabulary_size: fields.vocab_size,
        layer_count: fields.n_layers,
        position_count: fields.max_position_embeddings,
        first_position: 0,
        token_type_count: None,
        relative_bias: None,
        epsilon: 1e-12,
        settings: TransformerSettings {
            width: fields.dim,
            feed_forward: fields.hidden_dim,
            heads: fields.n_heads,
            dropout: fields.dropout,
            attention_dropout: fields.attention_dropout,
            attention_output_dropout: 0.0,
            activation: Activation::Gelu,
        },
        names: NAMES,
    };
    let checks = [
        ("n_heads", fields.dim.is_multiple_of(fields.n_heads)),
        ("max_position_embeddings", config.has_enough_positions()),
    ];
    check_valid(json, &checks)?;
    Ok(config)
}
