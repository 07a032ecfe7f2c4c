//! The project's own gate: `experiments/regression.toml` and its baseline.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use erc_data::Library;
use erc_report::Baseline;
use erc_sweep::{Experiment, Overrides};
use erc_train::{Config, Runner};
use serde_json::{Value, json};

const BASELINE: &str = "regression.baseline.json";

fn get_experiments_directory() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../experiments")
}

fn load_experiment() -> Experiment {
    let path = get_experiments_directory().join("regression.toml");
    let runner = Runner::new(Library::from_env().offline(true));
    Experiment::load(&path, &Overrides::default(), &runner).unwrap()
}

fn read_baseline() -> Baseline {
    Baseline::read(&get_experiments_directory().join(BASELINE)).unwrap()
}

/// Every `kind` that `model.<part>` accepts. serde's error lists them, so none can be forgotten here.
fn list_kinds(part: &str) -> BTreeSet<String> {
    let settings = json!({ "data": { "train": "sample-en" }, "model": { part: { "kind": "?" } } });
    let error = serde_json::from_value::<Config>(settings)
        .unwrap_err()
        .to_string();
    let quoted = error.split('`').skip(1).step_by(2);
    quoted
        .filter(|&kind| kind != "?")
        .map(str::to_owned)
        .collect()
}

#[test]
fn the_gate_covers_every_kind_of_encoder_and_head() {
    let experiment = load_experiment();
    for part in ["utterance", "context", "head"] {
        let variants = experiment.variants.iter();
        let kinds = variants.map(|variant| &variant.description.config["model"][part]["kind"]);
        let covered = BTreeSet::from_iter(kinds.map(|kind| kind.as_str().unwrap().to_owned()));
        assert_eq!(
            covered,
            list_kinds(part),
            "regression.toml needs a variant for each `model.{part}.kind`"
        );
    }
}

#[test]
fn the_gate_covers_the_options_that_select_other_code() {
    let experiment = load_experiment();
    for (part, kind, pointer, default) in [
        ("head", "prototypes", "/crf", json!(true)),
        ("head", "prototypes", "/crf", json!(false)),
        ("head", "linear", "/crf", json!(true)),
        ("head", "linear", "/crf", json!(false)),
        ("head", "linear", "/head/contrastive", Value::Null),
        ("head", "linear", "/head/intensity", Value::Null),
        ("utterance", "pretrained", "/utterance/window", Value::Null),
        ("utterance", "frozen", "/utterance/window", Value::Null),
        ("utterance", "ket", "/knowledge/affect", Value::Null),
    ] {
        let mut models =
            (experiment.variants.iter()).map(|variant| &variant.description.config["model"]);
        assert!(
            models
                .any(|model| model[part]["kind"] == kind
                    && *model.pointer(pointer).unwrap() != default),
            "regression.toml needs a `{kind}` variant whose {pointer} is not {default}"
        );
    }
}

/// Otherwise `--bless` would accept any change without a further increment.
#[test]
fn the_baseline_has_the_current_scoring_version() {
    assert_eq!(
        read_baseline().scoring_version(),
        Some(load_experiment().scoring_version),
        "run `cargo xtask check experiments/regression.toml --devices cpu --bless`"
    );
}

/// The output of `git`, or `None` if it fails.
fn run_git(arguments: &[&str]) -> Option<String> {
    let mut git = Command::new("git");
    let output = git
        .args(arguments)
        .current_dir(get_experiments_directory())
        .output()
        .ok()?;
    (output.status.success()).then(|| String::from_utf8(output.stdout).unwrap())
}

/// `--bless` cannot refuse if the baseline is deleted first, but the history still has it.
#[test]
fn no_committed_baseline_has_other_scores_under_this_scoring_version() {
    let (current, tolerances) = (read_baseline(), load_experiment().tolerances);
    if run_git(&["ls-files", "--error-unmatch", BASELINE]).is_none() {
        eprintln!("skipped: {BASELINE} is not in a git checkout");
        return;
    }
    let commits = run_git(&["log", "--format=%H", "--diff-filter=AM", "--", BASELINE]).unwrap();
    assert!(!commits.is_empty(), "no commit has {BASELINE}");
    for commit in commits.lines() {
        let json = run_git(&["show", &format!("{commit}:./{BASELINE}")]).unwrap();
        let committed: Baseline = serde_json::from_str(&json).unwrap();
        assert!(
            committed.scoring_version() <= current.scoring_version(),
            "commit {commit} has a higher scoring version"
        );
        if let Err(error) = current.clone().bless_over(&committed, &tolerances) {
            panic!("against commit {commit}: {error}");
        }
    }
}
