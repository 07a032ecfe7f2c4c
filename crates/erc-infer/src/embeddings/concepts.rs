//! Whole words with their concepts, for KET.

use anyhow::Result;
use erc_data::{AffectLexicon, ConceptGraph};
use erc_models::Neighbour;
use indexmap::IndexSet;

use super::files::ConceptFiles;
use super::text::EmbeddedTexts;
use super::vectors::VectorReader;

pub(super) struct ConceptReader {
    /// A word's or a concept's vector is the mean of its tokens' vectors.
    pub(super) vectors: VectorReader,
    graph: ConceptGraph,
    affect: AffectLexicon,
}

impl ConceptReader {
    pub(super) fn open(files: &ConceptFiles, language: &str) -> Result<Self> {
        let affect = files.affect.as_deref().map(AffectLexicon::read);
        Ok(Self {
            vectors: VectorReader::open(&files.vectors)?,
            graph: ConceptGraph::read(&files.graph, language)?,
            affect: affect.transpose()?.unwrap_or_default(),
        })
    }

    pub(super) fn tokenise_texts(&self, texts: &[&str]) -> Result<EmbeddedTexts> {
        // A phrase's token id is its index here. The empty phrase is the blank token.
        let mut phrases = IndexSet::from([""]);
        let mut intern_word = |word| phrases.insert_full(word).0 as u32;
        let encode_text = |text| {
            erc_data::tokenise_words(text)
                .into_iter()
                .map(&mut intern_word)
                .collect()
        };
        let texts = texts.iter().copied().map(encode_text).collect();
        let mut neighbours = Vec::new();
        for word in phrases.clone() {
            let edges = self.graph.get_neighbours(word).iter();
            let concepts = edges.map(|(concept, strength)| Neighbour {
                token: phrases.insert_full(concept).0 as u32,
                strength: *strength,
                affect: self.affect.get_intensity(concept),
            });
            neighbours.push(concepts.collect());
        }
        let (table, phrases) = self.vectors.tokenise_texts(&Vec::from_iter(phrases))?;
        let table = table.pool_rows(phrases.iter().map(|phrase| &phrase.tokens[..]));
        Ok((table.with_neighbours(neighbours), texts))
    }
}
