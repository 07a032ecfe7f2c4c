//! The training loop: steps, validation, early stopping, and the best weights restored.

use std::time::Instant;

use anyhow::{Result, ensure};
use erc_io::progress::report_progress;
use erc_models::{Adam, Model, Snapshot, StepSettings, download};
use erc_runs::{Epoch, Progress, Training};
use tch::Tensor;

use super::batches::BatchSampler;
use super::checkpoint::{Checkpoint, TrainingState};
use super::events::TrainingEvents;
use crate::config::{Decay, TrainConfig};
use crate::data::{DEV, TokenisedData};
use crate::evaluate::evaluate_model;

/// Reading a loss waits for the GPU, so the losses of this many steps are read together.
const GPU_STEPS_PER_READ: usize = 256;

pub(super) struct TrainingLoop<'a> {
    pub(super) config: &'a TrainConfig,
    pub(super) data: &'a TokenisedData<'a>,
    pub(super) batches: &'a mut dyn BatchSampler,
    pub(super) seed: u64,
    pub(super) events: TrainingEvents<'a>,
}

impl TrainingLoop<'_> {
    fn count_total_steps(&self) -> usize {
        let by_epochs = (self.config.max_epochs).saturating_mul(self.batches.steps_per_epoch());
        by_epochs.min(self.config.max_steps.unwrap_or(usize::MAX))
    }

    fn compute_progress(&self, training: &Training) -> Progress {
        let early_stop_epoch = training.best_epoch.saturating_add(self.config.patience);
        let total_steps = self.count_total_steps();
        let max_epoch = total_steps.div_ceil(self.batches.steps_per_epoch());
        Progress {
            epoch: training.curve.len(),
            last_epoch: early_stop_epoch.min(max_epoch),
            best_dev_score: match training.best_epoch {
                0 => f64::NEG_INFINITY,
                epoch => training.curve[epoch - 1].dev_score,
            },
        }
    }

    /// Leaves `model` with the weights of its best epoch. Also returns any warning of the optimiser.
    pub(super) fn run_epochs(
        &mut self,
        model: &mut Model,
        mut checkpoint: Checkpoint<'_>,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<(Training, Option<String>)> {
        // Without a usable checkpoint the run restarts, which gives the same scores.
        let saved_state = checkpoint.load_state(model);
        let mut state = saved_state.unwrap_or_else(|_| TrainingState {
            training: Training::default(),
            optimiser: Adam::new(model),
            best_weights: Snapshot::default(),
            average_weights: Snapshot::default(),
        });
        self.events.start_attempt(&state.training);
        let mut progress = self.compute_progress(&state.training);
        while progress.epoch < progress.last_epoch {
            let loss = self.train_epoch(model, &mut state)?;
            let mut latest_weights = None;
            if !state.average_weights.0.is_empty() {
                latest_weights = Some(model.weights().take_snapshot());
                model.weights_mut().restore(&state.average_weights)?;
            }
            let dev_scores = evaluate_model(model, self.data, DEV)?.0.scores;
            let dev_score = dev_scores[self.config.select_by];
            state.training.curve.push(Epoch { loss, dev_score });
            self.events.add_epoch(&state.training, &dev_scores);
            if dev_score > progress.best_dev_score {
                state.training.best_epoch = state.training.curve.len();
                // Freed first, so that a large model has no extra copy in memory.
                state.best_weights.0.clear();
                state.best_weights = model.weights().take_snapshot();
            }
            if let Some(latest_weights) = latest_weights {
                model.weights_mut().restore(&latest_weights)?;
            }
            checkpoint.save_if_due(model, &state)?;
            progress = self.compute_progress(&state.training);
            on_epoch(progress);
        }
        model.weights_mut().restore(&state.best_weights)?;
        Ok((state.training, state.optimiser.get_warning()))
    }

    /// Returns the mean loss of the epoch's steps.
    fn train_epoch(&mut self, model: &mut Model, state: &mut TrainingState) -> Result<f64> {
        let (training, total_steps) = (&mut state.training, self.count_total_steps());
        let remaining_steps = total_steps - training.step_count;
        let step_count = remaining_steps.min(self.batches.steps_per_epoch());
        let (start, end_step) = (Instant::now(), training.step_count + step_count);
        let (mut loss_sum, mut losses) = (0.0, Vec::new());
        for step in training.step_count..end_step {
            report_progress(format_args!(
                "epoch {}, step {} of {step_count}",
                training.curve.len() + 1,
                step + 1 - training.step_count
            ));
            let batch = self.batches.draw_batch(step)?;
            let seed = self.seed.rotate_left(32) ^ step as u64;
            let settings = schedule_step(self.config, step, total_steps);
            losses.push(state.optimiser.train(model, &batch, seed, settings));
            let is_deferred = model.compute().is_gpu() && losses.len() < GPU_STEPS_PER_READ;
            if !is_deferred || step + 1 == end_step {
                let values = read_losses(&std::mem::take(&mut losses), step + 1)?;
                loss_sum += values.iter().sum::<f64>();
                for (&loss, index) in values.iter().zip(step + 1 - values.len()..) {
                    let settings = schedule_step(self.config, index, total_steps);
                    self.events.add_step(index + 1, loss, settings);
                }
            }
            if let Some(horizon) = self.config.average_steps {
                // A plain mean until there are that many steps, so the initial weights have no effect.
                let rate = 1.0 / horizon.min(step + 1) as f64;
                model
                    .weights()
                    .update_average(&mut state.average_weights, rate);
            }
            training.utterance_count += batch.gold.len() as u64;
        }
        training.step_count = end_step;
        training.seconds += start.elapsed().as_secs_f64();
        Ok(loss_sum / step_count as f64)
    }
}

