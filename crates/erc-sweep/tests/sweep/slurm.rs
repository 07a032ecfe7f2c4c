//! Mock workers on the cluster of `.ci/with-slurm`, whose arrays hold three tasks.

use std::collections::BTreeSet;
use std::process::{self, Command};
use std::sync::Once;
use std::{env, fs, thread};

use anyhow::Result;
use erc_sweep::{Event, Failure, RerunPolicy, SlurmExecutor, TaskProgram};

use crate::common::{Fixture, assert_contains, wait_until};
use crate::{
    STUDY, collect_markers, create_plan, create_worker, load_results, open_store, read_attempts,
    run_sweep,
};

const TASK_VARIABLE: &str = "MOCK_TASK";

/// Also the entry point of the jobs.
#[test]
fn task_refuses_to_run_outside_slurm() {
    if env::var_os(TASK_VARIABLE).is_some() {
        let result =
            erc_sweep::run_slurm_task(&create_worker).inspect_err(|error| eprintln!("{error}"));
        process::exit(result.is_err().into());
    }
    let TaskProgram {
        path,
        arguments,
        environment,
    } = create_program();
    let output = Command::new(path)
        .args(arguments)
        .env_clear()
        .envs(environment)
        .output();
    let stderr = String::from_utf8(output.unwrap().stderr).unwrap();
    assert!(stderr.contains("Slurm has not set"), "{stderr}");
}

fn create_program() -> TaskProgram {
    let arguments = [
        "slurm::task_refuses_to_run_outside_slurm",
        "--exact",
        "--nocapture",
    ];
    TaskProgram {
        path: env::current_exe().unwrap(),
        arguments: arguments.map(String::from).into(),
        environment: vec![(TASK_VARIABLE, "1".into())],
    }
}

/// Sweeps `study` through Slurm. `on_start` receives each job id when the job starts running.
fn sweep_on_slurm(fixture: &Fixture, study: &str, on_start: &dyn Fn(&str)) -> Result<Vec<Failure>> {
    env::var_os("ERC_TEST_SLURM").expect("run this under .ci/with-slurm");
    let (experiment, store) = (fixture.load(study, &[], &[])?, open_store(fixture));
    let executor = SlurmExecutor {
        program: create_program(),
        commit: "abc",
    };
    executor.execute(
        &create_plan(&experiment, &store, RerunPolicy::Stale),
        &mut |_, event| {
            if let Event::Started(job) = event {
                on_start(job.trim_start_matches("Slurm job "));
            }
        },
    )
}

