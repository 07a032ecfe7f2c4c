//! What a context encoder implements.

use erc_kernels::ops::Attention;
use erc_kernels::{PlannedLayer, Ragged, Staging};

use crate::batch::Batch;
use crate::settings::CheckResult;
use crate::weights::Builder;

/// What an encoder reads.
#[derive(Clone, Copy)]
pub(crate) struct ContextInput {
    /// The number of values in each turn's vector.
    pub(crate) width: usize,
    /// The width of each commonsense vector at the end of those values, or 0.
    pub(crate) relation_width: usize,
    /// Whether a turn's output must not depend on any later turn.
    pub(crate) is_causal: bool,
}

impl ContextInput {
    /// The prefix of each direction's weights, the forward one first.
    pub(super) fn list_direction_names(self) -> &'static [&'static str] {
        match self.is_causal {
            true => &["context.forward"],
            false => &["context.forward", "context.backward"],
        }
    }
}

/// An encoder, and the width of its output.
pub(crate) type BuiltEncoder = (Box<dyn ContextEncoder>, usize);

/// An encoder's configuration.
pub(crate) trait EncoderFactory {
    fn check(&self) -> CheckResult;

    fn build(&self, builder: &mut Builder, input: ContextInput) -> BuiltEncoder;
}

pub(crate) trait ContextEncoder {
    /// `[turns, inputs]` → `[turns, width]`. `spans` are the batch's conversations, and any fillers.
    fn plan(&self, batch: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_>;
}

/// Self-attention over each conversation's turns. If `is_causal`, a turn attends to no later one.
pub(super) fn plan_attention(spans: &Ragged, is_causal: bool, staging: &mut Staging) -> Attention {
    match is_causal {
        true => Attention::plan_causal(spans, staging),
        false => Attention::plan(spans, None, staging),
    }
}
