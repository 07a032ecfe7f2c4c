//! Executes a plan on this machine, with one process per run.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::process::Command;
use std::sync::{Mutex, PoisonError, mpsc};
use std::thread;

use erc_runs::Lease;

use crate::device::Device;
use crate::event::{Event, EventSink, Failure};
use crate::plan::{Plan, PlannedRun};
use crate::task::{AttemptResult, Task, WorkerSlot};

/// Runs workers concurrently on this machine's devices.
pub struct LocalExecutor<'a> {
    /// The devices to use; at least one.
    pub devices: &'a [Device],
    /// The number of runs that may share each device.
    pub jobs_per_device: NonZeroUsize,
    /// The number of CPU cores to divide among the runs.
    pub core_count: usize,
    /// The commit to store in records.
    pub commit: &'a str,
    /// Creates the command of a process that calls [`run_worker`](crate::run_worker).
    pub create_worker: &'a (dyn Fn() -> Command + Sync),
}

/// The runs that wait for a slot, each with whether another process was found to have locked it.
type RunQueue<'a> = Mutex<VecDeque<(&'a PlannedRun<'a>, bool)>>;

impl LocalExecutor<'_> {
    /// The number of concurrent runs. Each needs a core, so it never exceeds `core_count`.
    pub fn slot_count(&self) -> usize {
        let requested = self
            .devices
            .len()
            .saturating_mul(self.jobs_per_device.get());
        requested.min(self.core_count).max(1)
    }

    /// The number of threads per run. Scores depend on it, so it is constant as the queue empties.
    pub fn threads_per_run(&self) -> usize {
        (self.core_count / self.slot_count()).max(1)
    }

    /// Executes the plan's pending runs, and returns those that failed. A failure stops no other run.
    pub fn execute(
        &self,
        plan: &Plan<'_>,
        on_event: &mut dyn FnMut(&PlannedRun<'_>, &Event),
    ) -> Vec<Failure> {
        let mut sink = EventSink::new(on_event);
        let mut runs: Vec<_> = plan.pending_runs().collect();
        // A run that is out of memory is retried alone on its device, then alone on the machine.
        let max_slots = self.slot_count();
        for slot_count in [max_slots, max_slots.min(self.devices.len()), 1] {
            let slots = self.create_slots(slot_count.min(runs.len()));
            runs = self.execute_round(plan, runs, &slots, &mut sink);
        }
        sink.failures
    }

    /// Assigns `slot_count` slots to the devices, round-robin.
    fn create_slots(&self, slot_count: usize) -> Vec<WorkerSlot<'_>> {
        let devices = self.devices.iter().cycle().take(slot_count);
        let create_slot = |device: &Device| WorkerSlot {
            device: *device,
            thread_count: self.threads_per_run(),
            shares_device: devices.clone().filter(|&other| other == device).count() > 1,
            shares_host: slot_count > 1,
            slurm_job: None,
            create_worker: self.create_worker,
        };
        devices.clone().map(create_slot).collect()
    }

    /// Executes `runs`, and returns those to retry because they exhausted shared memory.
    fn execute_round<'a>(
        &self,
        plan: &Plan<'_>,
        runs: Vec<&'a PlannedRun<'a>>,
        slots: &[WorkerSlot<'_>],
        sink: &mut EventSink<'_>,
    ) -> Vec<&'a PlannedRun<'a>> {
        let queue = &Mutex::new(runs.into_iter().map(|run| (run, false)).collect());
        let (sender, receiver) = mpsc::channel();
        thread::scope(|scope| {
            let spawn_thread = |slot| {
                let sender = sender.clone();
                scope.spawn(move || self.drain_queue(slot, plan, queue, &sender))
            };
            let threads: Vec<_> = slots.iter().map(spawn_thread).collect();
            drop(sender);
            for (run, event) in receiver {
                sink.emit(run, event);
            }
            (threads.into_iter().map(|thread| thread.join()))
                .flat_map(|runs| runs.unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect()
        })
    }

    /// Executes runs in `slot` until `queue` is empty, and returns those to retry.
    fn drain_queue<'a>(
        &self,
        slot: &WorkerSlot<'_>,
        plan: &Plan<'_>,
        queue: &RunQueue<'a>,
        sender: &mpsc::Sender<(&'a PlannedRun<'a>, Event)>,
    ) -> Vec<&'a PlannedRun<'a>> {
        let lock_queue = || queue.lock().unwrap_or_else(PoisonError::into_inner);
        let mut retries = Vec::new();
        for (run, was_locked) in std::iter::from_fn(|| lock_queue().pop_front()) {
            let emit = |event| drop(sender.send((run, event)));
            match Task::new(plan, run, self.commit).try_execute(plan.store, slot, &emit) {
                // Requeued at the back, so that two sweeps share the work and wait only at the end.
                AttemptResult::Locked => {
                    if was_locked {
                        thread::sleep(Lease::RETRY_INTERVAL);
                    } else {
                        emit(Event::Waiting("another process has locked it".into()));
                    }
                    lock_queue().push_back((run, true));
                }
                AttemptResult::OutOfSharedMemory => {
                    let reason = "killed or out of memory beside other runs; it will run alone";
                    emit(Event::Waiting(reason.into()));
                    retries.push(run);
                }
                AttemptResult::Completed(result) => emit(result.into()),
            }
        }
        retries
    }
}
