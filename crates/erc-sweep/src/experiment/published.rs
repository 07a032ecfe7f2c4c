//! A variant's `published` table: scores that others report, and their systems.

use anyhow::Result;
use erc_metrics::Metric;
use erc_runs::{Published, PublishedScores};

use super::limits::TABLE_BYTES;
use super::spelling::suggest_name;
use super::tree::{Node, Origin};

const SYSTEM: &str = "system";
const USAGE: &str =
    "write published scores as published.\"TEST SET\" = { system = \"NAME\", METRIC = 0.5 }";

/// The scores that one file quotes for one test set.
pub(super) struct PublishedEntry {
    test_set: String,
    quoted: PublishedScores,
    origin: Origin,
}

impl PublishedEntry {
    pub fn get_system(&self) -> Option<&str> {
        self.quoted.system.as_deref()
    }

    pub fn estimate_size(&self) -> usize {
        TABLE_BYTES + self.test_set.len() + self.quoted.system.as_ref().map_or(0, String::len)
    }
}

/// Reads one file's `published` table. Its own `system` is the default for its test sets.
pub(super) fn read_entries(mut published: Node) -> Result<Vec<PublishedEntry>> {
    // A table under that key belongs to a test set that is named `system`.
    let has_default = (published.get(SYSTEM)).is_some_and(|node| node.as_table().is_none());
    let default_node = has_default.then(|| published.remove(SYSTEM)).flatten();
    let default_system = default_node.as_ref().map(read_system).transpose()?;
    let tables = published.as_table();
    let tables = tables.filter(|tables| !(has_default && tables.is_empty()));
    let mut entries = Vec::new();
    for (test_set, table) in tables.ok_or_else(|| published.create_error(USAGE))? {
        let mut quoted = PublishedScores {
            system: default_system.clone(),
            scores: Default::default(),
        };
        for (key, node) in table.as_table().ok_or_else(|| table.create_error(USAGE))? {
            if key == SYSTEM {
                quoted.system = Some(read_system(node)?);
            } else {
                let (metric, score) = read_score(key, node)?;
                quoted.scores.insert(metric, score);
            }
        }
        if quoted.system.is_some() && quoted.scores.is_empty() {
            return Err(table.create_error(USAGE));
        }
        entries.extend((!quoted.scores.is_empty()).then(|| PublishedEntry {
            test_set: test_set.clone(),
            quoted,
            origin: table.origin.clone(),
        }));
    }
    Ok(entries)
}

fn read_system(node: &Node) -> Result<String> {
    let name = node.as_str().filter(|name| !name.trim().is_empty());
    let name = name.ok_or_else(|| node.create_error("`system` must be a name in quotes"))?;
    Ok(name.to_owned())
}

fn read_score(key: &str, node: &Node) -> Result<(Metric, f64)> {
    if node.as_str().is_some() && Metric::ALL.iter().all(|metric| metric.name() != key) {
        let message = format!("unknown key `{key}`; only `{SYSTEM}` takes a name");
        return Err(node.create_error(message));
    }
    let metric = read_metric(key, node)?;
    let score = node.as_number_in(-1.0..=1.0).ok_or_else(|| {
        let message = format!("`{key}` must be a fraction, such as 0.318 for 31.8%");
        node.create_error(message)
    })?;
    Ok((metric, score))
}

/// Merges `entries`, of which later ones take precedence. Each must name one of `test_sets`.
pub(super) fn merge_entries(
    entries: &[PublishedEntry],
    mut test_sets: Vec<String>,
) -> Result<Published> {
    test_sets.sort();
    test_sets.dedup();
    let mut published = Published::default();
    for entry in entries {
        let (test_set, quoted) = (&entry.test_set, &entry.quoted);
        if !test_sets.contains(test_set) {
            let suggestion = suggest_name(test_set, &test_sets);
            return Err(entry.origin.create_error(format!(
                "`{test_set}` is not one of the test sets; {suggestion}"
            )));
        }
        let merged = published.entry(test_set.clone()).or_default();
        // Inherited scores must not be credited to another system.
        if quoted.system.is_some() && quoted.system != merged.system {
            *merged = quoted.clone();
        } else {
            merged.scores.extend(&quoted.scores);
        }
    }
    Ok(published)
}

fn read_metric(name: &str, node: &Node) -> Result<Metric> {
    let known = Metric::ALL.into_iter().find(|metric| metric.name() == name);
    known.ok_or_else(|| {
        let suggestion = suggest_name(name, &Metric::ALL.map(Metric::name));
        node.create_error(format!("unknown metric `{name}`; {suggestion}"))
    })
}
