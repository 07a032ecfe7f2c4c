//! Trains a plan's pending runs, on this machine or through Slurm, showing their progress.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use erc_kernels::Gpu;
use erc_sweep::{Device, Failure, LocalExecutor, Plan, SlurmExecutor, TaskProgram};
use erc_train::Runner;
use tracing::{info, warn};

use crate::arguments::{self, ExecutorKind};
use crate::devices::DeviceList;
use crate::progress::SweepProgress;
use crate::{environment, placement};

const COMMIT: &str = env!("ERC_COMMIT");
const LIBRARY_PATH_VARIABLE: &str = "LD_LIBRARY_PATH";

pub enum Executor {
    Local {
        /// The GPUs of `--devices`, empty for the CPU. With `None`, they depend on the plan.
        gpus: Option<Vec<Gpu>>,
        jobs: Option<NonZeroUsize>,
    },
    Slurm,
}

impl Executor {
    pub fn from_arguments(arguments: &arguments::Sweep) -> Result<Self> {
        let arguments::Placement { devices, jobs } = &arguments.placement;
        match arguments.executor {
            ExecutorKind::Local => Self::local(devices.as_ref(), *jobs),
            ExecutorKind::Slurm => {
                let names_gpus = devices.as_ref().is_some_and(|list| !list.is_cpu());
                ensure!(
                    !names_gpus && jobs.is_none(),
                    "Slurm assigns the devices; remove --devices and --jobs, and request a GPU \
                     with `gpus = 1` under [slurm], or with --set slurm.gpus=1"
                );
                Ok(Self::Slurm)
            }
        }
    }

    pub fn local(devices: Option<&DeviceList>, jobs: Option<NonZeroUsize>) -> Result<Self> {
        let gpus = devices.map(DeviceList::open_gpus).transpose()?;
        Ok(Self::Local { gpus, jobs })
    }

    /// Returns the runs that failed.
    pub fn execute(self, plan: &Plan<'_>, runner: &Runner) -> Result<Vec<Failure>> {
        if plan.pending_runs().next().is_none() {
            return Ok(Vec::new());
        }
        match self {
            Self::Local { gpus, jobs } => {
                let (devices, jobs) = placement::place_runs(plan, runner, gpus, jobs)?;
                run_locally(plan, &devices, jobs)
            }
            Self::Slurm => run_on_slurm(plan),
        }
    }
}

fn run_locally(plan: &Plan<'_>, devices: &[Device], jobs: NonZeroUsize) -> Result<Vec<Failure>> {
    let program = get_executable_path()?;
    let executor = LocalExecutor {
        devices,
        jobs_per_device: jobs,
        core_count: erc_infer::count_cores(),
        commit: COMMIT,
        create_worker: &|| create_worker_command(&program),
    };
    let slot_count = executor.slot_count();
    if slot_count < devices.len().saturating_mul(jobs.get()) {
        warn!("each run needs a CPU core, so at most {slot_count} execute at a time");
    }
    let names: Vec<_> = devices
        .iter()
        .take(slot_count)
        .map(ToString::to_string)
        .collect();
    info!(
        "devices: {}; runs at a time: {slot_count}; threads per run: {}",
        names.join(", "),
        executor.threads_per_run()
    );
    let mut progress = SweepProgress::new(plan, slot_count);
    Ok(executor.execute(plan, &mut |run, event| progress.update(run, event)))
}

fn run_on_slurm(plan: &Plan<'_>) -> Result<Vec<Failure>> {
    let program = TaskProgram {
        path: get_executable_path()?,
        arguments: vec!["slurm-task".into()],
        environment: Vec::from_iter(build_library_path().map(|path| (LIBRARY_PATH_VARIABLE, path))),
    };
    let executor = SlurmExecutor {
        program,
        commit: COMMIT,
    };
    let mut progress = SweepProgress::new(plan, 1);
    executor.execute(plan, &mut |run, event| progress.update(run, event))
}

/// Runs one task of a Slurm job array on its node.
pub fn run_slurm_task() -> Result<()> {
    let program = get_executable_path()?;
    erc_sweep::run_slurm_task(&|| create_worker_command(&program))
}

/// On Linux this is the running binary even after a rebuild has replaced its file.
fn get_executable_path() -> Result<PathBuf> {
    let running = Path::new("/proc/self/exe");
    if running.exists() {
        return Ok(running.to_owned());
    }
    env::current_exe().context("cannot find the path of the erc executable")
}

/// Workers are offline: the sweep has fetched their inputs, and a compute node may have no network.
fn create_worker_command(program: &Path) -> Command {
    let mut command = Command::new(program);
    command
        .arg0("erc")
        .args(["worker", "--offline"])
        .envs(environment::list_missing_variables());
    command
}

/// The directory that this process loaded libtorch from, on Linux.
pub fn find_libtorch_directory() -> Option<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").ok()?;
    let line = maps
        .lines()
        .find(|line| line.ends_with("/libtorch_cpu.so"))?;
    Some(Path::new(&line[line.find('/')?..]).parent()?.to_owned())
}

/// A search path that starts with this process's libtorch. A packaged binary finds libtorch
/// relative to its own path, which fails for the copy that Slurm jobs run.
fn build_library_path() -> Option<OsString> {
    let directory = find_libtorch_directory()?;
    let inherited = env::var_os(LIBRARY_PATH_VARIABLE).filter(|paths| !paths.is_empty());
    env::join_paths(
        [directory]
            .into_iter()
            .chain(inherited.iter().flat_map(env::split_paths)),
    )
    .ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worker_gets_the_variables_that_the_user_has_not_set() {
        let (worker, name) = (create_worker_command(Path::new("erc")), "GOMP_SPINCOUNT");
        let is_given = worker.get_envs().any(|(given, _)| given == name);
        assert_eq!(is_given, env::var_os(name).is_none());
    }
}
