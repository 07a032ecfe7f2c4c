//! Precomputed vectors as a token table, in which each turn is one token.

use std::collections::HashMap;
use std::iter::repeat;

use anyhow::{Context, Result};
use erc_data::Conversation;
use erc_models::{EncoderSource, TokenTable};
use sha2::{Digest, Sha256};

use super::text::{BLANK_TOKEN, TokenisedText};
use crate::sequence::SequenceOptions;

/// Identifies a conversation in any sample or fold of its corpus, whatever its labels. Its id is not
/// enough, since ids may restart in each split.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct ConversationKey([u8; 32]);

impl From<&Conversation> for ConversationKey {
    fn from(conversation: &Conversation) -> Self {
        let mut hasher = Sha256::new();
        let turns = conversation.turns.iter();
        let fields = turns.clone().flat_map(|turn| [&turn.speaker, &turn.text]);
        // Training on several corpora prefixes some ids with the corpus's number and a colon.
        let id = conversation.id.rsplit(':').next();
        for field in fields.map(String::as_str).chain(id) {
            hasher.update(field.len().to_le_bytes());
            hasher.update(field);
        }
        turns.for_each(|turn| hasher.update(turn.line.to_le_bytes()));
        Self(hasher.finalize().into())
    }
}

/// The vectors of the turns of known conversations.
pub struct TurnVectors {
    /// Its row 0 holds zeros, for padding turns.
    pub table: TokenTable,
    /// The layout of the table's rows.
    pub source: EncoderSource,
    /// The row of each turn of each conversation.
    pub rows: HashMap<ConversationKey, Vec<u32>>,
}

impl TurnVectors {
    /// One token for each turn of `corpora`, after padding or truncation.
    pub(super) fn look_up_turns(
        &self,
        corpora: &[&[Conversation]],
        options: SequenceOptions,
    ) -> Result<Vec<TokenisedText>> {
        let mut texts = Vec::new();
        for conversation in corpora.iter().copied().flatten() {
            let rows = (self.rows.get(&conversation.into()))
                .context("a conversation has no precomputed vectors, since it is in none of the run's corpora")?;
            let rows = rows.iter().copied().chain(repeat(BLANK_TOKEN));
            let rows = rows.take(options.count_turns(conversation));
            texts.extend(rows.map(|row| TokenisedText::from_iter([row])));
        }
        Ok(texts)
    }
}
