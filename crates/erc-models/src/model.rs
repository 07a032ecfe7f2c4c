//! The one model: embeddings × utterance encoder × context encoder × head, with or without a CRF.

use anyhow::{Result, ensure};
use erc_kernels::{Compute, Level, Mode, Pass, Planned, Precision, Staging, Weight};
use serde::{Deserialize, Serialize};
use tch::{Kind, Tensor};

use crate::batch::{Batch, Labels};
use crate::context::{ContextConfig, ContextEncoder, ContextInput};
use crate::crf::{Crf, Transitions};
use crate::head::{Head, HeadConfig, PrototypesConfig};
use crate::settings::{InvalidSetting, check_that};
use crate::utterance::{CnnConfig, EncoderSource, UtteranceConfig, UtteranceEncoder};
use crate::weights::{Builder, Weights};

/// A padded step lays its conversations out in a grid. With more cells than this for each turn, and
/// more than that in all, the padding costs more than a graph saves.
const MAX_CELLS_PER_TURN: usize = 8;
const SMALL_CELL_COUNT: usize = 4096;

/// The parts of a model. The default is ProtoSeq.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Architecture {
    /// Reads each utterance.
    pub utterance: UtteranceConfig,
    /// Reads across the conversation.
    pub context: ContextConfig,
    /// Scores the labels.
    pub head: HeadConfig,
    /// Whether a CRF scores whole label sequences.
    pub crf: bool,
    /// Whether no part of the model reads a later turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub causal: bool,
}

impl Default for Architecture {
    fn default() -> Self {
        Self {
            utterance: UtteranceConfig::Cnn(CnnConfig::default()),
            context: ContextConfig::default(),
            head: HeadConfig::Prototypes(PrototypesConfig::default()),
            crf: true,
            causal: false,
        }
    }
}

impl Architecture {
    /// Finds the first setting that no model can be built from.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        self.utterance.get_factory().check()?;
        self.context
            .get_factory()
            .map_or(Ok(()), |factory| factory.check())?;
        check_that(
            !self.context.reads_commonsense()
                || matches!(self.utterance, UtteranceConfig::Precomputed(_)),
            "context",
            "COSMIC reads commonsense vectors from a file: set `model.utterance = { kind = \"precomputed\", path = \"FILE.parquet\" }`",
        )?;
        self.head.check()
    }

    /// Checks the GPU's attention kernels that such a model uses. The plain path takes over from one
    /// that is wrong, and the result has a warning for it.
    pub fn verify_attention(&self, compute: &mut Compute) -> Vec<String> {
        use UtteranceConfig::{Average, BiLstm, Cnn, Precomputed};
        let over_tokens = !matches!(
            self.utterance,
            Average(_) | BiLstm(_) | Cnn(_) | Precomputed(_)
        );
        let over_turns = matches!(
            self.context,
            ContextConfig::Cesta(_) | ContextConfig::DialogueRnn(_)
        );
        let kinds = [
            over_tokens.then_some(compute.token_kind),
            over_turns.then_some(Kind::Float),
        ];
        kinds
            .into_iter()
            .filter_map(|kind| compute.verify_attention(kind?))
            .collect()
    }
}

/// The output of each stage, one `f32` row per turn.
pub struct Encoded {
    /// From the utterance encoder.
    pub utterances: Tensor,
    /// From the context encoder.
    pub contextual: Tensor,
    /// From the head.
    pub output: Tensor,
}

/// A model with its weights.
pub struct Model {
    utterance: Box<dyn UtteranceEncoder>,
    context: Option<Box<dyn ContextEncoder>>,
    pub(crate) head: Head,
    pub(crate) crf: Option<Crf>,
    offsets: Vec<f32>,
    labels: usize,
    compute: Compute,
    weights: Weights,
}

impl Model {
    /// A model whose initial weights depend on `source` and `seed` alone.
    /// The architecture must have passed [`Architecture::check`].
    pub fn new(
        architecture: &Architecture,
        source: &EncoderSource,
        labels: Labels<'_>,
        compute: Compute,
        seed: u64,
    ) -> Result<Self> {
        let relation_width = source.get_relation_width();
        ensure!(
            relation_width > 0 || !architecture.context.reads_commonsense(),
            "this context encoder needs a table with commonsense vectors"
        );
        let mut builder = Builder::new(compute, seed);
        let mut utterance = architecture
            .utterance
            .get_factory()
            .build(&mut builder, source)?;
        if architecture.causal {
            utterance.make_causal();
        }
        let input = ContextInput {
            width: utterance.width(),
            relation_width,
            is_causal: architecture.causal,
        };
        let context = architecture
            .context
            .get_factory()
            .map(|factory| factory.build(&mut builder, input));
        let (context, width) = context.unzip();
        let width = width.unwrap_or(utterance.width());
        Ok(Self {
            utterance,
            context,
            head: architecture.head.build(&mut builder, width, labels),
            crf: architecture
                .crf
                .then(|| Crf::new(&mut builder, labels.count, architecture.causal)),
            offsets: Vec::new(),
            labels: labels.count,
            compute,
            weights: builder.finish(),
        })
    }

