//! A small transformer over frozen token vectors, as in ProtoSeq-Tr.

use erc_kernels::ops::{self, Attention, Bags};
use erc_kernels::{Planned, Segments, Staging};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use super::lookup::Embedded;
use crate::batch::Batch;
use crate::layers::{Linear, TransformerLayer, TransformerSettings, compute_sinusoids};
use crate::settings::{CheckResult, check_count, check_dropout};
use crate::weights::Builder;

/// Vaswani et al.'s (2017) encoder across the words of an utterance, mean-pooled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TransformerConfig {
    /// Stacked layers.
    pub layers: usize,
    /// Attention heads.
    pub heads: usize,
    /// The model's width. Token vectors of another width are projected to it.
    pub width: usize,
    /// The inner width of the feed-forward block.
    pub feed_forward: usize,
    /// Dropout within the layers.
    pub dropout: f64,
    /// Dropout after positions are added.
    pub position_dropout: f64,
    /// What a token attends to.
    #[serde(skip_serializing_if = "AttentionAxis::is_words")]
    pub across: AttentionAxis,
}

/// The axis of a conversation that a transformer's sequences run along.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AttentionAxis {
    /// A token attends to the tokens of its own turn.
    Words,
    /// As in the program of ProtoSeq's authors, a token attends to the token at its own index in its
    /// own and each earlier turn, and its position is its turn's.
    Turns,
}

impl AttentionAxis {
    fn is_words(&self) -> bool {
        *self == Self::Words
    }
}

impl Default for TransformerConfig {
    fn default() -> Self {
        Self {
            layers: 2,
            heads: 4,
            width: 300,
            feed_forward: 300,
            dropout: 0.2,
            position_dropout: 0.1,
            across: AttentionAxis::Words,
        }
    }
}

struct Transformer {
    projection: Option<Linear>,
    layers: Vec<TransformerLayer>,
    width: usize,
    position_dropout: f64,
    across: AttentionAxis,
    kind: Kind,
}

/// The rows that the layers read, which are grouped into the sequences of `attention`.
struct Layout {
    /// For each row, its token's row of the embedded matrix, and its position.
    rows: Vec<(u32, usize)>,
    position_count: usize,
    attention: Attention,
    /// The rows that each output is the mean of.
    outputs: Bags,
}

impl Layout {
    fn plan_across_words(embedded: &Embedded, staging: &mut Staging) -> Self {
        let utterances = &embedded.utterances;
        let positions = utterances.segments.positions();
        Self {
            rows: embedded.tokens.iter().copied().zip(positions).collect(),
            position_count: utterances.max_length,
            attention: Attention::plan(utterances, None, staging),
            outputs: Bags::from_segments(&utterances.segments),
        }
    }

    /// A conversation has one sequence per token index, of the turns that are long enough.
    fn plan_across_turns(batch: &Batch, embedded: &Embedded, staging: &mut Staging) -> Self {
        let (mut rows, mut sequences) = (Vec::new(), Segments::default());
        let mut rows_by_turn = vec![Vec::new(); batch.turns.len()];
        let get_span = |turn: usize| batch.utterances.span(batch.turns[turn]);
        for conversation in batch.conversations.iter() {
            let (mut turns, mut token_index) = (Vec::from_iter(conversation.clone()), 0);
            while !turns.is_empty() {
                sequences.push(turns.len());
                for &turn in &turns {
                    let token = embedded.tokens[get_span(turn).start + token_index];
                    rows_by_turn[turn].push(rows.len() as u32);
                    rows.push((token, turn - conversation.start));
                }
                token_index += 1;
                turns.retain(|&turn| get_span(turn).len() > token_index);
            }
        }
        Self {
            rows,
            position_count: batch.conversations.max_length(),
            attention: Attention::plan_causal(&sequences.into(), staging),
            outputs: Bags::from_lists(rows_by_turn),
        }
    }
}

impl TransformerConfig {
    fn get_settings(&self) -> TransformerSettings {
        TransformerSettings::with_relu([self.width, self.feed_forward], self.heads, self.dropout)
    }
}

impl EncoderFactory for TransformerConfig {
    fn check(&self) -> CheckResult {
        check_count("utterance.layers", self.layers)?;
        check_dropout("utterance.position_dropout", self.position_dropout)?;
        self.get_settings().check("utterance")
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        let (inputs, kind) = (source.get_table_width()?, builder.compute.token_kind);
        let settings = self.get_settings();
        let projection = (inputs != self.width).then(|| {
            Linear::with_kind(builder, "utterance.projection", [inputs, self.width], kind)
        });
        let layer =
            |index| TransformerLayer::new(builder, &format!("utterance.{index}"), settings, kind);
        Ok(Box::new(Transformer {
            projection,
            layers: (0..self.layers).map(layer).collect(),
            width: self.width,
            position_dropout: self.position_dropout,
            across: self.across,
            kind,
        }))
    }
}

impl UtteranceEncoder for Transformer {
    fn width(&self) -> usize {
        self.width
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let embedded = Embedded::plan(batch, staging);
        let layout = match self.across {
            AttentionAxis::Words => Layout::plan_across_words(&embedded, staging),
            AttentionAxis::Turns => Layout::plan_across_turns(batch, &embedded, staging),
        };
        let (attention, first_position) = (layout.attention, embedded.row_count);
        // Each token is the sum of two rows: its word's and its position's.
        let pairs = layout.rows.into_iter();
        let bags = Bags::from_lists(pairs.map(|(word, at)| [word, (first_position + at) as u32]));
        let add_positions = bags.plan_sums(staging);
        let means = layout.outputs.plan_means(staging);
        let max_length = staging.depend_on(layout.position_count);
        Box::new(move |pass| {
            let vectors = embedded.gather_vectors(pass);
            let words = match &self.projection {
                Some(projection) => projection.forward(&vectors, pass),
                None => vectors.to_kind(self.kind),
            } * (self.width as f64).sqrt();
            let positions = compute_sinusoids(max_length, self.width, words.device());
            let x = add_positions(
                &Tensor::cat(&[words, positions.to_kind(self.kind)], 0),
                pass,
            );
            let mut x = ops::dropout(&x, self.position_dropout, pass);
            for layer in &self.layers {
                x = layer.forward(&x, &attention, None, pass);
            }
            means(&x, pass)
        })
    }

    fn reads_across_turns(&self) -> bool {
        self.across == AttentionAxis::Turns
    }

    fn supports_padding(&self) -> bool {
        self.across == AttentionAxis::Words
    }
}
