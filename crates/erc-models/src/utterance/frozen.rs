//! A pretrained transformer that is not trained, so that each text need be encoded only once.

use anyhow::{Result, ensure};
use erc_kernels::ops::Bags;
use erc_kernels::{Compute, Mode, Pass, Precision, Ragged, Staging, download};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::average::AverageConfig;
use super::interface::{BuildResult, EncoderFactory, EncoderSource};
use super::windows::{Windows, check_window, check_window_against};
use super::word_cache::WordCache;
use crate::backbone::{Backbone, PretrainedModel, Readout};
use crate::batch::Batch;
use crate::settings::{CheckResult, check_that};
use crate::weights::Builder;

/// Tokens per pass on a CPU, where their activations stay in cache.
const CPU_PASS_TOKEN_COUNT: usize = 2048;
/// The same in int8, whose products are efficient with fewer rows.
const INT8_PASS_TOKEN_COUNT: usize = 768;
/// A floating-point pass is padded to a multiple of this, since oneDNN compiles a kernel for each shape.
const TOKEN_COUNT_STEP: usize = 128;

/// The model that the embeddings name, as it is. A [`FrozenEncoder`] turns each text into a row of
/// a token table beforehand, and the model reads an utterance as that one token.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct FrozenConfig {
    /// The layers whose mean token vectors are concatenated, counted from 1. By default the one
    /// three quarters of the way up, since those above it serve the model's own training task. With an
    /// adapter, its middle and last layers: the last knows its labels, and the middle keeps the rest.
    pub layers: Option<Vec<usize>>,
    /// Reads a conversation in overlapping windows of this many tokens, and not each turn alone.
    pub window: Option<usize>,
}

impl EncoderFactory for FrozenConfig {
    fn check(&self) -> CheckResult {
        let is_ascending = |layers: &Vec<usize>| {
            layers.first().is_some_and(|&first| first > 0) && layers.is_sorted_by(|a, b| a < b)
        };
        check_window(self.window)?;
        check_that(
            self.layers.as_ref().is_none_or(is_ascending),
            "utterance.layers",
            "must be an ascending list of layers counted from 1, such as [8, 12]",
        )
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        AverageConfig {}.build(builder, source)
    }
}

impl FrozenConfig {
    /// The layers to pool. Fails if the model lacks one, or has no room for the window.
    pub fn select_layers(&self, model: &PretrainedModel) -> Result<Vec<usize>> {
        check_window_against(self.window, model)?;
        let depth = model.get_dimensions().layer_count;
        let layers = self.layers.clone();
        let layers = layers.unwrap_or_else(|| match model.find_adapted_layer() {
            Some(last @ 2..) => vec![last / 2, last],
            last => vec![last.unwrap_or(depth - depth / 4)],
        });
        ensure!(
            layers.iter().all(|layer| (1..=depth).contains(layer)),
            "`model.utterance.layers` must be from 1 to {depth}, the layers of this model"
        );
        Ok(layers)
    }
}

/// Turns texts into vectors.
pub struct FrozenEncoder {
    words: WordCache,
    backbone: Box<dyn Backbone>,
    width: usize,
    layers: Vec<usize>,
    window: Option<usize>,
    is_causal: bool,
    compute: Compute,
}

impl FrozenEncoder {
    /// Loads the layers that `config` needs, and none above them.
    pub fn new(config: &FrozenConfig, model: PretrainedModel, compute: Compute) -> Result<Self> {
        let layers = config.select_layers(&model)?;
        let depth = layers.iter().copied().max().unwrap_or_default();
        let builder = &mut Builder::new_frozen(compute);
        Ok(Self {
            backbone: model.load_backbone(builder, depth)?,
            width: layers.len() * model.get_dimensions().width,
            words: WordCache::new(model, compute),
            layers,
            window: config.window,
            is_causal: false,
            compute,
        })
    }

    /// If `is_causal`, each turn is read as the last of its window.
    pub fn with_causal_windows(self, is_causal: bool) -> Self {
        Self { is_causal, ..self }
    }

