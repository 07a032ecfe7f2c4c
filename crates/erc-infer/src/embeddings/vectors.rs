//! Static token vectors, of whole words or of subwords.

use anyhow::Result;

use super::files::VectorFiles;
use super::subwords::{SubwordTable, Tokenizer};
use super::text::EmbeddedTexts;
use super::words::WordReader;

pub(super) enum VectorReader {
    Words(WordReader),
    Subwords(Tokenizer, SubwordTable),
}

impl VectorReader {
    pub(super) fn open(files: &VectorFiles) -> Result<Self> {
        Ok(match files {
            VectorFiles::Words(path) => Self::Words(WordReader::new(path)),
            VectorFiles::Subwords {
                tokenizer, weights, ..
            } => {
                let table = SubwordTable::open(weights)?;
                Self::Subwords(Tokenizer::open_for_table(tokenizer, &table)?, table)
            }
        })
    }

    pub(super) fn load_word_vectors(&mut self) -> Result<()> {
        match self {
            Self::Words(reader) => reader.load_vectors(),
            Self::Subwords(..) => Ok(()),
        }
    }

    /// The table holds only the rows that `texts` use.
    pub(super) fn tokenise_texts(&self, texts: &[&str]) -> Result<EmbeddedTexts> {
        match self {
            Self::Words(reader) => reader.embed_texts(texts),
            Self::Subwords(tokenizer, table) => table.select_rows(tokenizer.encode_texts(texts)?),
        }
    }

    pub(super) fn messages_per_chunk(&self) -> usize {
        match self {
            Self::Words(_) => 100_000,
            Self::Subwords(..) => 20_000,
        }
    }
}
