//! The files that token vectors come from, and how text becomes their row indices.

mod adapters;
mod cache;
mod concepts;
mod files;
mod memory_cache;
mod precomputed;
mod reader;
mod subwords;
mod text;
mod vectors;
mod words;

pub(crate) use self::adapters::BUILTIN_BASE_MODEL;
pub use self::files::EmbeddingFiles;
pub(crate) use self::memory_cache::{MemoryCache, Passage};
pub use self::precomputed::{ConversationKey, TurnVectors};
pub use self::reader::EmbeddingReader;
pub(crate) use self::text::BLANK_TOKEN;