    /// Whether each turn is read as the last of its window.
    pub fn has_causal_windows(&self) -> bool {
        self.is_causal && self.window.is_some()
    }

    /// The number of values in each text's vector.
    pub fn width(&self) -> usize {
        self.width
    }

    /// With one, a turn's vector depends on the rest of its conversation.
    pub fn window(&self) -> Option<usize> {
        self.window
    }

    /// Where and how it computes.
    pub fn compute(&self) -> Compute {
        self.compute
    }

    fn tokens_per_pass(&self) -> usize {
        match self.compute.precision() {
            Precision::Int8 => INT8_PASS_TOKEN_COUNT,
            _ => self.compute.evaluation_token_count(CPU_PASS_TOKEN_COUNT),
        }
    }

    /// `[turns, width]` values for whole conversations, each given as its turns' tokens.
    pub fn encode_turns(&self, conversations: &[Vec<&[u32]>]) -> Result<Vec<f32>> {
        let Some(size) = self.window else {
            return self.encode(&conversations.concat());
        };
        let mut batch = Batch::default();
        conversations.iter().for_each(|turns| batch.push(turns));
        let windows = Windows::across_turns(&batch, size, self.is_causal);
        let groups = windows.split_groups(self.tokens_per_pass());
        let vectors = groups.into_iter().map(|group| self.encode_windows(group));
        Ok(vectors.collect::<Result<Vec<_>>>()?.concat())
    }

    /// `[texts, width]` values. A text has at least one token, and fits the model's window.
    pub fn encode(&self, texts: &[&[u32]]) -> Result<Vec<f32>> {
        let max_token_count = self.tokens_per_pass();
        // The plain path of attention pads each pass to its longest text.
        let mut order: Vec<usize> = (0..texts.len()).collect();
        order.sort_by_key(|&text| texts[text].len());
        let (mut pending, width) = (&order[..], self.width());
        let mut values = vec![0.0; texts.len() * width];
        while !pending.is_empty() {
            let totals = pending.iter().scan(0, |total, &text| {
                *total += texts[text].len();
                Some(*total)
            });
            let count = totals.take_while(|&total| total <= max_token_count).count();
            let group;
            (group, pending) = pending.split_at(count.max(1));
            let mut batch = Batch::default();
            batch.push(group.iter().map(|&text| texts[text]));
            let vectors = self.encode_windows(Windows::per_utterance(&batch))?;
            for (&text, vector) in group.iter().zip(vectors.chunks(width)) {
                values[text * width..][..width].copy_from_slice(vector);
            }
        }
        Ok(values)
    }

    fn encode_windows(&self, windows: Windows) -> Result<Vec<f32>> {
        let (mut sequences, turns) = (windows.sequences, windows.turns);
        let mut tokens = Vec::from_iter(windows.tokens.iter().map(|&token| token as usize));
        let needs_padding = self.compute.precision() != Precision::Int8;
        while needs_padding && !tokens.len().is_multiple_of(TOKEN_COUNT_STEP) {
            tokens.push(0);
            sequences.push(1);
        }
        let (staging, sequences) = (&mut Staging::new(self.compute), Ragged::from(sequences));
        let words = self.words.plan_lookup(tokens, staging)?;
        let readout = Readout {
            layers: &self.layers,
            last_rows: None,
        };
        let compute_states = self.backbone.plan(&sequences, readout, staging);
        let plan_means = |_| {
            Bags::from_lists(turns.iter().map(|rows| rows.start as u32..rows.end as u32))
                .plan_means(staging)
        };
        let means = Vec::from_iter(self.layers.iter().map(plan_means));

        let pass = &mut Pass::start(staging, Mode::Evaluate);
        let states = compute_states(&words(pass), pass);
        let pooled = states.iter().zip(means).map(|(x, means)| means(x, pass));
        Ok(download(&Tensor::cat(&Vec::from_iter(pooled), 1)))
    }
}
