//! The perceptron that leads into the space of the prototypes.

use erc_kernels::{Pass, ops};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::layers::Linear;
use crate::settings::{CheckResult, check_dropout, check_width};
use crate::weights::Builder;

/// Two dense layers with a ReLU between them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrototypesConfig {
    /// The width of both layers.
    pub width: usize,
    /// Dropout before each layer.
    pub dropout: f64,
}

impl Default for PrototypesConfig {
    fn default() -> Self {
        Self {
            width: 300,
            dropout: 0.1,
        }
    }
}

impl PrototypesConfig {
    pub(super) fn check(&self) -> CheckResult {
        check_width("head.width", self.width)?;
        check_dropout("head.dropout", self.dropout)
    }
}

pub(crate) struct Projection {
    hidden: Linear,
    output: Linear,
    dropout: f64,
}

impl Projection {
    pub(super) fn new(config: &PrototypesConfig, builder: &mut Builder, inputs: usize) -> Self {
        let PrototypesConfig { width, dropout } = *config;
        Self {
            hidden: Linear::new(builder, "head.hidden", [inputs, width]),
            output: Linear::new(builder, "head.output", [width, width]),
            dropout,
        }
    }

    pub(super) fn forward(&self, x: &Tensor, pass: &mut Pass) -> Tensor {
        let x = self
            .hidden
            .forward(&ops::dropout(x, self.dropout, pass), pass)
            .relu();
        self.output
            .forward(&ops::dropout(&x, self.dropout, pass), pass)
    }
}
