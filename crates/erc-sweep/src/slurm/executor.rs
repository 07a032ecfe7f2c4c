//! Submits a plan's pending runs, or reattaches to the jobs that an earlier sweep submitted.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};
use std::thread;

use anyhow::{Context, Result};
use erc_runs::{Lease, Store};
use tracing::{info, warn};

use super::array::{JobArray, TaskProgram};
use super::commands::{ArrayStatus, JobId, SubmitLimit, TaskState, query_max_array_size};
use super::monitor::{ArrayMonitor, MonitoredTask, wait_for_tasks};
use super::node::TaskSpec;
use crate::event::{Event, EventSink, Failure};
use crate::plan::{Plan, PlannedRun};
use crate::task::Task;

/// Submits runs with `sbatch`, using the experiment's [`SlurmSettings`](crate::SlurmSettings).
pub struct SlurmExecutor<'a> {
    /// The program that each task runs.
    pub program: TaskProgram,
    /// The commit to store in records.
    pub commit: &'a str,
}

impl SlurmExecutor<'_> {
    /// Submits the plan's pending runs that are not queued or running yet, waits for all of them,
    /// and returns those that failed. It is an error if Slurm is absent, or accepts none of them.
    pub fn execute(
        &self,
        plan: &Plan<'_>,
        on_event: &mut dyn FnMut(&PlannedRun<'_>, &Event),
    ) -> Result<Vec<Failure>> {
        let mut sink = EventSink::new(on_event);
        let max_array_size = query_max_array_size(plan.experiment.slurm.find_cluster())?;
        let root = path::absolute(plan.store.root()).context("cannot find the output directory")?;
        let mut submitter = Submitter {
            executor: self,
            plan,
            jobs_directory: Store::new(&root).create_jobs_directory()?,
            root,
            max_array_size,
            array_size: max_array_size,
            unsubmitted: plan.pending_runs().collect(),
            own_jobs: Vec::new(),
        };
        let mut monitors = Vec::new();
        if let Some(error) = submitter.submit_runs(&mut monitors, &mut sink)? {
            if monitors.is_empty() {
                return Err(error);
            }
            submitter.fail_unsubmitted(&error, &mut sink);
        }
        if !submitter.unsubmitted.is_empty() {
            let run_count = submitter.unsubmitted.len();
            info!(
                "{SubmitLimit}; {run_count} runs are submitted as room appears, while this process runs"
            );
        }

        info!("the jobs continue if this process exits, and the same command reattaches to them");
        wait_for_tasks(monitors, plan.store, &mut sink, |monitors, sink| {
            if let Some(error) = submitter.submit_runs(monitors, sink)? {
                submitter.fail_unsubmitted(&error, sink);
            }
            Ok(!submitter.unsubmitted.is_empty())
        })?;
        Ok(sink.failures)
    }
}

/// The runs that Slurm has not accepted yet.
struct Submitter<'a> {
    executor: &'a SlurmExecutor<'a>,
    plan: &'a Plan<'a>,
    /// The absolute path of the output directory.
    root: PathBuf,
    jobs_directory: PathBuf,
    max_array_size: usize,
    /// The size of the next array. It halves at a limit on submitted jobs, and doubles otherwise.
    array_size: usize,
    unsubmitted: Vec<&'a PlannedRun<'a>>,
    /// The jobs that this process submitted, whose copy of the program is its own.
    own_jobs: Vec<JobId>,
}

impl<'a> Submitter<'a> {
    /// Submits as many runs as Slurm has room for. Returns any other rejection by `sbatch`.
    fn submit_runs(
        &mut self,
        monitors: &mut Vec<ArrayMonitor<'a>>,
        sink: &mut EventSink<'_>,
    ) -> Result<Option<anyhow::Error>> {
        if self.unsubmitted.is_empty() {
            return Ok(None);
        }
        let lease = acquire_submission_lease(&self.jobs_directory)?;
        self.reattach_arrays(monitors)?;
        let (plan, commit) = (self.plan, self.executor.commit);
        self.unsubmitted.retain(|run| {
            let result = Task::new(plan, run, commit).find_new_result(plan.store);
            result.map(|result| sink.emit(run, result.into())).is_none()
        });
        for index in 0.. {
            let run_count = self.array_size.min(self.unsubmitted.len());
            if run_count == 0 {
                break;
            }
            let directory =
                (self.jobs_directory).join(format!("array-{}-{index}", lease.generation()));
            let mut arrays = monitors.iter().map(|monitor| &monitor.array);
            let previous = arrays.rfind(|array| self.own_jobs.contains(&array.job_id));
            match self.submit_array(&self.unsubmitted[..run_count], directory, previous) {
                Ok(monitor) => {
                    self.unsubmitted.drain(..run_count);
                    self.own_jobs.push(monitor.array.job_id.clone());
                    self.array_size = (2 * run_count).min(self.max_array_size);
                    monitors.push(monitor);
                }
                Err(error) if !error.is::<SubmitLimit>() => return Ok(Some(error)),
                Err(_) if run_count == 1 => break,
                Err(_) => self.array_size = run_count / 2,
            }
        }
        Ok(None)
    }

