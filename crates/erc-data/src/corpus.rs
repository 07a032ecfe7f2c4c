//! Conversations, as every loader returns them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use anyhow::{Result, ensure};
use erc_io::eq_ignore_case;
use sha2::{Digest, Sha256};

use crate::{Rating, parse_label};

/// One message of a conversation.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Turn {
    /// Who wrote it; empty when the file does not say.
    pub speaker: String,
    /// The cell of the role column, after `--role`; empty when neither gives a role.
    pub role: String,
    /// The message, which may be empty.
    pub text: String,
    /// Its emotion, spelt as by [`canonicalise_label`](crate::canonicalise_label).
    pub label: Option<String>,
    /// Its line or row in the file, counting from 1; 0 if unknown.
    pub line: usize,
    /// Whether `erc suggest` picked it, so that its label says nothing of the labels' frequencies.
    pub is_suggested: bool,
}

impl Turn {
    /// The role, or else the speaker, whose name may denote a role.
    pub fn get_role_name(&self) -> &str {
        if self.role.is_empty() {
            &self.speaker
        } else {
            &self.role
        }
    }
}

/// At least one turn, in spoken order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Conversation {
    /// Unique within its file and split.
    pub id: String,
    /// What it is about, where the corpus says.
    pub topic: Option<String>,
    /// The visitor's satisfaction, on the file's own scale.
    pub satisfaction: Option<Rating>,
    /// How it ended: `solved`, `test_required`, `out_of_scope`, `aborted`, or the file's own word.
    pub status: Option<String>,
    /// The messages.
    pub turns: Vec<Turn>,
}

/// The conversations of one split, in file order.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Corpus {
    /// The conversations.
    pub conversations: Vec<Conversation>,
    /// What the loader omitted or assumed. Notes contain no message and no absolute path.
    pub notes: Vec<String>,
    /// Maps each canonical label to its first spelling in a user's file.
    pub spellings: BTreeMap<String, String>,
}

impl Corpus {
    /// Every turn of every conversation.
    pub fn turns(&self) -> impl Iterator<Item = &Turn> + Clone {
        self.conversations.iter().flat_map(|chat| &chat.turns)
    }

    /// The mutable version of [`Corpus::turns`].
    pub fn turns_mut(&mut self) -> impl Iterator<Item = &mut Turn> {
        self.conversations
            .iter_mut()
            .flat_map(|chat| &mut chat.turns)
    }

    /// Copies the conversations at `indices`, with all notes and spellings.
    pub fn select(&self, indices: &[usize]) -> Self {
        Self {
            conversations: indices
                .iter()
                .map(|&index| self.conversations[index].clone())
                .collect(),
            notes: self.notes.clone(),
            spellings: self.spellings.clone(),
        }
    }

    /// The labels that occur, sorted.
    pub fn labels(&self) -> Vec<String> {
        let labels = BTreeSet::from_iter(self.turns().filter_map(|turn| turn.label.as_ref()));
        labels.into_iter().cloned().collect()
    }

    /// A canonical label as the file first wrote it, or else as it is.
    pub fn get_spelling<'a>(&'a self, canonical: &'a str) -> &'a str {
        self.spellings
            .get(canonical)
            .map_or(canonical, String::as_str)
    }

    /// The number of turns, labelled or not.
    pub fn utterance_count(&self) -> usize {
        self.conversations.iter().map(|c| c.turns.len()).sum()
    }

    /// The SHA-256 of the fields that determine scores: speakers, roles, texts and labels, in order.
    /// Topics are excluded, so that every distribution format has the same hash.
    pub fn compute_content_hash(&self) -> String {
        let mut hasher = Sha256::new();
        for conversation in &self.conversations {
            hasher.update((conversation.turns.len() as u64).to_le_bytes());
            for turn in &conversation.turns {
                let label = turn.label.as_deref().unwrap_or_default();
                for field in [&turn.speaker, &turn.text, label] {
                    hasher.update((field.len() as u64).to_le_bytes());
                    hasher.update(field);
                }
                // The marker is no valid length, and corpora without roles keep their hashes.
                if !eq_ignore_case(turn.get_role_name(), &turn.speaker) {
                    hasher.update(u64::MAX.to_le_bytes());
                    hasher.update((turn.role.len() as u64).to_le_bytes());
                    hasher.update(&turn.role);
                }
            }
        }
        hex::encode(hasher.finalize())
    }

