//! Encodes each turn as the last of its prefix, for causal labelling with a model that reads context.

use anyhow::Result;
use erc_data::Conversation;

use super::causal::{MAX_PREFIX_TURNS, list_prefixes};
use super::pipeline::Labeller;
use crate::tokens::StageSelector;

impl Labeller {
    /// Whether a turn's vector would depend on later turns, unless its prefix is encoded alone.
    pub(super) fn needs_prefixes(&self) -> bool {
        let model = &self.encoder.card.model;
        self.is_causal && !model.causal && model.reads_across_turns()
    }

    /// Encodes each prefix of each conversation of `chunk`, and returns one value per turn.
    pub(super) fn map_prefixes<T>(
        &mut self,
        chunk: &[Conversation],
        select_stage: StageSelector,
        map_chunk: impl Fn(&Self, &[Conversation], Vec<Vec<f32>>) -> Result<Vec<T>>,
    ) -> Result<Vec<T>> {
        let window_length = self.encoder.card.sequence_options.pad_turns;
        let max_turn_count = MAX_PREFIX_TURNS.min(window_length.unwrap_or(usize::MAX));
        let prefixes = (chunk.iter()).flat_map(|chat| list_prefixes(chat, max_turn_count));
        // Each turn was counted when `chunk` was encoded.
        let (truncated_turn_count, mut values) = (self.encoder.truncated_turn_count, Vec::new());
        self.encode_in_chunks(
            prefixes.map(Ok),
            select_stage,
            false,
            |labeller, chunk, vectors, _| {
                values.extend(map_chunk(labeller, chunk, vectors)?);
                Ok(())
            },
        )?;
        self.encoder.truncated_turn_count = truncated_turn_count;
        Ok(values)
    }

    /// Replaces `vectors` with each turn's vector as the last of its prefix, if that differs.
    pub(super) fn encode_causally(
        &mut self,
        chunk: &[Conversation],
        vectors: Vec<Vec<f32>>,
        select_stage: StageSelector,
    ) -> Result<Vec<Vec<f32>>> {
        if !self.needs_prefixes() {
            return Ok(vectors);
        }
        let width = vectors[0].len() / chunk[0].turns.len();
        let rows = self.map_prefixes(chunk, select_stage, |_, _, vectors| {
            let get_last_row = |rows: &Vec<f32>| rows[rows.len() - width..].to_vec();
            Ok(vectors.iter().map(get_last_row).collect())
        })?;
        let mut rows = rows.into_iter();
        let join_rows =
            |chat: &Conversation| rows.by_ref().take(chat.turns.len()).flatten().collect();
        Ok(chunk.iter().map(join_rows).collect())
    }
}
