//! Polls submitted tasks until each has a record or a cause of failure.

use std::thread;
use std::time::{Duration, Instant};

use anyhow::Result;
use erc_runs::Store;

use super::array::JobArray;
use super::commands::{ArrayStatus, TaskState};
use crate::event::{Event, EventSink};
use crate::plan::PlannedRun;
use crate::supervisor::extract_log_excerpt;
use crate::task::Task;

/// The poll interval is the elapsed time divided by this, within the bounds below.
const POLL_BACKOFF_DIVISOR: u32 = 20;
const MIN_POLL_INTERVAL: Duration = Duration::from_secs(1);
/// Slurm lists an ended job for five minutes by default, so this interval misses none.
const MAX_POLL_INTERVAL: Duration = Duration::from_secs(30);
/// How long `squeue` may keep failing, as it does while Slurm's controller restarts.
const STATUS_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// An array, and those of its tasks that the sweep still waits for.
pub(super) struct ArrayMonitor<'a> {
    pub array: JobArray,
    pub tasks: Vec<MonitoredTask<'a>>,
}

pub(super) struct MonitoredTask<'a> {
    /// The task's index in its array.
    index: usize,
    run: &'a PlannedRun<'a>,
    task: Task,
    last_state: Option<TaskState>,
}

/// `submit_more` may add monitors after each poll, and returns whether runs remain unsubmitted.
pub(super) fn wait_for_tasks<'a>(
    mut monitors: Vec<ArrayMonitor<'a>>,
    store: &Store,
    sink: &mut EventSink<'_>,
    mut submit_more: impl FnMut(&mut Vec<ArrayMonitor<'a>>, &mut EventSink<'_>) -> Result<bool>,
) -> Result<()> {
    let start = Instant::now();
    let mut last_response = start;
    let mut has_unsubmitted = true;
    while has_unsubmitted || !monitors.is_empty() {
        let interval = start.elapsed() / POLL_BACKOFF_DIVISOR;
        thread::sleep(interval.clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL));
        let polled = (monitors.iter_mut()).try_for_each(|monitor| monitor.poll_tasks(store, sink));
        monitors.retain(|monitor| !monitor.tasks.is_empty());
        match polled.and_then(|()| submit_more(&mut monitors, sink)) {
            Ok(has_more) => (has_unsubmitted, last_response) = (has_more, Instant::now()),
            Err(error) if last_response.elapsed() < STATUS_TIMEOUT => {
                tracing::warn!("{error:#}; retrying");
            }
            Err(error) => return Err(error.context("the jobs continue; sweep again to reattach")),
        }
    }
    Ok(())
}

impl ArrayMonitor<'_> {
    fn poll_tasks(&mut self, store: &Store, sink: &mut EventSink<'_>) -> Result<()> {
        let status = ArrayStatus::query(&self.array.job_id)?;
        self.tasks.retain_mut(|task| {
            let state = status.get_task_state(task.index);
            if task.last_state.as_ref() != Some(state) {
                sink.emit(task.run, task.handle_state(state, &self.array, store));
                task.last_state = Some(state.clone());
            }
            !state.has_ended()
        });
        if status.has_ended() {
            self.array.remove_directory();
        }
        Ok(())
    }
}

impl<'a> MonitoredTask<'a> {
    pub fn new(index: usize, run: &'a PlannedRun<'a>, task: Task) -> Self {
        Self {
            index,
            run,
            task,
            last_state: None,
        }
    }

    /// Returns the event for a new `state`, and stores a failure that the task could not store.
    fn handle_state(&self, state: &TaskState, array: &JobArray, store: &Store) -> Event {
        let job = format!("Slurm job {}_{}", array.job_id, self.index);
        match state {
            TaskState::Queued(why) => return Event::Waiting(format!("in Slurm's queue ({why})")),
            TaskState::Running => return Event::Started(job),
            _ => store.refresh_run_directory(&self.task.id),
        }
        let log_path = array.get_log_path(self.index);
        let reason = match (self.task.find_new_result(store), state) {
            (Some(Ok(())), _) => return Event::Finished,
            // The run received only a signal, and Slurm knows why it was sent.
            (_, TaskState::Terminated(reason)) => reason,
            (Some(Err(cause)), _) => return Event::Failed(cause),
            (None, _) if log_path.exists() => "ended without a result",
            (None, TaskState::Unlisted) => "was cancelled before it started",
            (None, _) => "could not start; the compute nodes must share the output directory",
        };
        let cause = format!("{job} {reason}{}", extract_log_excerpt(&log_path));
        store.save_failure(&self.task.id, &cause);
        Event::Failed(cause)
    }
}
