//! The summary as a polars frame.

use anyhow::Result;
use polars::prelude::DataFrame;

use super::conversations::{AGENT, ConversationSummary, Outcome, Summary, TurnSelector};
use super::groups::group_conversations;
use super::risk::round_fraction;
use crate::columns::FrameBuilder;

pub(super) const START_COLUMN: &str = "start";

impl Summary {
    /// A row per conversation in file order, or a row per group if the options have `by`.
    pub fn to_frame(&self) -> Result<DataFrame> {
        match self.groupings.is_empty() {
            true => self.build_conversation_frame(),
            false => self.build_group_frame(),
        }
    }

    fn build_conversation_frame(&self) -> Result<DataFrame> {
        let conversations = &self.conversations;
        let mut columns = FrameBuilder::new(conversations)
            .add_text("conversation", |chat| &chat.id)
            .add_count("turns", |chat| Some(chat.turn_count as u64));
        let emotion_columns: [(_, TurnSelector); 3] = [
            ("first_emotion", Outcome::get_first_turn),
            ("worst_emotion", |outcome| outcome.worst_turn),
            ("final_emotion", Outcome::get_final_turn),
        ];
        for (name, select_turn) in emotion_columns {
            columns = columns.add_list(name, |chat| {
                let turn = chat.outcome.as_ref().map(select_turn);
                Vec::from_iter(turn.map(|turn| self.get_spelling(turn.label)))
            });
        }
        columns = columns.add_number("risk", ConversationSummary::get_risk);
        if conversations.iter().any(|chat| chat.start.is_some()) {
            let zone = if self.is_utc { "Z" } else { "" };
            columns = columns.add_list(START_COLUMN, |chat| {
                Vec::from_iter(chat.start.map(|start| format!("{start}{zone}")))
            });
        }
        if conversations.iter().any(|chat| !chat.agent.is_empty()) {
            columns = columns.add_text(AGENT, |chat| &chat.agent);
        }
        columns.build()
    }

    fn build_group_frame(&self) -> Result<DataFrame> {
        let groupings = Vec::from_iter(self.groupings.iter().map(|&(_, grouping)| grouping));
        let groups = group_conversations(&self.conversations, &groupings);
        let mut columns = FrameBuilder::new(&groups);
        for (index, (name, _)) in self.groupings.iter().enumerate() {
            columns = columns.add_text(name, |group| &group.keys[index]);
        }
        columns = columns
            .add_count("conversations", |group| {
                Some(group.totals.conversation_count as u64)
            })
            .add_count("rated", |group| Some(group.totals.rated_count as u64))
            .add_number("mean_risk", |group| {
                group.totals.compute_mean_risk().map(round_fraction)
            })
            .add_number("share_at_risk", |group| {
                group.totals.compute_share_at_risk().map(round_fraction)
            });
        for label in self.list_labels(Outcome::get_final_turn) {
            columns = columns.add_number(&format!("final_{}", self.get_spelling(label)), |group| {
                let count = group.totals.final_counts.get(&label).copied();
                group
                    .totals
                    .compute_share(count.unwrap_or_default())
                    .map(round_fraction)
            });
        }
        columns.build()
    }
}
