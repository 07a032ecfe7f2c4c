//! A self-contained description of one run, which any process on any host can execute.

use std::io;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Instant, SystemTime};

use anyhow::Result;
use erc_runs::{
    InputHashes, MemoryKind, Record, RecordHeader, ReuseIndex, ReuseKey, RunContext, RunWriter,
    Store, build_event_path, compute_training_hash,
};
use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::event::Event;
use crate::plan::{Plan, PlannedRun, RerunPolicy};
use crate::supervisor::{WorkerError, supervise_worker};
use crate::worker::Job;

#[derive(Serialize, Deserialize)]
pub(crate) struct Task {
    pub id: String,
    scoring_version: u32,
    seed: u64,
    settings_hash: String,
    /// The trainer's configuration, with absolute paths.
    config: serde_json::Value,
    record_config: serde_json::Value,
    inputs: InputHashes,
    training_hash: String,
    /// The directory of the TensorBoard event files, relative to the store.
    event_path: PathBuf,
    commit: String,
    is_committable: bool,
    reuse_weights: bool,
    keep_checkpoint: bool,
    previous_record: Option<RecordHeader>,
    previous_failure_timestamp: Option<u64>,
}

/// The hardware that is assigned to a run.
pub(crate) struct WorkerSlot<'a> {
    pub device: Device,
    pub thread_count: usize,
    /// Whether other runs of the sweep use the device at the same time.
    pub shares_device: bool,
    /// Whether other runs of the sweep use the machine at the same time.
    pub shares_host: bool,
    pub slurm_job: Option<String>,
    pub create_worker: &'a (dyn Fn() -> Command + Sync),
}

pub(crate) enum AttemptResult {
    /// Another process holds the run's lease.
    Locked,
    /// The run exhausted memory that it shared, and may succeed alone. No failure is stored.
    OutOfSharedMemory,
    /// The run has a new record, or this cause of failure.
    Completed(Result<(), String>),
}

impl Task {
    pub(crate) fn new(plan: &Plan<'_>, run: &PlannedRun<'_>, commit: &str) -> Self {
        Self {
            id: run.id.clone(),
            scoring_version: plan.experiment.scoring_version,
            seed: run.seed,
            settings_hash: run.variant.settings_hash.clone(),
            config: run.variant.config.clone(),
            record_config: run.variant.description.config.clone(),
            inputs: run.inputs.clone(),
            training_hash: compute_training_hash(&run.variant.description, &run.inputs, run.seed),
            event_path: build_event_path(
                &plan.experiment.file_stem,
                run.variant,
                run.seed,
                Some(&run.id),
            ),
            commit: commit.to_owned(),
            is_committable: plan.is_committable,
            reuse_weights: plan.rerun_policy != RerunPolicy::Always,
            keep_checkpoint: plan.rerun_policy != RerunPolicy::Always,
            previous_record: run.previous_record.clone(),
            previous_failure_timestamp: run.previous_failure_timestamp,
        }
    }

    /// Makes the task resume its own earlier attempt, which the scheduler interrupted.
    pub(crate) fn mark_restarted(&mut self, store: &Store) {
        let failure = store.load_failure(&self.id);
        self.previous_failure_timestamp = failure.map(|failure| failure.timestamp);
        self.keep_checkpoint = true;
    }

    /// Returns the result that any process has stored for the run since it was planned.
    pub(crate) fn find_new_result(&self, store: &Store) -> Option<Result<(), String>> {
        let is_new = |header: &RecordHeader| {
            header.scoring_version == Some(self.scoring_version)
                && Some(header) != self.previous_record.as_ref()
        };
        match store.load_header(&self.id) {
            Ok(Some(header)) if is_new(&header) => Some(self.update_gitignore(store)),
            Ok(_) => (store.load_failure(&self.id))
                .filter(|failure| Some(failure.timestamp) != self.previous_failure_timestamp)
                .map(|failure| Err(failure.details)),
            Err(error) => Some(Err(format!("{error:#}"))),
        }
    }

    fn update_gitignore(&self, store: &Store) -> Result<(), String> {
        if !self.is_committable {
            return Ok(());
        }
        (store.make_committable(&self.id)).map_err(|error| format!("{error:#}"))
    }

