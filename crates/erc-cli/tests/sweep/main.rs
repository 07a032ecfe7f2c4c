//! `erc sweep`, `fetch` and `report`, end to end, with a tiny model on the built-in sample.

mod check;
#[path = "../common/mod.rs"]
mod common;
mod comparing_guide;
mod corpora;
mod crashes;
mod dry_run;
mod experiment;
mod export;
mod gpus;
mod outside;
mod outside_fixture;
mod processes;
mod regression;
mod score;
mod score_comparison;
mod search;
mod slurm;
mod slurm_sites;
mod tensorboard;

use std::fs;
use std::path::Path;

use common::{Fixture, assert_contains, list_files};
use experiment::{EXPERIMENT, SUMMARY, SWEEP, create_project, read_records};

#[test]
fn a_sweep_writes_tables_skips_finished_runs_and_repeats_its_numbers() {
    let fixture = create_project(EXPERIMENT);
    let first = fixture.run_ok(SWEEP);
    assert_contains(&first.stderr, "4 of 4 runs to train");
    assert_contains(&first.stdout, "Full (published)");
    assert_eq!(fixture.read_column(SUMMARY, "variant"), ["Full", "NoCRF"]);
    assert_eq!(fixture.read_column(SUMMARY, "seeds"), ["2", "2"]);
    assert_eq!(
        fixture.read_column(SUMMARY, "published_emotion_micro_f1"),
        ["0.25", ""]
    );
    for id in fixture.read_column("results/study/runs.csv", "run") {
        let record = fixture.read(&format!("results/runs/{id}/record.json"));
        assert!(
            !record.contains(fixture.get_path("").to_str().unwrap()),
            "{record}"
        );
    }

    let second = fixture.run_ok(SWEEP);
    assert_contains(&second.stderr, "0 of 4 runs to train");
    assert_eq!(second.stdout, first.stdout);

    let summary = fixture.read(SUMMARY);
    fixture.assert_log(&format!("{SWEEP} --force"), "4 of 4 runs to train");
    assert_eq!(fixture.read(SUMMARY), summary);
}

#[test]
fn only_keeps_other_rows_and_set_leaves_the_tables_alone() {
    let fixture = create_project(&EXPERIMENT.replace("[1, 2]", "[1]"));
    fixture.run_ok(&format!("{SWEEP} --only NoCRF"));
    assert_eq!(fixture.read_column(SUMMARY, "variant"), ["NoCRF"]);
    fixture.assert_log(&format!("{SWEEP} --only Full"), "1 of 1 runs to train");
    assert_eq!(fixture.read_column(SUMMARY, "variant"), ["Full", "NoCRF"]);

    let summary = fixture.read(SUMMARY);
    let trial = format!("{SWEEP} --only Full --set train.max_epochs=1");
    fixture.assert_stdout(&trial, "Full");
    assert_eq!(fixture.read(SUMMARY), summary);
    fixture.run_ok(&format!("{trial} --out trial"));
    assert_eq!(fixture.read_column("trial/study/runs.csv", "epochs"), ["1"]);
}

#[test]
fn a_report_needs_only_the_records_and_marks_stale_ones() {
    let fixture = create_project(&EXPERIMENT.replace("[1, 2]", "[1]"));
    fixture.assert_error("report study.toml", "no finished run");
    let sweep_output = fixture.run_ok(&format!("{SWEEP} --jobs 2"));
    let summary = fixture.read(SUMMARY);
    let ids = fixture.read_column("results/study/runs.csv", "run");

    fs::rename(fixture.get_path("tiny.vec"), fixture.get_path("hidden")).unwrap();
    fs::remove_dir_all(fixture.get_path("results/study")).unwrap();
    assert_eq!(
        fixture.run_ok("report study.toml").stdout,
        sweep_output.stdout
    );
    assert_eq!(fixture.read(SUMMARY), summary);
    fs::rename(fixture.get_path("hidden"), fixture.get_path("tiny.vec")).unwrap();

    let record = format!("results/runs/{}/record.json", ids[0]);
    let (key, json) = ("\"scoring_version\":", fixture.read(&record));
    let json = json.replace("content_crc32", "unused");
    fixture.write(&record, json.replace(key, &format!("{key}9")));
    fixture.assert_stdout("report study.toml", "Full (stale)");
    fixture.assert_log(&format!("{SWEEP} --keep-stale"), "0 of 2 runs to train");
    fixture.assert_log(SWEEP, "1 of 2 runs to train");
    assert_eq!(fixture.read_column(SUMMARY, "stale"), ["false", "false"]);
}

