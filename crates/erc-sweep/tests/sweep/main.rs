//! Sweeps with real worker processes: this test binary, respawned as a mock worker.

#[path = "../common/mod.rs"]
mod common;
mod placement;
mod presentation;
mod random;
mod recovery;
mod reuse;
mod slurm;

use std::io::{BufRead, BufReader, Write};
use std::num::NonZeroUsize;
use std::process::{self, Command, Stdio};
use std::{env, fs, io};

use common::{Fixture, MockTrainer, assert_contains};
use erc_runs::{MemoryKind, Results, RunContext, Store};
use erc_sweep::{Device, Event, Experiment, Failure, LocalExecutor, Overrides, Plan, RerunPolicy};
use itertools::Itertools;

const STUDY: &str = r#"seeds = [1, 2]
data = { train = "corpus.txt", test = ["chats"] }
[[variant]]
name = "A"
model.size = 1
[[variant]]
name = "B"
model.size = 2
"#;
const WORKER_VARIABLE: &str = "MOCK_WORKER";

fn create_worker() -> Command {
    let mut command = Command::new(env::current_exe().unwrap());
    command
        .args(["worker_exits_when_its_sweep_dies", "--exact", "--nocapture"])
        .env(WORKER_VARIABLE, "1");
    command
}

/// Also the entry point of [`create_worker`].
#[test]
fn worker_exits_when_its_sweep_dies() {
    if env::var_os(WORKER_VARIABLE).is_some() {
        let on_start = |context: &RunContext| println!("\nstart {}", context.thread_count);
        process::exit(match erc_sweep::run_worker(&MockTrainer(1), on_start) {
            Ok(()) => 0,
            // The mock's only I/O error is `ErrorKind::OutOfMemory`.
            Err(error) if error.is::<io::Error>() => MemoryKind::Host.exit_code().into(),
            Err(_) => 1,
        });
    }
    let (fixture, directory) = (Fixture::new(), tempfile::tempdir().unwrap());
    let corpus = fixture.path("corpus.txt");
    let config = serde_json::json!({ "data": { "train": corpus }, "model": { "fault": "hang" } });
    let job = serde_json::json!({
        "config": config,
        "inputs": { "data.train": "first" },
        "context": {
            "seed": 1,
            "thread_count": 1,
            "output_directory": directory.path(),
            "checkpoint_path": fixture.path("checkpoint"),
        },
    });
    let mut child = create_worker()
        .envs([("OMP_NUM_THREADS", "1"), ("CUDA_VISIBLE_DEVICES", "")])
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    writeln!(child.stdin.as_ref().unwrap(), "{job}").unwrap();
    let stdout = BufReader::new(child.stdout.take().unwrap());
    let mut lines = stdout.lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "start 1"));
    assert!(lines.any(|line| line.contains("progress")));
    drop(child.stdin.take());
    assert!(!lines.any(|line| line.contains("finished")));
    assert_eq!(child.wait().unwrap().code(), Some(1));
}

struct SweepOutput {
    started: Vec<String>,
    failures: Vec<Failure>,
    results: Results,
}

fn open_store(fixture: &Fixture) -> Store {
    Store::new(fixture.path("results"))
}

/// One run at a time, on the CPU.
fn create_executor() -> LocalExecutor<'static> {
    LocalExecutor {
        devices: &[Device::Cpu],
        jobs_per_device: NonZeroUsize::MIN,
        core_count: 9,
        commit: "abc",
        create_worker: &create_worker,
    }
}

fn create_plan<'a>(experiment: &'a Experiment, store: &'a Store, rerun: RerunPolicy) -> Plan<'a> {
    let inputs = experiment.hash_inputs(&MockTrainer(1)).unwrap();
    let mut plan = Plan::new(experiment, &inputs, store, rerun).unwrap();
    plan.write_index().unwrap();
    plan
}

fn run_sweep_with(
    fixture: &Fixture,
    experiment: &Experiment,
    rerun: RerunPolicy,
    executor: &LocalExecutor<'_>,
) -> SweepOutput {
    execute_plan(
        &create_plan(experiment, &open_store(fixture), rerun),
        executor,
    )
}

