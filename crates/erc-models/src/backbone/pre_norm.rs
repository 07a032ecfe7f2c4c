//! The pre-norm encoder of ModernBERT and Llama, with rotary positions and gated activations.

use erc_kernels::ops::{self, Attention, Gate, KeyRange, PreNorm};
use erc_kernels::{Pass, Ragged, Staged, Staging};
use tch::{Kind, Tensor};

use super::interface::{Backbone, PlannedStates, Readout};
use crate::layers::Dense;

/// Rotary positions have no table to limit a sequence, whose attention takes quadratic time.
pub(super) const MAX_TOKEN_COUNT: usize = 8192;

/// What the layers of one type share.
#[derive(Clone)]
pub(super) struct LayerType {
    pub(super) key_range: KeyRange,
    /// Of the rotation, in radians per position.
    pub(super) frequencies: Vec<f32>,
}

#[derive(Clone, Copy, Default)]
pub(super) struct DropoutRates {
    pub(super) embeddings: f64,
    pub(super) attention_weights: f64,
    pub(super) attention_output: f64,
    pub(super) activations: f64,
}

pub(super) struct PreNormLayer {
    /// An index of [`PreNormEncoder::layer_types`].
    pub(super) type_index: usize,
    pub(super) attention_norm: Option<PreNorm>,
    pub(super) qkv: Dense,
    pub(super) attention_output: Dense,
    pub(super) feed_forward_norm: PreNorm,
    /// To the gates and the values that they multiply, side by side.
    pub(super) expand: Dense,
    pub(super) contract: Dense,
}

pub(super) struct PreNormEncoder {
    pub(super) embedding_norm: Option<PreNorm>,
    pub(super) layers: Vec<PreNormLayer>,
    /// Applied to every layer that is read out, whose outliers would otherwise dominate a mean.
    pub(super) final_norm: PreNorm,
    pub(super) layer_types: Vec<LayerType>,
    pub(super) head_count: usize,
    pub(super) key_head_count: usize,
    pub(super) gate: Gate,
    pub(super) dropout: DropoutRates,
    /// Of the dense layers. The residual stream is always `f32`.
    pub(super) kind: Kind,
}

impl PreNormEncoder {
    /// `[tokens, width]` → `[tokens, width]`, or just the `output_rows` of that.
    fn forward_layer(
        &self,
        layer: &PreNormLayer,
        x: &Tensor,
        attention: &Attention,
        output_rows: Option<Staged>,
        pass: &mut Pass,
    ) -> Tensor {
        let qkv = match &layer.attention_norm {
            Some(norm) => layer.qkv.forward(&norm.forward(x, self.kind, pass), pass),
            None => layer.qkv.forward(x, pass),
        };
        let attended =
            attention.compute(&qkv, self.head_count, self.dropout.attention_weights, pass);
        let [attended, x] = [&attended, x]
            .map(|all| output_rows.map_or(all.shallow_clone(), |rows| pass.select_rows(all, rows)));
        let mixed = layer.attention_output.forward(&attended, pass);
        let x = x + ops::dropout(&mixed, self.dropout.attention_output, pass);
        let normalised = layer.feed_forward_norm.forward(&x, self.kind, pass);
        let inner = self
            .gate
            .forward(&layer.expand.forward(&normalised, pass), pass);
        let inner = ops::dropout(&inner, self.dropout.activations, pass);
        x + layer.contract.forward(&inner, pass)
    }
}

impl Backbone for PreNormEncoder {
    fn plan<'a>(
        &'a self,
        sequences: &Ragged,
        readout: Readout<'a>,
        staging: &mut Staging,
    ) -> PlannedStates<'a> {
        let max_length = staging.depend_on(sequences.max_length) as i64;
        let plan_attention = |layer_type: &LayerType| {
            let attention =
                Attention::plan_with_key_range(sequences, layer_type.key_range, staging);
            let frequencies = staging.push_floats(layer_type.frequencies.iter().copied());
            (attention.with_key_heads(self.key_head_count), frequencies)
        };
        let planned = Vec::from_iter(self.layer_types.iter().map(plan_attention));
        Box::new(move |words, pass| {
            let positions = Tensor::arange(max_length, (Kind::Float, words.device()));
            let attentions = Vec::from_iter(planned.into_iter().map(|(attention, frequencies)| {
                attention.with_rotation(&positions.outer(&pass.get_input(frequencies)))
            }));
            let x = match &self.embedding_norm {
                Some(norm) => norm.forward(words, Kind::Float, pass),
                None => words.shallow_clone(),
            };
            let (mut x, mut states) = (ops::dropout(&x, self.dropout.embeddings, pass), Vec::new());
            for (number, layer) in (1..).zip(&self.layers) {
                let rows = readout.last_rows.filter(|_| number == self.layers.len());
                x = self.forward_layer(layer, &x, &attentions[layer.type_index], rows, pass);
                if readout.layers.contains(&number) {
                    states.push(self.final_norm.forward(&x, Kind::Float, pass));
                }
            }
            states
        })
    }
}
