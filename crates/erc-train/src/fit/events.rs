//! The scalars that a training writes for TensorBoard. All use the optimiser's step as their axis.

use erc_metrics::{Metric, Scores};
use erc_models::StepSettings;
use erc_runs::{EventWriter, RunContext, Training};

use crate::config::Config;

pub(super) struct TrainingEvents<'a> {
    context: &'a RunContext,
    uses_pretrained_rate: bool,
    writer: Option<EventWriter>,
}

impl<'a> TrainingEvents<'a> {
    pub(super) fn new(config: &Config, context: &'a RunContext) -> Self {
        Self {
            context,
            uses_pretrained_rate: config.model.is_fully_fine_tuned(),
            writer: None,
        }
    }

    /// Creates the event file of an attempt that continues `training`.
    pub(super) fn start_attempt(&mut self, training: &Training) {
        let directory = self.context.event_directory.as_deref();
        self.writer = directory.map(|path| EventWriter::create(path, training.step_count));
    }

    /// `step` is counted from 1.
    pub(super) fn add_step(&mut self, step: usize, loss: f64, settings: StepSettings) {
        let Some(writer) = &mut self.writer else {
            return;
        };
        let mut scalars = vec![
            ("train/loss", loss),
            ("train/learning_rate", settings.learning_rate),
        ];
        if self.uses_pretrained_rate {
            let rate = settings.pretrained_learning_rate;
            scalars.push(("train/pretrained_learning_rate", rate));
        }
        writer.add_scalars(step, &scalars);
    }

    /// Records the last epoch of `training`. It flushes, so that no checkpoint is ahead of the file.
    pub(super) fn add_epoch(&mut self, training: &Training, dev_scores: &Scores) {
        let (Some(writer), Some(epoch)) = (&mut self.writer, training.curve.last()) else {
            return;
        };
        let tags = Metric::ALL.map(|metric| (format!("validation/{metric}"), dev_scores[metric]));
        let mut scalars = vec![
            ("train/epoch", training.curve.len() as f64),
            ("train/epoch_loss", epoch.loss),
        ];
        scalars.extend(tags.iter().map(|(tag, score)| (tag.as_str(), *score)));
        writer.add_scalars(training.step_count, &scalars);
        writer.flush();
    }
}
