//! Runs Slurm's commands and parses their output.

use std::collections::HashMap;
use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{env, fmt, io};

use anyhow::{Context, Result, bail, ensure};

use crate::device::VISIBLE_GPUS_VARIABLE;

/// The variables that say how to reach Slurm. Every other `SLURM_*` one describes an allocation.
const CLIENT_VARIABLES: [&str; 4] = [
    "SLURM_CONF",
    "SLURM_CONF_SERVER",
    "SLURM_CLUSTERS",
    "SLURM_JWT",
];

/// A job, as `sbatch --parsable` prints it: `ID` or `ID;CLUSTER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct JobId {
    number: u64,
    cluster: Option<String>,
}

impl JobId {
    pub fn parse(line: &str) -> Option<Self> {
        let mut fields = line.trim().split(';');
        Some(Self {
            number: fields.next()?.parse().ok()?,
            cluster: fields
                .next()
                .filter(|name| !name.is_empty())
                .map(str::to_owned),
        })
    }
}

impl fmt::Display for JobId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.number.fmt(formatter)
    }
}

/// The context of a submission that exceeds a limit on queued jobs, and may succeed later.
#[derive(Debug)]
pub(super) struct SubmitLimit;

impl fmt::Display for SubmitLimit {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("Slurm's limit on submitted jobs is reached")
    }
}

/// The state of one task of a job array.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum TaskState {
    /// It is pending, with the reason that Slurm gives.
    Queued(String),
    Running,
    /// Its script exited.
    Exited,
    /// Slurm terminated it. The text follows the job's name in a sentence.
    Terminated(&'static str),
    /// Slurm does not list it: it was cancelled in the queue, or ended some minutes ago.
    Unlisted,
}

impl TaskState {
    fn new(state: &str, reason: &str) -> Self {
        match state {
            "RUNNING" | "COMPLETING" | "CONFIGURING" | "SIGNALING" | "STAGE_OUT" => Self::Running,
            "COMPLETED" | "FAILED" => Self::Exited,
            "TIMEOUT" | "DEADLINE" => Self::Terminated(
                "reached its time limit; sweep again to resume from the last epoch, \
                 or raise `slurm.time`",
            ),
            "CANCELLED" => Self::Terminated("was cancelled"),
            "OUT_OF_MEMORY" => Self::Terminated("ran out of memory; raise `slurm.memory`"),
            "PREEMPTED" => Self::Terminated("was preempted"),
            "NODE_FAIL" | "BOOT_FAIL" => Self::Terminated("lost its node"),
            "PENDING" => Self::Queued(reason.to_owned()),
            other => Self::Queued(other.to_lowercase()),
        }
    }

    pub fn has_ended(&self) -> bool {
        !matches!(self, Self::Queued(_) | Self::Running)
    }
}

/// The states of a job array's tasks.
pub(super) struct ArrayStatus(HashMap<usize, TaskState>);

impl ArrayStatus {
    pub fn query(job_id: &JobId) -> Result<Self> {
        let mut squeue = Command::new("squeue");
        // A user's own filters would hide jobs, which would then count as ended.
        for (name, _) in env::vars_os() {
            if name.as_encoded_bytes().starts_with(b"SQUEUE_") {
                squeue.env_remove(name);
            }
        }
        squeue.args(["--noheader", "--all", "--array", "--states=all"]);
        squeue.args(
            job_id
                .cluster
                .iter()
                .map(|name| format!("--clusters={name}")),
        );
        squeue.arg("--format=%K|%T|%r");
        let lines = match run_command(squeue.arg(format!("--jobs={job_id}"))) {
            // `squeue` exits with 1 for every error, so only its message identifies a purged job.
            Err(error) if error.to_string().contains("Invalid job id") => String::new(),
            lines => lines?,
        };
        let parse_line = |line: &str| {
            let mut fields = line.trim().splitn(3, '|');
            let index = fields.next()?.parse().ok()?;
            Some((index, TaskState::new(fields.next()?, fields.next()?)))
        };
        Ok(Self(lines.lines().filter_map(parse_line).collect()))
    }

