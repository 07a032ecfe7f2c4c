//! Recognises the conversations that a model was trained on, without storing them.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::corpus::compute_duplicate_key;
use crate::{Conversation, Corpus, normalise_text};

/// 48 bits make a collision unlikely between a training set and a million conversations.
const HASH_DIGITS: usize = 12;

/// Truncated hashes of whole conversations' texts. Duplicates have one hash.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct ConversationHashes(BTreeSet<String>);

impl ConversationHashes {
    /// Whether it has no conversation.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has `conversation`, or a duplicate of it.
    pub fn contains(&self, conversation: &Conversation) -> bool {
        !self.is_empty() && self.0.contains(&hash_conversation(conversation))
    }

    /// Removes its conversations from `corpus`, and returns their number.
    pub(crate) fn remove_from(&self, corpus: &mut Corpus) -> usize {
        let removed = corpus
            .conversations
            .extract_if(.., |chat| self.contains(chat));
        removed.count()
    }
}

impl<'a> FromIterator<&'a Conversation> for ConversationHashes {
    fn from_iter<I: IntoIterator<Item = &'a Conversation>>(conversations: I) -> Self {
        Self(conversations.into_iter().map(hash_conversation).collect())
    }
}

impl From<String> for ConversationHashes {
    fn from(text: String) -> Self {
        Self(text.split_whitespace().map(str::to_owned).collect())
    }
}

impl From<ConversationHashes> for String {
    fn from(hashes: ConversationHashes) -> Self {
        Vec::from_iter(hashes.0).join(" ")
    }
}

/// Equal for a conversation's raw and normalised text.
fn hash_conversation(conversation: &Conversation) -> String {
    let texts = Vec::from_iter(
        conversation
            .turns
            .iter()
            .map(|turn| normalise_text(&turn.text)),
    );
    let digest = Sha256::digest(compute_duplicate_key(texts.iter().map(String::as_str)));
    hex::encode(&digest[..HASH_DIGITS / 2])
}
