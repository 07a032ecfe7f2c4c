//! Rough costs of a run, from which a device and a number of runs per GPU are chosen.

use erc_data::Split;
use erc_infer::cost::estimate_turn_seconds;
use erc_models::{Dimensions, UtteranceConfig};

use crate::config::Config;
use crate::data::{DEV, DataSplit, Inputs, TRAIN};

/// A process's CUDA context, its libraries' workspaces, and an evaluation batch.
const GPU_BASE_MEMORY: usize = 3 << 30;
/// A trained weight has five copies between Adam and its gradient, and activations beside them.
const BYTES_PER_TRAINED_WEIGHT: usize = 40;
const BYTES_PER_FROZEN_WEIGHT: usize = 4;
/// CoMPM has two encoders, and one reads a whole history for each turn.
const COMPM_COST_FACTOR: usize = 6;
const FORWARD_PASSES_PER_STEP: f64 = 3.0;

/// The bytes of GPU memory that a run needs.
pub(crate) fn estimate_gpu_memory(config: &Config, pretrained: Option<Dimensions>) -> usize {
    let weight_count = pretrained.map_or(0, |sizes| {
        sizes.vocabulary_size * sizes.width + sizes.layer_count * sizes.weights_per_layer
    });
    let bytes_per_weight = match config.model.utterance {
        UtteranceConfig::Frozen(_) => BYTES_PER_FROZEN_WEIGHT,
        UtteranceConfig::Compm(_) => COMPM_COST_FACTOR * BYTES_PER_TRAINED_WEIGHT,
        _ => BYTES_PER_TRAINED_WEIGHT,
    };
    GPU_BASE_MEMORY + bytes_per_weight * weight_count
}

/// The seconds that a run takes on two cores.
pub(crate) fn estimate_run_seconds(
    config: &Config,
    inputs: &Inputs,
    pretrained: Option<Dimensions>,
) -> f64 {
    let weight_count = pretrained.map_or(0, |sizes| sizes.layer_count * sizes.weights_per_layer);
    // A frozen encoder reads the training corpus once, and takes no part in the steps.
    let (first_encoded, trained_weight_count) = match config.model.utterance {
        UtteranceConfig::Frozen(_) => (TRAIN, 0),
        UtteranceConfig::Compm(_) => (DEV, COMPM_COST_FACTOR * weight_count),
        _ => (DEV, weight_count),
    };
    let encoded_turn_count: usize = inputs.splits[first_encoded..].iter().map(count_turns).sum();
    let pass_count = FORWARD_PASSES_PER_STEP * count_trained_turns(config, inputs) as f64;
    estimate_turn_seconds(&config.model, trained_weight_count) * pass_count
        + estimate_turn_seconds(&config.model, weight_count) * encoded_turn_count as f64
}

fn count_turns(split: &DataSplit) -> usize {
    split.gold.iter().map(Vec::len).sum()
}

/// The turns of all training steps, if early stopping comes as soon as it can.
fn count_trained_turns(config: &Config, inputs: &Inputs) -> usize {
    if !config.has_training_loop() {
        return 0;
    }
    let (train, split) = (&config.train, &inputs.splits[TRAIN]);
    let (step_count, conversation_count) = if config.is_episodic() {
        let shape = config.episodes.get_shape(Split::Train);
        let way_count = shape.ways.unwrap_or(inputs.labels.names.len());
        let per_way = shape.shots.saturating_add(shape.queries);
        (config.episodes.train, way_count.saturating_mul(per_way))
    } else {
        let batch_count = split.gold.len().div_ceil(train.batch_size);
        (batch_count, train.batch_size)
    };
    let epoch_count = train.max_epochs.min(train.patience.saturating_add(1));
    let step_count = step_count.saturating_mul(epoch_count);
    let step_count = step_count.min(train.max_steps.unwrap_or(usize::MAX));
    let step_turn_count =
        conversation_count.min(split.gold.len()) * count_turns(split) / split.gold.len();
    step_count.saturating_mul(step_turn_count)
}
