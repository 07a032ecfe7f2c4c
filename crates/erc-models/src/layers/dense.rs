//! A dense layer of a transformer, in floating point or in int8.

use erc_kernels::Pass;
use erc_kernels::ops::{self, Int8Linear};
use tch::{Kind, Tensor};

use super::linear::Linear;
use super::lora::Lora;
use crate::weights::Builder;

pub(crate) enum Dense {
    Float {
        /// `[outputs, inputs]`
        weight: Tensor,
        bias: Option<Tensor>,
        lora: Option<Lora>,
    },
    Int8(Int8Linear),
}

impl From<Linear> for Dense {
    fn from(layer: Linear) -> Self {
        Self::Float {
            weight: layer.weight,
            bias: Some(layer.bias),
            lora: None,
        }
    }
}

impl Dense {
    /// A pretrained layer. In int8 it keeps no copy of the values.
    pub(crate) fn from_values(
        builder: &mut Builder,
        name: &str,
        weight: Tensor,
        bias: Option<Tensor>,
        kind: Kind,
    ) -> Self {
        if builder.quantises_weights() {
            let bias = bias.unwrap_or_else(|| weight.select(1, 0).zeros_like());
            return Self::Int8(Int8Linear::new(&weight, &bias));
        }
        let weight = builder.add_weight(format!("{name}.weight"), weight, kind);
        Self::Float {
            lora: (builder.lora_rank).map(|rank| Lora::new(builder, name, &weight, rank)),
            weight,
            bias: bias.map(|bias| builder.add_weight(format!("{name}.bias"), bias, kind)),
        }
    }

    /// `[rows, inputs]` → `[rows, outputs]`, in the weights' number format.
    pub(crate) fn forward(&self, x: &Tensor, pass: &Pass) -> Tensor {
        match self {
            Self::Float { weight, bias, lora } => {
                let x = x.to_kind(weight.kind());
                let mut output = ops::linear(&x, weight, bias.as_ref(), pass);
                if let Some(lora) = lora {
                    output += lora.forward(&x, pass);
                }
                output
            }
            Self::Int8(layer) => layer.forward(x),
        }
    }

    /// GELU of [`Dense::forward`].
    pub(crate) fn forward_with_gelu(&self, x: &Tensor, pass: &Pass) -> Tensor {
        match self {
            Self::Float { .. } => self.forward(x, pass).gelu("none"),
            Self::Int8(layer) => layer.forward_with_gelu(x),
        }
    }
}
