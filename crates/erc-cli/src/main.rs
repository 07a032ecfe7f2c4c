//! The `erc` command: arguments, progress and logs around the library crates.

mod arguments;
mod artifacts;
mod chat_options;
mod check;
mod console;
mod counter;
mod devices;
mod doctor;
mod downloads;
mod environment;
mod eta;
mod executor;
mod export;
mod heartbeat;
mod init;
mod inspect;
mod labeller;
mod memory;
mod placement;
mod predict;
mod progress;
mod score;
mod serve;
mod signals;
mod suggest;
mod summarise;
mod sweep;
mod train;

use std::panic;
use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use erc_kernels::OomAllocator;
use erc_train::Runner;

use crate::arguments::{Arguments, Command, generate_completions};

#[global_allocator]
static ALLOCATOR: OomAllocator = OomAllocator::new(memory::handle_allocation_failure);

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    configure_process(&arguments.command);
    ExitCode::from(match panic::catch_unwind(|| run_command(arguments)) {
        Ok(Ok(())) => 0,
        Ok(Err(error)) => {
            console::write_stderr(format!("error: {error:#}"));
            memory::get_error_exit_code(&error)
        }
        // The panic hook has already printed the message.
        Err(_) => memory::get_panic_exit_code(),
    })
}

/// Applies the process-wide settings, which no library changes.
fn configure_process(command: &Command) {
    if matches!(
        command,
        Command::Train(_)
            | Command::Predict(_)
            | Command::Suggest(_)
            | Command::Serve(_)
            | Command::Doctor
    ) {
        environment::restart_with_variables();
    }
    console::install_logger();
    if matches!(
        command,
        Command::Train(_) | Command::Predict(_) | Command::Suggest(_) | Command::Summarise(_)
    ) {
        signals::install_cleanup_handler();
    }
    let needs_heartbeat = match command {
        // The sweep logs for its workers, and takes the cause of a crash from their logs.
        Command::Worker => false,
        // It draws no bar while it trains.
        Command::Train(_) => true,
        _ => !console::has_bars(),
    };
    if needs_heartbeat {
        console::start_heartbeat();
    }
    memory::install_panic_hook(matches!(command, Command::Worker));
    // It wraps the hook above, so it must come last.
    erc_io::install_panic_hook();
    if matches!(
        command,
        Command::Train(_) | Command::Predict(_) | Command::Suggest(_) | Command::Serve(_)
    ) {
        configure_compute(erc_infer::count_cores());
    }
}

/// Scores depend on `thread_count`, so a worker takes it from its job.
fn configure_compute(thread_count: usize) {
    erc_kernels::retain_freed_memory!();
    erc_infer::configure_thread_pools(thread_count);
}

fn run_command(Arguments { command, offline }: Arguments) -> Result<()> {
    // A dry run and a report never download.
    let offline = match &command {
        Command::Sweep(arguments) => offline || arguments.dry_run,
        Command::Report(_) => true,
        _ => offline,
    };
    let resources = || downloads::create_store(offline);
    let runner = || Runner::new(resources());
    match command {
        Command::Init { file, force } => init::run_init(&file, force),
        Command::Completions { shell } => console::write_stdout(&generate_completions(shell)),
        Command::Sweep(arguments) if arguments.dry_run => {
            sweep::list_planned_runs(&arguments, &runner())
        }
        Command::Sweep(arguments) => sweep::run_sweep(&arguments, &runner()),
        Command::Fetch(arguments) => sweep::run_fetch(&arguments, &runner()),
        Command::Report(arguments) => sweep::run_report(&arguments, &runner()),
        Command::Check(arguments) => check::run_check(&arguments, &runner()),
        Command::Train(arguments) => train::run_train(&arguments, &runner()),
        Command::Predict(arguments) => predict::run_predict(&arguments, &resources()),
        Command::Serve(arguments) => serve::run_serve(&arguments, &resources()),
        Command::Suggest(arguments) => suggest::run_suggest(&arguments, &resources()),
        Command::Inspect(arguments) => inspect::run_inspect(&arguments, &resources()),
        Command::Summarise(arguments) => summarise::run_summarise(arguments, &resources()),
        Command::Export(arguments) => export::run_export(&arguments, &resources(), &runner()),
        Command::Episodes(arguments) => export::run_episodes(&arguments, &runner()),
        Command::Score(arguments) => score::run_score(&arguments, &resources(), &runner()),
        Command::Artifacts(arguments) => artifacts::run_artifacts(&arguments, &resources()),
        Command::Doctor => doctor::run_doctor(),
        Command::SlurmTask => executor::run_slurm_task(),
        Command::Worker => {
            erc_sweep::run_worker(&runner(), |context| configure_compute(context.thread_count))
        }
    }
}