#[test]
fn a_diverging_run_does_not_affect_the_others() {
    let experiment = EXPERIMENT.replace(
        "name = \"Full\"",
        "name = \"Full\"\ntrain.learning_rate = 1e30",
    );
    let fixture = create_project(&experiment.replace("[1, 2]", "[1]"));
    let output = fixture.run_err(SWEEP);
    assert_contains(&output.stderr, "error: 1 of 2 runs failed");
    assert_contains(&output.stderr, "loss");
    assert_contains(&output.stdout, "Full");
    let listing = fixture.run_ok(&format!("{SWEEP} --dry-run")).stdout;
    assert_eq!(listing.matches("failed").count(), 1, "{listing}");
    fixture.assert_stdout("report study.toml", "loss");
    assert_eq!(fixture.read_column(SUMMARY, "seeds"), ["0", "1"]);
}

#[test]
fn invalid_settings_stop_the_sweep_before_anything_is_written() {
    for (valid, invalid, message) in [
        (
            "filters",
            "filtres",
            "line 17: unknown key `model.utterance.filtres`; did you mean `filters`?",
        ),
        (
            "bilstm",
            "bilsmt",
            "line 18: `model.context.kind` cannot be `bilsmt`; did you mean `bilstm`?",
        ),
        (
            "model.crf",
            "model.cfr",
            "line 29: unknown key `model.cfr`; did you mean `crf`?",
        ),
        (
            "model.crf = false",
            "model.head = { kind = 'prototypes', size = 1 }",
            "line 29: unknown key",
        ),
        ("shots = 2", "shots = 0", "line 9: `episodes.shots`"),
        ("max_epochs = 2", "select_by = 'mc'", "did you mean `mcc`?"),
        ("tiny.vec", "absent.vec", "absent.vec"),
    ] {
        let fixture = create_project(&EXPERIMENT.replace(valid, invalid));
        fixture.assert_error(&format!("{SWEEP} --only Full"), message);
        assert!(!fixture.get_path("results").exists());
    }
    create_project(EXPERIMENT).assert_error("sweep study.toml --devices 999", "no GPU 999");
}

#[test]
fn fetch_and_a_dry_run_write_nothing() {
    let fixture = create_project(EXPERIMENT);
    fixture.run_ok("fetch study.toml");
    let listing = fixture.run_ok(&format!("{SWEEP} --dry-run")).stdout;
    assert_eq!(listing.matches("train\n").count(), 4);
    assert!(!fixture.get_path("results").exists());
}

#[test]
fn a_grid_is_tuned_on_validation_alone_and_set_reaches_into_a_default_table() {
    let (base, _) = EXPERIMENT.split_once("[[variant]]").unwrap();
    let base = base.replace("[1, 2]", "[1]").replace("utterance =", "# ");
    let fixture = create_project(&format!("{base}[grid]\nmodel.crf = [true, false]"));
    let arguments = format!("{SWEEP} --set model.utterance.filters=3 --out results");
    fixture.run_ok(&format!("{arguments} --dev-only"));
    let summary = "results/study.dev-only/summary.csv";
    assert_eq!(fixture.read_column(summary, "model.crf"), ["true", "false"]);
    assert!(!fixture.get_path(SUMMARY).exists());
    for record in read_records(&fixture) {
        assert_eq!(record.config["model"]["utterance"]["filters"], 3);
        assert!(record.outcome.tests.is_empty());
    }

    let dry_run = format!("{arguments} --dry-run");
    fixture.assert_log(&format!("{dry_run} --dev-only"), "0 of 2 runs to train");
    let full = fixture.run_ok(&dry_run);
    assert_contains(&full.stderr, "2 of 2 runs to train");
    assert_contains(&full.stdout, "study (model.crf=false)");
}

#[test]
fn every_shipped_experiment_is_valid() {
    let mut paths = list_files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("../../experiments"));
    paths.retain(|path| path.extension() == Some("toml".as_ref()));
    assert!(!paths.is_empty());
    let fixture = Fixture::new();
    for path in paths {
        let mut command = fixture.create_command("sweep --dry-run");
        let output = command.arg(&path).output().unwrap();
        let [listing, stderr] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert!(listing.lines().count() > 1, "{}: {stderr}", path.display());
        // Some variants start from a model that `erc train` must first write under `models/`.
        let errors = Vec::from_iter(stderr.lines().filter(|line| line.starts_with("  variant ")));
        assert!(
            errors.iter().all(|line| line.contains("/../models/")),
            "{stderr}"
        );
        assert_eq!(output.status.success(), errors.is_empty(), "{stderr}");
    }
}

#[test]
fn episodes_that_can_lack_a_query_are_rejected_before_training() {
    let fixture = create_project("data.train = 'sample-en'\nmodel.embeddings = 'tiny.vec'");
    fixture.assert_error(SWEEP, "`[episodes]` from sample-en");
    assert!(!fixture.get_path("results").exists());
}
