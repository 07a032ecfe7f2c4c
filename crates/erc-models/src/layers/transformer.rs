//! A post-norm transformer encoder layer.

use erc_kernels::ops::{self, Attention, Norm};
use erc_kernels::{Pass, Planned, Ragged, Staged, Staging};
use tch::{Device, Kind, Tensor};

use super::dense::Dense;
use super::linear::Linear;
use crate::settings::{CheckResult, check_count, check_dropout, check_that, check_width};
use crate::weights::Builder;

#[derive(Clone, Copy)]
pub(crate) struct TransformerSettings {
    pub(crate) width: usize,
    pub(crate) feed_forward: usize,
    pub(crate) heads: usize,
    pub(crate) dropout: f64,
    pub(crate) attention_dropout: f64,
    pub(crate) attention_output_dropout: f64,
    pub(crate) activation: Activation,
}

impl TransformerSettings {
    /// As in PyTorch's own layer.
    pub(crate) fn with_relu([width, feed_forward]: [usize; 2], heads: usize, dropout: f64) -> Self {
        Self {
            width,
            feed_forward,
            heads,
            dropout,
            attention_dropout: dropout,
            attention_output_dropout: dropout,
            activation: Activation::ReluWithDropout,
        }
    }

    /// `part` is the table that holds the settings.
    pub(crate) fn check(self, part: &str) -> CheckResult {
        let key = |name| format!("{part}.{name}");
        check_count(&key("heads"), self.heads)?;
        check_width(&key("width"), self.width)?;
        check_width(&key("feed_forward"), self.feed_forward)?;
        check_dropout(&key("dropout"), self.dropout)?;
        let remedy = format!("must divide the width, {}", self.width);
        check_that(self.width.is_multiple_of(self.heads), &key("heads"), remedy)
    }
}

/// The activation between the two feed-forward layers.
#[derive(Clone, Copy)]
pub(crate) enum Activation {
    /// As in PyTorch's own layer.
    ReluWithDropout,
    /// As in BERT.
    Gelu,
}

pub(crate) struct TransformerLayer {
    pub(crate) settings: TransformerSettings,
    pub(crate) qkv: Dense,
    pub(crate) attention_output: Dense,
    pub(crate) attention_norm: Norm,
    pub(crate) expand: Dense,
    pub(crate) contract: Dense,
    pub(crate) output_norm: Norm,
}

impl TransformerLayer {
    pub(crate) fn new(
        builder: &mut Builder,
        name: &str,
        settings: TransformerSettings,
        kind: Kind,
    ) -> Self {
        let (width, inner) = (settings.width, settings.feed_forward);
        let mut linear = |part, sizes| {
            Dense::from(Linear::with_kind(
                builder,
                &format!("{name}.{part}"),
                sizes,
                kind,
            ))
        };
        let qkv = linear("qkv", [width, 3 * width]);
        let attention_output = linear("mix", [width, width]);
        let expand = linear("expand", [width, inner]);
        let contract = linear("contract", [inner, width]);
        let kind = Norm::choose_weight_kind(builder.compute, kind);
        let mut norm = |part| {
            let ones = Tensor::ones([width as i64], (Kind::Float, Device::Cpu));
            let mut add = |suffix, values| {
                builder.add_weight(format!("{name}.{part}.{suffix}"), values, kind)
            };
            Norm {
                shift: add("bias", ones.zeros_like()),
                gain: add("weight", ones),
                epsilon: 1e-5,
            }
        };
        Self {
            settings,
            qkv,
            attention_output,
            attention_norm: norm("attention_norm"),
            expand,
            contract,
            output_norm: norm("output_norm"),
        }
    }

    /// `[tokens, width]` → `[tokens, width]`, or just the `output_rows` of that. All tokens are
    /// attended to either way, but the rest of the layer skips the others.
    pub(crate) fn forward(
        &self,
        x: &Tensor,
        attention: &Attention,
        output_rows: Option<Staged>,
        pass: &mut Pass,
    ) -> Tensor {
        let (settings, dropout) = (self.settings, self.settings.dropout);
        let (heads, attention_dropout) = (settings.heads, settings.attention_dropout);
        let attended =
            attention.compute(&self.qkv.forward(x, pass), heads, attention_dropout, pass);
        let [attended, x] = [&attended, x]
            .map(|all| output_rows.map_or(all.shallow_clone(), |rows| pass.select_rows(all, rows)));
        let mixed = self.attention_output.forward(&attended, pass);
        let x = ops::add_norm(
            &mixed,
            &x,
            &self.attention_norm,
            settings.attention_output_dropout,
            pass,
        );
        let inner = match settings.activation {
            Activation::ReluWithDropout => {
                ops::dropout(&self.expand.forward(&x, pass).relu(), dropout, pass)
            }
            Activation::Gelu => self.expand.forward_with_gelu(&x, pass),
        };
        let contracted = self.contract.forward(&inner, pass);
        ops::add_norm(&contracted, &x, &self.output_norm, dropout, pass)
    }
}

/// `[rows, width]`: the position of each row within its sequence.
pub(crate) fn plan_sinusoids(
    sequences: &Ragged,
    width: usize,
    staging: &mut Staging,
) -> Planned<'static> {
    let length = staging.depend_on(sequences.max_length);
    let positions = staging.push_indices(sequences.segments.positions());
    Box::new(move |pass| {
        pass.select_rows(
            &compute_sinusoids(length, width, pass.compute.device),
            positions,
        )
    })
}

/// `[length, width]`: sines in even columns and cosines in odd ones.
pub(crate) fn compute_sinusoids(length: usize, width: usize, device: Device) -> Tensor {
    let (options, width) = ((Kind::Float, device), width as i64);
    let exponents = Tensor::arange_start_step(0, width, 2, options) / -width as f64;
    let angles = Tensor::arange(length as i64, options).outer(&(exponents * 10_000f64.ln()).exp());
    let waves = Tensor::stack(&[angles.sin(), angles.cos()], 2);
    waves.flatten(1, 2).narrow(1, 0, width)
}
