//! Whole words and their fastText vectors.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use erc_data::WordVectors;
use erc_models::TokenTable;
use rayon::prelude::*;

use super::text::{BLANK_TOKEN, EmbeddedTexts};

/// A few messages may have no known word, but this many unknown words mean another language.
const MAX_UNKNOWN_WORDS: usize = 7;

pub(super) struct WordReader {
    path: PathBuf,
    /// Whether any call found a word. Later texts, such as built-in examples, may be in another language.
    has_known_word: AtomicBool,
    /// The whole file, once it is loaded. Until then each call scans the file.
    loaded: Option<WordVectors>,
}

impl WordReader {
    pub(super) fn new(path: &Path) -> Self {
        Self {
            path: path.to_owned(),
            has_known_word: AtomicBool::new(false),
            loaded: None,
        }
    }

    pub(super) fn load_vectors(&mut self) -> Result<()> {
        self.loaded = Some(WordVectors::read_all(&self.path)?);
        // Live calls have too few words to tell their language from.
        self.has_known_word.store(true, Relaxed);
        Ok(())
    }

    /// A word is looked up as written, then in lower case.
    pub(super) fn embed_texts(&self, texts: &[&str]) -> Result<EmbeddedTexts> {
        let texts: Vec<Vec<&str>> = texts
            .par_iter()
            .map(|text| erc_data::tokenise_words(text))
            .collect();
        let distinct: HashSet<&str> = texts.iter().flatten().copied().collect();
        let spellings =
            Vec::from_iter(distinct.into_iter().map(|word| (word, word.to_lowercase())));
        let requested = spellings.iter().flat_map(|(word, lower)| [*word, lower]);
        let vectors = match &self.loaded {
            Some(loaded) => loaded.select_words(&requested.collect()),
            None => WordVectors::read(&self.path, &requested.collect())?,
        };
        self.has_known_word
            .fetch_or(!vectors.rows.is_empty(), Relaxed);
        ensure!(
            self.has_known_word.load(Relaxed) || spellings.len() <= MAX_UNKNOWN_WORDS,
            "{} has none of the conversations' words: use vectors of their language",
            self.path.display()
        );

        let token_ids = spellings.iter().map(|(word, lower)| {
            let row = vectors.rows.get(*word).or_else(|| vectors.rows.get(lower));
            (*word, row.map_or(BLANK_TOKEN, |&row| row as u32 + 1))
        });
        let token_ids: HashMap<&str, u32> = token_ids.collect();
        let encode_words = |words: Vec<&str>| words.iter().map(|word| token_ids[word]).collect();
        let texts = texts.into_par_iter().map(encode_words).collect();
        let values = [vec![0.0; vectors.width], vectors.values].concat();
        Ok((TokenTable::new(&values, vectors.width), texts))
    }
}
