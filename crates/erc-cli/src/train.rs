//! The command `train`.

use anyhow::{Context, Result};
use erc_report::format_outcome;
use erc_runs::{ModelDirectoryWriter, Progress, build_event_path};
use erc_train::Runner;
use itertools::Itertools;
use tracing::info;

use crate::{arguments, console, devices};

pub fn run_train(arguments: &arguments::Train, runner: &Runner) -> Result<()> {
    let only = Vec::from_iter(arguments.only.clone());
    let experiment = arguments.source.load(&only, false, runner)?;
    let variant = experiment
        .selected_variants()
        .next()
        .context("the experiment has no variant")?;
    let seed = arguments.seed.unwrap_or(variant.seeds[0]);
    let writer = ModelDirectoryWriter::create(&arguments.out, arguments.force)?;
    match experiment.selected_variants().count() {
        1 => info!("training {}, seed {seed}", variant.format_label()),
        variant_count => info!(
            "training {}, seed {seed}: the first of {variant_count} variants; choose with --only and --set",
            variant.format_label()
        ),
    }

    let mut on_epoch = |progress: Progress| info!("{progress}");
    variant.hash_inputs(runner)?;
    let config = variant.parse_config()?;
    let gpu_index = devices::select_gpu(arguments.devices.as_ref(), || {
        runner.benefits_from_gpu(&config)
    })?;
    let mut context = writer.create_context(seed, gpu_index, erc_infer::count_cores());
    let event_path = build_event_path("", variant, seed, None);
    context.event_directory = Some(context.output_directory.join(event_path));
    let outcome = runner.train_standalone_model(&config, &context, &mut on_epoch)?;
    let table = format_outcome(&outcome, &variant.description.test_sets);
    writer.commit(&outcome)?;
    for note in outcome.notes.iter().unique() {
        info!("note: {note}");
    }
    info!("saved the model in {}", arguments.out.display());
    console::write_stdout(&table)
}
