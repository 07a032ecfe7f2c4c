//! One training run: its configuration, data, training loop and evaluation.
//!
//! A [`Runner`] is the [`erc_runs::Trainer`] that executes a [`Config`]. It writes a model
//! directory, which [`erc_infer::Labeller`] loads.
//!
//! ```
//! use erc_runs::{ModelDirectoryWriter, Trainer};
//! use erc_train::{Config, Runner};
//!
//! let directory = tempfile::tempdir()?;
//! std::fs::write(directory.path().join("words.vec"), "2 2\nthe 1 0\nyou 0 1\n")?;
//! let runner = Runner::new(erc_data::ResourceStore::new(directory.path()).offline(true));
//! let mut config: Config = serde_json::from_value(serde_json::json!({
//!     "data": { "train": "sample-en" },
//!     "model": { "embeddings": "words.vec", "head": { "kind": "linear" } },
//!     "train": { "max_steps": 2 },
//! }))?;
//! runner.resolve_paths(&mut config, &|_| directory.path().to_owned());
//!
//! let model_path = directory.path().join("model");
//! let writer = ModelDirectoryWriter::create(&model_path, false)?;
//! let context = writer.create_context(1, None, 1);
//! let outcome = runner.train_standalone_model(&config, &context, &mut |_| {})?;
//! writer.commit(&outcome)?;
//! assert_eq!(erc_infer::Labeller::load(model_path)?.labels(), outcome.labels);
//! # anyhow::Ok(())
//! ```

mod config;
mod cross_validation;
mod data;
mod evaluate;
mod export;
mod fit;
mod runner;
mod workload;

pub use config::{
    ArtifactsConfig, AugmentConfig, ClassWeights, Config, CorpusView, DataConfig, Decay,
    EpisodesConfig, LabelRule, TrainConfig, TrainingCorpora,
};
pub use export::write_turns;
pub use runner::Runner;
