//! One run from start to end.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use erc_data::{Corpus, LoadOptions, ResourceStore, RoleProfile, Split};
use erc_infer::Labeller;
use erc_infer::embeddings::EmbeddingReader;
use erc_infer::model_directory::{ModelCard, SavedModel};
use erc_io::write::Destination;
use erc_models::{Compute, Dimensions, Precision};
use erc_runs::{
    ConfigDescription, InputHashes, InvalidSetting, Outcome, Progress, RunContext, Trainer,
};

use crate::config::{ArtifactsConfig, Config, CorpusView};
use crate::cross_validation::cross_validate;
use crate::data::{InputCache, Stripper, TRAIN, TokenisedData, load_turn_vectors};
use crate::evaluate::{
    OutsidePredictions, evaluate_labeller, evaluate_model, evaluate_splits, hash_prediction_files,
};
use crate::export::{select_split, write_episode_lines};
use crate::fit::{SCORING_VERSION, TrainedModel, find_narrowest_precision};
use crate::workload;

/// Executes [`Config`]s, with corpora and vectors from a [`ResourceStore`].
pub struct Runner {
    cache: InputCache,
}

/// What a run's model directory is for.
#[derive(Clone, Copy, PartialEq)]
enum RunKind {
    /// It cites its embeddings by hash, and is scored as the config says.
    Experiment,
    /// It holds a copy of its embeddings, and is scored as a [`Labeller`] uses it.
    Standalone,
    /// It cites its embeddings by hash, and is scored as a [`Labeller`] uses it.
    Fold,
}

impl Runner {
    /// A runner with empty caches.
    pub fn new(store: ResourceStore) -> Self {
        let cache = InputCache::new(store);
        Self { cache }
    }

    /// About how many bytes of GPU memory a run needs.
    pub fn estimate_gpu_memory(&self, config: &Config) -> Result<usize> {
        let pretrained = self.read_pretrained_dimensions(config)?;
        Ok(workload::estimate_gpu_memory(config, pretrained))
    }

    /// Whether a run on all cores is likely to take longer than starting a GPU does.
    pub fn benefits_from_gpu(&self, config: &Config) -> Result<bool> {
        if config.predictions.is_some() {
            return Ok(false);
        }
        let inputs = self.cache.load_inputs(config, 0)?;
        let pretrained = self.read_pretrained_dimensions(config)?;
        let seconds = workload::estimate_run_seconds(config, &inputs, pretrained)
            * config.data.folds.unwrap_or(1) as f64;
        let is_cpu_only = config.train.precision == Precision::Int8;
        Ok(!is_cpu_only && erc_infer::cost::exceeds_gpu_startup(seconds))
    }

    /// Loads `view` as a run loads a test set, with the default `[artifacts]`.
    pub fn load_test_corpus(&self, view: &CorpusView, options: &LoadOptions) -> Result<Corpus> {
        let options = LoadOptions {
            typography: view.typography,
            ..options.clone()
        };
        let corpus = (self.cache.get_store()).load_with(&view.spec, Split::Test, &options)?;
        Ok(match view.stripped {
            true => Stripper::new(&ArtifactsConfig::default())?.strip_corpus(&corpus),
            false => corpus,
        })
    }

    /// The files that the corpora of `config` may be read from, which an output must not overwrite.
    pub fn list_corpus_files(&self, config: &Config) -> Vec<PathBuf> {
        let specs = config.data.list_specs().into_iter();
        specs
            .flat_map(|spec| self.cache.get_store().list_files(spec))
            .collect()
    }

    /// Loads one split of the run with `seed`. `role` is `train`, `dev`, `test-1`, `test-2`, …,
    /// or with `data.folds` one such as `fold-2-train`.
    pub fn load_run_split(&self, config: &Config, seed: u64, role: &str) -> Result<Corpus> {
        let (config, role) = config.to_protocol().select_fold_of_role(role)?;
        select_split(&self.cache.load_inputs(&config, seed)?, role)
    }

