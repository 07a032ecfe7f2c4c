//! A conversation from messages in memory, read as the rows of a user's file are.

use super::scan::{SpeakerSpellings, build_turn};
use crate::{Conversation, RoleMap};

impl Conversation {
    /// Each message is a speaker, a role and a text, any of which may be empty. As in a file, HTML
    /// is stripped, `role_map` is applied, and speakers that differ only in case are one speaker.
    pub fn from_messages<'a>(
        messages: impl IntoIterator<Item = [&'a str; 3]>,
        role_map: &RoleMap,
    ) -> Self {
        let mut speakers = SpeakerSpellings::default();
        let turns = (1..).zip(messages).map(|(line, cells)| {
            let mut turn = build_turn(cells, line, false);
            role_map.apply(&mut turn);
            speakers.unify_spelling(&mut turn);
            turn
        });
        Self {
            turns: turns.collect(),
            ..Self::default()
        }
    }
}
