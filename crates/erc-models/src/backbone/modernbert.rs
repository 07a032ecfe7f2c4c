//! ModernBERT (Warner et al., 2024), whose layers attend either globally or within a sliding window.

use anyhow::Result;
use erc_kernels::ops::{Gate, KeyRange};
use serde::Deserialize;
use serde_json::Value;

use super::config_fields::{check_ranges, check_supported, check_valid};
use super::interface::{Backbone, BackboneConfig, Dimensions};
use super::loader::{Loader, PreNormSettings};
use super::pre_norm::{DropoutRates, LayerType, MAX_TOKEN_COUNT, PreNormEncoder, PreNormLayer};
use super::rotary::compute_frequencies;
use super::weight_file::MODERNBERT_WORD_EMBEDDINGS;

/// The values index [`ModernBertConfig::layer_types`].
#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "snake_case")]
enum LayerTypeName {
    FullAttention = 0,
    SlidingAttention = 1,
}

#[derive(Deserialize)]
struct Fields {
    vocab_size: usize,
    hidden_size: usize,
    num_hidden_layers: usize,
    num_attention_heads: usize,
    intermediate_size: usize,
    max_position_embeddings: usize,
    /// The width of the sliding window, both sides together.
    local_attention: usize,
    norm_eps: Option<f64>,
    #[serde(default)]
    norm_bias: bool,
    #[serde(default)]
    attention_bias: bool,
    #[serde(default)]
    mlp_bias: bool,
    #[serde(default)]
    embedding_dropout: f64,
    #[serde(default)]
    attention_dropout: f64,
    #[serde(default)]
    mlp_dropout: f64,
    /// transformers 5 writes this and `rope_parameters`, in place of the three fields below.
    layer_types: Option<Vec<LayerTypeName>>,
    global_attn_every_n_layers: Option<usize>,
    global_rope_theta: Option<f64>,
    local_rope_theta: Option<f64>,
}

pub(super) struct ModernBertConfig {
    fields: Fields,
    layer_types: Vec<LayerType>,
}

pub(super) fn parse_config(json: &Value) -> Result<ModernBertConfig> {
    let supported = [
        ("hidden_activation", "gelu".into()),
        ("rope_scaling", Value::Null),
        ("is_causal", false.into()),
    ];
    check_supported(json, &supported)?;
    let fields = Fields::deserialize(json)?;
    let sizes = [
        "hidden_size",
        "num_hidden_layers",
        "num_attention_heads",
        "intermediate_size",
        "local_attention",
        "global_attn_every_n_layers",
    ];
    check_ranges(
        json,
        &sizes,
        &["embedding_dropout", "attention_dropout", "mlp_dropout"],
    )?;
    let has_every_layer = |names: &Vec<_>| names.len() == fields.num_hidden_layers;
    let rotary_settings = &json["rope_parameters"];
    let is_by_layer_type = match rotary_settings.as_object() {
        Some(settings) => settings.keys().all(|key| key.ends_with("_attention")),
        None => rotary_settings.is_null(),
    };
    let checks = [
        (
            "num_attention_heads",
            fields
                .hidden_size
                .is_multiple_of(2 * fields.num_attention_heads),
        ),
        (
            "max_position_embeddings",
            fields.max_position_embeddings >= 3,
        ),
        (
            "layer_types",
            fields.layer_types.as_ref().is_none_or(has_every_layer),
        ),
        ("rope_parameters", is_by_layer_type),
    ];
    check_valid(json, &checks)?;
    let global_base = fields.global_rope_theta.unwrap_or(160_000.0);
    // In transformers 4, a null makes the sliding layers use the global base.
    let local_base = match json.get("local_rope_theta") {
        Some(_) => fields.local_rope_theta.unwrap_or(global_base),
        None => 10_000.0,
    };
    let create_type = |name: &str, key_range, base| {
        let head_width = fields.hidden_size / fields.num_attention_heads;
        anyhow::Ok(LayerType {
            key_range,
            frequencies: compute_frequencies(&rotary_settings[name], base, head_width)?,
        })
    };
    let layer_types = vec![
        create_type("full_attention", KeyRange::All, global_base)?,
        create_type(
            "sliding_attention",
            KeyRange::Local(fields.local_attention / 2),
            local_base,
        )?,
    ];
    Ok(ModernBertConfig {
        fields,
        layer_types,
    })
}

