//! The mean of an utterance's token vectors.

use erc_kernels::ops::Bags;
use erc_kernels::{Planned, Staging};
use serde::{Deserialize, Serialize};

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use super::lookup::Embedded;
use crate::batch::Batch;
use crate::settings::CheckResult;
use crate::weights::Builder;

/// The average has no settings.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AverageConfig {}

struct Average {
    width: usize,
}

impl EncoderFactory for AverageConfig {
    fn check(&self) -> CheckResult {
        Ok(())
    }

    fn build(&self, _: &mut Builder, source: &EncoderSource) -> BuildResult {
        let width = source.get_table_width()?;
        Ok(Box::new(Average { width }))
    }
}

impl UtteranceEncoder for Average {
    fn width(&self) -> usize {
        self.width
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let mut embedded = Embedded::plan(batch, staging);
        let bags = Bags {
            rows: std::mem::take(&mut embedded.tokens),
            segments: embedded.utterances.segments.clone(),
        };
        let means = bags.plan_means(staging);
        Box::new(move |pass| means(&embedded.gather_vectors(pass), pass))
    }
}
