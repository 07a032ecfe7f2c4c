//! Conversations and labels: named corpora, users' chats, text normalisation and lexicons.
//!
//! A [`CorpusSpec`] names a corpus, and a [`ResourceStore`] locates and loads it. An [`Export`]
//! copies a table of chats with predictions added.
//!
//! ```
//! use erc_data::{ResourceStore, Split, Typography};
//!
//! let store = ResourceStore::from_env().offline(true);
//! let corpus = store.load(&"sample-en".parse()?, Split::Train, Typography::Normalised)?;
//! assert!(corpus.labels().contains(&"joy".to_owned()));
//! # anyhow::Ok(())
//! ```
//!
//! Chats are private: errors and notes name a file and a line, never a message or a speaker.

mod affect;
mod chats;
mod compm_format;
mod conceptnet;
mod conversation_hashes;
mod copies;
mod corpus;
mod corpus_csv;
mod dailydialog;
mod emorynlp;
mod emotion;
mod emotion_mix;
mod export;
mod fasttext;
mod file_source;
mod goemotions;
mod iemocap;
mod labels;
mod limits;
mod lines;
mod loading;
mod maia;
mod meld;
mod memory_table;
mod message;
#[cfg(test)]
mod nested_tests;
mod pickle;
#[cfg(test)]
mod published_tests;
mod rating;
mod renames;
mod role;
mod role_counts;
mod shuffle;
mod spec;
mod split_files;
mod store;
mod stored_settings;
mod subsample;
#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;
mod typography;
mod vectors;
mod words;

pub use affect::AffectLexicon;
pub use chats::labelled::{
    LabelVocabulary, LabelledChats, LabelledIndex, LabelledMessage, LabelledOptions, StartTimes,
    TurnEmotion,
};
pub use chats::predictions::{ContextColumns, PredictionTable, TurnJoin, TurnKey, list_unique_ids};
pub use chats::{
    Columns, Folds, SUGGESTED_COLUMN, SplitConfig, canonicalise_status, find_label_column,
};
pub use conceptnet::ConceptGraph;
pub use conversation_hashes::ConversationHashes;
pub use copies::Copies;
pub use corpus::{Conversation, Corpus, Turn, compute_duplicate_key};
pub use emotion::Emotion;
pub use emotion_mix::list_emotion_examples;
pub use export::{Export, RowPrediction, TurnIndex};
pub use labels::{
    are_synonyms, canonicalise_label, find_similar_labels, format_label, is_background,
    parse_label, strip_escape_codes,
};
pub use loading::LoadOptions;
pub use message::{extract_body, extract_sentences};
pub use rating::Rating;
pub use renames::{LabelMap, RoleMap};
pub use role::Role;
pub use role_counts::{RoleCounts, RoleKey, RoleProfile, RoleUsage};
pub use spec::{CorpusSpec, Split};
pub use store::ResourceStore;
pub use stored_settings::StoredReadSettings;
pub use typography::{Typography, normalise_text};
pub use vectors::WordVectors;
pub use words::tokenise_words;