    pub fn get_task_state(&self, index: usize) -> &TaskState {
        self.0.get(&index).unwrap_or(&TaskState::Unlisted)
    }

    pub fn has_ended(&self) -> bool {
        self.0.values().all(TaskState::has_ended)
    }
}

/// Returns the maximum number of tasks in one job array.
pub(super) fn query_max_array_size(cluster: Option<&str>) -> Result<usize> {
    let mut scontrol = Command::new("scontrol");
    scontrol.args(cluster.map(|name| format!("--clusters={name}")));
    let config = run_command(scontrol.args(["show", "config"]))?;
    let limit =
        parse_max_array_size(&config).context("`scontrol show config` has no MaxArraySize")?;
    ensure!(
        limit > 0,
        "this cluster allows no job arrays; run `erc sweep --executor local` inside a job"
    );
    Ok(limit)
}

fn parse_max_array_size(config: &str) -> Option<usize> {
    let parse_value = |name| {
        let rest = config.split_once(name)?.1.trim_start_matches([' ', '=']);
        let digits = rest.split(|c: char| !c.is_ascii_digit()).next()?;
        digits.parse().ok()
    };
    let limits = ["MaxArraySize", "max_array_tasks"].map(parse_value);
    limits.into_iter().flatten().min()
}

/// Submits `script` as a job array. `sbatch` writes the job id to `stdout`.
pub(super) fn submit_script(
    script: &Path,
    task_count: usize,
    options: &[String],
    stdout: File,
) -> Result<()> {
    let mut sbatch = Command::new("sbatch");
    sbatch
        .args(["--parsable", "--export=ALL", "--nodes=1", "--ntasks=1"])
        .args(options)
        // Slurm would read a `%` or a `\` in a log's path as a pattern, so the script opens it.
        .arg("--output=/dev/null")
        .arg(format!("--array=0-{}", task_count - 1))
        .arg(script)
        // With its own process group and output file, the id is saved even if the terminal closes.
        .process_group(0)
        .stdout(stdout);
    // On a login node the `SBATCH_*` variables are the user's defaults, and in a job they are its own.
    let is_in_job = env::var_os("SLURM_JOB_ID").is_some();
    for (name, _) in env::vars_os() {
        let text = name.to_string_lossy();
        if text.starts_with("SLURM_") && !CLIENT_VARIABLES.contains(&&*text)
            || text.starts_with("SBATCH_") && (is_in_job || text == "SBATCH_WAIT")
        {
            sbatch.env_remove(name);
        }
    }
    sbatch.env_remove(VISIBLE_GPUS_VARIABLE);
    // `sbatch` exits with 1 for every error. The name of each such limit has this part.
    match run_command(&mut sbatch) {
        Err(error) if error.to_string().contains("SubmitJob") => Err(error.context(SubmitLimit)),
        result => result.map(drop),
    }
}

fn run_command(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = match command.stdin(Stdio::null()).output() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => {
            bail!("there is no `{name}` here; sweep on a Slurm login node, or use --executor local")
        }
        output => output.with_context(|| format!("cannot start `{name}`"))?,
    };
    let stderr = String::from_utf8_lossy(&output.stderr);
    ensure!(
        output.status.success(),
        "`{name}` failed ({}): {}",
        output.status,
        stderr.trim().replace('\n', "; ")
    );
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lower_of_two_array_size_limits_applies() {
        let config = "MaxArraySize            = 1001\nMaxJobCount = 9\n";
        assert_eq!(parse_max_array_size(config), Some(1001));
        let stricter = format!("{config}SchedulerParameters = defer,max_array_tasks=40,x=1\n");
        assert_eq!(parse_max_array_size(&stricter), Some(40));
    }
}
