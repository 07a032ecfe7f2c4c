//! What a long-running process needs of a [`Labeller`], which it calls for each new message.

use anyhow::Result;
use erc_data::{Conversation, RoleCounts, RoleMap, Turn};

use super::pipeline::Labeller;
use super::role_matching::{RoleMatch, RoleMatcher};
use crate::tokens::RoleSource;

impl Labeller {
    /// Keeps up to `cache_byte_count` bytes of a pretrained encoder's vectors. Word vectors are
    /// loaded whole, since each call would otherwise scan their file. As with an export, a `role_map`
    /// makes a model read roles even if it was saved before turns had any.
    pub fn prepare_live_use(&mut self, cache_byte_count: usize, role_map: &RoleMap) -> Result<()> {
        if self.role_source == RoleSource::LegacySpeaker && !role_map.is_empty() {
            self.role_source = RoleSource::Turn;
        }
        let reader = &mut self.encoder.reader;
        reader.memory_cache.max_byte_count = cache_byte_count;
        reader.load_word_vectors()
    }

    /// Whether each turn gets no prediction because of its role. Unlike the matching of a file,
    /// it logs nothing, and a turn whose role cannot be matched is labelled.
    pub fn find_excluded_turns(&self, conversation: &Conversation) -> Vec<bool> {
        let Some(roles) = &self.roles else {
            return vec![false; conversation.turns.len()];
        };
        let counts = RoleCounts::from_conversation(conversation);
        let matches = RoleMatcher::new(roles, "the model").match_roles(&counts);
        // One conversation does not show which speakers are roles, but the support did.
        let is_excluded = |turn: &Turn| {
            self.is_role_excluded(turn)
                || matches.get(&counts.find_key(turn)) == Some(&RoleMatch::Unlabelled)
        };
        conversation.turns.iter().map(is_excluded).collect()
    }

    /// Whether a turn is encoded alone and cached, so that it costs little in any later conversation.
    pub fn caches_turns(&self) -> bool {
        self.encoder.reader.caches_turns
    }

    /// How many texts its pretrained encoder has encoded because they were not in the cache.
    pub fn count_cache_misses(&self) -> usize {
        self.encoder.reader.memory_cache.encoded_turn_count
    }
}
