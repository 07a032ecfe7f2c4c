//! Access to the files that commit afcbe2b wrote.

use std::fs;
use std::path::Path;

use erc_data::ResourceStore;
use erc_runs::{Results, Store};
use erc_sweep::{Experiment, Overrides};
use erc_train::Runner;

use crate::common::{Fixture, list_files};

pub const BASELINE: &str = "study.baseline.json";
pub const RUNS: &str = "results/study/runs.csv";

pub fn copy_release_files() -> Fixture {
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/afcbe2b");
    let fixture = Fixture::new();
    for path in list_files(&source) {
        let name = path.strip_prefix(&source).unwrap().to_str().unwrap();
        fixture.write(name, fs::read(&path).unwrap());
    }
    fixture
}

pub fn load_results(fixture: &Fixture) -> anyhow::Result<Results> {
    let runner = Runner::new(ResourceStore::new(fixture.get_path("")).offline(true));
    let path = fixture.get_path("study.toml");
    let experiment = Experiment::load(&path, &Overrides::default(), &runner)?;
    experiment.load_results(&Store::new(fixture.get_path("results")))
}
