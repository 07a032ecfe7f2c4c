//! The Knowledge-Enriched Transformer (Zhong et al., 2019).

use std::ops::Range;

use erc_kernels::ops::{self, Attention, Bags, ConceptGraph};
use erc_kernels::{Planned, Ragged, Segments, Staging};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use crate::batch::Batch;
use crate::layers::{Linear, TransformerLayer, TransformerSettings, plan_sinusoids};
use crate::settings::{CheckResult, check_count, check_that};
use crate::weights::Builder;

/// A turn attends to the end of a longer context, since attention grows with the square of it.
const MAX_CONTEXT_TOKENS: usize = 512;

/// Words are joined with their concepts. Self-attention runs within each turn and then across the
/// turns before it. The turn attends to those, and is max-pooled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KetConfig {
    /// The earlier turns that a turn reads.
    pub turns: usize,
    /// In choosing concepts, the weight of relatedness to the context. Affect has the rest.
    pub relatedness: f32,
    /// Attention heads.
    pub heads: usize,
    /// The model's width.
    pub width: usize,
    /// The inner width of the feed-forward blocks.
    pub feed_forward: usize,
    /// Dropout within the layers.
    pub dropout: f64,
}

impl Default for KetConfig {
    fn default() -> Self {
        Self {
            turns: 6,
            relatedness: 0.5,
            heads: 4,
            width: 128,
            feed_forward: 128,
            dropout: 0.1,
        }
    }
}

struct Ket {
    projection: Linear,
    within: TransformerLayer,
    across: TransformerLayer,
    response: TransformerLayer,
    config: KetConfig,
}

impl KetConfig {
    fn get_settings(&self) -> TransformerSettings {
        TransformerSettings::with_relu([self.width, self.feed_forward], self.heads, self.dropout)
    }
}

impl EncoderFactory for KetConfig {
    fn check(&self) -> CheckResult {
        check_count("utterance.turns", self.turns)?;
        check_that(
            (0.0..=1.0).contains(&self.relatedness),
            "utterance.relatedness",
            "must be from 0 to 1",
        )?;
        self.get_settings().check("utterance")
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        let (inputs, kind) = (source.get_table_width()?, builder.compute.token_kind);
        let projection =
            Linear::with_kind(builder, "utterance.joining", [2 * inputs, self.width], kind);
        let [within, across, response] = ["within", "across", "response"].map(|name| {
            TransformerLayer::new(
                builder,
                &format!("utterance.{name}"),
                self.get_settings(),
                kind,
            )
        });
        Ok(Box::new(Ket {
            projection,
            within,
            across,
            response,
            config: self.clone(),
        }))
    }
}

impl UtteranceEncoder for Ket {
    fn width(&self) -> usize {
        self.config.width
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let (tokens, turns) = batch.expand_turns();
        let with_earlier =
            |(turn, position): (usize, usize)| turn - position.min(self.config.turns)..turn + 1;
        let contexts: Vec<_> = batch
            .conversations
            .positions()
            .enumerate()
            .map(with_earlier)
            .collect();
        let graph = ConceptGraph {
            vectors: batch.get_table().get_vectors(staging),
            neighbours: &batch.get_table().neighbours,
            relatedness: self.config.relatedness,
        };
        let enrich = graph.plan(tokens, &turns, &contexts, staging);
        let sequences = Ragged::from(turns.clone());
        let positions = plan_sinusoids(&sequences, self.width(), staging);
        let within = Attention::plan(&sequences, None, staging);

        // A first turn has only itself to attend to.
        let earlier = |context: &Range<usize>| {
            let end = turns
                .span(context.end.saturating_sub(2).max(context.start))
                .end;
            turns
                .span(context.start)
                .start
                .max(end.saturating_sub(MAX_CONTEXT_TOKENS))..end
        };
        let earlier: Vec<_> = contexts.iter().map(earlier).collect();
        let memories: Segments = earlier.iter().map(ExactSizeIterator::len).collect();
        let memory_rows = earlier.into_iter().flatten().map(|row| row as u32);
        let gather_memory = Bags::from_rows(memory_rows.collect()).plan_sums(staging);
        let across = Attention::plan(&memories.clone().into(), None, staging);

        // Each sequence is a turn's memory and then the turn.
        let (mut rows, mut own_rows, mut sequences) = (Vec::new(), Vec::new(), Segments::default());
        for (memory, own) in memories.iter().zip(turns.iter()) {
            sequences.push(memory.len() + own.len());
            rows.extend(memory.map(|row| row as u32));
            own_rows.extend(rows.len()..rows.len() + own.len());
            rows.extend(own.map(|row| (memories.total() + row) as u32));
        }
        let gather_both = Bags::from_rows(rows).plan_sums(staging);
        let response = Attention::plan(&sequences.into(), Some(&memories), staging);
        let own_rows = staging.push_indices(own_rows);
        let maxima = ops::plan_segment_maxima(&turns, staging);

        Box::new(move |pass| {
            let words = self.projection.forward(&enrich(pass), pass);
            let x = &words * (self.width() as f64).sqrt() + positions(pass).to_kind(words.kind());
            let x = self.within.forward(&x, &within, None, pass);
            let memory = self
                .across
                .forward(&gather_memory(&x, pass), &across, None, pass);
            let both = gather_both(&Tensor::cat(&[memory, x], 0), pass);
            let x = self
                .response
                .forward(&both, &response, Some(own_rows), pass);
            maxima(&x.to_kind(Kind::Float), pass)
        })
    }

    fn reads_across_turns(&self) -> bool {
        true
    }

    /// Its turns, memories and concepts have sizes of their own, which would seldom recur together.
    fn supports_padding(&self) -> bool {
        false
    }
}
