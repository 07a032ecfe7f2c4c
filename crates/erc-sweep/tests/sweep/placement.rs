//! The assignment of GPUs and cores to workers.

use std::thread;

use erc_sweep::{Device, LocalExecutor, RerunPolicy};
use itertools::Itertools;

use crate::common::{Fixture, wait_until};
use crate::{create_executor, create_worker, read_attempts, run_sweep_with};

const FOUR_GPUS: [Device; 4] = [
    Device::Gpu(0),
    Device::Gpu(1),
    Device::Gpu(2),
    Device::Gpu(3),
];

/// Returns the GPUs and threads of the concurrent workers, when the sweep inherits four GPUs.
fn collect_placements(devices: &[Device], jobs: usize, core_count: usize) -> Vec<String> {
    let fixture = Fixture::new();
    let study =
        "seeds = [1, 2, 3, 4, 5, 6, 7, 8, 9]\ndata.train = 'corpus.txt'\nmodel.fault = 'hang'";
    let experiment = fixture.load(study, &[], &[]).unwrap();
    let executor = LocalExecutor {
        devices,
        jobs_per_device: jobs.try_into().unwrap(),
        core_count,
        create_worker: &|| {
            let mut command = create_worker();
            command.env("CUDA_VISIBLE_DEVICES", "7,GPU-a1, 2,5");
            command
        },
        ..create_executor()
    };
    let (output, mut concurrent) = thread::scope(|scope| {
        let sweep =
            scope.spawn(|| run_sweep_with(&fixture, &experiment, RerunPolicy::Stale, &executor));
        wait_until(|| read_attempts(&fixture).len() >= executor.slot_count());
        let concurrent = read_attempts(&fixture);
        fixture.write("go", "");
        (sweep.join().unwrap(), concurrent)
    });
    assert_eq!(output.results.runs().count(), 9);
    for record in output.results.runs().map(|run| &run.record) {
        assert!(devices.iter().any(|item| item.to_string() == record.device));
        assert_eq!(record.thread_count, executor.threads_per_run());
        let weights = fixture.path(format!("results/runs/{}/weights", record.id));
        let expected = format!("{:?}", (record.device != "cpu").then_some(0));
        assert_eq!(std::fs::read_to_string(weights).unwrap(), expected);
    }
    for line in &mut concurrent {
        *line = line.split(' ').skip(1).take(2).join(" ");
    }
    concurrent.sort();
    concurrent
}

#[test]
fn each_of_four_gpus_gets_its_jobs_and_the_cores_are_divided() {
    let expected = ["2", "2", "5", "5", "7", "7", "GPU-a1", "GPU-a1"];
    assert_eq!(
        collect_placements(&FOUR_GPUS, 2, 17),
        expected.map(|gpu| format!("gpus={gpu} threads=2"))
    );
}

#[test]
fn gpu_indices_refer_to_the_visible_gpus() {
    assert_eq!(
        collect_placements(&FOUR_GPUS[3..], 1, 4),
        ["gpus=5 threads=4"]
    );
    assert_eq!(
        collect_placements(&[Device::Cpu], 1, 4),
        ["gpus= threads=4"]
    );
}

#[test]
fn concurrent_runs_never_exceed_the_core_count() {
    let expected = ["2", "7", "GPU-a1"].map(|gpu| format!("gpus={gpu} threads=1"));
    assert_eq!(collect_placements(&FOUR_GPUS, 2, 3), expected);
}
