//! A sweep in the background, in a process group of its own, as a shell would start it.

use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use crate::common::Fixture;

pub struct BackgroundProcess(Child);

impl BackgroundProcess {
    /// Starts `erc`, which inherits the environment `variables` and writes its log to `stderr`.
    pub fn start(
        fixture: &Fixture,
        arguments: &str,
        variables: &[&str],
        stderr: impl Into<Stdio>,
    ) -> Self {
        // The test process may have inherited these signals as ignored.
        let mut command = fixture.create_wrapped_command("env --default-signal=INT,HUP", arguments);
        command.envs(
            variables
                .iter()
                .map(|name| (name, env::var_os(name).unwrap())),
        );
        command.process_group(0).stdout(Stdio::null());
        Self(command.stderr(stderr).spawn().unwrap())
    }

    pub fn get_pid(&self) -> i32 {
        self.0.id() as i32
    }

    /// The running members of its process group, other than itself.
    pub fn list_workers(&self) -> Vec<i32> {
        let parse_member = |entry: fs::DirEntry| {
            let pid = entry.file_name().to_str()?.parse().ok()?;
            let stat = fs::read_to_string(entry.path().join("stat")).ok()?;
            let fields: Vec<_> = stat.rsplit_once(')')?.1.split_whitespace().collect();
            let (state, group) = (fields[0], fields[2].parse().ok());
            (state != "Z" && group == Some(self.get_pid()) && pid != self.get_pid()).then_some(pid)
        };
        fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(parse_member)
            .collect()
    }

    /// Signals the whole group, as a terminal does.
    pub fn signal_group(&self, signal: &str) {
        assert!(send_signal(-self.get_pid(), signal));
    }

    pub fn has_exited(&mut self) -> bool {
        self.0.try_wait().unwrap().is_some()
    }

    /// Waits for the process to exit, and fails the test if it leaves an orphan.
    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let status = self.0.wait().unwrap();
        wait_until("the workers have ended", || self.list_workers().is_empty());
        status
    }
}

impl Drop for BackgroundProcess {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

/// A negative `pid` is a process group. Returns whether the target existed.
pub fn send_signal(pid: i32, signal: &str) -> bool {
    let script = format!("kill -{signal} {pid}");
    let output = Command::new("sh").args(["-c", &script]).output();
    output.unwrap().status.success()
}

#[track_caller]
pub fn wait_until(description: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "timed out waiting until {description}"
        );
        thread::sleep(Duration::from_millis(5));
    }
}
