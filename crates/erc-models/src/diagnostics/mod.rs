//! Measures how far a device's results are from those of the CPU in `fp32`.

mod families;

use anyhow::{Result, bail};
use erc_kernels::{Compute, Mode, Precision, StepSettings, compute_relative_error};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use tch::{Kind, Tensor};

pub use self::families::{Family, list_families};
use crate::adam::Adam;
use crate::backbone::PretrainedModel;
use crate::utterance::{FrozenConfig, FrozenEncoder};

/// Enough steps for a GPU to run a signature without a graph, capture it, and replay it.
const STEP_COUNT: u64 = 8;
const STEP: StepSettings = StepSettings {
    learning_rate: 1e-3,
    pretrained_learning_rate: 3e-4,
    weight_decay: 0.01,
    clip_norm: Some(1.0),
};

/// What one model computes on one device.
pub struct Results {
    outputs: Tensor,
    /// The flat gradient, and the loss of each step, for a model that is trained.
    training: Option<[Tensor; 2]>,
    /// How many CUDA graphs its training captured.
    pub graph_count: usize,
}

/// Relative errors, as the norm of the difference over the norm of the CPU's result.
#[derive(Clone, Copy, Debug)]
pub struct Errors {
    /// Of the outputs in evaluation.
    pub outputs: f64,
    /// Of the gradient of all weights.
    pub gradients: Option<f64>,
    /// Of the losses of several training steps.
    pub losses: Option<f64>,
}

impl Errors {
    /// Whether rounding in `precision` explains them.
    pub fn are_acceptable(&self, precision: Precision) -> bool {
        // A maximum or a ReLU that rounding tips the other way moves a gradient more than an output.
        let [value_limit, gradient_limit] = match precision {
            Precision::Fp32 => [1e-4, 1e-3],
            _ => [3e-2, 1.5e-1],
        };
        self.outputs <= value_limit
            && self.losses.is_none_or(|error| error <= value_limit)
            && self.gradients.is_none_or(|error| error <= gradient_limit)
    }
}

impl Results {
    /// Evaluates and then trains a model of `family`.
    pub fn of_family(family: &Family, compute: Compute) -> Result<Self> {
        let (mut model, labelled) = (family.create_model(compute)?, family.draw_batch(0));
        let outputs = model.encode(&labelled.batch, Mode::Evaluate).output;
        let loss = model.compute_loss(&labelled, 0).loss;
        let gradients = model.weights().compute_gradients(&loss);
        // A live graph would tie the weights to the stream that is not captured.
        drop(loss);
        let flatten = |x: &Tensor| x.to_dense(None, false).to_kind(Kind::Float).reshape([-1]);
        let gradient = Tensor::cat(&Vec::from_iter(gradients.iter().map(flatten)), 0);
        let mut adam = Adam::new(&model);
        let losses = (0..STEP_COUNT)
            .map(|seed| adam.train(&mut model, &family.draw_batch(seed), seed, STEP));
        let losses = Tensor::stack(&Vec::from_iter(losses), 0);
        if let Some(warning) = adam.get_warning() {
            bail!(warning);
        }
        Ok(Self {
            outputs,
            training: Some([gradient, losses]),
            graph_count: adam.graph_count(),
        })
    }

    /// Encodes two lists of texts with a frozen encoder of each pretrained family.
    pub fn of_frozen_encoder(compute: Compute) -> Result<Self> {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        let texts = Vec::from_iter((0..30).map(|_| families::draw_tokens(rng)));
        let texts = Vec::from_iter(texts.iter().map(Vec::as_slice));
        let mut vectors = Vec::new();
        for (_, config) in families::list_backbones() {
            let model = PretrainedModel::create_random(config)?;
            let encoder = FrozenEncoder::new(&FrozenConfig::default(), model, compute)?;
            // The third call brings no new word.
            for texts in [&texts[..10], &texts[10..], &texts[..]] {
                vectors.extend(encoder.encode(texts)?);
            }
        }
        Ok(Self {
            outputs: Tensor::from_slice(&vectors),
            training: None,
            graph_count: 0,
        })
    }

    /// How far these are from the `expected` results of the same model.
    pub fn compare_with(&self, expected: &Self) -> Errors {
        let pairs = self.training.as_ref().zip(expected.training.as_ref());
        let compare = |index: usize| {
            pairs.map(|(actual, expected)| compute_relative_error(&actual[index], &expected[index]))
        };
        Errors {
            outputs: compute_relative_error(&self.outputs, &expected.outputs),
            gradients: compare(0),
            losses: compare(1),
        }
    }
}

#[cfg(test)]
mod tests;
