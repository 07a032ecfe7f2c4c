//! A run's data, ready for a model.

use std::sync::Arc;

use anyhow::Result;
use erc_infer::embeddings::EmbeddingReader;
use erc_infer::tokens::{TokenisedCorpus, tokenise_corpora};
use erc_models::EncoderSource;

use super::episodes::EvaluationEpisodes;
use super::inputs::{Inputs, TRAIN};
use crate::config::Config;

pub(crate) struct TokenisedData<'a> {
    pub(crate) inputs: &'a Inputs,
    pub(crate) source: EncoderSource,
    /// Present for a prototype head.
    pub(crate) episodes: Option<Arc<EvaluationEpisodes>>,
    /// One per split.
    pub(crate) tokens: Vec<TokenisedCorpus>,
    /// The training corpus with artifacts stripped, and with artifacts inserted, if training uses them.
    pub(crate) stripped: Option<TokenisedCorpus>,
    pub(crate) inserted: Option<TokenisedCorpus>,
    pub(crate) unlabelled: Option<TokenisedCorpus>,
}

impl<'a> TokenisedData<'a> {
    pub(crate) fn new(
        config: &Config,
        inputs: &'a Inputs,
        episodes: Option<Arc<EvaluationEpisodes>>,
        mut reader: EmbeddingReader,
        seed: u64,
    ) -> Result<Self> {
        let (augment, train) = (config.train.augment, &inputs.splits[TRAIN].corpus);
        let needs_stripped = config.needs_stripped_copies() || augment.strip > 0.0;
        let stripped = needs_stripped.then(|| inputs.stripper.strip_corpus(train));
        let inserted =
            (augment.insert > 0.0).then(|| inputs.stripper.insert_artifacts(train, seed));
        let inserted = inserted.transpose()?;
        let derived = stripped.iter().chain(&inserted).chain(&inputs.unlabelled);
        let corpora = (inputs.splits.iter().map(|split| &*split.corpus)).chain(derived);
        let corpora = Vec::from_iter(corpora.map(|corpus| &corpus.conversations[..]));
        let (source, mut tokens) =
            tokenise_corpora(&corpora, &mut reader, config.to_sequence_options())?;
        Ok(Self {
            inputs,
            source,
            episodes,
            unlabelled: tokens.pop_if(|_| inputs.unlabelled.is_some()),
            inserted: tokens.pop_if(|_| inserted.is_some()),
            stripped: tokens.pop_if(|_| stripped.is_some()),
            tokens,
        })
    }
}
