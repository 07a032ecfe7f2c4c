//! A job array's directory: the input of its tasks, and what a later sweep needs to reattach.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Deserialize;
use shlex::bytes::try_quote;

use super::commands::{JobId, submit_script};
use super::node::TaskSpec;

const PROGRAM_FILE: &str = "erc";
const SCRIPT_FILE: &str = "job.sh";
const JOB_ID_FILE: &str = "job-id";

/// The command of a process that calls [`run_slurm_task`](crate::run_slurm_task).
#[derive(Clone, Debug)]
pub struct TaskProgram {
    /// The executable. Jobs run a copy, so rebuilding it does not affect them.
    pub path: PathBuf,
    /// The command-line arguments.
    pub arguments: Vec<String>,
    /// Environment variables to add to those of the submitting process.
    pub environment: Vec<(&'static str, OsString)>,
}

/// The fields of a submitted task that every version of erc writes. Only the copy of the program
/// that submitted the task reads the others.
#[derive(Deserialize)]
pub(super) struct TaskHeader {
    pub id: String,
    pub scoring_version: u32,
}

/// A job array that Slurm has accepted.
pub(super) struct JobArray {
    directory: PathBuf,
    pub job_id: JobId,
}

impl JobArray {
    /// Opens the arrays in `parent`. It removes the directories of interrupted submissions, so the
    /// caller must hold the lease on `parent`.
    pub fn open_all(parent: &Path) -> Result<Vec<Self>> {
        let entries =
            fs::read_dir(parent).with_context(|| format!("cannot read {}", parent.display()))?;
        let paths = entries.flatten().map(|entry| entry.path());
        let directories = paths.filter(|path| path.is_dir());
        Ok(directories.filter_map(Self::open_or_remove).collect())
    }

    fn open_or_remove(directory: PathBuf) -> Option<Self> {
        let output = fs::read_to_string(directory.join(JOB_ID_FILE)).unwrap_or_default();
        // A site's wrapper may print extra lines.
        let Some(job_id) = output.lines().rev().find_map(JobId::parse) else {
            fs::remove_dir_all(&directory).ok();
            return None;
        };
        Some(Self { directory, job_id })
    }

    /// Copies `program` and `specs` into the new, absolute `directory`, and submits one task per
    /// spec. A `previous` array with the same program shares its copy through a hard link.
    pub fn submit(
        directory: PathBuf,
        specs: &[TaskSpec],
        program: &TaskProgram,
        previous: Option<&Self>,
        options: &[String],
    ) -> Result<Self> {
        let (script_path, copy) = (directory.join(SCRIPT_FILE), directory.join(PROGRAM_FILE));
        let write_files = || -> Result<File> {
            fs::create_dir(&directory)?;
            let existing_copy = previous.map(|array| array.directory.join(PROGRAM_FILE));
            if existing_copy.is_none_or(|existing| fs::hard_link(existing, &copy).is_err()) {
                fs::copy(&program.path, &copy)?;
            }
            for (index, spec) in specs.iter().enumerate() {
                fs::write(get_spec_path(&directory, index), serde_json::to_vec(spec)?)?;
            }
            fs::write(&script_path, render_script(&directory, program)?)?;
            Ok(File::create(directory.join(JOB_ID_FILE))?)
        };
        let submission = write_files()
            .with_context(|| format!("cannot write in {}", directory.display()))
            .and_then(|stdout| submit_script(&script_path, specs.len(), options, stdout));
        let array = Self::open_or_remove(directory);
        submission?;
        array.context("`sbatch` printed no job id")
    }

    /// Reads the header of each task, in array order.
    pub fn read_task_headers(&self) -> impl Iterator<Item = TaskHeader> {
        (0..).map_while(|index| {
            let json = fs::read(get_spec_path(&self.directory, index)).ok()?;
            let spec: serde_json::Value = serde_json::from_slice(&json).ok()?;
            TaskHeader::deserialize(&spec["task"]).ok()
        })
    }

    /// The file does not exist if the task's script never ran, or could not access the directory.
    pub fn get_log_path(&self, index: usize) -> PathBuf {
        self.directory.join(format!("{index}.log"))
    }

    /// Removes the directory of an array that has ended. If that fails, a later sweep retries.
    pub fn remove_directory(&self) {
        fs::remove_dir_all(&self.directory).ok();
    }
}

fn get_spec_path(directory: &Path, index: usize) -> PathBuf {
    directory.join(format!("{index}.json"))
}

/// Returns bytes, since paths and environment variables need not be UTF-8.
fn render_script(directory: &Path, program: &TaskProgram) -> Result<Vec<u8>> {
    let mut script = b"#!/bin/sh\ndirectory=".to_vec();
    script.extend(&*try_quote(directory.as_os_str().as_bytes())?);
    script.extend(b"\ntask=\"$directory/$SLURM_ARRAY_TASK_ID\"\nexec >>\"$task.log\" 2>&1");
    for (name, value) in &program.environment {
        script.extend(format!("\nexport {name}=").bytes());
        script.extend(&*try_quote(value.as_bytes())?);
    }
    let arguments = shlex::try_join(program.arguments.iter().map(String::as_str))?;
    let command = format!("\nexec \"$directory/{PROGRAM_FILE}\" {arguments} <\"$task.json\"\n");
    Ok([script, command.into_bytes()].concat())
}

#[cfg(test)]
mod tests {
    use std::ffi::OsStr;
    use std::process::Command;

    use super::*;

    #[test]
    fn script_quotes_shell_metacharacters() {
        let text = "it's $(false) `false` \"a\" \\ %j\n#SBATCH *";
        let parent = tempfile::tempdir().unwrap();
        let directory = parent.path().join(text);
        fs::create_dir(&directory).unwrap();
        std::os::unix::fs::symlink("/bin/sh", directory.join(PROGRAM_FILE)).unwrap();
        fs::write(get_spec_path(&directory, 7), "").unwrap();
        let arguments = ["-c", r#"printf '%s|%s' "$0" "$TEXT""#, text];
        let program = TaskProgram {
            path: PathBuf::new(),
            arguments: arguments.map(String::from).into(),
            environment: vec![("TEXT", text.into())],
        };
        let script = render_script(&directory, &program).unwrap();
        let mut shell = Command::new("sh");
        shell.arg("-c").arg(OsStr::from_bytes(&script));
        shell.env("SLURM_ARRAY_TASK_ID", "7");
        assert!(shell.status().unwrap().success());
        let job_id = JobId::parse("1").unwrap();
        let log = fs::read_to_string(JobArray { directory, job_id }.get_log_path(7));
        assert_eq!(log.unwrap(), format!("{text}|{text}"));
    }
}