fn execute_plan(plan: &Plan<'_>, executor: &LocalExecutor<'_>) -> SweepOutput {
    let mut started = Vec::new();
    let failures = executor.execute(plan, &mut |run, event| {
        if let Event::Started(_) = event {
            started.push(format!("{}{}", run.variant.name, run.seed));
        }
    });
    SweepOutput {
        started,
        failures,
        results: plan.load_results().unwrap(),
    }
}

fn run_sweep(fixture: &Fixture, text: &str, only: &[&str]) -> SweepOutput {
    let experiment = fixture.load(text, only, &[]).unwrap();
    run_sweep_with(fixture, &experiment, RerunPolicy::Stale, &create_executor())
}

fn load_dev_only(fixture: &Fixture, text: &str) -> Experiment {
    fixture.write("study.toml", text);
    let overrides = Overrides {
        dev_only: true,
        ..Overrides::default()
    };
    Experiment::load(&fixture.path("study.toml"), &overrides, &MockTrainer(1)).unwrap()
}

fn load_results(fixture: &Fixture, text: &str) -> anyhow::Result<Results> {
    fixture
        .load(text, &[], &[])?
        .load_results(&open_store(fixture))
}

/// Returns the marker of each run: 10 × the model's size + the seed.
fn collect_markers(results: &Results) -> Vec<u64> {
    let tests = results.runs().map(|run| &run.record.outcome.tests[0]);
    tests.map(|test| test.utterance_count).collect()
}

/// Returns one line per attempt, which begins with the run's marker.
fn read_attempts(fixture: &Fixture) -> Vec<String> {
    let lines = fs::read_to_string(fixture.path("attempts")).unwrap_or_default();
    lines.lines().map(String::from).collect()
}

fn get_run_file(fixture: &Fixture, results: &Results, name: &str) -> std::path::PathBuf {
    let id = &results.variants[0].runs[0].record.id;
    fixture.path(format!("results/runs/{id}/{name}"))
}

#[test]
fn executes_only_missing_runs_in_seed_order() {
    let fixture = Fixture::new();
    let first = run_sweep(&fixture, STUDY, &[]);
    assert_eq!(first.started, ["A1", "B1", "A2", "B2"]);
    assert_eq!(collect_markers(&first.results), [11, 12, 21, 22]);
    assert_eq!(first.results.collect_notes(), ["fear is rare"]);
    assert!(get_run_file(&fixture, &first.results, "weights").exists());
    let record = fs::read_to_string(get_run_file(&fixture, &first.results, "record.json")).unwrap();
    assert!(!record.contains(fixture.path("").to_str().unwrap()));

    let second = run_sweep(&fixture, STUDY, &[]);
    assert!(second.started.is_empty());
    assert_eq!(second.results, first.results);
    let third = run_sweep(&fixture, &STUDY.replace("[1, 2]", "[2, 3]"), &[]);
    assert_eq!(third.started, ["A3", "B3"]);
}

/// Stored runs are found by these names, so they must never change.
#[test]
fn stored_hashes_are_stable() {
    let fixture = Fixture::new();
    let results = run_sweep(&fixture, &STUDY.replace("[1, 2]", "[1]"), &["A"]).results;
    let record = &results.variants[0].runs[0].record;
    assert_eq!(record.id, "d30a2decae0cc4cc");
    assert_eq!(record.settings_hash, "07f5e246ef617970");
    assert!(
        fixture
            .path("results/runs/.trained/7242d95c9313c7e9")
            .exists()
    );
}

#[test]
fn run_ids_depend_on_input_contents_and_not_names() {
    let fixture = Fixture::new();
    let duplicates = STUDY.replace("size = 2", "size = 1");
    let output = run_sweep(&fixture, &duplicates, &[]);
    assert_eq!(output.started, ["A1", "A2"]);
    assert_eq!(collect_markers(&output.results), [11, 12, 11, 12]);

    fixture.write("copy.txt", "first");
    let renamed = duplicates.replace("corpus.txt", "copy.txt");
    assert!(run_sweep(&fixture, &renamed, &[]).started.is_empty());
    let results = load_results(&fixture, &renamed).unwrap();
    assert!(results.runs().eq(output.results.runs()));

    fixture.write("copy.txt", "second");
    assert_eq!(run_sweep(&fixture, &renamed, &[]).started, ["A1", "A2"]);
}

