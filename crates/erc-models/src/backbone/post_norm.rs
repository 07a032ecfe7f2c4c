//! The encoder with learnt positions and post-norm layers, which BERT, DistilBERT and MPNet configure.

use anyhow::Result;
use erc_kernels::ops::{self, Attention, Norm};
use erc_kernels::{Ragged, Staging};
use tch::{Kind, Tensor};

use super::interface::{Backbone, BackboneConfig, Dimensions, PlannedStates, Readout};
use super::loader::Loader;
use super::weight_file::WORD_EMBEDDINGS;
use crate::layers::{TransformerLayer, TransformerSettings};

/// The names of a layer's weights, after `{layers}.{index}.`. A dense layer has a parent and its own name.
pub(super) struct LayerNames {
    pub(super) layers: &'static str,
    pub(super) qkv: (&'static str, [&'static str; 3]),
    pub(super) attention_output: [&'static str; 2],
    pub(super) attention_norm: &'static str,
    pub(super) expand: [&'static str; 2],
    pub(super) contract: [&'static str; 2],
    pub(super) output_norm: &'static str,
}

/// A `[buckets, heads]` table of attention biases, which all layers share.
#[derive(Clone, Copy)]
pub(super) struct RelativeBias {
    pub(super) name: &'static str,
    pub(super) bucket_count: usize,
    /// Takes the key's position minus the query's.
    pub(super) find_bucket: fn(isize) -> usize,
}

pub(super) struct PostNormConfig {
    pub(super) vocabulary_size: usize,
    pub(super) layer_count: usize,
    pub(super) position_count: usize,
    /// The row of the position table that a sequence starts at.
    pub(super) first_position: usize,
    pub(super) token_type_count: Option<usize>,
    pub(super) relative_bias: Option<RelativeBias>,
    pub(super) epsilon: f64,
    pub(super) settings: TransformerSettings,
    pub(super) names: LayerNames,
}

impl PostNormConfig {
    /// Whether the position table has room for a word between two special tokens.
    pub(super) fn has_enough_positions(&self) -> bool {
        self.position_count >= self.first_position.saturating_add(3)
    }

    fn load_layer(&self, loader: &mut Loader<'_>, index: usize) -> Result<TransformerLayer> {
        let (settings, names, kind) = (self.settings, &self.names, loader.get_token_kind());
        let (width, inner) = (settings.width, settings.feed_forward);
        let name = |part: &str| format!("{}.{index}.{part}", names.layers);
        let load_dense = |loader: &mut Loader<'_>, [parent, part]: [&str; 2], inputs, outputs| {
            loader.load_dense(&name(parent), &[(part, outputs)], inputs, true)
        };
        let qkv_parts = names.qkv.1.map(|part| (part, width));
        Ok(TransformerLayer {
            settings,
            qkv: loader.load_dense(&name(names.qkv.0), &qkv_parts, width, true)?,
            attention_output: load_dense(loader, names.attention_output, width, width)?,
            attention_norm: loader.load_norm(
                &name(names.attention_norm),
                width,
                self.epsilon,
                kind,
            )?,
            expand: load_dense(loader, names.expand, width, inner)?,
            contract: load_dense(loader, names.contract, inner, width)?,
            output_norm: loader.load_norm(&name(names.output_norm), width, self.epsilon, kind)?,
        })
    }
}

impl BackboneConfig for PostNormConfig {
    fn get_dimensions(&self) -> Dimensions {
        let width = self.settings.width;
        Dimensions {
            vocabulary_size: self.vocabulary_size,
            width,
            layer_count: self.layer_count,
            weights_per_layer: 4 * width * width + 2 * width * self.settings.feed_forward,
            max_token_count: self.position_count - self.first_position,
            is_causal: false,
            start_token: None,
            tolerates_int8: true,
            word_embeddings_name: WORD_EMBEDDINGS,
        }
    }

    fn load(&self, loader: &mut Loader<'_>, layer_count: usize) -> Result<Box<dyn Backbone>> {
        let (width, head_count) = (self.settings.width, self.settings.heads);
        let mut load_table = |name, rows| {
            let name = format!("embeddings.{name}_embeddings.weight");
            loader.load_weight(&name, &[rows, width], Kind::Float)
        };
        let positions = load_table("position", self.position_count)?;
        let token_types = (self.token_type_count).map(|count| load_table("token_type", count));
        let relative_bias = self.relative_bias.map(|bias| {
            let table =
                loader.load_weight(bias.name, &[bias.bucket_count, head_count], Kind::Float);
            table.map(|table| (bias, table))
        });
        Ok(Box::new(PostNormEncoder {
            positions,
            first_position: self.first_position,
            token_types: token_types.transpose()?,
            relative_bias: relative_bias.transpose()?,
            norm: loader.load_norm("embeddings.LayerNorm", width, self.epsilon, Kind::Float)?,
            layers: (0..layer_count)
                .map(|index| self.load_layer(loader, index))
                .collect::<Result<_>>()?,
            dropout: self.settings.dropout,
            kind: loader.get_token_kind(),
        }))
    }
}

struct PostNormEncoder {
    positions: Tensor,
    first_position: usize,
    token_types: Option<Tensor>,
    relative_bias: Option<(RelativeBias, Tensor)>,
    norm: Norm,
    layers: Vec<TransformerLayer>,
    dropout: f64,
    kind: Kind,
}

impl Backbone for PostNormEncoder {
    fn plan<'a>(
        &'a self,
        sequences: &Ragged,
        readout: Readout<'a>,
        staging: &mut Staging,
    ) -> PlannedStates<'a> {
        // A filler sequence may be longer than the model's window.
        let last_position = self.positions.size()[0] as usize - 1;
        let positions = sequences.segments.positions();
        let positions =
            positions.map(|position| (self.first_position + position).min(last_position));
        let positions = staging.push_indices(positions);
        let mut attention = Attention::plan(sequences, None, staging);
        let buckets = self.relative_bias.as_ref().map(|(bias, table)| {
            let length = sequences.max_length as isize;
            (
                table,
                staging.push_indices((1 - length..length).map(bias.find_bucket)),
            )
        });
        Box::new(move |words, pass| {
            if let Some((table, buckets)) = buckets {
                attention = attention.with_biases(pass.embed_rows(table, buckets, false).tr());
            }
            let positions = match pass.is_fused() {
                true => pass.select_rows(&self.positions, positions),
                false => pass.embed_rows(&self.positions, positions, false),
            };
            let mut sum = words + positions;
            if let Some(token_types) = &self.token_types {
                sum += token_types.get(0);
            }
            let x = self.norm.forward(&sum);
            let mut x = ops::dropout(&x.to_kind(self.kind), self.dropout, pass);
            let mut states = Vec::new();
            for (number, layer) in (1..).zip(&self.layers) {
                let rows = readout.last_rows.filter(|_| number == self.layers.len());
                x = layer.forward(&x, &attention, rows, pass);
                if readout.layers.contains(&number) {
                    states.push(x.to_kind(Kind::Float));
                }
            }
            states
        })
    }
}
