//! The recurrent states of COSMIC (Ghosal et al., 2020), over precomputed utterance and commonsense vectors.

mod config;
mod participants;
mod recurrence;

use erc_kernels::{Direction, PlannedLayer, Ragged, Staging, ops};
use tch::Tensor;

pub use self::config::{COMMONSENSE_RELATIONS, CosmicConfig};
use self::recurrence::Recurrence;
use super::interface::{BuiltEncoder, ContextEncoder, ContextInput, EncoderFactory};
use crate::batch::Batch;
use crate::layers::Linear;
use crate::settings::{CheckResult, check_dropout, check_width};
use crate::weights::Builder;

struct Cosmic {
    projection: Linear,
    /// In the order of [`Direction::BOTH`].
    directions: Vec<Recurrence>,
    /// The widths of an input's utterance vector, and of its commonsense vectors together.
    input_widths: [i64; 2],
    dropout: f64,
}

impl EncoderFactory for CosmicConfig {
    fn check(&self) -> CheckResult {
        check_width("context.projection", self.projection)?;
        check_width("context.context", self.context)?;
        check_width("context.internal", self.internal)?;
        check_width("context.external", self.external)?;
        check_width("context.intent", self.intent)?;
        check_width("context.emotion", self.emotion)?;
        check_dropout("context.dropout", self.dropout)
    }

    fn build(&self, builder: &mut Builder, input: ContextInput) -> BuiltEncoder {
        let commonsense_width = COMMONSENSE_RELATIONS.len() * input.relation_width;
        let (utterance_width, names) = (
            input.width - commonsense_width,
            input.list_direction_names(),
        );
        let projection = Linear::new(
            builder,
            "context.projection",
            [utterance_width, self.projection],
        );
        let create_direction =
            |name: &&str| Recurrence::new(self, builder, name, input.relation_width);
        let encoder = Cosmic {
            projection,
            directions: names.iter().map(create_direction).collect(),
            input_widths: [utterance_width, commonsense_width].map(|width| width as i64),
            dropout: self.dropout,
        };
        (Box::new(encoder), names.len() * self.emotion)
    }
}

impl ContextEncoder for Cosmic {
    fn plan(&self, batch: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        let directions = (self.directions.iter().zip(Direction::BOTH))
            .map(|(recurrence, direction)| recurrence.plan(batch, spans, direction, staging));
        let directions = Vec::from_iter(directions);
        Box::new(move |x, pass| {
            let parts = x.split_with_sizes(self.input_widths, 1);
            let utterances = self.projection.forward(&parts[0].contiguous(), pass);
            let emotions = (directions.into_iter()).map(|run| run(&utterances, &parts[1], pass));
            let emotions = Tensor::cat(&Vec::from_iter(emotions), 1);
            ops::dropout(&emotions, self.dropout, pass)
        })
    }
}
