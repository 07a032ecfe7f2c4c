//! The context encoder of CESTa (Wang et al., 2020), whose head is linear with a CRF.

use erc_kernels::{Level, PlannedLayer, Ragged, Staging};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::interface::{
    BuiltEncoder, ContextEncoder, ContextInput, EncoderFactory, plan_attention,
};
use super::recurrent::BiLstmConfig;
use crate::batch::Batch;
use crate::layers::{Linear, Lstm, TransformerLayer, TransformerSettings, plan_sinusoids};
use crate::settings::{CheckResult, check_count, check_width};
use crate::weights::Builder;

/// A transformer and then a BiLSTM over all turns, side by side with an LSTM over each speaker's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CestaConfig {
    /// The transformer's layers.
    pub layers: usize,
    /// Its attention heads.
    pub heads: usize,
    /// Its width, which utterance vectors are projected to.
    pub width: usize,
    /// The inner width of its feed-forward block.
    pub feed_forward: usize,
    /// Dropout within its layers.
    pub dropout: f64,
    /// Units in each direction of the BiLSTM, and in the speakers' LSTM.
    pub hidden: usize,
}

impl Default for CestaConfig {
    fn default() -> Self {
        Self {
            layers: 1,
            heads: 4,
            width: 100,
            feed_forward: 200,
            dropout: 0.1,
            hidden: 100,
        }
    }
}

struct Cesta {
    projection: Linear,
    layers: Vec<TransformerLayer>,
    global: Box<dyn ContextEncoder>,
    individual: Lstm,
    width: usize,
    is_causal: bool,
}

impl CestaConfig {
    fn get_settings(&self) -> TransformerSettings {
        TransformerSettings::with_relu([self.width, self.feed_forward], self.heads, self.dropout)
    }
}

impl EncoderFactory for CestaConfig {
    fn check(&self) -> CheckResult {
        check_count("context.layers", self.layers)?;
        check_width("context.hidden", self.hidden)?;
        self.get_settings().check("context")
    }

    fn build(&self, builder: &mut Builder, input: ContextInput) -> BuiltEncoder {
        let (settings, kind) = (self.get_settings(), Kind::Float);
        let layer =
            |index| TransformerLayer::new(builder, &format!("context.{index}"), settings, kind);
        let layers = (0..self.layers).map(layer).collect();
        let projection = Linear::new(builder, "context.projection", [input.width, self.width]);
        let lstm = BiLstmConfig {
            hidden: self.hidden,
            ..BiLstmConfig::default()
        };
        let transformed = ContextInput {
            width: self.width,
            ..input
        };
        let (global, global_width) = lstm.build_named(builder, "context.global", transformed);
        let encoder = Cesta {
            layers,
            projection,
            global,
            individual: Lstm::new(builder, "context.individual", [input.width, self.hidden]),
            width: self.width,
            is_causal: input.is_causal,
        };
        (Box::new(encoder), global_width + self.hidden)
    }
}

impl ContextEncoder for Cesta {
    fn plan(&self, batch: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        let positions = plan_sinusoids(spans, self.width, staging);
        let attention = plan_attention(spans, self.is_causal, staging);
        let read_all = self.global.plan(batch, spans, staging);

        let (mut turns, speaker_sequences) = batch.sort_turns_by_speaker();
        let speaker_sequences = staging.pad_segments(&speaker_sequences, Level::Turns);
        let read_speakers = self.individual.plan(&speaker_sequences, staging);
        // The same total length has the same filler rows.
        turns.extend(turns.len()..spans.segments.total());
        let mut inverse = vec![0; turns.len()];
        for (index, &turn) in turns.iter().enumerate() {
            inverse[turn] = index;
        }
        let [order, inverse] = [turns, inverse].map(|rows| staging.push_indices(rows));

        Box::new(move |x, pass| {
            let mut global =
                self.projection.forward(x, pass) * (self.width as f64).sqrt() + positions(pass);
            for layer in &self.layers {
                global = layer.forward(&global, &attention, None, pass);
            }
            let global = read_all(&global, pass);
            let individual = read_speakers(&pass.select_rows(x, order), pass);
            Tensor::cat(&[global, pass.select_rows(&individual, inverse)], 1)
        })
    }
}
