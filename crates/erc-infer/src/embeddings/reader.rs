//! Texts → token ids, and the vectors or the model that those ids index.

use std::iter::repeat;
use std::path::PathBuf;

use anyhow::{Context, Result};
use erc_data::Conversation;
use erc_models::{
    Compute, EncoderSource, FrozenEncoder, PretrainedModel, Segments, TokenTable, UtteranceConfig,
};

use super::cache::EmbeddingCache;
use super::concepts::ConceptReader;
use super::files::EmbeddingFiles;
use super::memory_cache::{DEFAULT_CACHE_BYTES, MemoryCache};
use super::precomputed::TurnVectors;
use super::subwords::Tokenizer;
use super::text::TokenisedText;
use super::vectors::VectorReader;
use crate::config::ModelConfig;
use crate::sequence::SequenceOptions;

/// [`EmbeddingFiles`], opened for one kind of utterance encoder.
pub struct EmbeddingReader {
    kind: ReaderKind,
    /// Enough to amortise a call's fixed cost, and few enough for memory and for a progress bar.
    pub(crate) messages_per_chunk: usize,
    /// The recent output of a pretrained encoder, frozen or fine-tuned.
    pub(crate) memory_cache: MemoryCache,
    /// Whether the encoder is pretrained, and reads each turn alone.
    pub(crate) caches_turns: bool,
}

enum ReaderKind {
    Vectors(VectorReader),
    Concepts(Box<ConceptReader>),
    FineTuned(Tokenizer, PretrainedModel),
    Frozen(Tokenizer, Box<EmbeddingCache>),
    /// `None` until the file is joined with a run's corpora.
    Precomputed(Option<TurnVectors>),
}

impl EmbeddingReader {
    /// A frozen encoder stores its vectors in `cache_directory`, if there is one.
    pub fn open(
        files: &EmbeddingFiles,
        config: &ModelConfig,
        compute: Compute,
        cache_directory: Option<PathBuf>,
    ) -> Result<Self> {
        let kind = match files {
            EmbeddingFiles::Precomputed(_) => ReaderKind::Precomputed(None),
            EmbeddingFiles::Vectors(files) => ReaderKind::Vectors(VectorReader::open(files)?),
            EmbeddingFiles::Concepts(files) => {
                let reader = ConceptReader::open(files, &config.knowledge.language)?;
                ReaderKind::Concepts(Box::new(reader))
            }
            EmbeddingFiles::Pretrained(paths) => {
                let model = files.open_pretrained()?.expect("the files are a model's");
                let open_tokenizer = || Tokenizer::open_for_model(&paths.tokenizer, &model);
                if let UtteranceConfig::Frozen(frozen) = &config.utterance {
                    // A multilingual tokenizer takes as long to load as the layers.
                    let (tokenizer, encoder) = std::thread::scope(|scope| {
                        let tokenizer = scope.spawn(open_tokenizer);
                        let encoder = FrozenEncoder::new(frozen, model.clone(), compute)
                            .map(|encoder| encoder.with_causal_windows(config.causal));
                        (tokenizer.join().expect("loading does not panic"), encoder)
                    });
                    let (tokenizer, cache) =
                        (tokenizer?, EmbeddingCache::new(encoder?, cache_directory));
                    ReaderKind::Frozen(tokenizer, Box::new(cache))
                } else {
                    ReaderKind::FineTuned(open_tokenizer()?, model)
                }
            }
        };
        let messages_per_chunk = match &kind {
            ReaderKind::Vectors(reader) => reader.messages_per_chunk(),
            ReaderKind::Concepts(reader) => reader.vectors.messages_per_chunk(),
            _ if compute.is_gpu() => 16_384,
            _ => 2048,
        };
        let caches_turns = match &config.utterance {
            UtteranceConfig::Frozen(config) => config.window.is_none(),
            UtteranceConfig::Pretrained(config) => config.window.is_none(),
            _ => false,
        };
        Ok(Self {
            kind,
            messages_per_chunk,
            memory_cache: MemoryCache::new(DEFAULT_CACHE_BYTES),
            caches_turns,
        })
    }

    /// Gives the reader of a `precomputed` model its vectors.
    pub fn set_turn_vectors(&mut self, vectors: TurnVectors) {
        self.kind = ReaderKind::Precomputed(Some(vectors));
    }

    /// Keeps all word vectors in memory, if it reads any.
    pub(crate) fn load_word_vectors(&mut self) -> Result<()> {
        match &mut self.kind {
            ReaderKind::Vectors(reader) => reader.load_word_vectors(),
            ReaderKind::Concepts(reader) => reader.vectors.load_word_vectors(),
            ReaderKind::FineTuned(..) | ReaderKind::Frozen(..) | ReaderKind::Precomputed(_) => {
                Ok(())
            }
        }
    }

    /// The cache of a fine-tuned encoder that reads each turn alone.
    pub(crate) fn get_utterance_cache(&mut self) -> Option<&mut MemoryCache> {
        let is_fine_tuned = matches!(self.kind, ReaderKind::FineTuned(..));
        (is_fine_tuned && self.caches_turns).then_some(&mut self.memory_cache)
    }

    /// The tokens of each turn of `corpora`, after padding or truncation, and the table that they
    /// index. A fine-tuned encoder has no table.
    pub(crate) fn tokenise_turns<'a>(
        &mut self,
        corpora: &[&'a [Conversation]],
        options: SequenceOptions,
    ) -> Result<(EncoderSource, Option<TokenTable>, Vec<TokenisedText>)> {
        let count_turns = |conversation| options.count_turns(conversation);
        let pad_texts = |conversation: &'a Conversation| {
            let texts = (conversation.turns.iter()).map(|turn| options.format_text(turn));
            let padded = texts.chain(repeat("".into()));
            padded.take(count_turns(conversation))
        };
        let texts = Vec::from_iter(corpora.iter().copied().flatten().flat_map(pad_texts));
        let texts: &[&str] = &Vec::from_iter(texts.iter().map(AsRef::as_ref));
        let (table, texts) = match &mut self.kind {
            ReaderKind::Precomputed(vectors) => {
                let vectors = vectors
                    .as_ref()
                    .context("the precomputed vectors are not loaded")?;
                let texts = vectors.look_up_turns(corpora, options)?;
                return Ok((vectors.source.clone(), Some(vectors.table.clone()), texts));
            }
            ReaderKind::Vectors(reader) => reader.tokenise_texts(texts)?,
            ReaderKind::Concepts(reader) => reader.tokenise_texts(texts)?,
            ReaderKind::Frozen(tokenizer, cache) => {
                let texts = tokenizer.encode_texts(texts)?;
                let segments = (corpora.iter())
                    .map(|corpus| Segments::from_iter(corpus.iter().map(count_turns)));
                cache.embed_texts(texts, &Vec::from_iter(segments), &mut self.memory_cache)?
            }
            ReaderKind::FineTuned(tokenizer, model) => {
                let source = EncoderSource::Pretrained(model.clone());
                return Ok((source, None, tokenizer.encode_texts(texts)?));
            }
        };
        let width = table.width();
        Ok((EncoderSource::Table { width }, Some(table), texts))
    }
}