fn run_slurm_command(command: &str, arguments: &[&str]) -> String {
    let output = Command::new(command).args(arguments).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

fn format_hanging_study(extra_settings: &str) -> String {
    format!(
        "data = {{ train = 'corpus.txt', test = ['chats'] }}\nmodel.fault = 'hang'\n{extra_settings}"
    )
}

#[test]
#[ignore = "needs the cluster of .ci/with-slurm"]
fn real_slurm_splits_arrays_records_jobs_and_continues_after_a_failure() {
    let fixture = Fixture::new();
    let study = format!("{STUDY}[[variant]]\nname = 'C'\nmodel.fault = 'error'\nseeds = [1]");
    let failures = sweep_on_slurm(&fixture, &study, &|_| ()).unwrap();
    assert_eq!(failures.len(), 1, "{failures:?}");
    assert_contains(&failures[0].cause, &["diverged"]);
    let results = load_results(&fixture, &study).unwrap();
    assert_eq!(collect_markers(&results), [11, 12, 21, 22]);
    let jobs = results
        .runs()
        .map(|run| run.record.slurm_job.as_ref().unwrap());
    let arrays: BTreeSet<_> = jobs.map(|job| job.split_once('_').unwrap().0).collect();
    assert_eq!(arrays.len(), 2);
    let entries = fs::read_dir(fixture.path("results/.slurm")).unwrap();
    assert!(entries.flatten().all(|entry| entry.path().is_file()));
}

#[test]
#[ignore = "needs the cluster of .ci/with-slurm"]
fn real_slurm_receives_the_settings_and_other_sweeps_reattach() {
    let fixture = Fixture::new();
    let study = format_hanging_study(
        "[slurm]\npartition = 'other'\naccount = 'lab'\ncpus = 2\ntime = '0:07:00'\n\
         memory = '50M'\nflags = ['--comment=a $(b); c']",
    );
    thread::scope(|scope| {
        let first = scope.spawn(|| sweep_on_slurm(&fixture, &study, &|_| ()));
        wait_until(|| read_attempts(&fixture).len() == 1 || first.is_finished());
        let local = scope.spawn(|| run_sweep(&fixture, &study, &[]));
        let reattached = sweep_on_slurm(&fixture, &study, &|job| {
            let queue = [
                "--noheader",
                "--partition=other",
                "--format=%i %a %c %l %m %k",
            ];
            let listed = run_slurm_command("squeue", &queue);
            fixture.write("go", "");
            assert_eq!(listed, format!("{job} lab 2 7:00 50M a $(b); c\n"));
        });
        assert_eq!(reattached.unwrap(), []);
        assert_eq!(first.join().unwrap().unwrap(), []);
        assert_eq!(collect_markers(&local.join().unwrap().results), [1]);
    });
    assert_eq!(read_attempts(&fixture), ["1 gpus= threads=2 resumed=false"]);
}

#[test]
#[ignore = "needs the cluster of .ci/with-slurm"]
fn real_slurm_timeouts_and_cancellations_are_failures_that_resume() {
    let fixture = Fixture::new();
    let study = format_hanging_study("seeds = [1, 2]\nslurm.time = 1");
    let failures = sweep_on_slurm(&fixture, &study, &|job| {
        wait_until(|| read_attempts(&fixture).len() == 2);
        if job.ends_with("_0") {
            run_slurm_command("scancel", &[job]);
        }
    });
    assert_eq!(failures.unwrap().len(), 2);
    let causes = &load_results(&fixture, &study).unwrap().variants[0].failures;
    assert!(causes[0].1.contains("was cancelled"), "{causes:?}");
    assert!(causes[1].1.contains("time limit"), "{causes:?}");

    fixture.write("go", "");
    assert_eq!(sweep_on_slurm(&fixture, &study, &|_| ()).unwrap(), []);
    let retries = read_attempts(&fixture).split_off(2);
    assert!(retries.iter().all(|line| line.ends_with("resumed=true")));
    assert_eq!(
        collect_markers(&load_results(&fixture, &study).unwrap()),
        [1, 2]
    );
}

#[test]
#[ignore = "needs the cluster of .ci/with-slurm"]
fn real_slurm_requeues_a_job_without_failing_its_run() {
    let fixture = Fixture::new();
    let requeue = Once::new();
    let failures = sweep_on_slurm(&fixture, &format_hanging_study(""), &|job| {
        requeue.call_once(|| {
            wait_until(|| read_attempts(&fixture).len() == 1);
            run_slurm_command("scontrol", &["requeue", job]);
            wait_until(|| read_attempts(&fixture).len() == 2);
            fixture.write("go", "");
        });
    });
    assert_eq!(failures.unwrap(), []);
    assert!(read_attempts(&fixture)[1].ends_with("resumed=true"));
}

#[test]
#[ignore = "needs the cluster of .ci/with-slurm"]
fn real_slurm_rejections_and_queued_cancellations_report_their_cause() {
    let fixture = Fixture::new();
    let error = sweep_on_slurm(
        &fixture,
        &format_hanging_study("slurm.partition = 'absent'"),
        &|_| (),
    )
    .unwrap_err();
    assert_contains(&error.to_string(), &["invalid partition"]);

    let study = format_hanging_study("seeds = [1, 2]\nslurm.flags = ['--hold', '--job-name=held']");
    let failures = thread::scope(|scope| {
        let sweep = scope.spawn(|| sweep_on_slurm(&fixture, &study, &|_| ()));
        wait_until(|| !run_slurm_command("squeue", &["--noheader", "--name=held"]).is_empty());
        run_slurm_command("scancel", &["--name=held"]);
        sweep.join().unwrap().unwrap()
    });
    let cancelled = failures
        .iter()
        .filter(|failure| failure.cause.contains("was cancelled"));
    assert_eq!(cancelled.count(), 2, "{failures:?}");
}
