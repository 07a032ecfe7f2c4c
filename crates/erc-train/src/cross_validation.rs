//! A run with `data.folds`, which trains one model per fold.

use std::fs;

use anyhow::{Context, Result};
use erc_runs::{Outcome, Progress, RunContext};

use crate::config::Config;
use crate::data::InputCache;
use crate::evaluate::{FoldRun, pool_folds};

/// Calls `run_fold` for each fold in turn, and pools their predictions.
pub(crate) fn cross_validate(
    cache: &InputCache,
    config: &Config,
    context: &RunContext,
    on_epoch: &mut dyn FnMut(Progress),
    run_fold: impl Fn(&Config, &RunContext, &mut dyn FnMut(Progress)) -> Result<Outcome>,
) -> Result<Outcome> {
    let (fold_configs, mut runs) = (config.list_fold_configs(), Vec::<FoldRun>::new());
    for (fold_index, fold_config) in fold_configs.iter().enumerate() {
        let name = format!("fold-{}", fold_index + 1);
        let directory = context.output_directory.join(&name);
        fs::create_dir_all(&directory)
            .with_context(|| format!("cannot create {}", directory.display()))?;
        // A checkpoint or reusable weights that the folds shared would have trained on this fold's test split.
        let fold_context = RunContext {
            checkpoint_path: directory.join("checkpoint"),
            output_directory: directory.clone(),
            reusable_run: None,
            event_directory: (context.event_directory.as_ref()).map(|path| path.join(&name)),
            ..context.clone()
        };
        let finished_epochs: usize = runs
            .iter()
            .map(|run| run.outcome.training.curve.len())
            .sum();
        let mut report_epoch = |progress: Progress| {
            let remaining_epochs = progress
                .last_epoch
                .saturating_mul(fold_configs.len() - fold_index);
            on_epoch(Progress {
                epoch: finished_epochs + progress.epoch,
                last_epoch: finished_epochs.saturating_add(remaining_epochs),
                ..progress
            });
        };
        let outcome = run_fold(fold_config, &fold_context, &mut report_epoch)
            .with_context(|| format!("in fold {}", fold_index + 1))?;
        // A logistic head writes no checkpoint.
        fs::remove_file(&fold_context.checkpoint_path).ok();
        runs.push(FoldRun { directory, outcome });
    }
    // Padding is trained on, but a fold labels only the real turns.
    let mut unpadded = config.clone();
    unpadded.data.pad_turns = None;
    pool_folds(
        &cache.load_inputs(&unpadded, context.seed)?,
        &runs,
        &context.output_directory,
    )
}
