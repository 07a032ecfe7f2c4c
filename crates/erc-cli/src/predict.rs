//! The command `predict`.

use anyhow::Result;
use erc_data::{CorpusSpec, Export, ResourceStore};
use erc_infer::{Labeller, SaveOptions, log_truncation};
use tracing::info;

use crate::arguments;
use crate::counter::Counter;
use crate::labeller::LabellerPlan;

pub fn run_predict(arguments: &arguments::Predict, resources: &ResourceStore) -> Result<()> {
    if let Some(output) = &arguments.output {
        erc_io::ensure_replaceable(output, arguments.force)?;
    }
    // Errors in the files are reported before an encoder is downloaded or loaded.
    let input = arguments.input.as_ref();
    let mut plan = arguments.labeller.prepare(input, resources)?;
    let save_options = SaveOptions {
        force: arguments.force,
        load_options: Some(plan.resolve_saved_options(input)),
    };
    if let Some(directory) = &arguments.save {
        save_options.check_target(directory, &plan.options)?;
    }
    let export = input.map(|input| open_export(input, arguments, &mut plan, resources));
    let export = export.transpose()?;

    let message_count = export.as_ref().map_or(0, Export::message_count);
    let mut labeller = plan.open_labeller(message_count, resources)?;
    if let Some(directory) = &arguments.save {
        labeller.save(directory, &save_options)?;
        info!("saved the model in {}", directory.display());
    }
    let Some(mut export) = export else {
        return Ok(());
    };
    label_with_progress(&mut labeller, &mut export)?;
    export.finish()?;
    if let Some(output) = arguments.output.as_ref().map(|path| path.display()) {
        info!("wrote {message_count} messages to {output}");
    }
    Ok(())
}

fn open_export(
    input: &CorpusSpec,
    arguments: &arguments::Predict,
    plan: &mut LabellerPlan,
    resources: &ResourceStore,
) -> Result<Export> {
    let mut export = Export::open(
        resources,
        input,
        &plan.resolve_load_options(input),
        arguments.output.as_deref(),
        plan.labels(),
        &plan.list_protected_paths(),
    )?;
    export.keep_columns(&arguments.keep)?;
    export.notes().iter().for_each(|note| info!("note: {note}"));
    plan.match_roles(&mut export)?;
    Ok(export)
}

fn label_with_progress(labeller: &mut Labeller, export: &mut Export) -> Result<()> {
    let (conversation_count, message_count) = (export.conversation_count(), export.message_count());
    info!("conversations to label: {conversation_count}; messages: {message_count}");
    let mut counter = Counter::new(message_count, "messages");
    let summary = labeller.label_export(export, |count| counter.add(count))?;
    if let count @ 1.. = summary.support_duplicate_count {
        info!(
            "note: the support has {count} of these conversations too, which inflates `erc score`"
        );
    }
    log_truncation(summary.truncated_turn_count, "the input");
    Ok(())
}
