//! CoMPM (Lee and Lee, 2022): a pretrained model reads each turn after its history, and a second
//! one, under a GRU, keeps a memory of each speaker's earlier turns.

use anyhow::Result;
use erc_kernels::{Planned, PlannedLayer, Ragged, Staging};
use serde::{Deserialize, Serialize};
use tch::Kind;

use super::interface::{BuildResult, EncoderFactory, EncoderSource, UtteranceEncoder};
use super::pretrained::{LoraConfig, Pretrained, PretrainedConfig};
use super::windows::Windows;
use crate::backbone::PretrainedModel;
use crate::batch::Batch;
use crate::layers::{Gru, stack_layers};
use crate::settings::{CheckResult, check_count, check_dropout, check_that};
use crate::weights::Builder;

/// A conversation's later speakers reuse the tokens of its first ones.
const SPEAKER_TOKEN_COUNT: usize = 16;
/// Gives the standard deviation of 0.02 with which transformers initialises a new token.
const SPEAKER_TOKEN_BOUND: f32 = 0.035;

/// Two copies of the model that the embeddings name.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CompmConfig {
    /// The most tokens of a turn and its history; by default the model's maximum.
    pub window: Option<usize>,
    /// The layers of the memory's GRU.
    pub layers: usize,
    /// Dropout between those layers.
    pub dropout: f64,
    /// Freezes both copies, and trains low-rank adapters of their dense layers.
    pub lora: Option<LoraConfig>,
}

impl Default for CompmConfig {
    fn default() -> Self {
        Self {
            window: None,
            layers: 2,
            dropout: 0.3,
            lora: None,
        }
    }
}

impl CompmConfig {
    /// Fails if the model has no room for the window, or too few layers.
    pub fn check_against(&self, model: &PretrainedModel) -> Result<()> {
        self.to_pretrained(self.window).check_against(model)
    }

    fn to_pretrained(&self, window: Option<usize>) -> PretrainedConfig {
        PretrainedConfig {
            window,
            lora: self.lora,
            ..PretrainedConfig::default()
        }
    }
}

impl EncoderFactory for CompmConfig {
    fn check(&self) -> CheckResult {
        self.to_pretrained(self.window).check()?;
        check_that(
            self.window != Some(1),
            "utterance.window",
            "must be at least 2, since the start token takes one position",
        )?;
        check_count("utterance.layers", self.layers)?;
        check_dropout("utterance.dropout", self.dropout)?;
        check_that(
            self.layers > 1 || self.dropout == 0.0,
            "utterance.dropout",
            "applies between layers, and there is only one: set it to 0",
        )
    }

    fn build(&self, builder: &mut Builder, source: &EncoderSource) -> BuildResult {
        let model = source.get_pretrained_model()?;
        self.check_against(model)?;
        let config = self.to_pretrained(None);
        let context = config.load(builder, model)?;
        let memory =
            builder.add_scoped("utterance.memory", |builder| config.load(builder, model))?;
        let dimensions = model.get_dimensions();
        let width = dimensions.width;
        let speakers = builder.draw_uniform(&[SPEAKER_TOKEN_COUNT, width], SPEAKER_TOKEN_BOUND);
        let speakers = builder.add_weight("utterance.speakers".to_owned(), speakers, Kind::Float);
        let create_gru = |index| Gru::new(builder, &format!("utterance.gru.{index}"), [width; 2]);
        Ok(Box::new(Compm {
            context: context.with_added_tokens(speakers),
            memory,
            grus: (0..self.layers).map(create_gru).collect(),
            dropout: self.dropout,
            window: self.window.unwrap_or(dimensions.max_token_count),
            first_speaker_token: dimensions.vocabulary_size,
            closing_token_count: usize::from(!dimensions.is_causal),
        }))
    }
}

struct Compm {
    context: Pretrained,
    memory: Pretrained,
    grus: Vec<Gru>,
    dropout: f64,
    window: usize,
    first_speaker_token: usize,
    /// A decoder's turns end with no special token.
    closing_token_count: usize,
}

impl UtteranceEncoder for Compm {
    fn width(&self) -> usize {
        self.context.width()
    }

    fn plan<'a>(&'a self, batch: &'a Batch, staging: &mut Staging) -> Planned<'a> {
        let encode_histories = (self.context).plan_windows(self.list_histories(batch), staging);
        let encode_utterances = self.memory.plan(batch, staging);
        let track_speakers = self.plan_tracking(batch, staging);
        Box::new(move |pass| {
            encode_histories(pass) + track_speakers(&encode_utterances(pass), pass)
        })
    }

    fn reads_across_turns(&self) -> bool {
        true
    }

    /// The number of tokens grows with the square of a conversation's length, and seldom recurs.
    fn supports_padding(&self) -> bool {
        false
    }
}

impl Compm {
    /// For each turn, its start token and then the end of the conversation up to it. There, a
    /// speaker token takes the place of each turn's special tokens.
    fn list_histories(&self, batch: &Batch) -> Windows {
        let mut windows = Windows::default();
        for conversation in batch.conversations.iter() {
            let mut history = Vec::new();
            for turn in conversation {
                let tokens = &batch.tokens[batch.utterances.span(batch.turns[turn])];
                let speaker = batch.speakers[turn] % SPEAKER_TOKEN_COUNT;
                history.push((self.first_speaker_token + speaker) as u32);
                let end = tokens.len() - self.closing_token_count;
                history.extend(tokens.get(1..end).unwrap_or_default());
                let kept = &history[history.len().saturating_sub(self.window - 1)..];
                let start = windows.tokens.len();
                windows.tokens.push(tokens[0]);
                windows.tokens.extend(kept);
                windows.turns.push(start..windows.tokens.len());
                windows.sequences.push(1 + kept.len());
            }
        }
        windows
    }

    /// `[utterances, width]` → `[turns, width]`: the GRU's state after the speaker's previous turn,
    /// or zeros at a speaker's first turn.
    fn plan_tracking(&self, batch: &Batch, staging: &mut Staging) -> PlannedLayer<'_> {
        let (turns, sequences) = batch.sort_turns_by_speaker();
        let mut previous_rows = vec![0; turns.len()];
        for (row, position) in sequences.positions().enumerate() {
            // Row 0 is the zeros, so the state of `row - 1` is at `row`.
            previous_rows[turns[row]] = if position == 0 { 0 } else { row };
        }
        let previous_rows = staging.push_indices(previous_rows);
        let utterances = staging.push_indices(turns.iter().map(|&turn| batch.turns[turn]));
        let sequences = Ragged::from(sequences);
        let layers = Vec::from_iter(self.grus.iter().map(|gru| gru.plan(&sequences, staging)));
        let run_layers = stack_layers(layers, self.dropout);
        Box::new(move |x, pass| {
            let states = run_layers(&pass.select_rows(x, utterances), pass);
            pass.select_rows(&states.constant_pad_nd([0, 0, 1, 0]), previous_rows)
        })
    }
}