    /// Runs every stage. A conversation's rows do not depend on the rest of the batch.
    pub fn encode(&self, batch: &Batch, mode: Mode) -> Encoded {
        let staging = &mut Staging::new(self.compute);
        let planned = self.plan_stages(batch, staging);
        planned(&mut Pass::start(staging, mode))
    }

    /// Evaluates the utterance encoder alone. Its output is `[utterances, width]`.
    pub fn encode_utterances(&self, batch: &Batch) -> Tensor {
        let staging = &mut Staging::new(self.compute);
        let planned = self.utterance.plan(batch, staging);
        planned(&mut Pass::start(staging, Mode::Evaluate))
    }

    /// Evaluates the later stages, from the values that [`Model::encode_utterances`] gives for `batch`.
    pub fn encode_from_utterances(&self, batch: &Batch, utterances: Vec<f32>) -> Encoded {
        let staging = &mut Staging::new(self.compute);
        let (values, width) = (staging.push_floats(utterances), self.utterance.width());
        let utterances: Planned<'_> =
            Box::new(move |pass| pass.get_input(values).view([-1, width as i64]));
        let planned = self.plan_later_stages(batch, utterances, staging);
        planned(&mut Pass::start(staging, Mode::Evaluate))
    }

    /// Pads a GPU's training step, so that it can be replayed, unless that would cost too much.
    pub(crate) fn create_training_staging(&self, batch: &Batch) -> Staging {
        let conversations = &batch.conversations;
        let is_compact = conversations.len() * conversations.max_length()
            <= SMALL_CELL_COUNT.max(MAX_CELLS_PER_TURN * conversations.total());
        if !self.compute.is_fused() && self.utterance.supports_padding() && is_compact {
            Staging::new_padded(self.compute)
        } else {
            Staging::new_training(self.compute)
        }
    }

    pub(crate) fn plan_stages<'a>(
        &'a self,
        batch: &'a Batch,
        staging: &mut Staging,
    ) -> Planned<'a, Encoded> {
        let encode_utterances = self.utterance.plan(batch, staging);
        self.plan_later_stages(batch, encode_utterances, staging)
    }

    fn plan_later_stages<'a>(
        &'a self,
        batch: &'a Batch,
        encode_utterances: Planned<'a>,
        staging: &mut Staging,
    ) -> Planned<'a, Encoded> {
        let conversations = staging.pad_segments(&batch.conversations, Level::Turns);
        let (turn_count, row_count) = (batch.turns.len(), conversations.segments.total());
        let rows = match self.utterance.reads_across_turns() {
            true => &Vec::from_iter(0..turn_count),
            false => &batch.turns,
        };
        let is_identity = !staging.is_padded() && rows.iter().copied().eq(0..turn_count);
        let rows = (!is_identity).then(|| staging.push_padded_indices(rows.clone(), row_count));
        let context = self.context.as_ref();
        let encode_context = context.map(|context| context.plan(batch, &conversations, staging));
        let score = self.head.plan(staging);
        let offsets = (!self.offsets.is_empty()).then(|| staging.push_floats(self.offsets.clone()));
        Box::new(move |pass| {
            let mut utterances = encode_utterances(pass);
            if let Some(rows) = rows {
                utterances = pass.select_rows(&utterances, rows);
            }
            let contextual = match encode_context {
                Some(encode) => encode(&utterances, pass),
                None => utterances.shallow_clone(),
            };
            let mut output = score(&contextual, pass);
            if let Some(offsets) = offsets {
                output += pass.get_input(offsets);
            }
            Encoded {
                output,
                utterances,
                contextual,
            }
        })
    }

    /// Adds `offsets` to the head's output from now on, one per column. No weight changes.
    pub fn set_offsets(&mut self, offsets: Vec<f32>) {
        self.offsets = offsets;
    }

    /// What [`Model::set_offsets`] was last given.
    pub fn offsets(&self) -> &[f32] {
        &self.offsets
    }

    /// What turns emissions into labels.
    pub fn get_transitions(&self) -> Transitions {
        let without_crf = || Transitions::create_uniform(self.labels);
        self.crf
            .as_ref()
            .map_or_else(without_crf, Crf::get_transitions)
    }

    /// The narrowest number format that this model computes in.
    pub fn precision(&self) -> Precision {
        if self.weights.all.iter().any(Weight::is_narrowed) {
            Precision::Bf16
        } else {
            Precision::Fp32
        }
    }

    /// The trainable weights.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// The trainable weights, to restore.
    pub fn weights_mut(&mut self) -> &mut Weights {
        &mut self.weights
    }

    /// Where and how it computes.
    pub fn compute(&self) -> Compute {
        self.compute
    }
}
