//! Strips linguistic artifacts from a corpus, or inserts them.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use erc_artifacts::{Artifact, Lexicon};
use erc_data::{Conversation, Corpus};
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;
use sha2::{Digest, Sha256};

use crate::config::ArtifactsConfig;

pub(crate) struct Stripper {
    lexicon: Lexicon,
    kinds: Vec<Artifact>,
    exclamations: bool,
}

impl Stripper {
    pub(crate) fn new(config: &ArtifactsConfig) -> Result<Self> {
        Ok(Self {
            lexicon: Lexicon::with_files(&config.language, &config.words)?,
            kinds: config.kinds.iter().copied().collect(),
            exclamations: config.exclamations,
        })
    }

    pub(crate) fn hash_lexicon(&self) -> String {
        hex::encode(Sha256::digest(self.lexicon.to_canonical_text()))
    }

    pub(crate) fn strip_corpus(&self, corpus: &Corpus) -> Corpus {
        let mut corpus = corpus.clone();
        let turns = Vec::from_iter(corpus.turns_mut());
        turns.into_par_iter().for_each(|turn| {
            turn.text = self.lexicon.strip_artifacts(&turn.text, &self.kinds).into();
            if self.exclamations {
                turn.text = replace_exclamations(&turn.text);
            }
        });
        corpus
    }

    /// Prepends to each turn the artifact prefix of a random turn, regardless of their labels.
    pub(crate) fn insert_artifacts(&self, corpus: &Corpus, seed: u64) -> Result<Corpus> {
        let texts = || corpus.turns().map(|turn| &*turn.text);
        let prefixes = Vec::from_iter(texts().filter_map(|text| self.find_prefix(text)));
        ensure!(
            !prefixes.is_empty(),
            "no training turn opens with an interjection or a filler: remove `train.augment.insert`"
        );
        let vocabulary = HashSet::<&str>::from_iter(texts().flat_map(str::split_whitespace));
        let (mut corpus, mut rng) = (corpus.clone(), ChaCha8Rng::seed_from_u64(seed));
        for turn in corpus.turns_mut() {
            let prefix = prefixes.choose(&mut rng).expect("there is a prefix");
            let mut words = turn.text.split(char::is_whitespace);
            let first = words.next().unwrap_or_default();
            // A capital after a comma would reveal the insertion. "I" and names keep theirs.
            let lower = first.to_lowercase();
            let is_lowered = prefix.trim_end().ends_with(',') && vocabulary.contains(&*lower);
            let word = if is_lowered { &lower } else { first };
            turn.text = [*prefix, word, &turn.text[first.len()..]].concat();
        }
        Ok(corpus)
    }

    /// The "Oh, " of "Oh, it's you". A repetition depends on its own sentence, so it is no prefix.
    fn find_prefix<'a>(&self, text: &'a str) -> Option<&'a str> {
        let span = self.lexicon.find_artifacts(text).into_iter().next()?;
        let end = span.range.end + text[span.range.end..].find(' ')? + 1;
        let is_standalone =
            span.range.start == 0 && !text[span.range.end..end].contains(char::is_alphanumeric);
        (is_standalone && span.kind != Artifact::Repetition && self.kinds.contains(&span.kind))
            .then(|| &text[..end])
    }

    /// For each turn, whether stripping removes an interjection.
    pub(crate) fn flag_removed_interjections(&self, chat: &Conversation) -> Vec<bool> {
        let loses_interjection = |text: &str| {
            self.kinds.contains(&Artifact::Interjection)
                && self.lexicon.strip_artifacts(text, &self.kinds) != text
                && (self.lexicon.find_artifacts(text).iter())
                    .any(|span| span.kind == Artifact::Interjection)
        };
        Vec::from_iter(chat.turns.iter().map(|turn| loses_interjection(&turn.text)))
    }
}

/// "No!!" → "No.", and "What?!" → "What?".
fn replace_exclamations(text: &str) -> String {
    let mut result = String::new();
    for (index, character) in text.char_indices() {
        if character != '!' {
            result.push(character);
        } else if !result.ends_with(['.', '?', '…']) && !text[index + 1..].starts_with(['!', '?'])
        {
            result.push('.');
        }
    }
    result
}

#[cfg(test)]
mod tests {
    use erc_data::Turn;

    use super::*;

    fn build_corpus(texts: &[&str]) -> Corpus {
        let build_turn = |text: &&str| Turn {
            text: (*text).to_owned(),
            ..Turn::default()
        };
        let chat = Conversation {
            turns: texts.iter().map(build_turn).collect(),
            ..Conversation::default()
        };
        Corpus {
            conversations: vec![chat],
            ..Corpus::default()
        }
    }

    #[test]
    fn exclamations_are_replaced_only_if_configured() {
        let original = build_corpus(&["Wow! Go away!!", "What?! You!? Well...!"]);
        for (exclamations, expected) in [
            (false, ["Go away!!", "What?! You!? Well...!"]),
            (true, ["Go away.", "What? You? Well..."]),
        ] {
            let config = ArtifactsConfig {
                exclamations,
                ..ArtifactsConfig::default()
            };
            let stripped = Stripper::new(&config).unwrap().strip_corpus(&original);
            assert_eq!(stripped, build_corpus(&expected));
        }
    }

    #[test]
    fn an_inserted_prefix_adjusts_the_next_capital() {
        let stripper = Stripper::new(&ArtifactsConfig::default()).unwrap();
        let original = build_corpus(&["Um, we are late.", "We know.", "Ann knows.", "I-I do.", ""]);
        let expected = build_corpus(&[
            "Um, Um, we are late.",
            "Um, we know.",
            "Um, Ann knows.",
            "Um, I-I do.",
            "Um, ",
        ]);
        assert_eq!(stripper.insert_artifacts(&original, 1).unwrap(), expected);
        let plain = build_corpus(&["We know."]);
        let error = stripper.insert_artifacts(&plain, 1).unwrap_err();
        assert!(error.to_string().contains("train.augment.insert"));
    }
}
