//! Builds a run's model, and trains it or takes its weights from an equivalent run.

use anyhow::{Result, ensure};
use erc_infer::model_directory::{ModelCard, SavedModel};
use erc_models::{Compute, Model, Precision};
use erc_runs::{Progress, ReusableRun, RunContext, Training};

use super::batches::BatchSampler;
use super::checkpoint::Checkpoint;
use super::episodic::EpisodicBatches;
use super::events::TrainingEvents;
use super::prior::tune_prior;
use super::supervised::SupervisedBatches;
use super::training_loop::TrainingLoop;
use crate::config::Config;
use crate::data::{LabelWeights, SplitSampler, TRAIN, TokenisedData};

pub(crate) struct TrainedModel<'a> {
    pub(crate) model: Model,
    pub(crate) data: TokenisedData<'a>,
    pub(crate) training: Training,
    pub(crate) notes: Vec<String>,
}

impl<'a> TrainedModel<'a> {
    pub(crate) fn train(
        config: &Config,
        data: TokenisedData<'a>,
        context: &RunContext,
        compute: Compute,
        on_epoch: &mut dyn FnMut(Progress),
    ) -> Result<Self> {
        let truncated_counts = data.tokens.iter().map(|tokens| tokens.truncated_turn_count);
        let mut notes = data.inputs.list_notes(truncated_counts.collect());
        let labels = &data.inputs.held_out.trained;
        let label_weights = LabelWeights::new(&config.train, labels)?;
        let batches: &mut dyn BatchSampler = if let Some(episodes) = &data.episodes {
            let sampler = SplitSampler::new(data.inputs, TRAIN, &config.episodes, context.seed)?;
            notes.extend(sampler.note.iter().chain(&episodes.notes).cloned());
            &mut EpisodicBatches {
                data: &data,
                sampler,
                config,
                label_weights,
            }
        } else {
            let gold_labels = data.inputs.splits[TRAIN].gold.iter().flatten().flatten();
            &mut SupervisedBatches {
                data: &data,
                config,
                seed: context.seed,
                label_weights: label_weights.compute_weights(gold_labels.copied()),
                epoch_order: None,
            }
        };

        let architecture = config.model.to_architecture();
        let labels = labels.as_model_labels();
        let mut model = Model::new(&architecture, &data.source, labels, compute, context.seed)?;
        let precision = find_narrowest_precision(config, compute, Some(&model));
        let training = if let Some(other) = &context.reusable_run
            && reuse_weights(&mut model, precision, other).is_ok()
        {
            notes.push(format!(
                "the weights are those of run {}, whose training is identical",
                other.id
            ));
            other.training.clone()
        } else {
            let mut training_loop = TrainingLoop {
                config: &config.train,
                data: &data,
                batches,
                seed: context.seed,
                events: TrainingEvents::new(config, context),
            };
            let checkpoint = Checkpoint::new(context, &model);
            let (training, warning) = training_loop.run_epochs(&mut model, checkpoint, on_epoch)?;
            notes.extend(warning);
            training
        };

        if config.train.tune_prior {
            notes.extend(tune_prior(&mut model, &data, config.train.select_by)?);
        }
        Ok(Self {
            model,
            data,
            training,
            notes,
        })
    }
}

/// The narrowest number format of a run's model, if it has one, and of its frozen encoder.
pub(crate) fn find_narrowest_precision(
    config: &Config,
    compute: Compute,
    model: Option<&Model>,
) -> Precision {
    if config.model.is_pretrained() {
        compute.precision()
    } else {
        model.map_or(Precision::Fp32, Model::precision)
    }
}

/// Leaves `model` unchanged if the weights of the `other` run are missing or corrupt.
fn reuse_weights(model: &mut Model, precision: Precision, other: &ReusableRun) -> Result<()> {
    // `auto` resolves to another format on another kind of CPU.
    ensure!(ModelCard::read(&other.directory)?.precision == precision);
    let weights = SavedModel::read_weights(&other.directory)?;
    model.weights_mut().restore(&weights)
}
