//! Identifies a process, so that others on the same machine can test whether it is alive.

use std::fs;
use std::os::unix::fs::MetadataExt;

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct ProcessIdentity {
    /// Equal for processes that are visible to each other; `None` on a system without `/proc`.
    scope: Option<String>,
    pid: u32,
    /// Distinguishes the process from a later one that reuses `pid`.
    #[serde(rename = "started")]
    start_time: Option<String>,
}

impl ProcessIdentity {
    pub(crate) fn current() -> Self {
        Self {
            scope: read_scope(),
            pid: std::process::id(),
            start_time: read_start_time(std::process::id()),
        }
    }

    /// Returns `None` if the process is not visible from this one.
    pub(crate) fn is_alive(&self) -> Option<bool> {
        let is_visible = self.start_time.is_some() && *self.scope.as_ref()? == read_scope()?;
        is_visible.then(|| read_start_time(self.pid) == self.start_time)
    }
}

/// Formats this process as `SCOPE-PID`, for a file name.
pub(crate) fn format_process_tag() -> String {
    format!(
        "{}-{}",
        hash_scope().unwrap_or_default(),
        std::process::id()
    )
}

/// As [`ProcessIdentity::is_alive`], for a `tag` that starts with a [`format_process_tag`].
pub(crate) fn is_tagged_process_alive(tag: &str) -> Option<bool> {
    let mut fields = tag.split('-');
    let is_visible = fields.next()? == hash_scope()?;
    let pid = fields.next()?.parse().ok()?;
    is_visible.then(|| read_start_time(pid).is_some())
}

fn hash_scope() -> Option<String> {
    Some(format!("{:08x}", crc32fast::hash(read_scope()?.as_bytes())))
}

/// Returns the boot id, the PID namespace and the user id, since `/proc` may hide other users.
fn read_scope() -> Option<String> {
    let boot_id = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    let namespace = fs::metadata("/proc/self/ns/pid").ok()?.ino();
    let user_id = fs::metadata("/proc/self").ok()?.uid();
    Some(format!("{} {namespace} {user_id}", boot_id.trim()))
}

/// Returns `None` for a process that has exited, including a zombie.
fn read_start_time(pid: u32) -> Option<String> {
    /// The number of fields between `state` and `starttime` in `proc_pid_stat(5)`.
    const SKIPPED_FIELD_COUNT: usize = 18;
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    fields.next().filter(|state| !["Z", "X"].contains(state))?;
    fields.nth(SKIPPED_FIELD_COUNT).map(str::to_owned)
}
