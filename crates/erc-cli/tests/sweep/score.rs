//! `erc score` on the predictions that a sweep or `erc train` wrote.

use std::fs;

use erc_metrics::{Metric, Scores};
use erc_runs::{Evaluation, Outcome};
use serde_json::{Value, json};

use crate::common::{Fixture, assert_contains};
use crate::experiment::{EXPERIMENT, SWEEP, create_project, read_records};

/// `joy` is no background label by default, so the scores show whether the run's are used.
const BACKGROUND: &str = "[data]\nbackground = ['neutral', 'joy']";
const SUPERVISED: &str = "[data]
train = 'sample-en'
test = ['sample-en', 'sample-en:train']
labels.fear = false
[model]
embeddings = 'tiny.vec'
head = { kind = 'linear' }
[train]
max_epochs = 4
learning_rate = 0.01
";

fn create_one_seed_project(experiment: &str) -> Fixture {
    let experiment = experiment.replace("[1, 2]", "[1]");
    create_project(&experiment.replace("[data]", BACKGROUND))
}

fn score_file(fixture: &Fixture, arguments: &str) -> Value {
    let output = fixture.run_ok(&format!("score --json {arguments}"));
    serde_json::from_str(&output.stdout).unwrap()
}

#[track_caller]
fn assert_scores(output: &Value, expected: &Scores) {
    assert!(expected[Metric::Accuracy] > 0.0);
    for metric in Metric::ALL {
        let difference = output[metric.name()].as_f64().unwrap() - expected[metric];
        assert!(
            difference.abs() < 1e-12,
            "{metric}: {output} is not {expected:?}"
        );
    }
}

fn assert_files_give_outcome(fixture: &Fixture, directory: &str, outcome: &Outcome) {
    let tests = (1..)
        .zip(&outcome.tests)
        .map(|(number, test)| (format!("test-{number}"), test));
    for (role, evaluation) in tests.chain([("dev".to_owned(), &outcome.dev)]) {
        let output = score_file(fixture, &format!("{directory}/predictions-{role}.jsonl"));
        assert_scores(&output, &evaluation.scores);
        assert_eq!(output["background"], json!(["joy", "neutral"]));
        let episode_count = evaluation.episodes.as_ref().map(|episodes| episodes.count);
        assert_eq!(output["episodes"], json!(episode_count));
    }
}

#[test]
fn a_runs_predictions_give_the_scores_in_its_record() {
    for experiment in [SUPERVISED, EXPERIMENT] {
        let fixture = create_one_seed_project(experiment);
        fixture.run_ok(SWEEP);
        for record in read_records(&fixture) {
            let directory = format!("results/runs/{}", record.id);
            assert_files_give_outcome(&fixture, &directory, &record.outcome);
        }
    }
}

#[test]
fn a_models_predictions_give_its_stored_scores() {
    for experiment in [SUPERVISED, EXPERIMENT] {
        let fixture = create_one_seed_project(experiment);
        fixture.run_ok("train study.toml --devices cpu --out model");
        let outcome = fixture.read_json("model/scores.json");
        assert_files_give_outcome(&fixture, "model", &outcome);
    }
}

#[test]
fn episodic_predictions_are_pooled_when_the_record_does_not_apply() {
    let fixture = create_one_seed_project(EXPERIMENT);
    fixture.run_ok(&format!("{SWEEP} --only Full"));
    let record = read_records(&fixture).remove(0);
    let file = format!("results/runs/{}/predictions-test-1.jsonl", record.id);
    let outcome = record.outcome;
    fixture.assert_stdout(&format!("score {file}"), "means over 5 episodes");

    let Evaluation { confusion, .. } = &outcome.tests[0];
    let neutral = outcome.labels.iter().position(|label| label == "neutral");
    let pooled = Scores::new(confusion, &[neutral.unwrap()]);
    fs::copy(fixture.get_path(&file), fixture.get_path("copy.jsonl")).unwrap();
    for output in [
        score_file(&fixture, "copy.jsonl"),
        score_file(&fixture, &format!("{file} --background neutral")),
    ] {
        assert_scores(&output, &pooled);
        assert_eq!(output["predictions"], confusion.total_count());
        assert_eq!(output["episodes"], Value::Null);
    }
    let output = fixture.run_ok("score copy.jsonl");
    assert_contains(&output.stdout, "The metrics pool");
    assert_contains(&output.stderr, "no record.json");

    let extra_row = json!({ "label": "joy", "predicted": { "joy": 1000 } });
    fixture.write(&file, format!("{}{extra_row}\n", fixture.read(&file)));
    let edited = score_file(&fixture, &file);
    assert_eq!(edited["episodes"], Value::Null);
    assert!(edited["accuracy"].as_f64().unwrap() > pooled[Metric::Accuracy]);
}
