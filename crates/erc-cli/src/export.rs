//! The commands `export` and `episodes`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::Args;
use erc_data::{LoadOptions, ResourceStore};
use erc_io::Format;
use erc_io::write::Destination;
use erc_runs::Variant;
use erc_train::{Config, CorpusView, Runner, write_turns};
use itertools::Itertools;
use tracing::info;

use crate::arguments::ExperimentSource;
use crate::chat_options::ColumnMapping;

#[derive(Args)]
pub struct Export {
    /// Export this corpus, given as a path or as a name such as `meld:dev` or `dailydialog:unseen:stripped`, or a split of this experiment file. Without a split suffix, the test split is read.
    #[arg(value_name = "CORPUS|EXPERIMENT.toml")]
    source: String,
    /// Export this split of the experiment. With data.folds, name one as in fold-2-train. [default: test-1]
    #[arg(long, value_name = "train|dev|test-N")]
    split: Option<String>,
    /// Use the settings of this variant of the experiment. The default is the first variant.
    #[arg(long, value_name = "VARIANT")]
    only: Option<String>,
    /// Use this seed of the experiment, which draws the training split under data.shots and data.subsample. The default is the first seed of the variant.
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Override a setting of the experiment. The option can be repeated.
    #[arg(long, value_name = "KEY=VALUE")]
    set: Vec<String>,
    /// Write the output to this file, in the format of its extension. By default, CSV is printed to standard output.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists. An input is never replaced.
    #[arg(long, requires = "output")]
    force: bool,
    #[command(flatten)]
    mapping: ColumnMapping,
}

#[derive(Args)]
pub struct Episodes {
    #[command(flatten)]
    source: ExperimentSource,
    /// Write the episodes of this variant. The default is the first variant.
    #[arg(long, value_name = "VARIANT")]
    only: Option<String>,
    /// Write the output to this .jsonl file. By default, it is printed to standard output.
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Replace the output file if it exists. An input is never replaced.
    #[arg(long, requires = "output")]
    force: bool,
}

pub fn run_export(arguments: &Export, resources: &ResourceStore, runner: &Runner) -> Result<()> {
    let (options, output) = (
        arguments.mapping.to_load_options()?,
        arguments.output.as_deref(),
    );
    let (corpus, destination) = if arguments.source.ends_with(".toml") {
        ensure!(
            options == LoadOptions::default(),
            "--column and the other options for reading chats do not apply to an experiment; set them under [data]"
        );
        let source = ExperimentSource {
            experiment: arguments.source.clone().into(),
            set: arguments.set.clone(),
        };
        let variant = select_variant(&source, &arguments.only, runner)?;
        let config = variant.parse_config()?;
        let destination =
            open_destination(output, arguments.force, &runner.list_corpus_files(&config))?;
        let seed = arguments.seed.unwrap_or(variant.seeds[0]);
        let role = arguments.split.as_deref().unwrap_or("test");
        (runner.load_run_split(&config, seed, role)?, destination)
    } else {
        ensure!(
            arguments.split.is_none()
                && arguments.only.is_none()
                && arguments.seed.is_none()
                && arguments.set.is_empty(),
            "--split, --only, --seed and --set apply only to an experiment file; select a corpus's split with a suffix, such as meld:dev"
        );
        let view: CorpusView = arguments.source.parse()?;
        let destination =
            open_destination(output, arguments.force, &resources.list_files(&view.spec))?;
        (runner.load_test_corpus(&view, &options)?, destination)
    };
    for note in corpus.notes.iter().unique() {
        info!("note: {note}");
    }
    write_turns(&corpus, &destination)?;
    let (turn_count, conversation_count) = (corpus.utterance_count(), corpus.conversations.len());
    info!("exported {turn_count} turns of {conversation_count} conversations");
    Ok(())
}

pub fn run_episodes(arguments: &Episodes, runner: &Runner) -> Result<()> {
    let variant = select_variant(&arguments.source, &arguments.only, runner)?;
    let (config, output): (Config, _) = (variant.parse_config()?, arguments.output.as_deref());
    let destination =
        open_destination(output, arguments.force, &runner.list_corpus_files(&config))?;
    ensure!(
        output.is_none() || destination.format == Format::JsonLines,
        "episodes are written as JSON Lines; end the name of --output in .jsonl"
    );
    let written = runner.write_episodes(&config, &destination);
    written.with_context(|| format!("variant {}", variant.format_label()))
}

/// The first selected variant, or its first grid cell.
fn select_variant(
    source: &ExperimentSource,
    only: &Option<String>,
    runner: &Runner,
) -> Result<Variant> {
    let experiment = source.load(only.as_slice(), false, runner)?;
    let mut variants = experiment.selected_variants();
    let variant = variants.next().context("the experiment has no variant")?;
    if variants.next().is_some() {
        info!(
            "using the settings of {}; choose another variant with --only and --set",
            variant.format_label()
        );
    }
    Ok(variant.clone())
}

/// The output is no more readable than the `inputs` whose contents it copies.
fn open_destination(path: Option<&Path>, force: bool, inputs: &[PathBuf]) -> Result<Destination> {
    if let Some(path) = path {
        erc_io::ensure_replaceable(path, force)?;
    }
    let inputs = Vec::from_iter(
        inputs
            .iter()
            .map(PathBuf::as_path)
            .filter(|path| path.exists()),
    );
    let destination = Destination::new(path, &inputs)?;
    Ok(inputs
        .into_iter()
        .map(Some)
        .fold(destination, Destination::restrict_access_to))
}
