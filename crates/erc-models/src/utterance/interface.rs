//! What an utterance encoder implements.

use anyhow::{Result, bail};
use erc_kernels::{Planned, Staging};

use crate::backbone::PretrainedModel;
use crate::batch::Batch;
use crate::settings::CheckResult;
use crate::weights::Builder;

/// What an utterance encoder is built on.
#[derive(Clone)]
pub enum EncoderSource {
    /// Each batch brings a table of token vectors.
    Table {
        /// The number of values in each vector.
        width: usize,
    },
    /// As `Table`, where each vector ends with one part for each of [`COMMONSENSE_RELATIONS`](crate::COMMONSENSE_RELATIONS).
    Commonsense {
        /// The number of values in each whole vector.
        width: usize,
        /// The number of values in each relation's part.
        relation_width: usize,
    },
    /// A whole pretrained model.
    Pretrained(PretrainedModel),
}

impl EncoderSource {
    /// 0 without commonsense vectors.
    pub(crate) fn get_relation_width(&self) -> usize {
        match self {
            Self::Commonsense { relation_width, .. } => *relation_width,
            _ => 0,
        }
    }

    pub(super) fn get_table_width(&self) -> Result<usize> {
        match self {
            Self::Table { width } | Self::Commonsense { width, .. } => Ok(*width),
            Self::Pretrained(_) => bail!("this utterance encoder reads a table of token vectors"),
        }
    }

    pub(super) fn get_pretrained_model(&self) -> Result<&PretrainedModel> {
        match self {
            Self::Pretrained(model) => Ok(model),
            _ => bail!("a pretrained utterance encoder needs a whole model"),
        }
    }
}

pub(crate) type BuildResult = Result<Box<dyn UtteranceEncoder>>;

/// An encoder's configuration.
pub(crate) trait EncoderFactory {
    fn check(&self) -> CheckResult;

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult;
}

pub(crate) trait UtteranceEncoder {
    fn width(&self) -> usize;

    /// The pass gives `[utterances, width]` in `f32`, or `[turns, width]` if it reads across turns.
    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a>;

    fn reads_across_turns(&self) -> bool {
        false
    }

    /// Stops it from reading later turns. An encoder that never reads them keeps this default.
    fn make_causal(&mut self) {}

    /// Whether it can plan a padded pass, in which it may give filler rows after the real ones.
    fn supports_padding(&self) -> bool {
        true
    }
}
