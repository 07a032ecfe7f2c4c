//! The stored format of a regression baseline.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_io::{read_file_limited, write_atomically};
use erc_metrics::Scores;
use erc_metrics::statistics::are_in_range;
use erc_runs::{Results, VariantResults};
use serde::{Deserialize, Serialize};

use crate::row::Row;
use crate::selection::Selection;

/// Format 1 has no scoring version, run ids or device kind.
const FORMAT_VERSION: u32 = 2;
/// Large enough for the largest grid on several test sets.
const MAX_FILE_BYTES: u64 = 32 << 20;

/// An experiment's test scores, as means over its seeds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    format: u32,
    pub(super) scoring_version: Option<u32>,
    pub(super) entries: Vec<Entry>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Entry {
    /// The variant's name, followed by its grid values.
    pub variant: String,
    pub test_set: String,
    /// Sorted. Each id hashes a run's seed, settings and inputs, and nothing of the code.
    #[serde(default)]
    pub run_ids: Vec<String>,
    /// A GPU draws other dropout masks than a CPU, so their scores differ by more than rounding.
    pub on_gpu: Option<bool>,
    /// Summed over all seeds and episodes. It is exact, so it needs no tolerance.
    pub scored_turns: u64,
    pub scores: Scores,
}

impl Entry {
    /// Whether only a change of code can give `other` different scores. Variant names are ignored.
    pub fn has_same_runs(&self, other: &Self) -> bool {
        (&self.run_ids, &self.test_set, self.on_gpu)
            == (&other.run_ids, &other.test_set, other.on_gpu)
    }
}

impl Baseline {
    /// Collects the scores of the finished runs in `results`.
    pub fn from_results(results: &Results) -> Self {
        Self {
            format: FORMAT_VERSION,
            scoring_version: results
                .runs()
                .next()
                .and_then(|run| run.record.scoring_version),
            entries: results.variants.iter().flat_map(list_entries).collect(),
        }
    }

    /// The scoring version of its runs. A baseline in format 1 has none.
    pub fn scoring_version(&self) -> Option<u32> {
        self.scoring_version
    }

    /// Whether it has the scoring version of `actual`, and an entry for the runs of each of its rows.
    pub fn identifies_runs_of(&self, actual: &Self) -> bool {
        let is_stored = |new| self.entries.iter().any(|old| old.has_same_runs(new));
        self.scoring_version == actual.scoring_version && actual.entries.iter().all(is_stored)
    }

    /// Reads a baseline that [`Baseline::write`] wrote, in this format or an earlier one.
    pub fn read(path: &Path) -> Result<Self> {
        let parse = || {
            let json: serde_json::Value =
                serde_json::from_slice(&read_file_limited(path, MAX_FILE_BYTES)?)?;
            ensure!(
                (1..=FORMAT_VERSION).any(|format| json["format"] == format),
                "its format is {}, and this erc reads 1 to {FORMAT_VERSION}",
                json["format"]
            );
            let baseline: Self = serde_json::from_value(json)?;
            for entry in &baseline.entries {
                let (name, is_valid) = (&entry.variant, are_in_range(&entry.scores));
                ensure!(is_valid, "a score of `{name}` is out of range");
            }
            Ok(baseline)
        };
        parse().with_context(|| {
            format!(
                "cannot read the baseline {}; `--bless` writes one",
                path.display()
            )
        })
    }

    /// Writes the baseline to `path` as JSON, atomically.
    pub fn write(&self, path: &Path) -> Result<()> {
        let json = serde_json::to_string_pretty(self)? + "\n";
        write_atomically(path, json.as_bytes())
    }
}

fn list_entries(variant: &VariantResults) -> impl Iterator<Item = Entry> {
    let grid = variant
        .grid
        .iter()
        .map(|(key, value)| format!(", {key} = {value}"));
    let name: String = std::iter::once(variant.name.clone()).chain(grid).collect();
    let rows = Row::list_rows(variant, &Selection::default());
    rows.into_iter().filter_map(move |row| {
        let records = || row.runs.iter().map(|run| run.record);
        let mut run_ids = Vec::from_iter(records().map(|record| record.id.clone()));
        run_ids.sort();
        let turn_counts = row
            .runs
            .iter()
            .map(|run| run.evaluation.confusion.total_count());
        Some(Entry {
            run_ids,
            on_gpu: Some(records().any(|record| record.device != "cpu")),
            variant: name.clone(),
            test_set: row.get_test_set()?.to_owned(),
            scored_turns: turn_counts.sum(),
            scores: row.mean?,
        })
    })
}
