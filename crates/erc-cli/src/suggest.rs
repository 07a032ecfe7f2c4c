//! The command `suggest`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Args;
use clap::builder::RangedU64ValueParser;
use erc_data::{CorpusSpec, Export, ResourceStore};
use erc_infer::MAX_SUGGESTIONS;
use tracing::info;

use crate::counter::Counter;
use crate::labeller::LabellerArguments;

#[derive(Args)]
pub struct Suggest {
    /// Pick messages from the conversations of this CSV, TSV, xlsx, JSON Lines or Parquet file, or of a named corpus.
    input: CorpusSpec,
    /// Suggest this many messages, up to 1000.
    #[arg(long, short = 'n', value_name = "N", default_value_t = 50)]
    #[arg(value_parser = RangedU64ValueParser::<usize>::new().range(1..=MAX_SUGGESTIONS as u64))]
    count: usize,
    /// Write the output to this file, in the format of its extension. By default, CSV is printed to standard output.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists. An input is never replaced.
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    labeller: LabellerArguments,
}

pub fn run_suggest(arguments: &Suggest, resources: &ResourceStore) -> Result<()> {
    if let Some(output) = &arguments.output {
        erc_io::ensure_replaceable(output, arguments.force)?;
    }
    let mut plan = arguments
        .labeller
        .prepare(Some(&arguments.input), resources)?;
    let mut export = Export::open_for_suggestions(
        resources,
        &arguments.input,
        &plan.resolve_load_options(&arguments.input),
        arguments.output.as_deref(),
        plan.labels(),
        &plan.list_protected_paths(),
    )?;
    export.notes().iter().for_each(|note| info!("note: {note}"));
    plan.match_roles(&mut export)?;
    let mut labeller = plan.open_labeller(export.message_count(), resources)?;
    let mut counter = Counter::new(export.message_count(), "messages");
    let (count, support) = (arguments.count, plan.support.as_ref());
    let ranked =
        labeller.suggest_from_export(&mut export, count, support, |added| counter.add(added))?;
    drop(counter);
    ensure!(
        !ranked.is_empty(),
        "{} has no message to suggest, since the support labels every text of its labelled roles; \
         give an input with other messages",
        export.origin()
    );
    if ranked.len() < count {
        info!(
            "note: only {} distinct messages are left to label",
            ranked.len()
        );
    }
    let row_count = export.write_suggestions(&ranked)?;
    info!(
        "suggested {} messages, among {row_count} rows: fill in `label` where `suggested` has a \
         rank, then add the file with --support",
        ranked.len()
    );
    Ok(())
}
