//! Runs subprocesses, and reads paths from environment variables.

use std::os::unix::process::CommandExt;
use std::path::{self, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

/// Runs `command` to completion. A non-zero exit status is an error.
pub fn run_command(command: &mut Command) -> Result<()> {
    let result = command.status();
    let program = command.get_program().display();
    let status = result.with_context(|| format!("cannot start {program}"))?;
    ensure!(status.success(), "{program} failed ({status})");
    Ok(())
}

/// Whether a command starts and succeeds. Its output is discarded.
pub fn is_successful(command: &mut Command) -> bool {
    let status = command.stdout(Stdio::null()).stderr(Stdio::null()).status();
    status.is_ok_and(|status| status.success())
}

/// Replaces this process with `command`, which then receives signals and sets the exit code.
pub fn exec_command(command: &mut Command) -> Result<()> {
    let error = command.exec();
    Err(error).context(format!("cannot start {}", command.get_program().display()))
}

/// The absolute form of the path in the environment variable `name`. Empty counts as unset.
pub fn read_path_variable(name: &str) -> Result<Option<PathBuf>> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty());
    let path = value.map(path::absolute).transpose();
    path.with_context(|| format!("cannot resolve {name}"))
}