impl Fields {
    fn get_layer_type(&self, index: usize) -> LayerTypeName {
        let period = self.global_attn_every_n_layers.unwrap_or(3);
        match &self.layer_types {
            Some(names) => names[index],
            None if index.is_multiple_of(period) => LayerTypeName::FullAttention,
            None => LayerTypeName::SlidingAttention,
        }
    }

    fn get_norm_settings(&self) -> PreNormSettings {
        PreNormSettings {
            width: self.hidden_size,
            epsilon: self.norm_eps.unwrap_or(1e-5),
            is_centred: true,
            has_shift: self.norm_bias,
        }
    }

    fn load_layer(&self, loader: &mut Loader<'_>, index: usize) -> Result<PreNormLayer> {
        let (width, inner, norm) = (
            self.hidden_size,
            self.intermediate_size,
            self.get_norm_settings(),
        );
        let name = |part: &str| format!("layers.{index}.{part}");
        let [attention, mlp] = ["attn", "mlp"].map(name);
        // The first layer's input has just passed the embeddings' norm.
        let attention_norm = (index > 0).then(|| loader.load_pre_norm(&name("attn_norm"), norm));
        Ok(PreNormLayer {
            type_index: self.get_layer_type(index) as usize,
            attention_norm: attention_norm.transpose()?,
            qkv: loader.load_dense(
                &attention,
                &[("Wqkv", 3 * width)],
                width,
                self.attention_bias,
            )?,
            attention_output: loader.load_dense(
                &attention,
                &[("Wo", width)],
                width,
                self.attention_bias,
            )?,
            feed_forward_norm: loader.load_pre_norm(&name("mlp_norm"), norm)?,
            expand: loader.load_dense(&mlp, &[("Wi", 2 * inner)], width, self.mlp_bias)?,
            contract: loader.load_dense(&mlp, &[("Wo", width)], inner, self.mlp_bias)?,
        })
    }
}

impl BackboneConfig for ModernBertConfig {
    fn get_dimensions(&self) -> Dimensions {
        let (fields, width) = (&self.fields, self.fields.hidden_size);
        Dimensions {
            vocabulary_size: fields.vocab_size,
            width,
            layer_count: fields.num_hidden_layers,
            weights_per_layer: 4 * width * width + 3 * width * fields.intermediate_size,
            max_token_count: fields.max_position_embeddings.min(MAX_TOKEN_COUNT),
            is_causal: false,
            start_token: None,
            tolerates_int8: false,
            word_embeddings_name: MODERNBERT_WORD_EMBEDDINGS,
        }
    }

    fn load(&self, loader: &mut Loader<'_>, layer_count: usize) -> Result<Box<dyn Backbone>> {
        let (fields, norm) = (&self.fields, self.fields.get_norm_settings());
        Ok(Box::new(PreNormEncoder {
            embedding_norm: Some(loader.load_pre_norm("embeddings.norm", norm)?),
            layers: (0..layer_count)
                .map(|index| fields.load_layer(loader, index))
                .collect::<Result<_>>()?,
            final_norm: loader.load_pre_norm("final_norm", norm)?,
            layer_types: self.layer_types.clone(),
            head_count: fields.num_attention_heads,
            key_head_count: fields.num_attention_heads,
            gate: Gate::Gelu,
            dropout: DropoutRates {
                embeddings: fields.embedding_dropout,
                attention_weights: fields.attention_dropout,
                attention_output: fields.attention_dropout,
                activations: fields.mlp_dropout,
            },
            kind: loader.get_token_kind(),
        }))
    }
}
