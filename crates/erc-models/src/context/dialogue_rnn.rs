//! DialogueRNN (Majumder et al., 2019), in both directions and with attention over its output.
//! A causal model has only the forward direction, and attends to no later turn.

use erc_kernels::ops;
use erc_kernels::{Direction, Pass, PlannedLayer, Ragged, Staging};
use serde::{Deserialize, Serialize};
use tch::Tensor;

use super::history::{History, take_rows};
use super::interface::{
    BuiltEncoder, ContextEncoder, ContextInput, EncoderFactory, plan_attention,
};
use crate::batch::Batch;
use crate::layers::{GruCell, GruSteps, Linear, Packed};
use crate::settings::{CheckResult, check_dropout, check_width};
use crate::weights::Builder;

/// Three GRUs in each direction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct DialogueRnnConfig {
    /// The width of the conversation's state.
    pub global: usize,
    /// The width of each speaker's state.
    pub party: usize,
    /// The width of the emotion's state.
    pub emotion: usize,
    /// Dropout on the emotion's states.
    pub dropout: f64,
}

impl Default for DialogueRnnConfig {
    fn default() -> Self {
        Self {
            global: 150,
            party: 150,
            emotion: 100,
            dropout: 0.1,
        }
    }
}

struct DialogueRnn {
    /// In the order of [`Direction::BOTH`].
    directions: Vec<Recurrence>,
    /// Makes each turn's query over the conversation.
    matching: Linear,
    dropout: f64,
    is_causal: bool,
}

/// One direction.
struct Recurrence {
    global: GruCell,
    /// Makes each utterance's query over the earlier global states.
    attention: Linear,
    party: GruCell,
    emotion: GruCell,
}

/// A recurrence's GRUs during one pass.
struct Cells<'a> {
    global: GruSteps<'a>,
    party: GruSteps<'a>,
    emotion: GruSteps<'a>,
}

/// The state in one direction of the conversations that are still running, the longest first.
struct States {
    /// Of the global states.
    history: History,
    /// `[conversations, global]`
    global: Tensor,
    /// `[speakers of all conversations, party]`
    parties: Tensor,
    /// `[conversations, emotion]`
    emotion: Tensor,
}

impl EncoderFactory for DialogueRnnConfig {
    fn check(&self) -> CheckResult {
        check_width("context.global", self.global)?;
        check_width("context.party", self.party)?;
        check_width("context.emotion", self.emotion)?;
        check_dropout("context.dropout", self.dropout)
    }

    fn build(&self, builder: &mut Builder, input: ContextInput) -> BuiltEncoder {
        let names = input.list_direction_names();
        let width = names.len() * self.emotion;
        let create_direction = |name: &&str| Recurrence::new(self, builder, name, input.width);
        let encoder = DialogueRnn {
            directions: names.iter().map(create_direction).collect(),
            is_causal: input.is_causal,
            matching: Linear::new(builder, "context.matching", [width, width]),
            dropout: self.dropout,
        };
        (Box::new(encoder), width)
    }
}

impl Recurrence {
    fn new(config: &DialogueRnnConfig, builder: &mut Builder, name: &str, inputs: usize) -> Self {
        let (global, party, emotion) = (config.global, config.party, config.emotion);
        Self {
            global: GruCell::new(builder, &format!("{name}.global"), [inputs + party, global]),
            attention: Linear::new(builder, &format!("{name}.attention"), [inputs, global]),
            party: GruCell::new(builder, &format!("{name}.party"), [inputs + global, party]),
            emotion: GruCell::new(builder, &format!("{name}.emotion"), [party, emotion]),
        }
    }

    fn create_initial_states(
        &self,
        conversations: usize,
        step_count: usize,
        speakers: usize,
    ) -> States {
        let global = self.global.create_zero_state(conversations);
        States {
            history: History::new(&global, step_count),
            global,
            parties: self.party.create_zero_state(speakers),
            emotion: self.emotion.create_zero_state(conversations),
        }
    }

