//! Heads: each utterance's vector in context → what its label is read from.

mod linear;
mod projection;

use erc_kernels::{PlannedLayer, Staging};
use serde::{Deserialize, Serialize};

use self::linear::LinearHead;
pub use self::linear::{Contrastive, Intensity, LinearConfig};
use self::projection::Projection;
pub use self::projection::PrototypesConfig;
use crate::batch::Labels;
use crate::logistic::LogisticConfig;
use crate::settings::CheckResult;
use crate::weights::Builder;

/// How labels are scored.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum HeadConfig {
    /// By distance to a support set's [`Prototypes`](crate::Prototypes). The head's output is the
    /// vector that distances are measured from.
    Prototypes(PrototypesConfig),
    /// By a linear layer. The head's output is one emission per label.
    Linear(LinearConfig),
    /// By a [`Logistic`](crate::Logistic) regression, which is fitted in one go and has no part in
    /// the model. The head's output is its input.
    Logistic(LogisticConfig),
}

impl HeadConfig {
    pub(crate) fn check(&self) -> CheckResult {
        match self {
            Self::Prototypes(config) => config.check(),
            Self::Linear(config) => config.check(),
            Self::Logistic(config) => config.check(),
        }
    }

    pub(crate) fn build(&self, builder: &mut Builder, inputs: usize, labels: Labels<'_>) -> Head {
        match self {
            Self::Prototypes(config) => Head::Prototypes(Projection::new(config, builder, inputs)),
            Self::Linear(config) => Head::Linear(LinearHead::new(config, builder, inputs, labels)),
            Self::Logistic(_) => Head::None,
        }
    }
}

pub(crate) enum Head {
    Prototypes(Projection),
    Linear(LinearHead),
    None,
}

impl Head {
    /// `[utterances, inputs]` → `[utterances, outputs]`
    pub(crate) fn plan(&self, staging: &mut Staging) -> PlannedLayer<'_> {
        match self {
            Self::Prototypes(head) => Box::new(|x, pass| head.forward(x, pass)),
            Self::Linear(head) => head.plan(staging),
            Self::None => Box::new(|x, _| x.shallow_clone()),
        }
    }
}
