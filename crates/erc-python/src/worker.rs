//! Runs jobs on a thread that owns their state, since a labeller cannot move between threads.
//!
//! That thread never calls Python. The caller waits without the GIL, and runs signal handlers and
//! logging meanwhile.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, OnceLock, RwLock, TryLockError};
use std::time::Duration;
use std::{mem, process, thread};

use anyhow::{Result, anyhow, ensure};
use pyo3::prelude::*;

use crate::errors::convert_error;
use crate::logging::{LogRecord, capture_logs};

const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);
/// That of a main thread on Linux, on which the command line runs the same code.
const STACK_BYTES: usize = 8 << 20;

/// Read-locked by each worker while it uses libtorch.
static ACTIVITY: RwLock<()> = RwLock::new(());
static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// The process that started the first worker. Threads, OpenMP's included, do not survive a fork.
static PROCESS_ID: OnceLock<u32> = OnceLock::new();

type Job<S> = Box<dyn FnOnce(&mut Option<S>) + Send>;

enum Event<T> {
    Log(LogRecord),
    Finished(Result<T>),
}

/// Set once the caller has stopped waiting for a job.
#[derive(Clone, Default)]
pub struct Cancellation(Arc<AtomicBool>);

impl Cancellation {
    pub fn check(&self) -> Result<()> {
        ensure!(!self.0.load(Ordering::Relaxed), "the call was interrupted");
        Ok(())
    }
}

/// A thread with a state of type `S`. The thread ends after this is dropped.
pub struct Worker<S> {
    jobs: Sender<Job<S>>,
}

impl<S: 'static> Worker<S> {
    /// Starts the thread, where `open` creates the state and a value for the caller.
    pub fn start<T: Send + 'static>(
        python: Python<'_>,
        open: impl FnOnce(&Cancellation) -> Result<(S, T)> + Send + 'static,
    ) -> PyResult<(Self, T)> {
        let (jobs, pending) = mpsc::channel();
        let builder = thread::Builder::new().name("erc".into());
        builder
            .stack_size(STACK_BYTES)
            .spawn(|| run_jobs(pending))?;
        let worker = Self { jobs };
        let output = worker.submit(python, |state, cancellation| {
            let (opened, output) = open(cancellation)?;
            *state = Some(opened);
            Ok(output)
        })?;
        Ok((worker, output))
    }

    /// Runs `job` after the earlier ones, and waits for its result.
    pub fn run<T: Send + 'static>(
        &self,
        python: Python<'_>,
        job: impl FnOnce(&mut S, &Cancellation) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.submit(python, |state, cancellation| {
            job(state.as_mut().expect("`start` has succeeded"), cancellation)
        })
    }

    fn submit<T: Send + 'static>(
        &self,
        python: Python<'_>,
        job: impl FnOnce(&mut Option<S>, &Cancellation) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        if is_forked() {
            return Err(convert_error(anyhow!(
                "this process was forked after erc had started its threads; use threads, or \
                 `multiprocessing.get_context(\"spawn\")`"
            )));
        }
        let ((sender, events), cancellation) = (mpsc::channel(), Cancellation::default());
        let job_cancellation = cancellation.clone();
        let run_job = move |state: &mut Option<S>| {
            let log_sender = sender.clone();
            let result = capture_logs(
                move |record| drop(log_sender.send(Event::Log(record))),
                || {
                    job_cancellation.check()?;
                    catch_panic(|| job(state, &job_cancellation))
                },
            );
            sender.send(Event::Finished(result)).ok();
        };
        // If the thread has ended, `events` is disconnected, which is reported below.
        self.jobs.send(Box::new(run_job)).ok();
        let result = wait_for_result(python, events);
        cancellation.0.store(true, Ordering::Relaxed);
        result
    }
}

fn is_forked() -> bool {
    *PROCESS_ID.get_or_init(process::id) != process::id()
}

fn run_jobs<S>(jobs: Receiver<Job<S>>) {
    let mut state = None;
    for job in jobs {
        let _guard = ACTIVITY.read();
        job(&mut state);
    }
    let _guard = ACTIVITY.read();
    if IS_EXITING.load(Ordering::SeqCst) {
        mem::forget(state);
    } else {
        drop(state);
    }
}

/// tch panics on libtorch's exceptions, such as a failed allocation.
fn catch_panic<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| {
        let message = (payload.downcast_ref::<String>().map(String::as_str))
            .or(payload.downcast_ref::<&str>().copied());
        Err(anyhow!("internal error: {}", message.unwrap_or("a panic")))
    })
}

fn wait_for_result<T: Send>(python: Python<'_>, mut events: Receiver<Event<T>>) -> PyResult<T> {
    loop {
        // A `Receiver` is not `Sync`, so the closure takes a unique reference.
        let receiver = &mut events;
        match python.detach(move || receiver.recv_timeout(SIGNAL_INTERVAL)) {
            Ok(Event::Finished(result)) => return result.map_err(convert_error),
            Ok(Event::Log(record)) => record.emit(python)?,
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                return Err(convert_error(anyhow!("the labeller's thread has ended")));
            }
        }
        python.check_signals()?;
    }
}

/// Waits for interrupted jobs at exit, when libtorch's static objects are about to be destroyed.
#[pyfunction]
pub fn wait_for_workers(python: Python<'_>) -> PyResult<()> {
    IS_EXITING.store(true, Ordering::SeqCst);
    // After an unhandled KeyboardInterrupt, Python ends by SIGINT, and no destructor runs.
    let last_error = python.import("sys")?.getattr_opt("last_value")?;
    let is_interrupted = last_error
        .is_some_and(|error| error.is_exact_instance_of::<pyo3::exceptions::PyKeyboardInterrupt>());
    if is_interrupted || is_forked() {
        return Ok(());
    }
    while matches!(ACTIVITY.try_write(), Err(TryLockError::WouldBlock)) {
        python.detach(|| thread::sleep(SIGNAL_INTERVAL));
        python.check_signals()?;
    }
    Ok(())
}
