//! A model directory: the output of a single run, with its scores. It appears atomically.

use std::path::Path;

use anyhow::{Context, Result};
use erc_io::ModelStaging;
use erc_io::checksum::{add_json_checksum, verify_json_checksum};

use crate::files::{read_if_exists, read_record_file};
use crate::record::{Outcome, Record};
use crate::run_writer::CHECKPOINT_FILE;
use crate::store::RECORD_FILE;
use crate::trainer::RunContext;

const SCORES_FILE: &str = "scores.json";

/// Stages a run's model in a hidden directory beside its target.
pub struct ModelDirectoryWriter(ModelStaging);

impl ModelDirectoryWriter {
    /// Fails as [`ModelStaging::create`] does.
    pub fn create(target: &Path, force: bool) -> Result<Self> {
        ModelStaging::create(target, force).map(Self)
    }

    /// Returns the context of a run that writes into the staging directory.
    pub fn create_context(
        &self,
        seed: u64,
        gpu_index: Option<usize>,
        thread_count: usize,
    ) -> RunContext {
        RunContext {
            seed,
            gpu_index,
            thread_count,
            output_directory: self.0.get_model_directory(),
            checkpoint_path: self.0.get_scratch_directory().join(CHECKPOINT_FILE),
            reusable_run: None,
            event_directory: None,
        }
    }

    /// Adds `scores.json`, and renames the staged model to the target.
    pub fn commit(self, outcome: &Outcome) -> Result<()> {
        self.0.commit(|staged| {
            let json = add_json_checksum(&serde_json::to_string(outcome)?);
            erc_io::write_atomically(&staged.join(SCORES_FILE), json.as_bytes())
        })
    }
}

impl Outcome {
    /// Reads the outcome in a run's or a model's `directory`, or returns `None` if it is neither.
    pub fn read_from(directory: &Path) -> Result<Option<Self>> {
        let validate = |record: &Record| record.outcome.validate();
        if let Some(record) = read_record_file(&directory.join(RECORD_FILE), validate)? {
            return Ok(Some(record.outcome));
        }
        let path = directory.join(SCORES_FILE);
        let parse = |json: Vec<u8>| {
            let outcome: Self = serde_json::from_slice(&json)?;
            verify_json_checksum(str::from_utf8(&json)?)?;
            outcome.validate().map(|()| outcome)
        };
        (read_if_exists(&path)?.map(parse).transpose())
            .with_context(|| format!("{} does not hold a model's scores", path.display()))
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use erc_metrics::{ConfusionMatrix, Scores};
    use serde_json::json;

    use super::*;

    #[test]
    fn weights_are_kept_when_the_scores_cannot_be_written() {
        let directory = tempfile::tempdir().unwrap();
        let writer = ModelDirectoryWriter::create(&directory.path().join("model"), false).unwrap();
        let staged = writer.create_context(1, None, 1).output_directory;
        fs::write(staged.join("weights"), "").unwrap();
        fs::create_dir(staged.join(SCORES_FILE)).unwrap();
        let confusion = ConfusionMatrix::new(2);
        let outcome = json!({
            "precision": "", "labels": [], "background": [], "tests": [], "notes": [],
            "training": crate::Training::default(),
            "dev": { "scores": Scores::new(&confusion, &[]), "confusion": confusion, "utterances": 0, "seconds": 0 },
        });
        let result = writer.commit(&serde_json::from_value(outcome).unwrap());
        assert!(result.unwrap_err().to_string().contains("the model is in"));
        assert!(staged.join("weights").exists());
    }
}
