//! The interface between a sweep and the code that interprets configurations.

use std::fmt;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::record::{InputHashes, Outcome, Training};

/// The dotted key of the table whose entries may name speakers. No error, label or record has them.
pub const PRIVATE_TABLE_KEY: &str = "data.roles";

/// Validates configurations and runs them.
pub trait Trainer {
    /// One variant's settings: an experiment file without its structural keys, such as `seeds`
    /// and `grid`. It must reject unknown keys, and round-trip through JSON.
    type Config: Serialize + DeserializeOwned;

    /// A number that increases whenever the same settings, inputs and seed would give other scores.
    fn scoring_version(&self) -> u32;

    /// Rejects values that have the right type but are invalid. Reads no file.
    fn validate_config(&self, config: &Self::Config) -> Result<(), InvalidSetting>;

    /// Makes relative paths absolute. For a dotted key such as `data.train`, `get_directory`
    /// returns the directory of the file that set it, or the working directory for `--set`.
    fn resolve_paths(&self, config: &mut Self::Config, get_directory: &dyn Fn(&str) -> PathBuf);

    /// Makes a validated configuration score only its validation data, and read no test set.
    fn remove_test_sets(&self, config: &mut Self::Config);

    /// Replaces a floating-point format that the hardware would select with one that every machine
    /// supports. The default suits a trainer that has no such setting.
    fn pin_precision(&self, _config: &mut Self::Config) {}

    /// Describes a configuration for records and tables. Reads no file. The caller takes the test
    /// sets' names before [`resolve_paths`](Self::resolve_paths), and the other fields after it.
    fn describe_config(&self, config: &Self::Config) -> ConfigDescription;

    /// Fetches and hashes every input, and checks that the run is feasible with them.
    fn hash_inputs(&self, config: &Self::Config) -> anyhow::Result<InputHashes>;

    /// Hashes the corpora of a configuration that reads a user's files. It is empty if there is no
    /// such file, or if a corpus is not on this machine.
    fn hash_user_corpora(&self, _config: &Self::Config) -> anyhow::Result<InputHashes> {
        Ok(InputHashes::new())
    }

    /// Whether the seed can change a run's scores. If not, only a variant's first seed is run.
    fn depends_on_seed(&self, _config: &Self::Config) -> bool {
        true
    }

    /// Checks that the run with `seed` is feasible with the files that only it may read.
    fn check_seed_files(&self, _config: &Self::Config, _seed: u64) -> anyhow::Result<()> {
        Ok(())
    }

    /// Hashes those of the files of [`check_seed_files`](Self::check_seed_files) that exist.
    fn hash_seed_files(&self, _config: &Self::Config, _seed: u64) -> anyhow::Result<InputHashes> {
        Ok(InputHashes::new())
    }

    /// Trains and tests a model. It is called once per process.
    fn execute_run(
        &self,
        config: &Self::Config,
        context: &RunContext,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> anyhow::Result<Outcome>;
}

/// A setting that failed validation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct InvalidSetting {
    /// The dotted key, such as `episodes.shots`.
    pub key: String,
    /// The problem and its remedy.
    pub message: String,
}

impl InvalidSetting {
    /// Creates the error for the dotted `key`.
    pub fn new(key: impl Into<String>, message: impl Into<String>) -> Self {
        let (key, message) = (key.into(), message.into());
        Self { key, message }
    }
}

/// A configuration in the forms that records, run ids and tables need.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigDescription {
    /// Every setting, defaults included, with paths reduced to file names.
    pub config: serde_json::Value,
    /// The settings that differ from their defaults, without the names of inputs.
    pub identity: serde_json::Value,
    /// The test sets as written in the experiment file, in the order of [`Outcome::tests`].
    pub test_sets: Vec<String>,
    /// The dotted keys and input roles that training never reads. Each includes the keys below it
    /// and its numbered roles, such as `data.test-2`.
    pub post_training_keys: &'static [&'static str],
}

/// The seed, hardware and paths of one run.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct RunContext {
    /// Determines the initial weights, the training episodes and dropout.
    pub seed: u64,
    /// The index of the GPU among the visible ones; `None` for the CPU.
    pub gpu_index: Option<usize>,
    /// The number of CPU threads that the run may use.
    pub thread_count: usize,
    /// An empty directory for the run's weights and predictions.
    pub output_directory: PathBuf,
    /// A file that outlives an interrupted attempt, and from which the next attempt resumes. The
    /// trainer may also write to this path with an extension.
    pub checkpoint_path: PathBuf,
    /// A run with an identical training, whose weights may be reused.
    pub reusable_run: Option<ReusableRun>,
    /// The directory for TensorBoard event files, which need not exist. With `None`, there are none.
    pub event_directory: Option<PathBuf>,
}

/// A finished run whose training is identical to the one that another run needs.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReusableRun {
    /// The run's id.
    pub id: String,
    /// The run's directory, which contains its weights unless the user has deleted them.
    pub directory: PathBuf,
    /// The run's training history.
    pub training: Training,
}

/// The state of a run after an epoch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Progress {
    /// The number of finished epochs.
    pub epoch: usize,
    /// The epoch at which training stops unless validation improves.
    pub last_epoch: usize,
    /// The best validation score so far.
    pub best_dev_score: f64,
}

impl fmt::Display for Progress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            formatter,
            "epoch {} of at least {}, best dev score {:.3}",
            self.epoch, self.last_epoch, self.best_dev_score
        )
    }
}
