//! A vector per turn that was computed elsewhere.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::average::AverageConfig;
use super::interface::{BuildResult, EncoderFactory, EncoderSource};
use crate::settings::{CheckResult, check_that};
use crate::weights::Builder;

/// Each turn's vector is a row of the token table, and the model reads the turn as that one token.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PrecomputedConfig {
    /// The Parquet file of the vectors. It is required.
    pub path: PathBuf,
    /// Its column of utterance vectors.
    pub column: String,
}

impl Default for PrecomputedConfig {
    fn default() -> Self {
        Self {
            path: PathBuf::new(),
            column: "vector".to_owned(),
        }
    }
}

impl EncoderFactory for PrecomputedConfig {
    fn check(&self) -> CheckResult {
        check_that(
            !self.path.as_os_str().is_empty(),
            "utterance.path",
            "is required: name a Parquet file with a vector for each turn",
        )
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        AverageConfig {}.build(builder, source)
    }
}
