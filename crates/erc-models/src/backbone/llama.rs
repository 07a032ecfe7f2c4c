//! Llama (Touvron et al., 2023) and the decoders that share its architecture, with their causal attention.

use anyhow::{Context, Result};
use erc_kernels::ops::{Gate, KeyRange};
use serde::Deserialize;
use serde_json::Value;

use super::config_fields::{check_ranges, check_supported, check_valid};
use super::interface::{Backbone, BackboneConfig, Dimensions};
use super::loader::{Loader, PreNormSettings};
use super::pre_norm::{DropoutRates, LayerType, MAX_TOKEN_COUNT, PreNormEncoder, PreNormLayer};
use super::rotary::compute_frequencies;
use super::weight_file::LLAMA_WORD_EMBEDDINGS;

#[derive(Deserialize)]
struct Fields {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    intermediate_size: usize,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f64>,
    /// transformers 5 writes it inside `rope_parameters`.
    rope_theta: Option<f64>,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    attention_dropout: f64,
}

pub(super) struct LlamaConfig {
    fields: Fields,
    frequencies: Vec<f32>,
    start_token: u32,
}

pub(super) fn parse_config(json: &Value) -> Result<LlamaConfig> {
    let supported = [
        ("hidden_act", "silu".into()),
        ("rope_interleaved", false.into()),
        ("partial_rotary_factor", 1.0.into()),
        ("is_causal", true.into()),
    ];
    check_supported(json, &supported)?;
    let fields = Fields::deserialize(json)?;
    let sizes = [
        "hidden_size",
        "num_hidden_layers",
        "num_attention_heads",
        "num_key_value_heads",
        "head_dim",
        "intermediate_size",
    ];
    check_ranges(json, &sizes, &["attention_dropout"])?;
    let head_width = fields.get_head_width();
    let width_key = fields
        .head_dim
        .map_or("num_attention_heads", |_| "head_dim");
    let checks = [
        (width_key, head_width > 0 && head_width.is_multiple_of(2)),
        (
            "num_key_value_heads",
            fields
                .num_attention_heads
                .is_multiple_of(fields.count_key_heads()),
        ),
        (
            "max_position_embeddings",
            fields
                .max_position_embeddings
                .is_none_or(|count| count >= 3),
        ),
    ];
    check_valid(json, &checks)?;
    // transformers 4 writes the first key, and transformers 5 the second.
    let rotary_settings = match &json["rope_scaling"] {
        Value::Null => &json["rope_parameters"],
        settings => settings,
    };
    let base = fields.rope_theta.unwrap_or(10_000.0);
    // Some models have no start token, and some have a list of end tokens.
    let candidates = [
        &json["bos_token_id"],
        &json["eos_token_id"],
        &json["eos_token_id"][0],
    ];
    let start_token = (candidates.into_iter().filter_map(Value::as_u64))
        .find(|&token| token < fields.vocab_size as u64)
        .context("neither `bos_token_id` nor `eos_token_id` is in the vocabulary: set one to the token that starts a text")?;
    Ok(LlamaConfig {
        frequencies: compute_frequencies(rotary_settings, base, head_width)?,
        start_token: start_token.try_into()?,
        fields,
    })
}

impl Fields {
    fn get_head_width(&self) -> usize {
        self.head_dim
            .unwrap_or(self.hidden_size / self.num_attention_heads)
    }

    fn count_key_heads(&self) -> usize {
        self.num_key_value_heads.unwrap_or(self.num_attention_heads)
    }

    /// Of all queries together, and of all keys together.
    fn get_attention_widths(&self) -> [usize; 2] {
        [self.num_attention_heads, self.count_key_heads()]
            .map(|count| count * self.get_head_width())
    }

    fn get_norm_settings(&self) -> PreNormSettings {
        PreNormSettings {
            width: self.hidden_size,
            epsilon: self.rms_norm_eps.unwrap_or(1e-6),
            is_centred: false,
            has_shift: false,
        }
    }

    fn load_layer(&self, loader: &mut Loader<'_>, index: usize) -> Result<PreNormLayer> {
        let (width, inner, norm) = (
            self.hidden_size,
            self.intermediate_size,
            self.get_norm_settings(),
        );
        let [query_width, key_width] = self.get_attention_widths();
        let name = |part: &str| format!("layers.{index}.{part}");
        let [attention, mlp] = ["self_attn", "mlp"].map(name);
        let qkv_parts = [
            ("q_proj", query_width),
            ("k_proj", key_width),
            ("v_proj", key_width),
        ];
        let expand_parts = [("gate_proj", inner), ("up_proj", inner)];
        Ok(PreNormLayer {
            type_index: 0,
            attention_norm: Some(loader.load_pre_norm(&name("input_layernorm"), norm)?),
            qkv: loader.load_dense(&attention, &qkv_parts, width, self.attention_bias)?,
            attention_output: loader.load_dense(
                &attention,
                &[("o_proj", width)],
                query_width,
                self.attention_bias,
            )?,
            feed_forward_norm: loader.load_pre_norm(&name("post_attention_layernorm"), norm)?,
            expand: loader.load_dense(&mlp, &expand_parts, width, self.mlp_bias)?,
            contract: loader.load_dense(&mlp, &[("down_proj", width)], inner, self.mlp_bias)?,
        })
    }
}

impl BackboneConfig for LlamaConfig {
    fn get_dimensions(&self) -> Dimensions {
        let (fields, [query_width, key_width]) = (&self.fields, self.fields.get_attention_widths());
        let row_count = 2 * (query_width + key_width) + 3 * fields.intermediate_size;
        Dimensions {
            vocabulary_size: fields.vocab_size,
            width: fields.hidden_size,
            layer_count: fields.num_hidden_layers,
            weights_per_layer: row_count * fields.hidden_size,
            max_token_count: fields
                .max_position_embeddings
                .unwrap_or(2048)
                .min(MAX_TOKEN_COUNT),
            is_causal: true,
            start_token: Some(self.start_token),
            tolerates_int8: false,
            word_embeddings_name: LLAMA_WORD_EMBEDDINGS,
        }
    }

    fn load(&self, loader: &mut Loader<'_>, layer_count: usize) -> Result<Box<dyn Backbone>> {
        let fields = &self.fields;
        Ok(Box::new(PreNormEncoder {
            embedding_norm: None,
            layers: (0..layer_count)
                .map(|index| fields.load_layer(loader, index))
                .collect::<Result<_>>()?,
            final_norm: loader.load_pre_norm("norm", fields.get_norm_settings())?,
            layer_types: vec![LayerType {
                key_range: KeyRange::Causal,
                frequencies: self.frequencies.clone(),
            }],
            head_count: fields.num_attention_heads,
            key_head_count: fields.count_key_heads(),
            gate: Gate::Silu,
            dropout: DropoutRates {
                attention_weights: fields.attention_dropout,
                ..DropoutRates::default()
            },
            kind: loader.get_token_kind(),
        }))
    }
}
