//! Lays a batch's turns out in overlapping windows, so that an encoder reads each in its context.

use std::ops::Range;

use anyhow::{Result, ensure};
use erc_kernels::Segments;

use crate::backbone::PretrainedModel;
use crate::batch::Batch;
use crate::settings::{CheckResult, check_width};

/// A window gives at most one part in this many to turns which an earlier window has read already.
const OVERLAP: usize = 4;

pub(super) fn check_window(window: Option<usize>) -> CheckResult {
    window.map_or(Ok(()), |window| check_width("utterance.window", window))
}

pub(super) fn check_window_against(window: Option<usize>, model: &PretrainedModel) -> Result<()> {
    let max_window = model.get_dimensions().max_token_count;
    ensure!(
        window.is_none_or(|window| window <= max_window),
        "`model.utterance.window` must be at most {max_window}, the window of this model"
    );
    Ok(())
}

#[derive(Default)]
pub(super) struct Windows {
    pub(super) tokens: Vec<u32>,
    pub(super) sequences: Segments,
    /// For each turn, its tokens in the window that it is read from.
    pub(super) turns: Vec<Range<usize>>,
}

impl Windows {
    /// Each utterance in a window of its own.
    pub(super) fn per_utterance(batch: &Batch) -> Self {
        Self {
            tokens: batch.tokens.clone(),
            sequences: batch.utterances.clone(),
            turns: batch.utterances.iter().collect(),
        }
    }

    /// Whole turns, of at most `size` tokens together unless a single one has more.
    pub(super) fn across_turns(batch: &Batch, size: usize, is_causal: bool) -> Self {
        match is_causal {
            true => Self::per_turn(batch, size),
            false => Self::per_conversation(batch, size),
        }
    }

    /// Each turn ends a window of its own, which starts with as many earlier turns as fit.
    fn per_turn(batch: &Batch, size: usize) -> Self {
        let (all, spans) = batch.expand_turns();
        let mut windows = Self::default();
        for conversation in batch.conversations.iter() {
            let mut first = conversation.start;
            for turn in conversation {
                let own = spans.span(turn);
                while first < turn && own.end - spans.span(first).start > size {
                    first += 1;
                }
                let window = &all[spans.span(first).start..own.end];
                windows.tokens.extend_from_slice(window);
                windows.sequences.push(window.len());
                let end = windows.tokens.len();
                windows.turns.push(end - own.len()..end);
            }
        }
        windows
    }

    /// Each window is filled with the turns that follow those of the previous one.
    fn per_conversation(batch: &Batch, size: usize) -> Self {
        let (all, spans) = batch.expand_turns();
        let length =
            |turns: Range<usize>| spans.span(turns.end - 1).end - spans.span(turns.start).start;
        let mut windows = Self::default();
        for conversation in batch.conversations.iter() {
            let mut next = conversation.start;
            while next < conversation.end {
                let (mut first, mut end) = (next, next + 1);
                while first > conversation.start
                    && length(first - 1..next) <= size / OVERLAP
                    && length(first - 1..end) <= size
                {
                    first -= 1;
                }
                while end < conversation.end && length(first..end + 1) <= size {
                    end += 1;
                }
                for turn in first..end {
                    let start = windows.tokens.len();
                    windows.tokens.extend_from_slice(&all[spans.span(turn)]);
                    windows
                        .turns
                        .extend((turn >= next).then_some(start..windows.tokens.len()));
                }
                windows.sequences.push(length(first..end));
                next = end;
            }
        }
        windows
    }

    /// The same windows in groups, each of which closes once it has `tokens` or more.
    pub(super) fn split_groups(self, tokens: usize) -> Vec<Self> {
        let (mut groups, mut turns) = (Vec::<Self>::new(), self.turns.into_iter().peekable());
        for window in self.sequences.iter() {
            if groups
                .last()
                .is_none_or(|group| group.tokens.len() >= tokens)
            {
                groups.push(Self::default());
            }
            let group = groups.last_mut().expect("there is one now");
            let before = window.start - group.tokens.len();
            while let Some(turn) = turns.next_if(|turn| turn.end <= window.end) {
                group.turns.push(turn.start - before..turn.end - before);
            }
            group.sequences.push(window.len());
            group.tokens.extend_from_slice(&self.tokens[window]);
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;

    #[test]
    fn a_later_window_starts_with_turns_that_were_read_already() {
        let mut batch = Batch::default();
        batch.push([&[1, 1, 1, 1][..], &[2], &[3], &[4, 4, 4], &[5; 9]]);
        batch.push([[6]]);
        let Windows {
            tokens, sequences, ..
        } = Windows::per_conversation(&batch, 8);
        let expected = [&[1, 1, 1, 1, 2, 3][..], &[2, 3, 4, 4, 4], &[5; 9], &[6]];
        assert_eq!(sequences.split(&tokens, 1).collect::<Vec<_>>(), expected);
    }

    #[test]
    fn a_causal_window_ends_with_its_turn() {
        let mut batch = Batch::default();
        batch.push([&[1, 1, 1][..], &[2], &[3, 3], &[4; 6], &[5]]);
        batch.push([[6]]);
        let windows = Windows::per_turn(&batch, 4);
        let expected = [
            &[1, 1, 1][..],
            &[1, 1, 1, 2],
            &[2, 3, 3],
            &[4; 6],
            &[5],
            &[6],
        ];
        assert!(windows.sequences.split(&windows.tokens, 1).eq(expected));
        let pooled = windows.turns.into_iter().map(|span| &windows.tokens[span]);
        assert!(pooled.eq(batch.utterances.split(&batch.tokens, 1)));
    }

    #[test]
    fn every_turn_is_read_once_and_no_window_mixes_conversations() {
        for seed in 0..50 {
            let (mut rng, mut batch) = (ChaCha8Rng::seed_from_u64(seed), Batch::default());
            for conversation in 0..3 {
                let turns = 0..rng.random_range(1..12);
                batch.push(
                    turns.map(|turn| vec![100 * conversation + turn; rng.random_range(1..9)]),
                );
            }
            let size = rng.random_range(8..30);
            let groups = Windows::per_conversation(&batch, size).split_groups(40);
            let read = groups
                .iter()
                .flat_map(|group| group.turns.iter().map(|span| &group.tokens[span.clone()]));
            assert!(read.eq(batch.utterances.split(&batch.tokens, 1)));

            let Windows {
                tokens,
                sequences,
                turns,
            } = Windows::per_conversation(&batch, size);
            assert!(
                turns
                    .into_iter()
                    .map(|span| &tokens[span])
                    .eq(batch.utterances.split(&batch.tokens, 1))
            );
            assert!(
                sequences
                    .split(&tokens, 1)
                    .all(|window| window.len() <= size
                        && window[0] / 100 == window[window.len() - 1] / 100)
            );
        }
    }
}
