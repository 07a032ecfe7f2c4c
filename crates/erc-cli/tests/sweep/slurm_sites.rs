//! Sweeps through a mock of Slurm with a second cluster and a limit on submitted jobs.

use std::fs;

use crate::common::list_files;
use crate::experiment::*;

#[test]
fn a_sweep_inside_an_allocation_fills_a_limited_queue_on_another_cluster() {
    let fixture = create_project(EXPERIMENT);
    fs::create_dir(fixture.get_path("slurm")).unwrap();
    for name in ["sbatch", "squeue", "scontrol"] {
        let mock = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/mock_slurm.sh");
        std::os::unix::fs::symlink(mock, fixture.get_path("slurm").join(name)).unwrap();
    }
    let output = fixture
        .create_command("sweep study.toml --executor slurm --set slurm.flags=['--exclusive']")
        .env(
            "PATH",
            format!("{}:/usr/bin:/bin", fixture.get_path("slurm").display()),
        )
        .envs(
            [
                "SLURM_JOB_ID",
                "SLURM_MEM_PER_CPU",
                "SBATCH_TIMELIMIT",
                "SLURM_CONF",
            ]
            .map(|name| (name, "7")),
        )
        .output()
        .unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(
        fixture.read_column("results/study/runs.csv", "threads"),
        ["2"; 4]
    );
    assert_eq!(
        list_files(&fixture.get_path("results/tensorboard/study")).len(),
        4
    );

    let read = |name| fs::read_to_string(fixture.get_path("slurm").join(name)).unwrap();
    assert!(!read("calls").contains("--cpus-per-task"));
    let environment = read("environment");
    let is_slurms = |line: &&str| line.starts_with("SLURM_") || line.starts_with("SBATCH_");
    assert_eq!(
        Vec::from_iter(environment.lines().filter(is_slurms)),
        ["SLURM_CONF=7"]
    );
}
