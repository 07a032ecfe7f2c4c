//! The `[model]` table.

use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use erc_models::settings::check_that;
use erc_models::{
    Architecture, AttentionAxis, ContextConfig, HeadConfig, InvalidSetting, UtteranceConfig,
};
use serde::{Deserialize, Serialize};

/// The `[model]` table: token vectors, and the fields of an [`Architecture`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ModelConfig {
    /// The source of token vectors.
    pub embeddings: Embeddings,
    /// KET's concept graph and affect lexicon.
    pub knowledge: KnowledgeConfig,
    /// Encodes each utterance.
    pub utterance: UtteranceConfig,
    /// Encodes the sequence of turns.
    pub context: ContextConfig,
    /// Scores the labels.
    pub head: HeadConfig,
    /// Whether a CRF scores whole label sequences.
    pub crf: bool,
    /// Whether no part of the model reads a later turn.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub causal: bool,
}

impl Default for ModelConfig {
    fn default() -> Self {
        let architecture = Architecture::default();
        Self {
            embeddings: Embeddings::Hub("sentence-transformers/all-MiniLM-L6-v2".to_owned()),
            knowledge: KnowledgeConfig::default(),
            utterance: architecture.utterance,
            context: architecture.context,
            head: architecture.head,
            crf: architecture.crf,
            causal: architecture.causal,
        }
    }
}

impl ModelConfig {
    /// Whether a pretrained encoder is trained, in full or through adapters.
    pub fn is_fine_tuned(&self) -> bool {
        matches!(
            self.utterance,
            UtteranceConfig::Pretrained(_) | UtteranceConfig::Compm(_)
        )
    }

    /// Whether a pretrained encoder's own weights are trained, and not adapters of them.
    pub fn is_fully_fine_tuned(&self) -> bool {
        match &self.utterance {
            UtteranceConfig::Pretrained(config) => config.lora.is_none(),
            UtteranceConfig::Compm(config) => config.lora.is_none(),
            _ => false,
        }
    }

    /// Whether the embeddings' layers are used, and not just their token table.
    pub fn is_pretrained(&self) -> bool {
        self.is_fine_tuned() || matches!(self.utterance, UtteranceConfig::Frozen(_))
    }

    /// Whether each turn's vector is read from a file, and not computed from its text.
    pub fn is_precomputed(&self) -> bool {
        matches!(self.utterance, UtteranceConfig::Precomputed(_))
    }

    /// Fails if the model could not label new messages.
    pub fn check_reads_text(&self) -> Result<()> {
        ensure!(
            !self.is_precomputed(),
            "a model with `model.utterance.kind = \"precomputed\"` cannot label new messages, since it has \
             no encoder: score it with `erc sweep`, or choose another kind"
        );
        Ok(())
    }

    /// Whether a turn's vector depends on other turns of its conversation.
    pub fn reads_across_turns(&self) -> bool {
        let has_window = match &self.utterance {
            UtteranceConfig::Pretrained(config) => config.window.is_some(),
            UtteranceConfig::Frozen(config) => config.window.is_some(),
            UtteranceConfig::Transformer(config) => config.across == AttentionAxis::Turns,
            UtteranceConfig::Compm(_) => true,
            _ => self.uses_knowledge(),
        };
        has_window || self.context != ContextConfig::None {}
    }

    /// Whether a turn's label depends on other turns of its conversation.
    fn reads_context(&self) -> bool {
        let has_neighbours =
            matches!(self.head, HeadConfig::Logistic(head) if head.neighbours > 0.0);
        self.reads_across_turns() || self.crf || has_neighbours
    }

    /// Whether the `knowledge` table applies.
    pub fn uses_knowledge(&self) -> bool {
        matches!(self.utterance, UtteranceConfig::Ket(_))
    }

    /// Finds the first setting that no model can be built from. Its key starts with `model.`.
    pub fn check(&self) -> Result<(), InvalidSetting> {
        self.to_architecture()
            .check()
            .map_err(|error| InvalidSetting {
                key: format!("model.{}", error.key),
                ..error
            })?;
        check_that(
            !self.causal || self.reads_context(),
            "model.causal",
            "has no effect, since this model reads each turn alone: remove it, or add a context encoder, a CRF or a `window`",
        )
    }

    /// Every file path, with its dotted key.
    pub fn paths_mut(&mut self) -> impl Iterator<Item = (&'static str, &mut PathBuf)> {
        let embeddings = match &mut self.embeddings {
            Embeddings::Path(path) => Some(path),
            _ => None,
        };
        let vectors = match &mut self.utterance {
            UtteranceConfig::Precomputed(config) => Some(&mut config.path),
            _ => None,
        };
        let paths = [
            ("model.utterance.path", vectors),
            ("model.embeddings", embeddings),
            ("model.knowledge.graph", self.knowledge.graph.as_mut()),
            ("model.knowledge.affect", self.knowledge.affect.as_mut()),
        ];
        paths
            .into_iter()
            .filter_map(|(key, path)| Some((key, path?)))
    }

    /// A copy with each path reduced to its file name, for records and model directories.
    pub fn to_portable(&self) -> Self {
        let mut model = self.clone();
        for (_, path) in model.paths_mut() {
            *path = path.file_name().unwrap_or_default().into();
        }
        model
    }

    /// The settings that erc-models reads.
    pub fn to_architecture(&self) -> Architecture {
        let model = self.clone();
        Architecture {
            utterance: model.utterance,
            context: model.context,
            head: model.head,
            crf: model.crf,
            causal: model.causal,
        }
    }
}

/// KET's concept graph and affect lexicon.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct KnowledgeConfig {
    /// ConceptNet's assertions file, or a file of triples. By default, 100,000 English triples.
    pub graph: Option<PathBuf>,
    /// The language whose assertions are kept.
    pub language: String,
    /// A lexicon of valence and arousal, such as NRC-VAD.
    pub affect: Option<PathBuf>,
}

impl Default for KnowledgeConfig {
    fn default() -> Self {
        Self {
            graph: None,
            language: "en".to_owned(),
            affect: None,
        }
    }
}

/// A source of frozen token vectors.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub enum Embeddings {
    /// `hf:OWNER/MODEL`, with an optional `@REVISION`: a model on the Hugging Face hub.
    Hub(String),
    /// `erc:emotions`: a multilingual hub model with the built-in adapter.
    Emotions,
    /// `fasttext:LANGUAGE`: fastText's published word vectors.
    FastText(String),
    /// A `.vec`, `.vec.gz` or `.vec.zip` file, or a directory that holds a hub model's files.
    Path(PathBuf),
}

impl From<String> for Embeddings {
    fn from(text: String) -> Self {
        match text.split_once(':') {
            Some(("hf", repository)) => Self::Hub(repository.to_owned()),
            Some(("erc", "emotions")) => Self::Emotions,
            Some(("fasttext", language)) => Self::FastText(language.to_owned()),
            _ => Self::Path(text.into()),
        }
    }
}

impl From<Embeddings> for String {
    fn from(embeddings: Embeddings) -> Self {
        embeddings.to_string()
    }
}

impl fmt::Display for Embeddings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub(repository) => write!(formatter, "hf:{repository}"),
            Self::Emotions => write!(formatter, "erc:emotions"),
            Self::FastText(language) => write!(formatter, "fasttext:{language}"),
            Self::Path(path) => path.display().fmt(formatter),
        }
    }
}