    fn fail_unsubmitted(&mut self, error: &anyhow::Error, sink: &mut EventSink<'_>) {
        for run in self.unsubmitted.drain(..) {
            let cause = format!("Slurm rejected the run\n    {error:#}");
            self.plan.store.save_failure(&run.id, &cause);
            sink.emit(run, Event::Failed(cause));
        }
    }

    /// Monitors the runs that another sweep has queued, and deletes the arrays that ended.
    fn reattach_arrays(&mut self, monitors: &mut Vec<ArrayMonitor<'a>>) -> Result<()> {
        let plan = self.plan;
        for array in JobArray::open_all(&self.jobs_directory)? {
            let job_id = &array.job_id;
            if monitors
                .iter()
                .any(|monitor| monitor.array.job_id == *job_id)
            {
                continue;
            }
            let status = ArrayStatus::query(job_id)?;
            let mut unsubmitted: HashMap<_, _> = self
                .unsubmitted
                .iter()
                .map(|&run| (&*run.id, run))
                .collect();
            let mut tasks = Vec::new();
            for (index, header) in array.read_task_headers().enumerate() {
                let is_current = header.scoring_version == plan.experiment.scoring_version;
                let Some(&run) = unsubmitted.get(&*header.id).filter(|_| is_current) else {
                    continue;
                };
                match status.get_task_state(index) {
                    TaskState::Terminated(reason) => warn!(
                        "{}, seed {}, is submitted again: Slurm job {job_id}_{index} {reason}",
                        run.variant.format_label(),
                        run.seed
                    ),
                    TaskState::Exited | TaskState::Unlisted => {}
                    TaskState::Queued(_) | TaskState::Running => {
                        unsubmitted.remove(&*header.id);
                        let task = Task::new(plan, run, self.executor.commit);
                        tasks.push(MonitoredTask::new(index, run, task));
                    }
                }
            }
            self.unsubmitted
                .retain(|run| unsubmitted.contains_key(&*run.id));
            if status.has_ended() {
                array.remove_directory();
            } else if !tasks.is_empty() {
                let run_count = tasks.len();
                info!("reattached to Slurm job {job_id} for {run_count} of the runs");
                monitors.push(ArrayMonitor { array, tasks });
            }
        }
        Ok(())
    }

    /// Submits `runs` as one array, with its files in `array_directory`.
    fn submit_array(
        &self,
        runs: &[&'a PlannedRun<'a>],
        array_directory: PathBuf,
        previous: Option<&JobArray>,
    ) -> Result<ArrayMonitor<'a>> {
        let (plan, settings) = (self.plan, &self.plan.experiment.slurm);
        let create_spec = |run: &&PlannedRun<'_>| TaskSpec {
            store_root: self.root.clone(),
            requests_gpu: settings.format_gres().is_some(),
            task: Task::new(plan, run, self.executor.commit),
        };
        let specs: Vec<_> = runs.iter().map(create_spec).collect();
        let mut options = vec![format!("--job-name=erc-{}", plan.experiment.name)];
        options.extend(settings.to_sbatch_options());
        let array = JobArray::submit(
            array_directory,
            &specs,
            &self.executor.program,
            previous,
            &options,
        )?;
        let (job_id, run_count) = (&array.job_id, runs.len());
        info!("submitted Slurm job {job_id} for {run_count} of the runs");
        let tasks = (runs.iter().zip(specs).enumerate())
            .map(|(index, (run, spec))| MonitoredTask::new(index, run, spec.task))
            .collect();
        Ok(ArrayMonitor { array, tasks })
    }
}

/// One sweep submits at a time, so that the next finds its jobs and queues no run twice.
fn acquire_submission_lease(jobs_directory: &Path) -> Result<Lease> {
    let mut is_first_attempt = true;
    loop {
        if let Some(lease) = Lease::try_acquire(jobs_directory)? {
            return Ok(lease);
        }
        if std::mem::take(&mut is_first_attempt) {
            info!("waiting for another sweep to finish submitting");
        }
        thread::sleep(Lease::RETRY_INTERVAL);
    }
}
