//! Provisions libtorch, then builds, runs and tests `erc`. `cargo xtask help` lists the commands.

mod args;
mod corpora;
mod dist;
mod environment;
mod libtorch;
mod process;
mod wheel;
mod workspace;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;

use args::{Args, Task};
use workspace::Workspace;

fn main() -> ExitCode {
    match Args::parse(std::env::args_os().skip(1)).and_then(run_task) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run_task(Args { task, cuda }: Args) -> Result<()> {
    let root = find_workspace_root();
    let workspace = || Workspace::prepare(&root, cuda);
    match task {
        Task::Help => {
            print!("{}", args::HELP);
            Ok(())
        }
        Task::Setup => {
            let libtorch = libtorch::resolve_libtorch(&root, cuda)?;
            println!("{}", libtorch.directory().display());
            Ok(())
        }
        Task::Test(arguments) => run_tests(&workspace()?, arguments),
        Task::Bench(arguments) => {
            process::exec_command(workspace()?.create_cargo_command("bench")?.args(arguments))
        }
        Task::Ci => process::exec_command(workspace()?.create_command("bash")?.arg(".ci/run")),
        Task::Dist => {
            println!("{}", dist::build_archive(&workspace()?, &root)?.display());
            Ok(())
        }
        Task::Wheel => {
            println!("{}", wheel::build_wheel(&workspace()?, &root)?.display());
            Ok(())
        }
        Task::Erc(arguments) => {
            let erc = workspace()?.build_erc()?;
            process::exec_command(environment::create_clean_command(erc)?.args(arguments))
        }
    }
}

fn run_tests(workspace: &Workspace, mut arguments: Vec<OsString>) -> Result<()> {
    let directory = process::read_path_variable(corpora::VARIABLE)?;
    let mut skip_flags = Vec::new();
    for corpus in corpora::NAMES {
        if let Some(reason) = corpora::explain_missing(directory.as_deref(), corpus) {
            eprintln!("Skipping the tests that need {corpus}: {reason}.");
            skip_flags.push(corpora::format_skip_flag(corpus));
        }
    }
    if skip_flags.len() < corpora::NAMES.len() {
        arguments = args::include_ignored_tests(arguments);
        arguments.extend(skip_flags);
        // They download four more models, so they run only when a filter names them.
        if !arguments
            .iter()
            .any(|argument| argument == "real_backbones")
        {
            arguments.push("--skip=real_backbones".into());
        }
        // The tests must submit only to the temporary cluster of .ci/with-slurm.
        if std::env::var_os("ERC_TEST_SLURM").is_none() {
            eprintln!("Skipping the tests that need Slurm: they run under .ci/with-slurm.");
            arguments.push("--skip=real_slurm".into());
        }
    }
    let mut command = workspace.create_cargo_command("test")?;
    process::exec_command(command.arg("--release").args(arguments))
}

fn find_workspace_root() -> PathBuf {
    // The compiled-in path is stale once the checkout has moved.
    let package =
        std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_else(|| env!("CARGO_MANIFEST_DIR").into());
    let root = Path::new(&package).parent();
    root.expect("xtask is inside the workspace").to_owned()
}
