//! Why a row's scores differ from its baseline, and the remedy.

use std::fmt;

use super::baseline::{Baseline, Entry};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Cause {
    /// The same runs under the same scoring version. It is the one cause that cannot be blessed.
    UnversionedCode {
        version: u32,
    },
    /// The baseline has format 1, which does not distinguish the other causes.
    Unknown,
    ScoringVersion {
        expected: u32,
        actual: u32,
    },
    DeviceKind {
        expected_gpu: bool,
    },
    /// Variants, seeds, settings or inputs.
    Experiment,
}

impl Cause {
    pub fn identify(
        (expected, old): (&Baseline, &Entry),
        (actual, new): (&Baseline, &Entry),
    ) -> Self {
        match expected.scoring_version.zip(actual.scoring_version) {
            None => Self::Unknown,
            Some((expected, actual)) if expected != actual => {
                Self::ScoringVersion { expected, actual }
            }
            Some((version, _)) if old.has_same_runs(new) => Self::UnversionedCode { version },
            _ if old.on_gpu != new.on_gpu => Self::DeviceKind {
                expected_gpu: old.on_gpu == Some(true),
            },
            _ => Self::Experiment,
        }
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::UnversionedCode { version } => write!(
                formatter,
                "Scores moved with the same settings, inputs and scoring version ({version}). \
                 If erc's code changed, revert the change, or increment SCORING_VERSION in erc-train \
                 and run --bless. If only the hardware changed, widen [tolerances], or delete the \
                 baseline and run --bless."
            ),
            Self::Unknown => write!(
                formatter,
                "The baseline has format 1. If its variants named no `train.precision`, it may hold \
                 bf16 scores, and `check` now computes those in fp32. Run --bless once to upgrade it."
            ),
            Self::ScoringVersion { expected, actual } => write!(
                formatter,
                "The baseline has scoring version {expected}, and this erc has {actual}. \
                 Run --bless to accept the new scores."
            ),
            Self::DeviceKind { expected_gpu } => write!(
                formatter,
                "The baseline was blessed on a {}. Select that kind of device with --devices, or run --bless.",
                if expected_gpu { "GPU" } else { "CPU" }
            ),
            Self::Experiment => write!(
                formatter,
                "The experiment's variants, seeds, settings or inputs changed. If that is intended, run --bless."
            ),
        }
    }
}
