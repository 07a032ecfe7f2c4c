//! A pretrained transformer, fine-tuned: BERT, RoBERTa, XLM-R and the like.

use anyhow::{Result, ensure};
use erc_kernels::ops::Bags;
use erc_kernels::{Level, Planned, Staging};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use super::windows::{Windows, check_window, check_window_against};
use crate::backbone::{Backbone, PretrainedModel, Readout};
use crate::batch::Batch;
use crate::settings::{CheckResult, check_width};
use crate::weights::Builder;

/// Bounds the memory that labelling a very long conversation takes on a CPU.
const CPU_GROUP_TOKEN_COUNT: usize = 8192;

/// The model that the embeddings name. Its sizes and dropout rates are those of its own
/// `config.json`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PretrainedConfig {
    /// Where a turn's vector is read.
    pub pooling: Pooling,
    /// Reads a conversation in overlapping windows of this many tokens, and not each turn alone.
    pub window: Option<usize>,
    /// Whether each text starts with its speaker's name. The tokeniser adds it.
    pub speakers: bool,
    /// Freezes the model, and trains low-rank adapters of its dense layers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lora: Option<LoraConfig>,
}

/// The adapters of a frozen pretrained model.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct LoraConfig {
    /// The rank of each adapter.
    pub rank: usize,
    /// Keeps only this many layers, from the lowest.
    pub layers: Option<usize>,
}

impl Default for LoraConfig {
    fn default() -> Self {
        Self {
            rank: 8,
            layers: None,
        }
    }
}

/// How a turn's tokens become one vector.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pooling {
    /// The special token that opens the turn.
    #[default]
    First,
    /// The mean of them all.
    Mean,
}

pub(super) struct Pretrained {
    words: Tensor,
    /// The vectors of token ids that follow the model's vocabulary.
    added_words: Option<Tensor>,
    backbone: Box<dyn Backbone>,
    last_layer: [usize; 1],
    config: PretrainedConfig,
    is_causal: bool,
}

impl PretrainedConfig {
    /// Fails if the model has no room for the window, or too few layers.
    pub fn check_against(&self, model: &PretrainedModel) -> Result<()> {
        let depth = model.get_dimensions().layer_count;
        ensure!(
            (1..=depth).contains(&self.count_layers(model)),
            "`model.utterance.lora.layers` must be from 1 to {depth}, the layers of this model"
        );
        check_window_against(self.window, model)
    }

    fn count_layers(&self, model: &PretrainedModel) -> usize {
        let kept_count = self.lora.and_then(|lora| lora.layers);
        kept_count.unwrap_or(model.get_dimensions().layer_count)
    }
}

impl EncoderFactory for PretrainedConfig {
    fn check(&self) -> CheckResult {
        check_width("utterance.lora.rank", self.lora.map_or(1, |lora| lora.rank))?;
        check_window(self.window)
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        Ok(Box::new(
            self.load(builder, source.get_pretrained_model()?)?,
        ))
    }
}

impl PretrainedConfig {
    pub(super) fn load(
        &self,
        builder: &mut Builder,
        model: &PretrainedModel,
    ) -> Result<Pretrained> {
        self.check_against(model)?;
        let dimensions = model.get_dimensions();
        let name = format!("utterance.{}", dimensions.word_embeddings_name);
        let layer_count = self.count_layers(model);
        builder.lora_rank = self.lora.map(|lora| lora.rank);
        let encoder = Pretrained {
            words: builder.add_word_embeddings(name, model.read_word_embeddings(None)?),
            added_words: None,
            backbone: model.load_backbone(builder, layer_count)?,
            last_layer: [layer_count],
            config: self.clone(),
            is_causal: false,
        };
        // Adapters are new weights, and take the learning rate of those.
        if builder.lora_rank.take().is_none() {
            builder.mark_all_pretrained();
        }
        Ok(encoder)
    }
}

