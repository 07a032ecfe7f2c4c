//! The architecture that BERT, RoBERTa, XLM-R and CamemBERT share.

use anyhow::Result;
use serde::Deserialize;
use serde_json::Value;

use super::config_fields::{check_ranges, check_supported, check_valid};
use super::post_norm::{LayerNames, PostNormConfig};
use crate::layers::{Activation, TransformerSettings};

const NAMES: LayerNames = LayerNames {
    layers: "encoder.layer",
    qkv: ("attention.self", ["query", "key", "value"]),
    attention_output: ["attention.output", "dense"],
    attention_norm: "attention.output.LayerNorm",
    expand: ["intermediate", "dense"],
    contract: ["output", "dense"],
    output_norm: "output.LayerNorm",
};

/// The fields of `config.json` that MPNet has too.
#[derive(Deserialize)]
struct LayerFields {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    max_position_embeddings: usize,
    hidden_dropout_prob: f64,
    attention_probs_dropout_prob: f64,
    layer_norm_eps: Option<f64>,
}

#[derive(Deserialize)]
struct EmbeddingFields {
    type_vocab_size: usize,
    pad_token_id: Option<usize>,
}

pub(super) fn parse_config(json: &Value) -> Result<PostNormConfig> {
    let fields = EmbeddingFields::deserialize(json)?;
    check_ranges(json, &["type_vocab_size"], &[])?;
    // RoBERTa and its descendants count positions from after the padding token's id.
    let first_position = match json["model_type"] == "bert" {
        true => 0,
        false => fields.pad_token_id.unwrap_or(1).saturating_add(1),
    };
    Ok(PostNormConfig {
        token_type_count: Some(fields.type_vocab_size),
        ..parse_layers(json, first_position)?
    })
}

/// BERT without token types.
pub(super) fn parse_layers(json: &Value, first_position: usize) -> Result<PostNormConfig> {
    let supported = [
        ("hidden_act", "gelu".into()),
        ("position_embedding_type", "absolute".into()),
        ("is_decoder", false.into()),
    ];
    check_supported(json, &supported)?;
    let fields = LayerFields::deserialize(json)?;
    check_ranges(
        json,
        &[
            "hidden_size",
            "num_attention_heads",
            "num_hidden_layers",
            "intermediate_size",
        ],
        &["hidden_dropout_prob", "attention_probs_dropout_prob"],
    )?;
    let config = PostNormConfig {
        vocabulary_size: fields.vocab_size,
        layer_count: fields.num_hidden_layers,
        position_count: fields.max_position_embeddings,
        first_position,
        token_type_count: None,
        relative_bias: None,
        epsilon: fields.layer_norm_eps.unwrap_or(1e-12),
        settings: TransformerSettings {
            width: fields.hidden_size,
            feed_forward: fields.intermediate_size,
            heads: fields.num_attention_heads,
            dropout: fields.hidden_dropout_prob,
            attention_dropout: fields.attention_probs_dropout_prob,
            attention_output_dropout: fields.hidden_dropout_prob,
            activation: Activation::Gelu,
        },
        names: NAMES,
    };
    let checks = [
        (
            "num_attention_heads",
            fields
                .hidden_size
                .is_multiple_of(fields.num_attention_heads),
        ),
        ("max_position_embeddings", config.has_enough_positions()),
    ];
    check_valid(json, &checks)?;
    Ok(config)
}