    /// Locks and executes the run, unless another process has locked or completed it.
    pub(crate) fn try_execute(
        &self,
        store: &Store,
        slot: &WorkerSlot<'_>,
        emit: &dyn Fn(Event),
    ) -> AttemptResult {
        let writer = match RunWriter::try_acquire(store, &self.id) {
            Ok(Some(writer)) => writer,
            Ok(None) => return AttemptResult::Locked,
            Err(error) => return AttemptResult::Completed(Err(format!("{error:#}"))),
        };
        if let Some(result) = self.find_new_result(store) {
            return AttemptResult::Completed(result);
        }
        emit(Event::Started(slot.device.to_string()));
        let result = self.execute_in_worker(store, &writer, slot, emit);
        writer.remove_staging_directory();
        match result {
            Ok(()) => AttemptResult::Completed(self.update_gitignore(store)),
            Err(_) if writer.is_lease_lost() => AttemptResult::Locked,
            Err(error) if is_out_of_shared_memory(&error, slot) => AttemptResult::OutOfSharedMemory,
            Err(error) => {
                let cause = format!("{error:#}");
                store.save_failure(&self.id, &cause);
                AttemptResult::Completed(Err(cause))
            }
        }
    }

    fn execute_in_worker(
        &self,
        store: &Store,
        writer: &RunWriter,
        slot: &WorkerSlot<'_>,
        emit: &dyn Fn(Event),
    ) -> Result<()> {
        let start = Instant::now();
        let mut command = (slot.create_worker)();
        let gpu_index = slot.device.restrict_visible_gpus(&mut command)?;
        let reuse_index = ReuseIndex(store);
        let reuse_key = ReuseKey {
            training_hash: &self.training_hash,
            scoring_version: self.scoring_version,
            uses_gpu: gpu_index.is_some(),
            thread_count: slot.thread_count,
        };
        store.create_tensorboard_directory()?;
        let job = Job {
            config: &self.config,
            inputs: self.inputs.clone(),
            context: RunContext {
                seed: self.seed,
                gpu_index,
                thread_count: slot.thread_count,
                output_directory: writer.create_staging_directory(self.keep_checkpoint)?,
                checkpoint_path: writer.get_checkpoint_path(),
                reusable_run: (reuse_index.find_run(&reuse_key)).filter(|_| self.reuse_weights),
                event_directory: Some(store.root().join(&self.event_path)),
            },
        };
        let on_epoch = |progress| emit(Event::Epoch(progress));
        let outcome = supervise_worker(command, &job, &writer.get_log_path(), &on_epoch)?;
        if let Some(reused) = &job.context.reusable_run {
            reuse_index.verify_run(&reuse_key, &reused.id)?;
        }
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        writer.commit(&Record {
            format: Record::FORMAT,
            id: self.id.clone(),
            seed: self.seed,
            settings_hash: self.settings_hash.clone(),
            config: self.record_config.clone(),
            inputs: job.inputs,
            scoring_version: Some(self.scoring_version),
            fingerprint: None,
            commit: self.commit.clone(),
            device: slot.device.to_string(),
            slurm_job: slot.slurm_job.clone(),
            thread_count: slot.thread_count,
            finished_at: now.as_secs(),
            seconds: start.elapsed().as_secs_f64(),
            outcome,
        })?;
        // The record is stored, so an error here only causes a redundant training later.
        reuse_index.insert(&reuse_key, &self.id).ok();
        Ok(())
    }
}

fn is_out_of_shared_memory(error: &anyhow::Error, slot: &WorkerSlot<'_>) -> bool {
    let memory = match error.downcast_ref::<io::Error>() {
        // Spawning the worker can fail for lack of memory too.
        Some(error) if error.kind() == io::ErrorKind::OutOfMemory => Some(MemoryKind::Host),
        _ => (error.downcast_ref()).and_then(WorkerError::get_exhausted_memory),
    };
    memory.is_some_and(|memory| match memory {
        MemoryKind::Host => slot.shares_host,
        MemoryKind::Gpu => slot.shares_device,
    })
}
