//! The device of a run, and the environment that hides every other GPU from its process.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fmt};

use anyhow::{Context, Result};

/// The environment variable that lists the GPUs that a process may use.
pub(crate) const VISIBLE_GPUS_VARIABLE: &str = "CUDA_VISIBLE_DEVICES";

/// The device that a run computes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Device {
    /// The CPU.
    Cpu,
    /// A GPU, by its index among the visible ones.
    Gpu(usize),
}

impl Device {
    /// Makes only this device visible to `command`, and returns its GPU index in that process.
    /// A process that sees other GPUs may allocate memory on the first of them.
    pub(crate) fn restrict_visible_gpus(self, command: &mut Command) -> Result<Option<usize>> {
        let Self::Gpu(index) = self else {
            command.env(VISIBLE_GPUS_VARIABLE, "");
            return Ok(None);
        };
        let inherited = match command
            .get_envs()
            .find(|(name, _)| *name == VISIBLE_GPUS_VARIABLE)
        {
            Some((_, list)) => list.map(OsStr::to_owned),
            None => env::var_os(VISIBLE_GPUS_VARIABLE),
        };
        let entry = match inherited.as_deref().map(OsStr::to_string_lossy) {
            None => index.to_string(),
            Some(list) => (list.split(',').map(str::trim).nth(index))
                .with_context(|| {
                    format!("there is no GPU {index} in {VISIBLE_GPUS_VARIABLE}={list}")
                })?
                .to_owned(),
        };
        command.env(VISIBLE_GPUS_VARIABLE, entry);
        Ok(Some(0))
    }
}

impl fmt::Display for Device {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cpu => formatter.write_str("cpu"),
            Self::Gpu(index) => write!(formatter, "cuda:{index}"),
        }
    }
}
