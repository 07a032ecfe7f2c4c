//! Synthetic results, and helpers that read the files of their report.

use std::collections::HashMap;
use std::fs;

use erc_metrics::{ConfusionMatrix, Metric, Scores};
use erc_report::Report;
use erc_runs::{
    ConfusionEntry, EpisodeSpread, Epoch, Evaluation, Outcome, Pivot, Published, PublishedScores,
    Record, Results, SeedResult, TableSettings, Training, VariantResults,
};
use tempfile::TempDir;

pub fn create_scores(value: f64) -> Scores {
    let scores = Metric::ALL.map(|metric| (metric.name(), value));
    serde_json::from_value(scores.into_iter().collect()).unwrap()
}

/// A run that predicts `correct_count` of four turns of joy correctly, and the others as neutral.
pub fn create_run(seed: u64, correct_count: usize) -> SeedResult {
    let mut confusion = ConfusionMatrix::new(2);
    (0..4).for_each(|turn| confusion.add(0, usize::from(turn >= correct_count)));
    let scores = Scores::new(&confusion, &[1]);
    let episodes = Some(EpisodeSpread {
        count: 10,
        std: create_scores(seed as f64 / 8.0),
    });
    let test = Evaluation {
        topics: Default::default(),
        conversations: Default::default(),
        scores,
        episodes,
        confusion,
        utterance_count: 4,
        seconds: 0.5,
    };
    let outcome = Outcome {
        hub_commit: None,
        precision: "fp32".into(),
        labels: vec!["joy".into(), "neutral".into()],
        background: vec!["neutral".into()],
        outside: None,
        training: Training {
            best_epoch: 1,
            step_count: 2,
            utterance_count: 60,
            seconds: 2.0,
            curve: Vec::new(),
        },
        dev: Evaluation {
            scores: create_scores(0.125),
            ..test.clone()
        },
        tests: vec![test],
        notes: Vec::new(),
    };
    let record = Record {
        format: 1,
        id: format!("run{seed}"),
        seed,
        settings_hash: String::new(),
        config: serde_json::Value::Null,
        inputs: Default::default(),
        scoring_version: Some(1),
        fingerprint: None,
        commit: "abc".into(),
        device: "cpu".into(),
        slurm_job: None,
        thread_count: 2,
        finished_at: 0,
        seconds: 3.0,
        outcome,
    };
    SeedResult {
        record,
        is_stale: false,
    }
}

pub fn wrap_runs(name: &str, runs: Vec<SeedResult>, missing_seeds: &[u64]) -> VariantResults {
    VariantResults {
        name: name.into(),
        test_sets: vec!["chats".into()],
        runs,
        missing_seeds: missing_seeds.to_vec(),
        ..Default::default()
    }
}

/// A published accuracy on the test set `chats`.
pub fn create_published(system: Option<&str>, accuracy: f64) -> Published {
    let figures = PublishedScores {
        system: system.map(String::from),
        scores: [(Metric::Accuracy, accuracy)].into(),
    };
    [("chats".to_owned(), figures)].into()
}

/// A run on 60 conversations of one turn of joy, of which the first `correct_count` are correct.
pub fn create_resamplable_run(seed: u64, correct_count: usize) -> SeedResult {
    let mut run = create_run(seed, 0);
    let outcome = &mut run.record.outcome;
    let test = &mut outcome.tests[0];
    test.confusion = ConfusionMatrix::new(2);
    for conversation in 0..60 {
        let predicted = usize::from(conversation >= correct_count);
        test.confusion.add(0, predicted);
        let entry = ConfusionEntry {
            gold: 0,
            predicted,
            count: 1,
        };
        test.conversations.push([entry], 2);
    }
    test.scores = Scores::new(&test.confusion, &[1]);
    test.topics.insert("work".into(), test.confusion.clone());
    let epoch = |(loss, dev_score)| Epoch { loss, dev_score };
    outcome.training.curve = [(1.0, 0.3), (0.5, 0.2)].map(epoch).into();
    run.record
        .inputs
        .insert("data.test-1".into(), "same".into());
    run
}

/// A variant with one resamplable run for each of `correct_counts`.
pub fn create_variant(name: &str, correct_counts: &[usize]) -> VariantResults {
    let runs = (1..)
        .zip(correct_counts)
        .map(|(seed, &correct_count)| create_resamplable_run(seed, correct_count));
    wrap_runs(name, runs.collect(), &[])
}

/// A cell of a grid over the learning rate, with its validation score.
pub fn create_cell(name: &str, rate: &str, correct_count: usize, dev_score: f64) -> VariantResults {
    let mut cell = create_variant(name, &[correct_count]);
    cell.grid = vec![("train.rate".into(), rate.into())];
    cell.runs[0].record.outcome.dev.scores = create_scores(dev_score);
    cell
}

/// Results whose primary metric is accuracy.
pub fn create_results(variants: Vec<VariantResults>, baseline: Option<&str>) -> Results {
    Results {
        variants,
        not_run: Vec::new(),
        tables: TableSettings {
            baseline: baseline.map(String::from),
            metric: Some(Metric::Accuracy),
            ..Default::default()
        },
    }
}

pub fn set_pivot(results: &mut Results, rows: &str, columns: &str) {
    let (rows, columns) = (rows.into(), columns.into());
    results.tables.pivot = Some(Pivot { rows, columns });
}

pub fn write_report(results: &Results) -> TempDir {
    let directory = tempfile::tempdir().unwrap();
    Report::new(results).write(directory.path()).unwrap();
    directory
}

pub fn read_report(results: &Results, file: &str) -> String {
    fs::read_to_string(write_report(results).path().join(file)).unwrap()
}

/// The printed tables, with single spaces between cells.
pub fn format_report(results: &Results) -> String {
    let collapse_spaces = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ") + "\n";
    Report::new(results)
        .to_text()
        .lines()
        .map(collapse_spaces)
        .collect()
}

/// The fields of a line of CSV, by column. The header is line 0.
pub fn parse_line(csv: &str, line: usize) -> HashMap<String, String> {
    let mut reader = csv::Reader::from_reader(csv.as_bytes());
    reader.deserialize().nth(line - 1).unwrap().unwrap()
}

/// `expected` has `COLUMN=VALUE` pairs, separated by spaces.
#[track_caller]
pub fn assert_fields(csv: &str, line: usize, expected: &str) {
    let fields = parse_line(csv, line);
    for pair in expected.split_whitespace() {
        let (column, value) = pair.split_once('=').unwrap();
        assert_eq!(fields[column], value, "{column}");
    }
}

#[track_caller]
pub fn assert_contains(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in:\n{text}");
    }
}