    /// Writes the validation and test episodes of `config` as JSON Lines.
    pub fn write_episodes(&self, config: &Config, destination: &Destination) -> Result<()> {
        let config = config.to_protocol();
        let inputs = self.cache.load_inputs(&config, 0)?;
        let episodes = self
            .cache
            .draw_evaluation_episodes(&config, &inputs)?
            .context(
                "it has no episodes, as its head is not `prototypes` or it has `data.folds`; \
                 select another variant with --only, or use `erc export`",
            )?;
        destination.write(|output| write_episode_lines(&inputs, &episodes, output))
    }

    /// Joins the outside predictions of `config` to its turns, and passes them to `use_predictions`.
    fn with_outside_predictions<T>(
        &self,
        config: &Config,
        seed: u64,
        use_predictions: impl FnOnce(OutsidePredictions<'_>) -> Result<T>,
    ) -> Result<T> {
        let protocol = config.to_protocol();
        let inputs = self.cache.load_inputs(&protocol, seed)?;
        let episodes = self.cache.draw_evaluation_episodes(&protocol, &inputs)?;
        use_predictions(OutsidePredictions::read(
            config,
            seed,
            &inputs,
            episodes.as_deref(),
        )?)
    }

    fn read_pretrained_dimensions(&self, config: &Config) -> Result<Option<Dimensions>> {
        if config.predictions.is_some() {
            return Ok(None);
        }
        let pretrained = self.cache.locate_embeddings(config)?.open_pretrained()?;
        Ok(pretrained.map(|model| model.get_dimensions()))
    }

    /// One run that writes a model directory that needs no other file, on any machine.
    ///
    /// Its scores and predictions are those of the saved model as a [`Labeller`] uses it: each turn
    /// is labelled once, in `fp32` unless `int8` is requested, and prototypes are those of the whole training set.
    pub fn train_standalone_model(
        &self,
        config: &Config,
        context: &RunContext,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        config.model.check_reads_text()?;
        ensure!(
            config.predictions.is_none(),
            "a variant with `predictions` has no model to train; score it with `erc sweep`, or \
             select another variant with --only"
        );
        config.check_standalone()?;
        self.run_pipeline(config, context, RunKind::Standalone, on_epoch)
    }

    fn run_pipeline(
        &self,
        config: &Config,
        context: &RunContext,
        kind: RunKind,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        let (cache, seed, directory) = (&self.cache, context.seed, &context.output_directory);
        let architecture = config.model.to_architecture();
        let mut files = cache.locate_embeddings(config)?;
        let mut compute =
            (config.model).open_compute(context.gpu_index, config.train.precision, &files)?;
        let mut warnings = architecture.verify_attention(&mut compute);
        let inputs = cache.load_inputs(config, seed)?;
        let hub_commit = files.get_hub_commit().map(str::to_owned);
        let mut files_hash = cache.hash_embeddings(&files)?;
        let mut vector_cache = Some(cache.locate_vector_cache(&files_hash));

        let mut trained = None;
        if config.has_training_loop() {
            warnings.extend(compute.verify_graphs());
            let mut reader =
                EmbeddingReader::open(&files, &config.model, compute, vector_cache.clone())?;
            if let Some(vectors) = load_turn_vectors(&config.model, &inputs.loaded)? {
                reader.set_turn_vectors(vectors);
            }
            let episodes = cache.draw_evaluation_episodes(config, &inputs)?;
            let data = TokenisedData::new(config, &inputs, episodes, reader, seed)?;
            trained = Some(TrainedModel::train(
                config, data, context, compute, on_epoch,
            )?);
        }

        let model = trained.as_ref().map(|trained| &trained.model);
        let mut precision = find_narrowest_precision(config, compute, model);
        if kind == RunKind::Standalone {
            files = files.copy_into(directory, config.model.is_fully_fine_tuned())?;
            (files_hash, vector_cache) = (files.compute_content_hash()?, None);
            if config.train.precision != Precision::Int8 {
                precision = Precision::Fp32;
            }
        }
        let mut card = ModelCard::new(
            &config.model,
            &inputs.held_out.trained,
            config.data.to_load_options(config.data.train.get_primary()),
            config.to_sequence_options(),
            precision,
            files_hash,
        );
        card.roles = Some(RoleProfile::from_corpus(&inputs.splits[TRAIN].corpus));
        // A sweep on a named corpus would store the same long list with every run.
        if kind == RunKind::Standalone || config.data.train.has_path() {
            card.trained_conversations = inputs.hash_trained_conversations();
        }
        let saved = SavedModel::new(card, model);
        saved.write(directory)?;

        let mut outcome = match trained {
            Some(trained) if kind == RunKind::Experiment => {
                let evaluate = |index| evaluate_model(&trained.model, &trained.data, index);
                Outcome {
                    notes: trained.notes,
                    ..evaluate_splits(&inputs, precision, trained.training, directory, evaluate)?
                }
            }
            trained => {
                // This frees the model before the labeller builds its own.
                let training = trained.map(|trained| trained.training);
                if kind == RunKind::Standalone {
                    compute = Compute::open(context.gpu_index, precision)?;
                    warnings.extend(architecture.verify_attention(&mut compute));
                }
                let mut labeller = Labeller::from_saved(saved, &files, compute, vector_cache)?;
                if let Some(vectors) = load_turn_vectors(&config.model, &inputs.loaded)? {
                    labeller.set_turn_vectors(vectors);
                }
                // A labeller adds and removes the padding itself.
                let mut unpadded = config.clone();
                let inputs = match unpadded.data.pad_turns.take() {
                    Some(_) => cache.load_inputs(&unpadded, seed)?,
                    None => inputs,
                };
                evaluate_labeller(labeller, &inputs, precision, training, directory)?
            }
        };
        outcome.notes.extend(warnings);
        outcome.hub_commit = hub_commit;
        Ok(outcome)
    }
}

impl Trainer for Runner {
    type Config = Config;

