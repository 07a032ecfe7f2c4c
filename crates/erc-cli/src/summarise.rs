//! The command `summarise`.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use erc_data::{CorpusSpec, ResourceStore};
use erc_report::{Summary, SummaryOptions, SummaryOutput, ValenceOptions};
use tracing::info;

use crate::chat_options::ColumnMapping;

#[derive(Args)]
pub struct Summarise {
    /// Summarise this output of `erc predict`, or any table of chats with labels. A filled `label` overrides `predicted`.
    #[arg(value_name = "LABELLED")]
    input: CorpusSpec,
    /// Give a row per group instead of per conversation. A column of the file takes precedence over the other values. The option can be repeated.
    #[arg(long, value_name = "day|week|month|agent|COLUMN")]
    by: Vec<String>,
    /// Write the output to this file: a page if it ends in .html, or else a table in the format of its extension. By default, CSV is printed to standard output.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists. An input is never replaced.
    #[arg(long)]
    force: bool,
    /// Quote the customer's worst and last message in the page's list of conversations to read first.
    #[arg(long)]
    with_text: bool,
    /// Read the dates from this column. The default is the order column, or a column with a recognised name such as `timestamp`.
    #[arg(long, value_name = "COLUMN")]
    time: Option<String>,
    /// Treat this label as a negative emotion, as strong as frustration. The option can be repeated.
    #[arg(long, value_name = "LABEL")]
    negative: Vec<String>,
    /// Treat this label as a positive emotion, as strong as satisfaction. The option can be repeated.
    #[arg(long, value_name = "LABEL")]
    positive: Vec<String>,
    /// Treat this label as neither negative nor positive, like neutral. The option can be repeated.
    #[arg(long, value_name = "LABEL")]
    background: Vec<String>,
    #[command(flatten)]
    mapping: ColumnMapping,
}

pub fn run_summarise(arguments: Summarise, resources: &ResourceStore) -> Result<()> {
    let (input, path) = (&arguments.input, arguments.output.as_deref());
    if let Some(path) = path {
        erc_io::ensure_replaceable(path, arguments.force)?;
    }
    let load_options = arguments.mapping.to_load_options()?;
    let options = SummaryOptions {
        by: arguments.by,
        time_column: arguments.time,
        valences: ValenceOptions {
            negative: arguments.negative,
            positive: arguments.positive,
            background: arguments.background,
        },
        with_text: arguments.with_text,
    };
    let output = SummaryOutput::new(path, resources, input, &options)?;
    let summary = Summary::read(resources, input, &load_options, &options)?;
    summary
        .notes()
        .iter()
        .for_each(|note| info!("note: {note}"));
    output.write(&summary)?;
    if let Some(path) = path {
        info!("wrote {}", path.display());
    }
    Ok(())
}
