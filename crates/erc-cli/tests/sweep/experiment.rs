//! An experiment with a tiny model on the built-in sample.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use erc_runs::Record;

use crate::common::Fixture;

const SAMPLE: &str = include_str!("../../../erc-data/samples/sample-en.csv");
pub const SWEEP: &str = "sweep study.toml --devices cpu";
pub const SUMMARY: &str = "results/study/summary.csv";
pub const EXPERIMENT: &str = r#"seeds = [1, 2]

[data]
train = "sample-en"
test = ["sample-en"]

[episodes]
ways = 3
shots = 2
queries = 2
train = 3
dev = 3
test = 5

[model]
embeddings = "tiny.vec"
utterance = { kind = "cnn", filters = 4, widths = [2] }
context = { kind = "bilstm", hidden = 4 }

[train]
max_epochs = 2

[[variant]]
name = "Full"
published.sample-en = { emotion_micro_f1 = 0.25 }

[[variant]]
name = "NoCRF"
model.crf = false
"#;

/// A fixture with `study.toml`, and four-dimensional vectors for the sample's words.
pub fn create_project(experiment: &str) -> Fixture {
    let sample = SAMPLE.to_lowercase();
    let words: BTreeSet<_> = sample
        .split(|c: char| !c.is_alphabetic())
        .filter(|word| !word.is_empty())
        .collect();
    let mut vectors = format!("{} 4\n", words.len());
    for (row, word) in words.iter().enumerate() {
        let values = [1, 2, 3, 5].map(|rate| format!("{:.3}", ((row * rate) as f64).sin()));
        vectors += &format!("{word} {}\n", values.join(" "));
    }
    let fixture = Fixture::with_file("tiny.vec", &vectors);
    fixture.write("study.toml", experiment);
    fixture
}

/// The file called `name` in each run's directory that has one.
pub fn list_run_files(fixture: &Fixture, name: &str) -> Vec<PathBuf> {
    let runs = fs::read_dir(fixture.get_path("results/runs"))
        .into_iter()
        .flatten();
    let mut paths: Vec<_> = runs.map(|run| run.unwrap().path().join(name)).collect();
    paths.retain(|path| path.exists());
    paths.sort();
    paths
}

/// Every stored record, ordered by id. A partially written one fails the test.
pub fn read_records(fixture: &Fixture) -> Vec<Record> {
    let parse = |path| serde_json::from_slice(&fs::read(path).unwrap()).unwrap();
    list_run_files(fixture, "record.json")
        .into_iter()
        .map(parse)
        .collect()
}