#[test]
fn unselected_variants_keep_their_results_without_inputs() {
    let fixture = Fixture::new();
    fixture.write("other.txt", "other");
    let format_study = format!("{STUDY}data.train = 'other.txt'");
    assert_eq!(
        run_sweep(&fixture, &format_study, &["B"]).results.not_run,
        ["A"]
    );
    fs::remove_file(fixture.path("other.txt")).unwrap();
    let output = run_sweep(&fixture, &format_study, &["A"]);
    assert_eq!(output.started, ["A1", "A2"]);
    assert_eq!(collect_markers(&output.results), [11, 12, 21, 22]);
}

#[test]
fn results_need_no_inputs_and_reflect_edits_to_the_file() {
    let fixture = Fixture::new();
    let output = run_sweep(&fixture, STUDY, &[]);
    fs::remove_file(fixture.path("corpus.txt")).unwrap();
    assert_eq!(load_results(&fixture, STUDY).unwrap(), output.results);

    let edited = STUDY
        .replace("\"A\"", "\"Renamed\"")
        .replace("size = 2", "size = 3");
    let results = load_results(&fixture, &edited).unwrap();
    assert_eq!(collect_markers(&results), [11, 12]);
    assert_eq!(results.not_run, ["B"]);
    let moved = STUDY.replace("corpus.txt", "elsewhere/corpus.txt");
    assert_eq!(load_results(&fixture, &moved).unwrap().not_run, ["A", "B"]);

    fs::remove_dir_all(fixture.path("results/study")).unwrap();
    assert_eq!(load_results(&fixture, STUDY).unwrap(), output.results);
}

#[test]
fn input_under_another_key_changes_the_settings_hash() {
    let fixture = Fixture::new();
    run_sweep(&fixture, STUDY, &[]);
    let for_validation = STUDY.replace("test = [\"chats\"]", "dev = 'chats'");
    let results = load_results(&fixture, &for_validation).unwrap();
    assert_eq!(results.not_run, ["A", "B"]);
}

#[test]
fn runs_stored_under_the_legacy_settings_hash_are_found() {
    const LEGACY_HASH: &str = "1124cb70d26ae5e2";
    let fixture = Fixture::new();
    let results = run_sweep(&fixture, STUDY, &["A"]).results;
    let runs = Vec::from_iter(results.runs().map(|run| &run.record));
    let records = runs
        .iter()
        .map(|run| format!("results/runs/{}/record.json", run.id));
    for file in records.chain(["results/study/index.json".to_owned()]) {
        let text = fs::read_to_string(fixture.path(&file)).unwrap();
        let text = text.replace(&runs[0].settings_hash, LEGACY_HASH);
        // Records with the legacy hash have no checksum.
        let mut json: serde_json::Value = text.parse().unwrap();
        if let Some(record) = json.as_object_mut() {
            record.remove("content_crc32");
        }
        fixture.write(&file, &json.to_string());
    }
    assert_eq!(
        collect_markers(&load_results(&fixture, STUDY).unwrap()),
        [11, 12]
    );

    // A sweep of other variants rewrites the index with the current hash.
    run_sweep(&fixture, STUDY, &["B"]);
    let index = fs::read_to_string(fixture.path("results/study/index.json")).unwrap();
    assert!(index.contains(&runs[0].settings_hash) && !index.contains(LEGACY_HASH));
    fs::remove_dir_all(fixture.path("results/study")).unwrap();
    assert_eq!(
        collect_markers(&load_results(&fixture, STUDY).unwrap()),
        [11, 12, 21, 22]
    );
}

