//! A pretrained model's files, as the Hugging Face hub keeps them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use tch::Tensor;

use super::adapter::Adapter;
use super::interface::{Backbone, BackboneConfig, Dimensions};
use super::loader::Loader;
use super::weight_file::{WeightFile, WeightSource};
use super::{bert, distilbert, llama, modernbert, mpnet};
use crate::weights::Builder;

type ConfigParser = fn(&serde_json::Value) -> Result<Arc<dyn BackboneConfig>>;

/// Each family's values of `model_type`, and the parser of its `config.json`.
const FAMILIES: [(&[&str], ConfigParser); 5] = [
    (&["bert", "roberta", "xlm-roberta", "camembert"], |json| {
        Ok(Arc::new(bert::parse_config(json)?))
    }),
    (&["distilbert"], |json| {
        Ok(Arc::new(distilbert::parse_config(json)?))
    }),
    (&["mpnet"], |json| Ok(Arc::new(mpnet::parse_config(json)?))),
    (&["modernbert"], |json| {
        Ok(Arc::new(modernbert::parse_config(json)?))
    }),
    (&["llama"], |json| Ok(Arc::new(llama::parse_config(json)?))),
];

/// A pretrained encoder of any supported family.
#[derive(Clone)]
pub struct PretrainedModel {
    config: Arc<dyn BackboneConfig>,
    weights: WeightSource,
    adapters: Vec<Adapter>,
}

impl PretrainedModel {
    /// Opens a model's `config.json` and `model.safetensors`.
    pub fn open(config: &Path, weights: &Path) -> Result<Self> {
        Self::open_shards(config, &[weights.to_owned()])
    }

    /// As [`PretrainedModel::open`], for weights that are in one or more files.
    pub fn open_shards(config: &Path, shards: &[PathBuf]) -> Result<Self> {
        let mut model = Self::open_without_weights(config)?;
        model.weights = WeightSource::File(Arc::new(WeightFile::open(shards)?));
        Ok(model)
    }

    /// The model with `adapters` merged into its weights.
    pub fn with_adapters(self, adapters: Vec<Adapter>) -> Self {
        Self { adapters, ..self }
    }

    /// The layer whose output the last adapter was trained on, counted from 1.
    pub(crate) fn find_adapted_layer(&self) -> Option<usize> {
        self.adapters.last().map(Adapter::count_layers)
    }

    /// A model of zeros, into which fine-tuned weights can be restored.
    pub fn open_without_weights(config: &Path) -> Result<Self> {
        let parse = || {
            Self::new(
                serde_json::from_slice(&std::fs::read(config)?)?,
                WeightSource::Zeros,
            )
        };
        parse().with_context(|| format!("cannot use {}", config.display()))
    }

    /// A model of seeded random weights.
    pub(crate) fn create_random(config: serde_json::Value) -> Result<Self> {
        Self::new(config, WeightSource::Random)
    }

    fn new(json: serde_json::Value, weights: WeightSource) -> Result<Self> {
        let model_type = json["model_type"].as_str().unwrap_or_default();
        let Some((_, parse_config)) = FAMILIES
            .iter()
            .find(|(names, _)| names.contains(&model_type))
        else {
            bail!(
                "the architecture {} is not supported: use one of {}",
                json["model_type"],
                FAMILIES.map(|(names, _)| names).concat().join(", ")
            );
        };
        ensure!(
            json["quantization_config"].is_null(),
            "it has a `quantization_config`: use a model that is not quantised"
        );
        Ok(Self {
            config: parse_config(&json)?,
            weights,
            adapters: Vec::new(),
        })
    }

    /// Its sizes.
    pub fn get_dimensions(&self) -> Dimensions {
        self.config.get_dimensions()
    }

    pub(crate) fn load_backbone(
        &self,
        builder: &mut Builder,
        layer_count: usize,
    ) -> Result<Box<dyn Backbone>> {
        let loader = &mut Loader {
            weights: &self.weights,
            adapters: &self.adapters,
            builder,
        };
        self.config.load(loader, layer_count)
    }

    /// `[tokens, width]`, or without `tokens` the whole table, which is most of a multilingual model.
    pub(crate) fn read_word_embeddings(&self, tokens: Option<&[usize]>) -> Result<Tensor> {
        let dimensions = self.get_dimensions();
        let shape = [dimensions.vocabulary_size, dimensions.width];
        self.weights
            .read_rows(dimensions.word_embeddings_name, &shape, tokens)
    }
}