impl UtteranceEncoder for Pretrained {
    fn width(&self) -> usize {
        self.words.size()[1] as usize
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let windows = match self.config.window {
            Some(size) => Windows::across_turns(batch, size, self.is_causal),
            None => Windows::per_utterance(batch),
        };
        self.plan_windows(windows, staging)
    }

    fn reads_across_turns(&self) -> bool {
        self.config.window.is_some()
    }

    fn make_causal(&mut self) {
        self.is_causal = true;
    }
}

impl Pretrained {
    /// `vectors` is `[tokens, width]`, for the ids from the vocabulary's size upwards.
    pub(super) fn with_added_tokens(mut self, vectors: Tensor) -> Self {
        self.added_words = Some(vectors);
        self
    }

    /// The pass gives a row for each of the windows' turns.
    pub(super) fn plan_windows(&self, windows: Windows, staging: &mut Staging) -> Planned<'_> {
        // Training keeps every activation, however the windows are grouped.
        let group_size = match staging.is_training() {
            true => usize::MAX,
            false => staging
                .compute
                .evaluation_token_count(CPU_GROUP_TOKEN_COUNT),
        };
        let groups = windows.split_groups(group_size).into_iter();
        let groups = Vec::from_iter(groups.map(|group| self.plan_group(group, staging)));
        Box::new(|pass| {
            let vectors = groups.into_iter().map(|encode| encode(pass));
            Tensor::cat(&Vec::from_iter(vectors), 0)
        })
    }

    /// `[row_count, width]` vectors of `tokens`, and then of filler tokens.
    fn plan_words(&self, tokens: &[u32], row_count: usize, staging: &mut Staging) -> Planned<'_> {
        let vocabulary_size = self.words.size()[0] as usize;
        let ids = tokens.iter().map(|&token| token as usize);
        let word_rows = ids.clone().map(|id| id.min(vocabulary_size - 1));
        let word_rows = staging.push_padded_indices(word_rows, row_count);
        // The added vectors are appended to the embedded words, and replace some of them.
        let added = self.added_words.as_ref().map(|vectors| {
            let find_row = |(row, id): (usize, usize)| match id.checked_sub(vocabulary_size) {
                Some(added_row) => row_count + added_row,
                None => row,
            };
            let rows = staging.push_padded_indices(ids.enumerate().map(find_row), row_count);
            (vectors, rows)
        });
        Box::new(move |pass| {
            // On a CPU a sparse gradient lets the optimiser skip the words that never occur.
            // A graph needs a dense one, whose size is fixed.
            let words = pass.embed_rows(&self.words, word_rows, pass.is_fused());
            match added {
                Some((vectors, rows)) => {
                    pass.select_rows(&Tensor::cat(&[&words, vectors], 0), rows)
                }
                None => words,
            }
        })
    }

    fn plan_group(&self, windows: Windows, staging: &mut Staging) -> Planned<'_> {
        let sequences = staging.pad_segments(&windows.sequences, Level::Tokens);
        let embed = self.plan_words(&windows.tokens, sequences.segments.total(), staging);
        let turns = windows.turns.into_iter();
        let (pooled_rows, means) = match self.config.pooling {
            Pooling::First => {
                let count = staging.round_turn_count(turns.len());
                let starts = turns.map(|turn| turn.start);
                (staging.push_padded_indices(starts, count), None)
            }
            Pooling::Mean => {
                let lengths = turns.clone().map(|turn| turn.len()).collect();
                let bags = staging.pad_segments(&lengths, Level::Tokens).segments;
                let rows = staging.push_padded_indices(turns.flatten(), bags.total());
                (rows, Some(Bags::from_segments(&bags).plan_means(staging)))
            }
        };
        let readout = Readout {
            layers: &self.last_layer,
            last_rows: Some(pooled_rows),
        };
        let compute_states = self.backbone.plan(&sequences, readout, staging);
        Box::new(move |pass| {
            let words = embed(pass);
            let x = compute_states(&words, pass).remove(0);
            match means {
                Some(means) => means(&x, pass),
                None => x,
            }
        })
    }
}
