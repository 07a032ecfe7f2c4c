//! `--executor slurm` with the real binary. `.ci/with-slurm` provides the cluster.

use std::{env, fs};

use crate::common::{assert_contains, run_command};
use crate::experiment::{EXPERIMENT, SUMMARY, create_project, read_records};
use crate::processes::{BackgroundProcess, wait_until};

const SLURM_SWEEP: &str = "sweep study.toml --executor slurm";

#[test]
#[ignore = "needs the cluster of .ci/with-slurm"]
fn real_slurm_finishes_a_sweep_whose_terminal_has_closed() {
    env::var_os("ERC_TEST_SLURM").expect("run this under .ci/with-slurm");
    let fixture = create_project(&EXPERIMENT.replace("[1, 2]", "[1]"));
    let start_sweep = |log| {
        let log = fs::File::create(fixture.get_path(log)).unwrap();
        BackgroundProcess::start(&fixture, SLURM_SWEEP, &["PATH", "SLURM_CONF"], log)
    };
    let mut first = start_sweep("log");
    let read_log = || fixture.read("log");
    wait_until("the jobs are submitted", || {
        read_log().contains("submitted") || first.has_exited()
    });
    assert_contains(&read_log(), "submitted");
    first.signal_group("HUP");
    assert!(!first.wait_for_exit().success());

    let status = start_sweep("second.log").wait_for_exit();
    let stderr = fixture.read("second.log");
    assert!(
        status.success() && !stderr.contains("submitted"),
        "{stderr}"
    );
    assert_eq!(fixture.read_column(SUMMARY, "seeds"), ["1", "1"]);
    for record in read_records(&fixture) {
        let job = record.slurm_job.unwrap();
        assert_contains(
            &read_log(),
            &format!("job {} ", job.split_once('_').unwrap().0),
        );
    }
}

#[test]
fn without_slurm_or_with_local_options_the_remedy_is_named() {
    let fixture = create_project(EXPERIMENT);
    fixture.assert_error(
        &format!("{SLURM_SWEEP} --jobs 2"),
        "remove --devices and --jobs",
    );
    let mut command = fixture.create_command(SLURM_SWEEP);
    let output = run_command(command.env("PATH", fixture.get_path("")), 1);
    assert_contains(&output.stderr, "use --executor local");
}
