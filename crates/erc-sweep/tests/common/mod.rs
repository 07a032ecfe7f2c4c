//! A mock trainer that encodes its settings in its utterance count, and a directory to run it in.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use anyhow::{Context, Result, bail};
use erc_metrics::{ConfusionMatrix, Scores};
use erc_runs::{
    ConfigDescription, Epoch, Evaluation, InputHashes, InvalidSetting, MemoryKind, Outcome,
    Progress, RunContext, Trainer, Training,
};
use erc_sweep::{Experiment, Overrides};
use serde::{Deserialize, Serialize};
use serde_json::json;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Config {
    data: Data,
    #[serde(default)]
    model: Model,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Data {
    train: PathBuf,
    dev: Option<String>,
    #[serde(default)]
    test: Vec<String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Model {
    size: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    rate: Option<f64>,
    encoder: Option<Encoder>,
    head: Head,
    fault: Option<Fault>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Head {
    Linear { width: usize },
    Nearest { width: usize },
}

impl Default for Head {
    fn default() -> Self {
        Self::Linear { width: 1 }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
enum Encoder {
    Cnn {
        filters: usize,
        #[serde(default)]
        widths: Vec<usize>,
        inner: Option<Box<Encoder>>,
    },
    Average {},
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Fault {
    Error,
    Panic,
    Signal,
    NotANumber,
    Inconsistent,
    /// Waits until the file `go` exists beside the corpus.
    Hang,
    /// These three affect only the first attempt, or every attempt if the size is 0.
    GpuMemory,
    HostMemory,
    Killed,
}

/// The field is its scoring version.
pub struct MockTrainer(pub u32);

impl Trainer for MockTrainer {
    type Config = Config;

    fn scoring_version(&self) -> u32 {
        self.0
    }

    fn validate_config(&self, config: &Config) -> Result<(), InvalidSetting> {
        match config.model.size {
            ..100 => Ok(()),
            _ if matches!(config.model.fault, Some(Fault::Hang)) => Ok(()),
            _ => Err(InvalidSetting::new("model.size", "must be under 100")),
        }
    }

    fn resolve_paths(&self, config: &mut Config, get_directory: &dyn Fn(&str) -> PathBuf) {
        config.data.train = get_directory("data.train").join(&config.data.train);
        for test in &mut config.data.test {
            *test = get_directory("data.test").join(&test).display().to_string();
        }
    }

    fn remove_test_sets(&self, config: &mut Config) {
        config.data.test.clear();
    }

    fn describe_config(&self, config: &Config) -> ConfigDescription {
        let train = config.data.train.file_name().unwrap_or_default().to_str();
        ConfigDescription {
            config: json!({ "train": train, "model": config.model }),
            identity: json!(config.model),
            test_sets: config.data.test.clone(),
            post_training_keys: &["data.test"],
        }
    }

    fn hash_inputs(&self, config: &Config) -> Result<InputHashes> {
        let contents = fs::read_to_string(&config.data.train).context("no corpus")?;
        let mut hashes = InputHashes::from([("data.train".to_owned(), contents)]);
        for (number, test) in (1..).zip(&config.data.test) {
            let name = test.rsplit('/').next().unwrap();
            hashes.insert(format!("data.test-{number}"), name.to_owned());
        }
        Ok(hashes)
    }

    fn execute_run(
        &self,
        config: &Config,
        context: &RunContext,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        assert_eq!(fs::read_dir(&context.output_directory)?.count(), 0);
        let threads = context.thread_count;
        assert_eq!(env::var("OMP_NUM_THREADS")?, threads.to_string());

        let output = &context.output_directory;
        fs::write(output.join("weights"), format!("{:?}", context.gpu_index))?;
        let mut notes = vec!["fear is rare".to_owned()];
        if let Some(reusable) = &context.reusable_run
            && fs::copy(reusable.directory.join("weights"), output.join("reused")).is_ok()
        {
            assert_eq!(reusable.training.best_epoch, 1);
            notes.push(reusable.id.clone());
        }
        let is_resumed = context.checkpoint_path.exists();
        fs::write(&context.checkpoint_path, "")?;
        let marker = config.model.size as u64 * 10 + context.seed;
        let gpus = env::var("CUDA_VISIBLE_DEVICES")?;
        let get_sibling_path = |name| config.data.train.with_file_name(name);
        let attempt = format!("{marker} gpus={gpus} threads={threads} resumed={is_resumed}\n");
        let mut options = fs::File::options();
        let mut log = (options.create(true).append(true)).open(get_sibling_path("attempts"))?;
        log.write_all(attempt.as_bytes())?;
        print!("stray output without a newline");
        on_epoch(Progress {
            epoch: 1,
            last_epoch: 1,
            best_dev_score: 0.5,
        });

        let mut confusion = ConfusionMatrix::new(2);
        confusion.add(0, 0);
        let scores = Scores::new(&confusion, &[]);
        let (mut seconds, corpus) = (0.1, config.data.train.display());
        match config.model.fault {
            // Message text must not count as an allocation failure.
            Some(Fault::Error) => bail!("the loss diverged on {corpus}, not out of memory"),
            Some(Fault::Panic) => panic!("shapes differ"),
            Some(Fault::Signal) => process::abort(),
            Some(Fault::NotANumber) => seconds = f64::NAN,
            Some(Fault::Inconsistent) => confusion = ConfusionMatrix::new(3),
            Some(Fault::Hang) => wait_until(|| get_sibling_path("go").exists()),
            Some(_) if is_resumed && config.model.size > 0 => {}
            Some(Fault::GpuMemory) => {
                eprintln!("tried to allocate 2.00 GiB");
                process::exit(MemoryKind::Gpu.exit_code().into())
            }
            Some(Fault::HostMemory) => bail!(io::Error::from(io::ErrorKind::OutOfMemory)),
            Some(Fault::Killed) => signal_hook::low_level::raise(signal_hook::consts::SIGKILL)?,
            None => {}
        }
        let dev = Evaluation {
            topics: Default::default(),
            conversations: Default::default(),
            scores,
            episodes: None,
            confusion,
            utterance_count: marker,
            seconds,
        };
        Ok(Outcome {
            hub_commit: None,
            precision: "fp32".into(),
            labels: vec!["joy".into(), "neutral".into()],
            background: Vec::new(),
            outside: None,
            training: Training {
                best_epoch: 1,
                curve: vec![Epoch {
                    loss: 1.0,
                    dev_score: 0.5,
                }],
                ..Training::default()
            },
            tests: vec![dev.clone(); config.data.test.len()],
            dev,
            notes,
        })
    }
}

#[track_caller]
pub fn assert_contains(text: &str, fragments: &[&str]) {
    for fragment in fragments {
        assert!(text.contains(fragment), "expected `{fragment}` in: {text}");
    }
}

#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(200);
    while !condition() {
        assert!(Instant::now() < deadline, "wait_until timed out");
        thread::sleep(Duration::from_millis(50));
    }
}

/// A temporary directory with the corpus `corpus.txt`.
pub struct Fixture(tempfile::TempDir);

impl Fixture {
    pub fn new() -> Self {
        // A name that a shell or Slurm would misinterpret if it were not quoted.
        let fixture = Self(tempfile::TempDir::with_prefix("it's $HOME; %j ").unwrap());
        fixture.write("corpus.txt", "first");
        fixture
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        erc_io::write_atomically(&self.path(name), text.as_bytes()).unwrap();
    }

    /// Loads `text` as the file `study.toml`.
    pub fn load(&self, text: &str, only: &[&str], set: &[&str]) -> Result<Experiment> {
        self.write("study.toml", text);
        let to_strings = |items: &[&str]| items.iter().map(ToString::to_string).collect();
        let overrides = Overrides {
            only: to_strings(only),
            set: to_strings(set),
            ..Overrides::default()
        };
        Experiment::load(&self.path("study.toml"), &overrides, &MockTrainer(1))
    }
}
