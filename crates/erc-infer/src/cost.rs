//! A rough estimate of a model's CPU time, from which a device is chosen.

use erc_models::{ContextConfig, UtteranceConfig};

use crate::config::ModelConfig;
use crate::threads::count_cores;

/// About what starting CUDA and loading its kernels adds to a process.
const GPU_STARTUP_SECONDS: f64 = 3.0;
/// The time of one turn's forward pass on two cores: through a CNN or an average, through a small
/// network over tokens or an unfused recurrence, and for each pretrained weight.
const LIGHT_TURN_SECONDS: f64 = 2e-5 / 3.0;
const HEAVY_TURN_SECONDS: f64 = 2e-4 / 3.0;
const PRETRAINED_WEIGHT_SECONDS: f64 = 2e-10 / 3.0;

/// The seconds that two cores take for one turn's forward pass through `model`, whose pretrained
/// layers have `layer_weight_count` weights.
pub fn estimate_turn_seconds(model: &ModelConfig, layer_weight_count: usize) -> f64 {
    use UtteranceConfig::{Average, Cnn, Frozen, Precomputed};
    let base_seconds = match (&model.utterance, &model.context) {
        (_, ContextConfig::DialogueRnn(_) | ContextConfig::Cesta(_) | ContextConfig::Cosmic(_)) => {
            HEAVY_TURN_SECONDS
        }
        (Average(_) | Cnn(_) | Frozen(_) | Precomputed(_), _) => LIGHT_TURN_SECONDS,
        _ => HEAVY_TURN_SECONDS,
    };
    base_seconds + PRETRAINED_WEIGHT_SECONDS * layer_weight_count as f64
}

/// Whether work of `two_core_seconds` takes longer on all cores than a GPU takes to start.
pub fn exceeds_gpu_startup(two_core_seconds: f64) -> bool {
    // Small matrix products gain much less than twice from twice the cores.
    two_core_seconds / (count_cores() as f64 / 2.0).sqrt() > GPU_STARTUP_SECONDS
}
