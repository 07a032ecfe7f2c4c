//! Padding and truncation of a model's input.

use std::borrow::Cow;

use erc_data::{Conversation, Turn};
use serde::{Deserialize, Serialize};

/// An utterance is truncated to this length. Attention's memory grows with its square.
pub const MAX_TOKENS: usize = 8192;

/// The limit on [`SequenceOptions::pad_turns`].
pub const MAX_PADDED_TURNS: usize = 1000;

/// How conversations are padded and truncated before a model reads them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct SequenceOptions {
    /// Pads or truncates every conversation to this many turns.
    pub pad_turns: Option<usize>,
    /// Keeps only this many tokens, from the end of each utterance.
    pub keep_last_tokens: Option<usize>,
    /// Whether each text starts with its speaker's name.
    #[serde(default, rename = "names_speakers")]
    pub prefix_speakers: bool,
}

impl SequenceOptions {
    pub(crate) fn count_turns(self, conversation: &Conversation) -> usize {
        self.pad_turns.unwrap_or(conversation.turns.len())
    }

    pub(crate) fn format_text(self, turn: &Turn) -> Cow<'_, str> {
        if self.prefix_speakers && !turn.speaker.is_empty() {
            format!("{}: {}", turn.speaker, turn.text).into()
        } else {
            turn.text.as_str().into()
        }
    }

    pub(crate) fn truncate_tokens(self, tokens: &mut Vec<u32>) {
        let kept_count = self.keep_last_tokens.unwrap_or(usize::MAX);
        tokens.drain(..tokens.len().saturating_sub(kept_count));
    }
}