    fn scoring_version(&self) -> u32 {
        SCORING_VERSION
    }

    fn validate_config(&self, config: &Config) -> Result<(), InvalidSetting> {
        (config.check()).map_err(|error| InvalidSetting::new(error.key, error.message))
    }

    fn resolve_paths(&self, config: &mut Config, get_base_directory: &dyn Fn(&str) -> PathBuf) {
        config.resolve_paths(get_base_directory);
    }

    fn remove_test_sets(&self, config: &mut Config) {
        config.data.remove_test_sets();
    }

    fn pin_precision(&self, config: &mut Config) {
        if config.train.precision == Precision::Auto {
            config.train.precision = Precision::Fp32;
        }
    }

    fn describe_config(&self, config: &Config) -> ConfigDescription {
        match config.predictions {
            Some(_) => config.describe_outside(),
            None => config.describe(),
        }
    }

    fn hash_inputs(&self, config: &Config) -> Result<InputHashes> {
        match config.predictions {
            Some(_) => self.cache.hash_corpora(&config.to_protocol()),
            None => self.cache.hash_inputs(config),
        }
    }

    fn hash_user_corpora(&self, config: &Config) -> Result<InputHashes> {
        match config.predictions {
            Some(_) => self.cache.hash_user_corpora(&config.to_protocol()),
            None => self.cache.hash_user_corpora(config),
        }
    }

    fn depends_on_seed(&self, config: &Config) -> bool {
        config.predictions.is_none() || config.has_file_per_seed()
    }

    fn check_seed_files(&self, config: &Config, seed: u64) -> Result<()> {
        match config.predictions {
            Some(_) => self.with_outside_predictions(config, seed, |_| Ok(())),
            None => Ok(()),
        }
    }

    fn hash_seed_files(&self, config: &Config, seed: u64) -> Result<InputHashes> {
        hash_prediction_files(config, seed)
    }

    fn execute_run(
        &self,
        config: &Config,
        context: &RunContext,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        if config.predictions.is_some() {
            return self.with_outside_predictions(config, context.seed, |predictions| {
                predictions.evaluate(&context.output_directory)
            });
        }
        if config.data.folds.is_some() {
            return cross_validate(
                &self.cache,
                config,
                context,
                on_epoch,
                |config, context, on_epoch| {
                    self.run_pipeline(config, context, RunKind::Fold, on_epoch)
                },
            );
        }
        self.run_pipeline(config, context, RunKind::Experiment, on_epoch)
    }
}
