//! A BiLSTM over words, as in WarmProto-CRF.

use erc_kernels::ops::Bags;
use erc_kernels::{Planned, Staging};
use serde::{Deserialize, Serialize};
use tch::Kind;

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use super::lookup::Embedded;
use crate::batch::Batch;
use crate::layers::BiLstm;
use crate::settings::{CheckResult, check_count, check_dropout, check_width};
use crate::weights::Builder;

/// Stacked bidirectional LSTMs whose last states are summed over the utterance.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WordBiLstmConfig {
    /// Units in each direction.
    pub hidden: usize,
    /// Stacked layers.
    pub layers: usize,
    /// Dropout between layers.
    pub dropout: f64,
}

impl Default for WordBiLstmConfig {
    fn default() -> Self {
        Self {
            hidden: 150,
            layers: 2,
            dropout: 0.5,
        }
    }
}

struct WordBiLstm {
    lstm: BiLstm,
    width: usize,
}

impl EncoderFactory for WordBiLstmConfig {
    fn check(&self) -> CheckResult {
        check_width("utterance.hidden", self.hidden)?;
        check_count("utterance.layers", self.layers)?;
        check_dropout("utterance.dropout", self.dropout)
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        let (inputs, kind) = (source.get_table_width()?, builder.compute.token_kind);
        let sizes = [inputs, self.hidden];
        Ok(Box::new(WordBiLstm {
            lstm: BiLstm::new(builder, "utterance", sizes, self.layers, self.dropout, kind),
            width: 2 * self.hidden,
        }))
    }
}

impl UtteranceEncoder for WordBiLstm {
    fn width(&self) -> usize {
        self.width
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let embedded = Embedded::plan(batch, staging);
        let utterances = &embedded.utterances;
        let read = self.lstm.plan(utterances, Some(&embedded.tokens), staging);
        let sums = Bags::from_segments(&utterances.segments).plan_sums(staging);
        Box::new(move |pass| {
            let states = read(&embedded.gather_vectors(pass), pass);
            sums(&states, pass).to_kind(Kind::Float)
        })
    }

    /// A grid of utterances would be nine tenths padding.
    fn supports_padding(&self) -> bool {
        false
    }
}
