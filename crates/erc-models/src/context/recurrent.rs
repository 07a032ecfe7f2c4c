//! Plain recurrent networks over the turns.

use erc_kernels::{PlannedLayer, Ragged, Staging};
use serde::{Deserialize, Serialize};
use tch::Kind;

use super::interface::{BuiltEncoder, ContextEncoder, ContextInput, EncoderFactory};
use crate::batch::Batch;
use crate::layers::{BiGru, BiLstm, Gru, Lstm, stack_layers};
use crate::settings::{CheckResult, check_count, check_dropout, check_that, check_width};
use crate::weights::Builder;

/// Stacked bidirectional LSTMs. A causal model has only their forward direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BiLstmConfig {
    /// Units in each direction.
    pub hidden: usize,
    /// Stacked layers.
    pub layers: usize,
    /// Dropout between layers.
    pub dropout: f64,
}

impl Default for BiLstmConfig {
    fn default() -> Self {
        Self {
            hidden: 150,
            layers: 1,
            dropout: 0.0,
        }
    }
}

impl EncoderFactory for BiLstmConfig {
    fn check(&self) -> CheckResult {
        check_width("context.hidden", self.hidden)?;
        check_count("context.layers", self.layers)?;
        check_dropout("context.dropout", self.dropout)?;
        check_that(
            self.layers > 1 || self.dropout == 0.0,
            "context.dropout",
            "applies between layers, and there is only one",
        )
    }

    fn build(&self, builder: &mut Builder, input: ContextInput) -> BuiltEncoder {
        self.build_named(builder, "context", input)
    }
}

impl BiLstmConfig {
    /// The names of its weights start with `name`.
    pub(super) fn build_named(
        &self,
        builder: &mut Builder,
        name: &str,
        input: ContextInput,
    ) -> BuiltEncoder {
        let (hidden, dropout) = (self.hidden, self.dropout);
        if !input.is_causal {
            let sizes = [input.width, hidden];
            let lstm = BiLstm::new(builder, name, sizes, self.layers, dropout, Kind::Float);
            return (Box::new(lstm), 2 * hidden);
        }
        let create_layer = |index| {
            let inputs = if index == 0 { input.width } else { hidden };
            Lstm::new(builder, &format!("{name}.{index}"), [inputs, hidden])
        };
        let layers = (0..self.layers).map(create_layer).collect();
        (Box::new(ForwardLstm { layers, dropout }), hidden)
    }
}

struct ForwardLstm {
    layers: Vec<Lstm>,
    /// Between layers.
    dropout: f64,
}

impl ContextEncoder for ForwardLstm {
    fn plan(&self, _: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        let layers = Vec::from_iter(self.layers.iter().map(|layer| layer.plan(spans, staging)));
        stack_layers(layers, self.dropout)
    }
}

impl ContextEncoder for BiLstm {
    fn plan(&self, _: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        BiLstm::plan(self, spans, None, staging)
    }
}

/// One bidirectional GRU. A causal model has only its forward direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct BiGruConfig {
    /// Units in each direction.
    pub hidden: usize,
}

impl Default for BiGruConfig {
    fn default() -> Self {
        Self { hidden: 300 }
    }
}

impl EncoderFactory for BiGruConfig {
    fn check(&self) -> CheckResult {
        check_width("context.hidden", self.hidden)
    }

    fn build(&self, builder: &mut Builder, input: ContextInput) -> BuiltEncoder {
        let (name, sizes) = ("context", [input.width, self.hidden]);
        match input.is_causal {
            true => (Box::new(Gru::new(builder, name, sizes)), self.hidden),
            false => (Box::new(BiGru::new(builder, name, sizes)), 2 * self.hidden),
        }
    }
}

impl ContextEncoder for BiGru {
    fn plan(&self, _: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        BiGru::plan(self, spans, staging)
    }
}

impl ContextEncoder for Gru {
    fn plan(&self, _: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        Gru::plan(self, spans, staging)
    }
}
