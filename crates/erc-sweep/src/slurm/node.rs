//! One task of a job array, on its compute node.

use std::path::PathBuf;
use std::process::Command;
use std::{env, io, thread};

use anyhow::{Context, Result};
use erc_runs::{Lease, Store};
use serde::{Deserialize, Serialize};

use crate::device::Device;
use crate::task::{AttemptResult, Task, WorkerSlot};

/// The input of a task, fixed at submission.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskSpec {
    /// The absolute path of the output directory.
    pub store_root: PathBuf,
    pub requests_gpu: bool,
    pub task: Task,
}

/// Executes the task on standard input, inside a job that a
/// [`SlurmExecutor`](crate::SlurmExecutor) submitted, and stores the record or the failure.
///
/// `create_worker` creates the command of a process that calls [`run_worker`](crate::run_worker).
pub fn run_slurm_task(create_worker: &(dyn Fn() -> Command + Sync)) -> Result<()> {
    let read_variable = |name| env::var(name).with_context(|| format!("Slurm has not set {name}"));
    let job_id = read_variable("SLURM_ARRAY_JOB_ID")?;
    let task_index = read_variable("SLURM_ARRAY_TASK_ID")?;
    // With `--exclusive` or `--cpus-per-gpu`, the run has all the job's CPUs.
    let cpu_count =
        read_variable("SLURM_CPUS_PER_TASK").or_else(|_| read_variable("SLURM_CPUS_ON_NODE"));
    let thread_count = cpu_count?.parse();
    let mut spec: TaskSpec =
        serde_json::from_reader(io::stdin().lock()).context("cannot read the task")?;
    let store = Store::new(spec.store_root);
    if read_variable("SLURM_RESTART_COUNT").is_ok() {
        spec.task.mark_restarted(&store);
    }
    // An option in `slurm.flags` may have requested the GPU.
    let has_gpu =
        spec.requests_gpu || read_variable("SLURM_JOB_GPUS").is_ok_and(|list| !list.is_empty());
    let slot = WorkerSlot {
        device: if has_gpu { Device::Gpu(0) } else { Device::Cpu },
        thread_count: thread_count.context("Slurm's CPU count is not a number")?,
        shares_device: false,
        shares_host: false,
        slurm_job: Some(format!("{job_id}_{task_index}")),
        create_worker,
    };
    loop {
        if let AttemptResult::Completed(result) = spec.task.try_execute(&store, &slot, &drop) {
            return result.map_err(anyhow::Error::msg);
        }
        thread::sleep(Lease::RETRY_INTERVAL);
    }
}
