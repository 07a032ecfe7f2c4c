//! The process that executes one run, and its protocol.
//!
//! The sweep writes a [`Job`] as one line of JSON to the worker's standard input, and keeps that
//! pipe open. The worker writes one [`Message`] per line to standard output.

use std::io::{self, Write};
use std::thread;

use anyhow::{Context, Result, ensure};
use erc_runs::{InputHashes, Outcome, Progress, RunContext, Trainer};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(crate) struct Job<Config> {
    pub config: Config,
    /// The input hashes that the run id was computed from.
    pub inputs: InputHashes,
    pub context: RunContext,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Message {
    Progress(Progress),
    Finished(Box<Outcome>),
    Failed(String),
}

/// Executes the job on standard input. Terminates the process if the sweep that sent it dies.
/// `on_start` is called before the trainer, so that `main` can size its thread pools.
///
/// If memory runs out, whether as the returned error or as a panic, `main` must exit with
/// [`MemoryKind::exit_code`](erc_runs::MemoryKind::exit_code), so that the sweep can retry the run.
pub fn run_worker<T: Trainer>(trainer: &T, on_start: impl FnOnce(&RunContext)) -> Result<()> {
    let mut line = String::new();
    (io::stdin().read_line(&mut line)).context("cannot read the job")?;
    let job: Job<T::Config> = serde_json::from_str(&line).context("cannot read the job")?;
    thread::spawn(|| {
        // However the sweep dies, the kernel closes its end of the pipe.
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        // `process::exit` would run native destructors while other threads compute, and may hang.
        signal_hook::low_level::exit(1)
    });
    on_start(&job.context);
    execute_job(trainer, &job)
        .map(|outcome| send_message(&Message::Finished(Box::new(outcome))))
        .inspect_err(|error| send_message(&Message::Failed(format!("{error:#}"))))
}

fn execute_job<T: Trainer>(trainer: &T, job: &Job<T::Config>) -> Result<Outcome> {
    // A run may be queued for days, and its scores must not be stored under the id of other data.
    let mut current_inputs = trainer.hash_inputs(&job.config)?;
    current_inputs.extend(trainer.hash_seed_files(&job.config, job.context.seed)?);
    for role in current_inputs.keys().chain(job.inputs.keys()) {
        ensure!(
            current_inputs.get(role) == job.inputs.get(role),
            "`{role}` has changed since the run was planned; sweep again"
        );
    }
    let mut on_epoch = |progress| send_message(&Message::Progress(progress));
    let outcome = trainer.execute_run(&job.config, &job.context, &mut on_epoch)?;
    // JSON writes a non-finite number as `null`, which cannot be read back.
    let round_trips = serde_json::from_value::<Outcome>(serde_json::to_value(&outcome)?).is_ok();
    ensure!(round_trips, "a loss or a score is not a finite number");
    outcome.validate().context("the results are inconsistent")?;
    Ok(outcome)
}

fn send_message(message: &Message) {
    // The leading newline terminates any partial line that a library has printed. A write fails
    // only after the sweep has died, and then this process is exiting anyway.
    if let Ok(json) = serde_json::to_string(message) {
        writeln!(io::stdout(), "\n{json}").ok();
    }
}