#[test]
fn stale_record_is_kept_until_its_rerun_succeeds() {
    let fixture = Fixture::new();
    run_sweep(&fixture, STUDY, &[]);
    let mut experiment = fixture.load(STUDY, &[], &[]).unwrap();
    experiment.scoring_version = 2;
    let sweep_again = |rerun, create_worker: fn() -> Command| {
        let executor = LocalExecutor {
            create_worker: &create_worker,
            ..create_executor()
        };
        run_sweep_with(&fixture, &experiment, rerun, &executor)
    };
    let count_stale =
        |output: &SweepOutput| output.results.runs().filter(|run| run.is_stale).count();

    let kept = sweep_again(RerunPolicy::Never, create_worker);
    assert_eq!((kept.started.len(), count_stale(&kept)), (0, 4));
    let failed = sweep_again(RerunPolicy::Stale, || Command::new("false"));
    assert_eq!((failed.failures.len(), count_stale(&failed)), (4, 4));
    assert!(get_run_file(&fixture, &failed.results, "weights").exists());
    let fresh = sweep_again(RerunPolicy::Stale, create_worker);
    assert_eq!((fresh.started.len(), count_stale(&fresh)), (4, 0));
    assert_eq!(
        sweep_again(RerunPolicy::Always, create_worker)
            .started
            .len(),
        4
    );
}

#[test]
fn edited_grid_runs_only_its_new_cells() {
    let fixture = Fixture::new();
    let format_study = |sizes| {
        format!("data = {{ train = 'corpus.txt', test = ['chats'] }}\ngrid.model.size = {sizes}")
    };
    run_sweep(&fixture, &format_study("[1, 2]"), &[]);
    let output = run_sweep(&fixture, &format_study("[3, 2]"), &[]);
    assert_eq!(output.started.len(), 1);
    assert_eq!(collect_markers(&output.results), [31, 21]);
    let grid = &output.results.variants[0].grid;
    assert_eq!(*grid, [("model.size".into(), "3".into())]);
    let results = load_results(&fixture, &format_study("[1, 4]")).unwrap();
    assert_eq!(collect_markers(&results), [11]);
    assert_eq!(results.not_run, ["study (model.size=4)"]);
}

#[test]
fn dev_only_runs_never_match_full_runs() {
    let fixture = Fixture::new();
    let tuning = load_dev_only(&fixture, STUDY);
    let tuned = run_sweep_with(&fixture, &tuning, RerunPolicy::Stale, &create_executor()).results;
    assert!(tuned.variants[0].test_sets.is_empty());
    assert_eq!(load_results(&fixture, STUDY).unwrap().not_run, ["A", "B"]);
    assert_eq!(run_sweep(&fixture, STUDY, &[]).started.len(), 4);
    assert_eq!(tuning.load_results(&open_store(&fixture)).unwrap(), tuned);
}

#[test]
fn git_tracks_only_records_and_ignores_scratch_experiments() {
    let fixture = Fixture::new();
    let run_git = |arguments: &[&str]| {
        let output = Command::new("git")
            .args(arguments)
            .current_dir(fixture.path(""))
            .output()
            .unwrap();
        String::from_utf8(output.stdout).unwrap()
    };
    run_git(&["init"]);
    let list_tracked_names = || {
        let paths = run_git(&["ls-files", "--others", "--exclude-standard", "results"]);
        let names = paths.lines().map(|path| path.rsplit('/').next().unwrap());
        Vec::from_iter(names.map(String::from).sorted().dedup())
    };
    let scratch = format!("scratch = true\n{STUDY}");
    run_sweep(&fixture, &scratch, &[]);
    assert!(list_tracked_names().is_empty());
    assert!(run_sweep(&fixture, STUDY, &[]).started.is_empty());
    assert_eq!(
        list_tracked_names(),
        [".gitignore", "index.json", "record.json"]
    );
    run_sweep(&fixture, &scratch, &[]);
    assert_eq!(list_tracked_names(), [".gitignore", "record.json"]);

    let (file, own_rules) = ("results/study/.gitignore", "*\n!notes.txt\n");
    fixture.write(file, own_rules);
    run_sweep(&fixture, STUDY, &[]);
    assert_eq!(fs::read_to_string(fixture.path(file)).unwrap(), own_rules);
}

#[test]
fn newer_and_corrupt_records_report_the_file_and_a_remedy() {
    let fixture = Fixture::new();
    let results = run_sweep(&fixture, STUDY, &[]).results;
    let path = get_run_file(&fixture, &results, "record.json");
    for (contents, remedy) in [("{\"format\":3}", "update erc"), ("{\"form", "delete it")] {
        fs::write(&path, contents).unwrap();
        let error = format!("{:#}", load_results(&fixture, STUDY).unwrap_err());
        assert_contains(&error, &["record.json", remedy]);
    }
}
