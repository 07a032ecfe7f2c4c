//! Executes a plan on a Slurm cluster, with one task of a job array per run.
//!
//! Each task locks its run and stores the record itself, so the submitting process only polls.
//! If that process dies, the next sweep finds the arrays in the output directory and reattaches.

mod array;
mod commands;
mod executor;
mod monitor;
mod node;

pub use array::TaskProgram;
pub use executor::SlurmExecutor;
pub use node::run_slurm_task;
