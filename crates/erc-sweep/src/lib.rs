//! Plans the runs of an experiment file, and executes them locally or on Slurm.
//!
//! An [`Experiment`] is read from TOML and validated as a whole. A [`Plan`] determines which runs
//! the [`Store`](erc_runs::Store) lacks, and a [`LocalExecutor`] or a [`SlurmExecutor`] executes
//! each in a process that calls [`run_worker`]. Only the caller's [`Trainer`](erc_runs::Trainer)
//! interprets configurations.
//!
//! ```
//! use erc_runs::{Store, Trainer};
//! use erc_sweep::{Experiment, Overrides, Plan, RerunPolicy};
//!
//! fn count_pending_runs(trainer: &impl Trainer) -> anyhow::Result<usize> {
//!     let experiment = Experiment::load("tuning.toml".as_ref(), &Overrides::default(), trainer)?;
//!     let (inputs, store) = (experiment.hash_inputs(trainer)?, Store::new("results"));
//!     let plan = Plan::new(&experiment, &inputs, &store, RerunPolicy::Stale)?;
//!     Ok(plan.pending_runs().count())
//! }
//! ```

mod device;
mod event;
mod experiment;
mod local;
mod plan;
mod slurm;
mod supervisor;
mod task;
mod worker;

pub use device::Device;
pub use event::{Event, Failure};
pub use experiment::{
    BestRequest, Experiment, Overrides, SlurmSettings, choose_search, is_search_finished,
};
pub use local::LocalExecutor;
pub use plan::{Plan, PlannedRun, RecordState, RerunPolicy};
pub use slurm::{SlurmExecutor, TaskProgram, run_slurm_task};
pub use worker::run_worker;
