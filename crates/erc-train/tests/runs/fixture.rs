//! A directory with a toy corpus and toy vectors, in which tests train.

use std::fmt::Write;
use std::fs;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use erc_data::ResourceStore;
use erc_runs::{Outcome, Progress, ReusableRun, RunContext, Trainer};
use erc_train::{Config, Runner};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::{Value, json};
use tempfile::TempDir;

/// Each label with the word that identifies it.
const CUES: [(&str, &str); 3] = [("anger", "furious"), ("joy", "glad"), ("neutral", "fine")];
const FILLERS: [&str; 4] = ["the", "parcel", "came", "today"];

pub struct Fixture {
    directory: TempDir,
    /// A small model on the toy corpus, for a test to modify.
    pub settings: Value,
    pub reusable_run: Option<ReusableRun>,
}

impl Fixture {
    pub fn create_episodic() -> Self {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let mut chats = String::from("conversation,speaker,text,label,split\n");
        for (id, split) in (0..90).zip(["train", "dev", "test"].iter().cycle()) {
            for _ in 0..rng.random_range(1..=4) {
                let (label, cue) = CUES[rng.random_range(0..3)];
                let [before, after] = [(); 2].map(|()| FILLERS[rng.random_range(0..4)]);
                let prefix = if rng.random_bool(0.3) { "Wow! " } else { "" };
                writeln!(
                    chats,
                    "c{id},A,{prefix}{before} {cue} {after},{label},{split}"
                )
                .unwrap();
            }
        }
        // "livid" is in no chat, and has the vector of "furious".
        let words = CUES
            .map(|(_, cue)| cue)
            .into_iter()
            .chain(FILLERS)
            .chain(["livid"]);
        let mut vectors = String::from("8 7\n");
        for (index, word) in words.enumerate() {
            let values = (0..7).map(|column| if column == index % 7 { "2" } else { "0" });
            writeln!(vectors, "{word} {}", values.collect::<Vec<_>>().join(" ")).unwrap();
        }
        let fixture = Self {
            directory: tempfile::tempdir().unwrap(),
            reusable_run: None,
            settings: json!({
                "data": { "train": "chats.csv" },
                "model": {
                    "embeddings": "words.vec",
                    "utterance": { "kind": "cnn", "filters": 8 },
                    "context": { "kind": "bilstm", "hidden": 8 },
                    "head": { "kind": "prototypes", "width": 16 },
                },
                "episodes": { "shots": 2, "queries": 2, "train": 20, "dev": 10, "test": 20 },
                "train": { "max_epochs": 5, "learning_rate": 0.02 },
            }),
        };
        fixture.write_file("chats.csv", chats);
        fixture.write_file("words.vec", vectors);
        fixture
    }

    pub fn create_supervised() -> Self {
        let mut fixture = Self::create_episodic();
        fixture.settings["episodes"] = json!({});
        fixture.settings["model"]["context"] = json!({ "kind": "bigru", "hidden": 8 });
        fixture.settings["model"]["head"] = json!({ "kind": "linear" });
        fixture.settings["model"]["crf"] = json!(false);
        fixture.settings["train"]["max_epochs"] = json!(12);
        fixture
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write_file(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.get_path(name), contents).unwrap();
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    pub fn replace_in_file(&self, name: &str, from: &str, to: &str) {
        self.write_file(name, self.read_file(name).replace(from, to));
    }

    pub fn create_runner(&self) -> Runner {
        Runner::new(ResourceStore::new(self.directory.path()).offline(true))
    }

    pub fn parse_config(&self) -> Result<Config> {
        let runner = self.create_runner();
        let mut config = serde_json::from_value(self.settings.clone())?;
        runner
            .validate_config(&config)
            .map_err(|error| anyhow!("{}: {}", error.key, error.message))?;
        runner.resolve_paths(&mut config, &|_| self.get_path(""));
        Ok(config)
    }

    /// Trains from scratch. It keeps the run's files, and zeroes its timings so that outcomes compare.
    pub fn train(&self, seed: u64) -> Result<Outcome> {
        fs::remove_file(self.get_path("checkpoint")).ok();
        self.resume_training(seed, &mut |_| {})
    }

    /// As [`Fixture::train`], from the checkpoint if there is one.
    pub fn resume_training(
        &self,
        seed: u64,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<Outcome> {
        let (runner, config) = (self.create_runner(), self.parse_config()?);
        runner.hash_inputs(&config)?;
        let context = RunContext {
            seed,
            gpu_index: None,
            thread_count: 2,
            output_directory: self.get_path(""),
            checkpoint_path: self.get_path("checkpoint"),
            reusable_run: self.reusable_run.clone(),
            event_directory: None,
        };
        let mut outcome = runner.execute_run(&config, &context, on_epoch)?;
        outcome.training.seconds = 0.0;
        for evaluation in outcome.tests.iter_mut().chain([&mut outcome.dev]) {
            evaluation.seconds = 0.0;
        }
        Ok(outcome)
    }

    #[track_caller]
    pub fn assert_fails(&self, expected: &str) {
        let error = format!("{:#}", self.train(1).unwrap_err());
        assert!(error.contains(expected), "{error}");
    }
}

/// How often each label was the gold one on the first test set.
pub fn count_gold_labels(outcome: &Outcome) -> Vec<u64> {
    let confusion = &outcome.tests[0].confusion;
    (0..confusion.label_count())
        .map(|label| confusion.compute_class_scores(label).support)
        .collect()
}
