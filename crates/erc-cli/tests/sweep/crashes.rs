//! Sweeps that are interrupted, killed or out of disk space give the scores of a fault-free one.

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};
use std::{env, fs, thread};

use erc_metrics::Scores;
use erc_runs::{Epoch, Record};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::common::{Fixture, assert_contains, run_command};
use crate::experiment::{EXPERIMENT, create_project, list_run_files, read_records};
use crate::processes::{BackgroundProcess, send_signal, wait_until};

/// As many runs at a time as there are cores, each with one thread.
const PARALLEL_SWEEP: &str = "sweep study.toml --devices cpu --jobs 999";

const CHECKPOINT_FILE: &str = "bookmark";

/// What no fault may change: a run's id, learning curve and scores.
type RunResult = (String, Vec<Epoch>, Scores);

/// The results and the duration of a fault-free sweep.
static REFERENCE: LazyLock<(Vec<RunResult>, Duration)> = LazyLock::new(|| {
    let (fixture, start) = (create_long_experiment(), Instant::now());
    fixture.run_ok(PARALLEL_SWEEP);
    (read_results(&fixture), start.elapsed())
});

/// Two runs with enough epochs to inject a fault between two of them.
fn create_long_experiment() -> Fixture {
    let experiment = EXPERIMENT.replace("[1, 2]", "[1]");
    create_project(&experiment.replace("max_epochs = 2", "max_epochs = 30\npatience = 30"))
}

fn read_results(fixture: &Fixture) -> Vec<RunResult> {
    let to_result =
        |Record { id, outcome, .. }| (id, outcome.training.curve, outcome.tests[0].scores);
    read_records(fixture).into_iter().map(to_result).collect()
}

fn start_sweep(fixture: &Fixture) -> BackgroundProcess {
    BackgroundProcess::start(fixture, PARALLEL_SWEEP, &[], Stdio::null())
}

#[track_caller]
fn assert_rerun_matches_reference(fixture: &Fixture) {
    fixture.run_ok(PARALLEL_SWEEP);
    assert_eq!(read_results(fixture), REFERENCE.0);
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    CtrlC,
    KillSweep,
    KillWorker,
}

impl Fault {
    const ALL: [Self; 3] = [Self::CtrlC, Self::KillSweep, Self::KillWorker];

    /// Returns whether a process received the signal.
    fn inject(self, sweep: &mut BackgroundProcess) -> bool {
        match self {
            _ if sweep.has_exited() => return false,
            Self::CtrlC => sweep.signal_group("INT"),
            Self::KillSweep => assert!(send_signal(sweep.get_pid(), "KILL")),
            Self::KillWorker => {
                let worker = sweep.list_workers().pop();
                return worker.is_some_and(|pid| send_signal(pid, "KILL"));
            }
        }
        !sweep.wait_for_exit().success()
    }
}

#[test]
fn a_fault_during_training_leaves_no_orphan_and_changes_no_score() {
    for fault in Fault::ALL {
        let fixture = create_long_experiment();
        let mut sweep = start_sweep(&fixture);
        wait_until("an epoch is saved", || {
            !list_run_files(&fixture, CHECKPOINT_FILE).is_empty()
        });
        assert!(fault.inject(&mut sweep), "{fault:?}");
        sweep.wait_for_exit();
        assert_rerun_matches_reference(&fixture);
        assert_eq!(
            list_run_files(&fixture, CHECKPOINT_FILE),
            [] as [PathBuf; 0]
        );
    }
}

/// `ERC_TEST_KILLS` sets the number of faults; 50 is a thorough test.
#[test]
fn faults_at_seeded_times_change_no_score() {
    let expected_count = env::var("ERC_TEST_KILLS").map_or(4, |count| count.parse().unwrap());
    let (reference, duration) = &*REFERENCE;
    let (fixture, mut rng) = (create_long_experiment(), ChaCha8Rng::seed_from_u64(1));
    let (mut sweep, mut injected_count) = (start_sweep(&fixture), 0);
    while injected_count < expected_count {
        thread::sleep(duration.mul_f64(rng.random()));
        injected_count +=
            usize::from(Fault::ALL[rng.random_range(..Fault::ALL.len())].inject(&mut sweep));
        assert!(
            read_results(&fixture)
                .iter()
                .all(|run| reference.contains(run))
        );
        if sweep.has_exited() {
            if sweep.wait_for_exit().success() {
                assert_eq!(&read_results(&fixture), reference);
                fs::remove_dir_all(fixture.get_path("results")).unwrap();
            }
            sweep = start_sweep(&fixture);
        }
    }
    sweep.wait_for_exit();
    assert_rerun_matches_reference(&fixture);
}

#[test]
fn two_sweeps_at_once_train_each_run_once() {
    let fixture = create_long_experiment();
    let logs = ["first.log", "second.log"];
    let sweeps = logs.map(|log| {
        let log = fs::File::create(fixture.get_path(log)).unwrap();
        BackgroundProcess::start(&fixture, PARALLEL_SWEEP, &[], log)
    });
    assert_eq!(
        sweeps.map(|mut sweep| sweep.wait_for_exit().code()),
        [Some(0); 2]
    );
    let output = logs.map(|log| fixture.read(log)).concat();
    assert_eq!(output.matches("finished in").count(), 2, "{output}");
    assert_eq!(read_results(&fixture), REFERENCE.0);
}

/// A small file system, where the user may mount one.
struct Tmpfs(PathBuf);

impl Tmpfs {
    fn mount(path: PathBuf) -> Option<Self> {
        let mut mount = Command::new("mount");
        mount
            .args(["-t", "tmpfs", "-o", "size=32m", "tmpfs"])
            .arg(&path);
        mount.output().ok()?.status.success().then(|| Self(path))
    }

    fn fill_except(&self, bytes: u64) {
        let filler = self.0.join("filler");
        assert!(fs::write(&filler, vec![1; 33 << 20]).is_err());
        let file = fs::File::options().write(true).open(filler).unwrap();
        file.set_len(file.metadata().unwrap().len().saturating_sub(bytes))
            .unwrap();
    }
}

impl Drop for Tmpfs {
    fn drop(&mut self) {
        Command::new("umount").arg(&self.0).status().ok();
    }
}

#[test]
fn a_full_disk_is_a_clear_failure_that_loses_nothing() {
    let fixture = create_long_experiment();
    fs::create_dir(fixture.get_path("results")).unwrap();
    let tmpfs = Tmpfs::mount(fixture.get_path("results"));
    // First no space for the index; then space for it and the locks, but not for a checkpoint.
    for (free_bytes, file_size) in [(0, 0), (32 << 10, 1 << 10)] {
        // With SIGXFSZ ignored, a write beyond the limit returns an error.
        let size_limit = format!("env --ignore-signal=XFSZ prlimit --fsize={file_size}");
        let (wrapper, expected) = if let Some(tmpfs) = &tmpfs {
            tmpfs.fill_except(free_bytes);
            ("", "No space left")
        } else {
            (size_limit.as_str(), "File too large")
        };
        let mut command = fixture.create_wrapped_command(wrapper, PARALLEL_SWEEP);
        assert_contains(&run_command(&mut command, 1).stderr, expected);
        assert!(read_records(&fixture).is_empty());
    }
    fs::write(fixture.get_path("results/filler"), "").unwrap();
    assert_rerun_matches_reference(&fixture);
}
