//! An interrupted `train` leaves no staging directory.

use std::io::{BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, Stdio};

use crate::common::Fixture;
use crate::defaults::create_project;

/// Returns once the staging directory exists. The input is a FIFO, so the process blocks.
fn start_blocked_training(fixture: &Fixture) -> Child {
    let arguments = "train study.toml --out blocked --set data.train=fifo.csv";
    let mut command = fixture.create_wrapped_command("env --default-signal", arguments);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(log.any(|line| line.unwrap().starts_with("training")));
    child
}

fn count_staging_directories(fixture: &Fixture) -> usize {
    let entries = fixture.get_path("").read_dir().unwrap().flatten();
    let names = entries.map(|entry| entry.file_name().into_string().unwrap());
    names
        .filter(|name| name.starts_with(".erc-training-"))
        .count()
}

#[test]
fn a_staging_directory_is_removed_on_a_signal_or_once_its_process_is_dead() {
    let fixture = create_project();
    let fifo = Command::new("mkfifo")
        .arg(fixture.get_path("fifo.csv"))
        .status();
    assert!(fifo.unwrap().success());
    for signal in [2, 15] {
        let mut child = start_blocked_training(&fixture);
        assert_eq!(count_staging_directories(&fixture), 1);
        let script = format!("kill -{signal} {}", child.id());
        assert!(
            Command::new("sh")
                .args(["-c", &script])
                .status()
                .unwrap()
                .success()
        );
        assert_eq!(child.wait().unwrap().signal(), Some(signal));
        assert_eq!(count_staging_directories(&fixture), 0);
    }

    let mut child = start_blocked_training(&fixture);
    fixture.run_ok("train study.toml --out first");
    child.kill().unwrap();
    child.wait().unwrap();
    assert_eq!(count_staging_directories(&fixture), 1);
    fixture.run_ok("train study.toml --out second");
    assert_eq!(count_staging_directories(&fixture), 0);
}
