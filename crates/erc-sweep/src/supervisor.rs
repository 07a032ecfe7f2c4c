//! Spawns a worker, reads its messages, and interprets its exit status.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result};
use erc_runs::{MemoryKind, Outcome, Progress};
use signal_hook::consts::SIGKILL;

use crate::worker::{Job, Message};

/// The environment variables that size the thread pools of OpenMP, MKL and rayon.
const THREAD_VARIABLES: [&str; 3] = ["OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS"];
const LOG_EXCERPT_LINES: usize = 4;
const PANIC_MARKER: &str = "panicked at";

/// A worker that exited without an outcome.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct WorkerError {
    message: String,
    status: ExitStatus,
}

impl WorkerError {
    /// `SIGKILL` counts as main memory, since that is the signal of the kernel's OOM killer.
    pub(crate) fn get_exhausted_memory(&self) -> Option<MemoryKind> {
        match self.status.signal() {
            Some(SIGKILL) => Some(MemoryKind::Host),
            _ => MemoryKind::from_exit_code(self.status.code()?),
        }
    }
}

pub(crate) fn supervise_worker(
    mut command: Command,
    job: &Job<&serde_json::Value>,
    log_path: &Path,
    on_epoch: &dyn Fn(Progress),
) -> Result<Outcome> {
    let job_json = serde_json::to_string(job)?;
    let log =
        File::create(log_path).with_context(|| format!("cannot write {}", log_path.display()))?;
    let mut child = command
        .envs(THREAD_VARIABLES.map(|name| (name, job.context.thread_count.to_string())))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(log)
        .spawn()
        .context("cannot start a worker")?;
    // Kept open until the worker exits, since it treats end-of-file as the death of the sweep.
    let mut stdin = child.stdin.take().expect("stdin is piped");
    // If the worker has already exited, its exit status explains more than this error.
    writeln!(stdin, "{job_json}").ok();

    let mut result = None;
    let stdout = BufReader::new(child.stdout.take().expect("stdout is piped"));
    for line in stdout.split(b'\n').map_while(Result::ok) {
        match serde_json::from_slice(&line) {
            Ok(Message::Progress(progress)) => on_epoch(progress),
            Ok(Message::Finished(outcome)) => result = Some(Ok(*outcome)),
            Ok(Message::Failed(message)) => result = Some(Err(message)),
            // Native libraries print to standard output too.
            Err(_) => {}
        }
    }
    let status = child.wait().context("cannot wait for the worker")?;
    let result = result.unwrap_or_else(|| Err(describe_crash(status, log_path)));
    result.map_err(|message| WorkerError { message, status }.into())
}

/// The first line may appear in a table, so it quotes no log line: a panic can hold any text.
fn describe_crash(status: ExitStatus, log_path: &Path) -> String {
    let (excerpt, log_path) = (extract_log_excerpt(log_path), log_path.display());
    let summary = match status.code().and_then(MemoryKind::from_exit_code) {
        Some(memory) => &format!("crashed: {memory}"),
        None if status.signal() == Some(SIGKILL) => {
            "was killed, by a user or by a system that is out of memory"
        }
        None if excerpt.contains(PANIC_MARKER) => "panicked",
        None => "ended without a result",
    };
    format!("the worker {summary} ({status})\n    see {log_path}{excerpt}")
}

/// Returns the log lines most likely to explain a crash, each indented on a new line.
pub(crate) fn extract_log_excerpt(log_path: &Path) -> String {
    let bytes = fs::read(log_path).unwrap_or_default();
    let text = String::from_utf8_lossy(&bytes);
    let lines = Vec::from_iter(text.lines().filter(|line| !line.trim().is_empty()));
    // A panic message precedes its backtrace; any other cause is likely to be last.
    let start = (lines.iter().position(|line| line.contains(PANIC_MARKER)))
        .unwrap_or(lines.len().saturating_sub(LOG_EXCERPT_LINES));
    let excerpt = lines[start..].iter().take(LOG_EXCERPT_LINES);
    excerpt.map(|line| format!("\n    {line}")).collect()
}
