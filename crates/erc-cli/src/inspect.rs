//! The command `inspect`.

use anyhow::{Context, Result};
use erc_data::ResourceStore;
use erc_io::read::Table;
use erc_report::{Agreement, Inspection, Overlap, is_background_among};
use itertools::Itertools;
use tracing::info;

use crate::{arguments, console};

pub fn run_inspect(arguments: &arguments::Inspect, resources: &ResourceStore) -> Result<()> {
    if let Some(directory) = &arguments.plots {
        erc_report::ensure_plots_replaceable(directory, arguments.force)?;
    }
    let corpus = &arguments.corpus;
    let specs = Vec::from_iter([corpus].into_iter().chain(&arguments.against));
    let options = arguments.mapping.to_load_options()?.share_between(&specs)?;
    let splits = resources.load_splits(corpus, &options)?;
    for note in splits.iter().flat_map(|(_, corpus)| &corpus.notes).unique() {
        info!("note: {note}");
    }

    let background = arguments.background.parse_labels();
    let is_background = |label: &str| is_background_among(label, background.as_deref());
    let per_episode = arguments.shots.saturating_add(arguments.queries);
    let mut inspection =
        Inspection::new(&splits, is_background, per_episode).with_context(|| corpus.to_string())?;
    for other in &arguments.against {
        let other_splits = resources.load_splits(other, &options)?;
        let overlaps = Overlap::compare_splits(&splits, &other.to_portable_string(), &other_splits);
        inspection.overlaps.extend(overlaps);
    }
    for pair in arguments.agreement.chunks_exact(2) {
        let columns = [pair[0].as_str(), pair[1].as_str()];
        let path = corpus
            .path()
            .context("--agreement compares two columns of a file: give its path")?;
        let conversations = splits.iter().flat_map(|(_, corpus)| &corpus.conversations);
        let table = Table::from_input(options.open_input(path)?, &columns)?;
        let agreement = Agreement::new(&table, columns, conversations, is_background);
        let agreement = agreement.with_context(|| corpus.to_string())?;
        inspection.agreement.push(agreement);
    }
    if let Some(directory) = &arguments.plots {
        match inspection.write_plots(directory)?.join(" and ") {
            names if names.is_empty() => info!("nothing is labelled, so there is nothing to plot"),
            names => info!("wrote {names} in {}", directory.display()),
        }
    }
    console::write_stdout(&if arguments.json {
        serde_json::to_string_pretty(&inspection)? + "\n"
    } else {
        inspection.to_text()
    })
}
