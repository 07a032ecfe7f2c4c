//! Who speaks and who listens at each step of a recurrence.

use std::collections::HashMap;

use erc_kernels::{Pass, Staged, Staging};
use tch::Tensor;

use crate::batch::Batch;
use crate::layers::Packed;

/// The bucket step of a padded pass's participants per conversation.
const PARTICIPANT_STEP: usize = 4;

/// The participants' states are rows of one matrix, conversation after conversation in packed order.
/// Those of the running conversations are therefore its first rows.
pub(super) struct Participants {
    /// For each packed row, its speaker's row of the states.
    speakers: Staged,
    /// [`Roles::input_rows`] of all steps.
    input_rows: Staged,
    /// How many participants the running conversations have at each step.
    counts: Vec<i64>,
}

/// The participants of one step.
pub(super) struct Roles {
    /// For each running conversation, its speaker's row of the states.
    pub(super) speakers: Tensor,
    /// For each participant, its row of the `[2 × conversations, inputs]` inputs of a GRU, in which
    /// the speakers' precede the listeners'.
    pub(super) input_rows: Tensor,
}

impl Participants {
    pub(super) fn plan(batch: &Batch, packed: &Packed, staging: &mut Staging) -> Self {
        let turns = number_participants(batch);
        // A filler turn, or a step past a conversation's end, is spoken by the first participant.
        let get_turn = |row: &Option<usize>| row.and_then(|row| turns.get(row).copied());
        let max_count = turns.iter().map(|turn| turn.participant_count).max();
        let padded_count = staging.round_size(max_count.unwrap_or(1), PARTICIPANT_STEP);
        let (mut speakers, mut input_rows, mut counts) = (Vec::new(), Vec::new(), Vec::new());
        let mut pending = packed.rows.iter().map(get_turn);
        for &running in &packed.sizes {
            let (running, first) = (running as usize, input_rows.len());
            for (conversation, turn) in pending.by_ref().take(running).enumerate() {
                let Turn {
                    speaker,
                    participant_count,
                } = turn.unwrap_or_default();
                let count = if staging.is_padded() {
                    padded_count
                } else {
                    participant_count
                };
                speakers.push(input_rows.len() - first + speaker);
                let find_row =
                    |participant| conversation + running * usize::from(participant != speaker);
                input_rows.extend((0..count).map(find_row));
            }
            counts.push((input_rows.len() - first) as i64);
        }
        Self {
            speakers: staging.push_indices(speakers),
            input_rows: staging.push_indices(input_rows),
            counts,
        }
    }

    /// The number of rows of the states.
    pub(super) fn count_rows(&self) -> usize {
        self.counts[0] as usize
    }

    pub(super) fn split_steps(&self, packed: &Packed, pass: &Pass) -> Vec<Roles> {
        let speakers = packed.split_steps(&pass.get_input(self.speakers));
        let input_rows = pass
            .get_input(self.input_rows)
            .split_with_sizes(&self.counts, 0);
        let steps = speakers.into_iter().zip(input_rows);
        steps
            .map(|(speakers, input_rows)| Roles {
                speakers,
                input_rows,
            })
            .collect()
    }
}

#[derive(Clone, Copy, Default)]
struct Turn {
    /// Below `participant_count`.
    speaker: usize,
    /// That of its conversation.
    participant_count: usize,
}

fn number_participants(batch: &Batch) -> Vec<Turn> {
    let (speaker_of, mut turns) = (batch.number_speakers().0, Vec::new());
    for speakers in batch.conversations.split(&speaker_of, 1) {
        let mut numbers = HashMap::new();
        for speaker in speakers {
            let next_number = numbers.len();
            numbers.entry(speaker).or_insert(next_number);
        }
        turns.extend(speakers.iter().map(|speaker| Turn {
            speaker: numbers[speaker],
            participant_count: numbers.len(),
        }));
    }
    turns
}
