//! A low-rank adapter of a frozen dense layer (Hu et al., 2021).

use erc_kernels::{Pass, ops};
use tch::Tensor;

use crate::weights::Builder;

/// The suffixes of the two matrices, after their layer's name.
pub(crate) const LORA_SUFFIXES: [&str; 2] = ["lora_down", "lora_up"];

/// Adds `up × down` to the layer's weight.
pub(crate) struct Lora {
    /// `[rank, inputs]`
    down: Tensor,
    /// `[outputs, rank]`
    up: Tensor,
}

impl Lora {
    /// An adapter of the `[outputs, inputs]` matrix `weight`, which it does not change at first.
    pub(crate) fn new(builder: &mut Builder, name: &str, weight: &Tensor, rank: usize) -> Self {
        let (outputs, inputs) = (weight.size()[0], weight.size()[1] as usize);
        let down = builder.draw_for_fan_in(&[rank, inputs], inputs);
        let up = Tensor::zeros([outputs, rank as i64], tch::kind::FLOAT_CPU);
        let [down_name, up_name] = LORA_SUFFIXES.map(|suffix| format!("{name}.{suffix}"));
        Self {
            down: builder.add_trainable_weight(down_name, down, weight.kind()),
            up: builder.add_trainable_weight(up_name, up, weight.kind()),
        }
    }

    /// `[rows, inputs]` → `[rows, outputs]`
    pub(crate) fn forward(&self, x: &Tensor, pass: &Pass) -> Tensor {
        let projected = ops::linear(x, &self.down, None, pass);
        ops::linear(&projected, &self.up, None, pass)
    }
}
