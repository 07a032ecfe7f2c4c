//! Loads, checks and hashes a config's inputs, and caches the results for other configs.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use erc_data::ResourceStore;
use erc_infer::embeddings::EmbeddingFiles;
use erc_io::fetch::NotDownloaded;
use erc_models::UtteranceConfig::{self, Compm, Frozen, Pretrained};
use erc_runs::InputHashes;

use super::episodes::{EvaluationEpisodes, SplitSampler};
use super::held_out::check_embeddings;
use super::inputs::{CorpusCache, Inputs, TRAIN, collect_inputs};
use super::label_weights::LabelWeights;
use super::memo::Memo;
use super::precomputed::load_turn_vectors;
use crate::config::{ArtifactsConfig, ClassWeights, Config, DataConfig, EpisodesConfig};

pub(crate) struct InputCache {
    store: ResourceStore,
    corpora: CorpusCache,
    embedding_hashes: Memo<EmbeddingFiles, String>,
    checked_encoders: Memo<(EmbeddingFiles, UtteranceConfig), ()>,
    /// The last of the key is whether the commonsense columns are read.
    checked_joins: Memo<(DataKey, UtteranceConfig, bool), ()>,
    /// Hashing a corpus takes tens of milliseconds, and a runner may see thousands of configs.
    corpus_hashes: Memo<DataKey, InputHashes>,
    /// Those that were drawn to check a run's inputs, which the run then reuses.
    latest_episodes: Memo<DataKey, Arc<EvaluationEpisodes>, 1>,
}

/// The settings that decide the corpora's hashes and the evaluation episodes.
#[derive(PartialEq)]
struct DataKey {
    data: DataConfig,
    artifacts: ArtifactsConfig,
    episodes: Option<EpisodesConfig>,
    needs_word_lists: bool,
}

impl From<&Config> for DataKey {
    fn from(config: &Config) -> Self {
        Self {
            data: config.data.clone(),
            artifacts: config.artifacts.clone(),
            episodes: config.is_episodic().then_some(config.episodes),
            needs_word_lists: config.needs_word_lists(),
        }
    }
}

impl InputCache {
    pub(crate) fn new(store: ResourceStore) -> Self {
        Self {
            store,
            corpora: Memo::new(),
            embedding_hashes: Memo::new(),
            checked_encoders: Memo::new(),
            checked_joins: Memo::new(),
            corpus_hashes: Memo::new(),
            latest_episodes: Memo::new(),
        }
    }

    pub(crate) fn get_store(&self) -> &ResourceStore {
        &self.store
    }

    pub(crate) fn load_inputs(&self, config: &Config, seed: u64) -> Result<Inputs> {
        Inputs::load(config, seed, &self.store, &self.corpora)
    }

    pub(crate) fn locate_embeddings(&self, config: &Config) -> Result<EmbeddingFiles> {
        EmbeddingFiles::locate(&config.model, &self.store)
    }

    /// `None` unless `config` is episodic.
    pub(crate) fn draw_evaluation_episodes(
        &self,
        config: &Config,
        inputs: &Inputs,
    ) -> Result<Option<Arc<EvaluationEpisodes>>> {
        let draw_episodes = || EvaluationEpisodes::draw(inputs, &config.episodes).map(Arc::new);
        let get_episodes = || (self.latest_episodes).get_or_compute(config.into(), draw_episodes);
        config.is_episodic().then(get_episodes).transpose()
    }

    pub(crate) fn hash_inputs(&self, config: &Config) -> Result<InputHashes> {
        check_embeddings(config)?;
        let steps = [Self::hash_corpora, Self::hash_model].into_iter();
        let hashes = collect_inputs(steps.map(|step| step(self, config)))?;
        if let ClassWeights::ByLabel(_) = config.train.class_weights {
            LabelWeights::new(
                &config.train,
                &self.load_inputs(config, 0)?.held_out.trained,
            )?;
        }
        Ok(hashes.into_iter().flatten().collect())
    }

    pub(crate) fn hash_user_corpora(&self, config: &Config) -> Result<InputHashes> {
        let paths = Vec::from_iter(
            config
                .data
                .list_specs()
                .into_iter()
                .filter_map(|spec| spec.path()),
        );
        if paths.is_empty() || paths.iter().any(|path| !path.exists()) {
            return Ok(InputHashes::new());
        }
        match self.hash_corpora(config) {
            Err(error) if error.is::<NotDownloaded>() => Ok(InputHashes::new()),
            result => result,
        }
    }

    /// Also checks that the corpora's labels agree, and that every episode can be drawn.
    pub(crate) fn hash_corpora(&self, config: &Config) -> Result<InputHashes> {
        let check_and_hash = |config: &Config| -> Result<InputHashes> {
            let inputs = self.load_inputs(config, 0)?;
            if config.is_episodic() {
                SplitSampler::new(&inputs, TRAIN, &config.episodes, 0)?;
            }
            self.draw_evaluation_episodes(config, &inputs)?;
            Ok(inputs.hashes)
        };
        self.corpus_hashes.get_or_compute(config.into(), || {
            for fold_config in config.list_fold_configs() {
                check_and_hash(&fold_config)?;
            }
            check_and_hash(config)
        })
    }

    /// Also checks that the encoder can use the pretrained model.
    fn hash_model(&self, config: &Config) -> Result<InputHashes> {
        let (files, encoder) = (self.locate_embeddings(config)?, &config.model.utterance);
        if config.model.is_precomputed() {
            let key = (
                config.into(),
                encoder.clone(),
                config.model.context.reads_commonsense(),
            );
            self.checked_joins.get_or_compute(key, || {
                load_turn_vectors(&config.model, &self.load_inputs(config, 0)?.loaded).map(drop)
            })?;
            return Ok([(
                "model.utterance.path".to_owned(),
                self.hash_embeddings(&files)?,
            )]
            .into());
        }
        let check_encoder = || match (files.open_pretrained()?, encoder) {
            (Some(model), Frozen(encoder)) => encoder.select_layers(&model).map(drop),
            (Some(model), Pretrained(encoder)) => encoder.check_against(&model),
            (Some(model), Compm(encoder)) => encoder.check_against(&model),
            _ => Ok(()),
        };
        let key = (files.clone(), encoder.clone());
        self.checked_encoders.get_or_compute(key, check_encoder)?;
        Ok([("model.embeddings".to_owned(), self.hash_embeddings(&files)?)].into())
    }

    pub(crate) fn hash_embeddings(&self, files: &EmbeddingFiles) -> Result<String> {
        self.embedding_hashes
            .get_or_compute(files.clone(), || files.compute_content_hash())
    }

    /// Where all runs store the vectors of the frozen encoder whose files have `files_hash`.
    pub(crate) fn locate_vector_cache(&self, files_hash: &str) -> PathBuf {
        let name: String = files_hash.split('+').map(|hash| &hash[..8]).collect();
        self.store.cache_directory().join("vectors").join(name)
    }
}
