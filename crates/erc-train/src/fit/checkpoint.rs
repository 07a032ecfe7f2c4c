//! The state that is saved between epochs, so that an interrupted run can resume.

use std::fs::File;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use erc_io::checksum::{self, compare_checksums, compute_checksum};
use erc_io::{WriteOptions, remove_partial_files, write_atomically_with};
use erc_models::{Adam, Model, Precision, Snapshot};
use erc_runs::{RunContext, Training};
use serde::{Deserialize, Serialize};
use tch::Tensor;

/// Increment this with any change, in any crate, that gives the same settings, inputs and seed
/// other scores. Stored runs then become stale. `CONTRIBUTING.md` has the procedure.
pub(crate) const SCORING_VERSION: u32 = 2;

/// The minimum ratio of training time to saving time, so very short epochs are not all saved.
const MIN_TRAIN_TO_SAVE_RATIO: u32 = 10;

/// The assumed time to save a weight with its moments and best value, at 1 GB a second.
const SAVE_TIME_PER_WEIGHT: Duration = Duration::from_nanos(16);

/// The tensor that holds the checksum of all bytes before it. safetensors orders tensors by
/// descending element size and then by name, so this one ends the file.
const TRAILER: &str = "trailer";

/// The state of training, apart from the model's current weights.
pub(super) struct TrainingState {
    pub(super) training: Training,
    pub(super) optimiser: Adam,
    pub(super) best_weights: Snapshot,
    /// Empty without `train.average_steps`.
    pub(super) average_weights: Snapshot,
}

/// The code and the hardware. Resuming under another key would give scores that no seed reproduces.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
struct ResumeKey {
    scoring_version: u32,
    is_gpu: bool,
    thread_count: usize,
    precision: Precision,
}

#[derive(Serialize, Deserialize)]
struct Header {
    key: ResumeKey,
    training: Training,
}

/// One file, replaced atomically after an epoch.
pub(super) struct Checkpoint<'a> {
    path: &'a Path,
    key: ResumeKey,
    next_save_time: Instant,
}

impl<'a> Checkpoint<'a> {
    pub(super) fn new(context: &'a RunContext, model: &Model) -> Self {
        remove_partial_files(&context.checkpoint_path);
        let key = ResumeKey {
            scoring_version: SCORING_VERSION,
            is_gpu: model.compute().is_gpu(),
            thread_count: context.thread_count,
            precision: model.compute().precision(),
        };
        // On a GPU, saving a large model takes longer than its first epoch.
        let Snapshot(weights) = model.weights().share_tensors();
        let weight_count: usize = weights.iter().map(|(_, x)| x.numel()).sum();
        let save_time = SAVE_TIME_PER_WEIGHT.mul_f64(f64::from(key.is_gpu) * weight_count as f64);
        Self {
            path: &context.checkpoint_path,
            key,
            next_save_time: Instant::now() + save_time * MIN_TRAIN_TO_SAVE_RATIO,
        }
    }

    pub(super) fn save_if_due(&mut self, model: &Model, state: &TrainingState) -> Result<()> {
        let start = Instant::now();
        if start < self.next_save_time {
            return Ok(());
        }
        let header = serde_json::to_vec(&Header {
            key: self.key,
            training: state.training.clone(),
        })?;
        let mut tensors = vec![("header".to_owned(), Tensor::from_slice(&header))];
        for (group, snapshot) in [
            ("weights", &model.weights().share_tensors()),
            ("adam", &state.optimiser.share_tensors()),
            ("best", &state.best_weights),
            ("average", &state.average_weights),
        ] {
            for (name, x) in &snapshot.0 {
                tensors.push((format!("{group}/{name}"), x.shallow_clone()));
            }
        }
        tensors.push((
            TRAILER.into(),
            Tensor::from_slice(&[0_u8; checksum::LENGTH]),
        ));
        let options = WriteOptions {
            skip_sync: true,
            ..WriteOptions::default()
        };
        write_atomically_with(self.path, options, |file| {
            Snapshot(tensors).write(file.path())?;
            let write_trailer = || {
                let (checksum, offset) = compute_body_checksum(file.path())?;
                file.as_file().write_all_at(checksum.as_bytes(), offset)
            };
            write_trailer().with_context(|| format!("cannot write {}", self.path.display()))
        })?;
        self.next_save_time = Instant::now() + start.elapsed() * MIN_TRAIN_TO_SAVE_RATIO;
        Ok(())
    }

    /// Restores the saved weights into `model`. On an error, `model` is unchanged.
    pub(super) fn load_state(&self, model: &mut Model) -> Result<TrainingState> {
        let Snapshot(tensors) = Snapshot::read(self.path)?;
        let select_group = |prefix: &str| {
            let group = tensors.iter().filter_map(|(name, x)| {
                Some((name.strip_prefix(prefix)?.to_owned(), x.shallow_clone()))
            });
            Snapshot(group.collect())
        };
        // A checkpoint of an earlier version has no trailer.
        if let Some((_, trailer)) = select_group(TRAILER).0.pop() {
            let expected = String::from_utf8(Vec::try_from(trailer)?)?;
            compare_checksums(&compute_body_checksum(self.path)?.0, &expected)?;
        }
        let (_, header) = select_group("header").0.pop().context("no header")?;
        let Header { key, training } = serde_json::from_slice(&Vec::<u8>::try_from(header)?)?;
        ensure!(key == self.key);
        let optimiser = Adam::restore(model, training.step_count, &select_group("adam/"))?;
        model.weights_mut().restore(&select_group("weights/"))?;
        Ok(TrainingState {
            training,
            optimiser,
            best_weights: select_group("best/"),
            average_weights: select_group("average/"),
        })
    }
}

/// The checksum and the length of the bytes before the [`TRAILER`].
fn compute_body_checksum(path: &Path) -> io::Result<(String, u64)> {
    let file = File::open(path)?;
    let length = (file.metadata()?.len()).saturating_sub(checksum::LENGTH as u64);
    Ok((compute_checksum(file.take(length))?, length))
}