/// Fails at the first loss that is not finite. The last is that of `last_step`, counted from 1.
fn read_losses(losses: &[Tensor], last_step: usize) -> Result<Vec<f64>> {
    let values = download(&Tensor::stack(losses, 0));
    for (value, step) in values.iter().zip(last_step + 1 - values.len()..) {
        ensure!(
            value.is_finite(),
            "the loss is {value} at step {step}, so training diverged: lower `train.learning_rate`"
        );
    }
    Ok(values.into_iter().map(f64::from).collect())
}

/// The optimiser's settings at `step`, counted from 0, as in transformers' linear schedule.
fn schedule_step(config: &TrainConfig, step: usize, total_steps: usize) -> StepSettings {
    let factor = match config.decay {
        _ if step < config.warmup_steps => step as f64 / config.warmup_steps as f64,
        Decay::None => 1.0,
        Decay::Linear => (total_steps - step) as f64 / (total_steps - config.warmup_steps) as f64,
    };
    StepSettings {
        learning_rate: factor * config.learning_rate,
        pretrained_learning_rate: factor * config.pretrained_learning_rate,
        weight_decay: config.weight_decay,
        clip_norm: config.clip_norm,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn losses_that_are_read_together_name_the_step_that_diverged() {
        let losses = [1.0, 2.0, f32::INFINITY, f32::NAN].map(Tensor::from);
        assert_eq!(read_losses(&losses[..2], 2).unwrap(), [1.0, 2.0]);
        let error = read_losses(&losses, 104).unwrap_err().to_string();
        assert!(error.contains("inf at step 103"), "{error}");
    }

    #[test]
    fn rates_rise_then_stay_or_fall() {
        for (decay, expected) in [
            (Decay::None, [0.0, 0.5, 1.0, 1.0, 1.0, 1.0]),
            (Decay::Linear, [0.0, 0.5, 1.0, 0.75, 0.5, 0.25]),
        ] {
            let config = TrainConfig {
                learning_rate: 1.0,
                pretrained_learning_rate: 0.5,
                warmup_steps: 2,
                decay,
                ..TrainConfig::default()
            };
            for (step, expected) in expected.into_iter().enumerate() {
                let settings = schedule_step(&config, step, 6);
                assert_eq!(settings.learning_rate, expected);
                assert_eq!(settings.pretrained_learning_rate, expected / 2.0);
            }
        }
    }
}
