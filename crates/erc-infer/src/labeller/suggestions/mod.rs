//! Picks the messages to label next.

mod pool;
mod selection;

use std::borrow::Borrow;

use anyhow::Result;
use erc_data::{Conversation, Export, TurnIndex};

use self::pool::CandidatePool;
use super::pipeline::Labeller;
use super::support_set::SupportSet;

/// The most suggestions of one call. With their context they stay within a support set's limit.
pub const MAX_SUGGESTIONS: usize = 1000;

impl Labeller {
    /// Up to `count` turns of `conversations` to label next, the most useful first. `support` is
    /// what it was fitted to. No turn is empty, has the text of another or of a labelled one, or
    /// has a role that gets no prediction.
    pub fn suggest_turns<C: Borrow<Conversation>>(
        &mut self,
        conversations: impl Iterator<Item = Result<C>>,
        count: usize,
        support: Option<&SupportSet>,
    ) -> Result<Vec<TurnIndex>> {
        let mut pool = CandidatePool::new(count, self.labels().len(), support)?;
        self.label_with_vectors(conversations, |labeller, chat, vectors, labels| {
            let is_excluded = |turn: &_| labeller.is_role_excluded(turn);
            pool.add_conversation(chat, vectors, &labels.probabilities, is_excluded);
            Ok(())
        })?;
        Ok(pool.select_turns())
    }

    /// As [`Self::suggest_turns`] for the conversations of `export`, which also get predictions.
    /// It passes each one's message count to `on_progress`.
    pub fn suggest_from_export(
        &mut self,
        export: &mut Export,
        count: usize,
        support: Option<&SupportSet>,
        mut on_progress: impl FnMut(usize),
    ) -> Result<Vec<TurnIndex>> {
        let mut pool = CandidatePool::new(count, self.labels().len(), support)?;
        self.label_export_with_vectors(export, |export, chat, vectors, labels| {
            on_progress(chat.turns.len());
            let is_excluded = |turn: &_| export.is_role_excluded(turn);
            pool.add_conversation(chat, vectors, &labels.probabilities, is_excluded);
            Ok(())
        })?;
        Ok(pool.select_turns())
    }
}
