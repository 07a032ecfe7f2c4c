//! A dense layer.

use erc_kernels::{Pass, ops};
use tch::{Kind, Tensor};

use crate::weights::Builder;

pub(crate) struct Linear {
    /// `[outputs, inputs]`
    pub(crate) weight: Tensor,
    pub(crate) bias: Tensor,
}

impl Linear {
    pub(crate) fn new(builder: &mut Builder, name: &str, sizes: [usize; 2]) -> Self {
        Self::with_kind(builder, name, sizes, Kind::Float)
    }

    pub(crate) fn with_kind(
        builder: &mut Builder,
        name: &str,
        [inputs, outputs]: [usize; 2],
        kind: Kind,
    ) -> Self {
        let weight = builder.draw_for_fan_in(&[outputs, inputs], inputs);
        let bias = builder.draw_for_fan_in(&[outputs], inputs);
        Self::from_values(builder, name, [weight, bias], kind)
    }

    pub(crate) fn from_values(
        builder: &mut Builder,
        name: &str,
        [weight, bias]: [Tensor; 2],
        kind: Kind,
    ) -> Self {
        Self {
            weight: builder.add_weight(format!("{name}.weight"), weight, kind),
            bias: builder.add_weight(format!("{name}.bias"), bias, kind),
        }
    }

    /// `[rows, inputs]` → `[rows, outputs]`, in the weights' number format.
    pub(crate) fn forward(&self, x: &Tensor, pass: &Pass) -> Tensor {
        let x = x.to_kind(self.weight.kind());
        ops::linear(&x, &self.weight, Some(&self.bias), pass)
    }
}