    /// As [`compute_content_hash`](Self::compute_content_hash), but equal under every role map.
    pub fn compute_hash_without_roles(&self) -> String {
        let mut corpus = self.clone();
        corpus.turns_mut().for_each(|turn| turn.role.clear());
        corpus.compute_content_hash()
    }

    /// Parses the label in `cell`, and records its first spelling.
    pub(crate) fn register_label(&mut self, cell: &str) -> Result<Option<String>> {
        let label = parse_label(cell)?;
        if let Some(label) = &label {
            self.spellings
                .entry(label.clone())
                .or_insert_with(|| crate::format_label(cell));
        }
        Ok(label)
    }

    /// Returns a predicate for whether this corpus has a duplicate of a conversation, by
    /// [`Conversation::compute_duplicate_key`].
    pub fn build_duplicate_matcher(&self) -> impl Fn(&Conversation) -> bool + use<> {
        let keys = self
            .conversations
            .iter()
            .map(Conversation::compute_duplicate_key);
        let seen: HashSet<String> = keys.collect();
        move |conversation| seen.contains(&conversation.compute_duplicate_key())
    }

    /// Removes the conversations that have a duplicate in `train`.
    pub(crate) fn remove_duplicates_of(&mut self, train: &Corpus) {
        let is_duplicate = train.build_duplicate_matcher();
        let original_count = self.conversations.len();
        self.conversations.retain(|c| !is_duplicate(c));
        self.notes.push(format!(
            "{} of {original_count} test conversations have a duplicate in train and are left out",
            original_count - self.conversations.len()
        ));
    }

    /// Returns this corpus, or an error that names `origin` if it has no conversation.
    pub(crate) fn ensure_not_empty(self, origin: &Path) -> Result<Self> {
        ensure!(
            !self.conversations.is_empty(),
            "{} has no conversation of the requested split; replace it with a complete copy",
            origin.display()
        );
        Ok(self)
    }

    pub(crate) fn map_texts(&mut self, transform: impl Fn(&str) -> String) {
        for turn in self.turns_mut() {
            turn.text = transform(&turn.text);
        }
    }
}

impl Conversation {
    /// A conversation of one turn, without a speaker.
    pub(crate) fn from_message(id: String, text: &str, label: &str) -> Self {
        Self {
            id,
            turns: vec![Turn {
                text: text.to_owned(),
                label: Some(label.to_owned()),
                ..Turn::default()
            }],
            ..Self::default()
        }
    }

    /// Equal for conversations that differ only in case, spacing, punctuation and where turns end.
    /// In one without a letter or digit, every character counts.
    pub fn compute_duplicate_key(&self) -> String {
        compute_duplicate_key(self.turns.iter().map(|turn| turn.text.as_str()))
    }
}

/// The [`Conversation::compute_duplicate_key`] of these messages.
pub fn compute_duplicate_key<'a>(texts: impl Iterator<Item = &'a str> + Clone) -> String {
    let key: String = texts.clone().flat_map(list_key_characters).collect();
    if key.is_empty() { texts.collect() } else { key }
}

/// The letters and digits of `text`, in lower case.
pub(crate) fn list_key_characters(text: &str) -> impl Iterator<Item = char> {
    let letters = text.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn conversations_without_words_match_only_exact_copies() {
        let key = |text| compute_duplicate_key([text].into_iter());
        assert_eq!(key("It's late 👍"), key("its LATE!"));
        assert_eq!(key("👍"), key("👍"));
        assert_ne!(key("👍"), key("😡"));
    }
}