    fn prepare_cells(&self, pass: &Pass) -> Cells<'_> {
        Cells {
            global: self.global.prepare_steps(pass),
            party: self.party.prepare_steps(pass),
            emotion: self.emotion.prepare_steps(pass),
        }
    }

    /// `[turns, inputs]` → `[turns, emotion]`
    fn plan(
        &self,
        batch: &Batch,
        conversations: &Ragged,
        direction: Direction,
        staging: &mut Staging,
    ) -> PlannedLayer<'_> {
        let packed = Packed::plan(conversations, direction, staging);
        let (speaker_of, speaker_count) = batch.number_speakers();
        let (count, step_count) = (conversations.segments.len(), conversations.max_length);
        // A filler turn, or a step past a conversation's end, writes to a dummy speaker of its column.
        let speakers = packed.rows.iter().enumerate().map(|(index, row)| {
            let speaker = row.and_then(|row| speaker_of.get(row));
            speaker.copied().unwrap_or(speaker_count + index % count)
        });
        let speakers = staging.push_indices(speakers);
        let party_count = match staging.is_padded() {
            true => staging.round_turn_count(speaker_count + count),
            false => speaker_count,
        };
        staging.depend_on(party_count);

        Box::new(move |x, pass| {
            let [utterances, queries] =
                [x, &self.attention.forward(x, pass)].map(|all| packed.split(all, pass));
            let speakers = packed.split_steps(&pass.get_input(speakers));
            let (cells, mut emotions) = (self.prepare_cells(pass), Vec::new());
            let mut states = self.create_initial_states(count, step_count, party_count);
            for ((utterances, queries), speakers) in utterances.iter().zip(&queries).zip(&speakers)
            {
                states = cells.step(&states, utterances, queries, speakers);
                emotions.push(states.emotion.shallow_clone());
            }
            packed.join(&emotions, pass)
        })
    }
}

impl Cells<'_> {
    /// One turn of each running conversation. `speakers` are rows of [`States::parties`].
    fn step(
        &self,
        states: &States,
        utterances: &Tensor,
        queries: &Tensor,
        speakers: &Tensor,
    ) -> States {
        let count = utterances.size()[0];
        let running = |all| take_rows(all, count);
        let history = states.history.take_conversations(count);
        let speaker = states.parties.index_select(0, speakers);
        let context = history.attend(&history, queries);
        let global = self.global.forward(
            &Tensor::cat(&[utterances, &speaker], 1),
            &running(&states.global),
        );
        let speaker = self
            .party
            .forward(&Tensor::cat(&[utterances, &context], 1), &speaker);
        States {
            history: history.append(&global),
            global,
            parties: states.parties.index_copy(0, speakers, &speaker),
            emotion: self.emotion.forward(&speaker, &running(&states.emotion)),
        }
    }
}

impl ContextEncoder for DialogueRnn {
    fn plan(&self, batch: &Batch, spans: &Ragged, staging: &mut Staging) -> PlannedLayer<'_> {
        let directions = (self.directions.iter().zip(Direction::BOTH))
            .map(|(recurrence, direction)| recurrence.plan(batch, spans, direction, staging));
        let directions = Vec::from_iter(directions);
        let attention = plan_attention(spans, self.is_causal, staging);
        Box::new(move |x, pass| {
            let states = Vec::from_iter(directions.into_iter().map(|read| read(x, pass)));
            let emotions = ops::dropout(&Tensor::cat(&states, 1), self.dropout, pass);
            // Attention divides its scores by this, and DialogueRNN does not.
            let scale = (emotions.size()[1] as f64).sqrt();
            let queries = self.matching.forward(&emotions, pass) * scale;
            attention.compute(
                &Tensor::cat(&[&queries, &emotions, &emotions], 1),
                1,
                0.0,
                pass,
            )
        })
    }
}

#[cfg(test)]
mod tests {
    use erc_kernels::{Compute, Mode, Precision};

    use super::*;

    #[test]
    fn only_the_speakers_state_changes() {
        let compute = Compute::cpu(Precision::Fp32);
        let builder = &mut Builder::new(compute, 0);
        let recurrence = Recurrence::new(&DialogueRnnConfig::default(), builder, "", 4);
        let cells =
            recurrence.prepare_cells(&Pass::new(compute, Mode::Train { seed: 0 }, Tensor::new()));
        let mut states = recurrence.create_initial_states(1, 5, 3);
        for speaker in [0, 2, 2, 1, 0] {
            let utterance = builder.draw_uniform(&[1, 4], 1.0);
            let query = builder.draw_uniform(&[1, 150], 1.0);
            let next = cells.step(
                &states,
                &utterance,
                &query,
                &Tensor::from_slice(&[speaker as i64]),
            );
            for party in 0..3 {
                let is_unchanged = next
                    .parties
                    .get(party as i64)
                    .equal(&states.parties.get(party as i64));
                assert_eq!(is_unchanged, party != speaker);
            }
            states = next;
        }
    }
}
