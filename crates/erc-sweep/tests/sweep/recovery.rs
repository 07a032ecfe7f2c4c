//! Failures, retries, and concurrent sweeps in one directory.

use std::thread;

use erc_sweep::{Device, LocalExecutor, RerunPolicy};

use crate::common::{Fixture, assert_contains, wait_until};
use crate::{
    STUDY, collect_markers, create_executor, create_plan, execute_plan, load_results, open_store,
    read_attempts, run_sweep, run_sweep_with,
};

fn inject_fault(fault: &str) -> String {
    STUDY.replace("size = 1", &format!("size = 1\nmodel.fault = '{fault}'"))
}

#[test]
fn failure_reports_its_cause_and_affects_only_its_run() {
    for (fault, printed, recorded) in [
        ("error", "the loss diverged", "corpus.txt"),
        ("host_memory", "out of memory", "out of memory"),
        ("panic", "shapes differ", "panicked"),
        ("signal", "log.txt", "SIGABRT"),
        ("killed", "log.txt", "SIGKILL"),
        ("gpu_memory", "2.00 GiB", "CUDA out of memory"),
        ("not_a_number", "not a finite number", "not a finite number"),
        ("inconsistent", "3 rows for 2 labels", "inconsistent"),
    ] {
        let fixture = Fixture::new();
        let output = run_sweep(&fixture, &inject_fault(fault), &[]);
        assert_eq!(output.failures.len(), 2);
        assert_contains(&output.failures[0].cause, &[printed]);
        assert_eq!(output.results.variants[0].missing_seeds, [1, 2]);
        assert_eq!(collect_markers(&output.results), [21, 22]);

        let (seed, cause) = &load_results(&fixture, &inject_fault(fault))
            .unwrap()
            .variants[0]
            .failures[1];
        assert!(*seed == 2 && cause.contains(recorded), "{cause}");
        let is_absolute = |word: &str| word.starts_with('/');
        assert!(
            !cause.contains('\n') && !cause.split(' ').any(is_absolute),
            "{cause}"
        );
    }
}

#[test]
fn failed_run_resumes_from_its_checkpoint_unless_forced() {
    let fixture = Fixture::new();
    let experiment = fixture
        .load(&inject_fault("killed"), &["A"], &["seeds=[1]"])
        .unwrap();
    let failures = [RerunPolicy::Stale, RerunPolicy::Always, RerunPolicy::Stale].map(|rerun| {
        let output = run_sweep_with(&fixture, &experiment, rerun, &create_executor());
        output.results.variants[0].failures.len()
    });
    assert_eq!(failures, [1, 1, 0]);
    let resumed: Vec<_> = read_attempts(&fixture)
        .iter()
        .map(|line| line.ends_with("true"))
        .collect();
    assert_eq!(resumed, [false, false, true]);
}

#[test]
fn run_that_exhausts_shared_memory_is_retried_alone() {
    let (one_gpu, two_gpus) = ([Device::Gpu(0)], [Device::Gpu(0), Device::Gpu(1)]);
    for (fault, size, devices, jobs, expected_attempts, failures) in [
        ("gpu_memory", 1, &one_gpu[..], 2, 3, 0),
        ("gpu_memory", 0, &one_gpu, 2, 3, 1),
        ("gpu_memory", 1, &two_gpus, 1, 2, 1),
        ("host_memory", 1, &two_gpus, 1, 3, 0),
        ("killed", 1, &[Device::Cpu], 2, 3, 0),
        ("error", 1, &one_gpu, 2, 2, 1),
    ] {
        let fixture = Fixture::new();
        let study = inject_fault(fault).replace("size = 1", &format!("size = {size}"));
        let experiment = fixture.load(&study, &[], &["seeds=[1]"]).unwrap();
        let executor = LocalExecutor {
            devices,
            jobs_per_device: jobs.try_into().unwrap(),
            ..create_executor()
        };
        let output = run_sweep_with(&fixture, &experiment, RerunPolicy::Stale, &executor);
        let attempts = read_attempts(&fixture);
        assert_eq!(
            (attempts.len(), output.failures.len()),
            (expected_attempts, failures),
            "{fault}"
        );
        assert!(attempts.iter().all(|line| line.contains("threads=4")));
        assert!(output.started[2..].iter().all(|retried| retried == "A1"));
    }
}

#[test]
fn concurrent_sweeps_share_the_runs_and_repeat_none() {
    for rerun in [RerunPolicy::Stale, RerunPolicy::Always] {
        let fixture = Fixture::new();
        let study = format!("{}seeds = [1]\nmodel.fault = 'error'", inject_fault("hang"));
        let experiment = fixture.load(&study, &[], &[]).unwrap();
        let store = open_store(&fixture);
        let plans = [(); 2].map(|()| create_plan(&experiment, &store, rerun));
        let [first, second] = thread::scope(|scope| {
            let first = scope.spawn(|| execute_plan(&plans[0], &create_executor()));
            wait_until(|| read_attempts(&fixture).len() == 1);
            let second = scope.spawn(|| execute_plan(&plans[1], &create_executor()));
            wait_until(|| read_attempts(&fixture).len() == 3);
            fixture.write("go", "");
            [first, second].map(|sweep| sweep.join().unwrap())
        });
        assert_eq!(first.started, ["A1"]);
        assert_eq!(second.started, ["B1", "A2"]);
        assert_eq!(
            (collect_markers(&first.results), first.failures.len()),
            (vec![11, 12], 1)
        );
        assert_eq!(
            (first.results, first.failures),
            (second.results, second.failures)
        );
    }
}

#[test]
fn inputs_that_change_after_planning_fail_the_run() {
    let fixture = Fixture::new();
    let experiment = fixture.load(STUDY, &["A"], &["seeds=[1]"]).unwrap();
    let store = open_store(&fixture);
    let plan = create_plan(&experiment, &store, RerunPolicy::Stale);
    fixture.write("corpus.txt", "edited");
    let failures = execute_plan(&plan, &create_executor()).failures;
    assert!(failures[0].cause.contains("`data.train` has changed"));
}
