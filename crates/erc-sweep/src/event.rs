//! The events that an executor reports to its caller.

use erc_runs::Progress;

use crate::plan::PlannedRun;

/// A change in the state of a pending run.
#[derive(Clone, Debug)]
pub enum Event {
    /// It cannot start yet, or must restart, for this reason.
    Waiting(String),
    /// It started on this device or as this Slurm job.
    Started(String),
    /// It finished an epoch.
    Epoch(Progress),
    /// Its record is stored, possibly by another sweep.
    Finished,
    /// It failed for this reason.
    Failed(String),
}

/// A run that stored no new record.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// The variant's [label](erc_runs::Variant::format_label).
    pub variant: String,
    /// The run's seed.
    pub seed: u64,
    /// The run's error, or the exit status of its process.
    pub cause: String,
}

/// Forwards events to a callback, and collects the failures.
pub(crate) struct EventSink<'a> {
    on_event: &'a mut dyn FnMut(&PlannedRun<'_>, &Event),
    pub failures: Vec<Failure>,
}

impl<'a> EventSink<'a> {
    pub(crate) fn new(on_event: &'a mut dyn FnMut(&PlannedRun<'_>, &Event)) -> Self {
        let failures = Vec::new();
        Self { on_event, failures }
    }

    pub(crate) fn emit(&mut self, run: &PlannedRun<'_>, event: Event) {
        (self.on_event)(run, &event);
        if let Event::Failed(cause) = event {
            self.failures.push(Failure {
                variant: run.variant.format_label(),
                seed: run.seed,
                cause,
            });
        }
    }
}

impl From<Result<(), String>> for Event {
    fn from(result: Result<(), String>) -> Self {
        result.map_or_else(Self::Failed, |()| Self::Finished)
    }
}
