//! A trainable tensor, and what Adam keeps and is told about it.

use tch::{Kind, Tensor};

pub(crate) const BETAS: (f64, f64) = (0.9, 0.999);
pub(crate) const EPSILON: f64 = 1e-8;
/// Added to the gradient's norm before clipping divides by it, as in PyTorch.
pub(crate) const NORM_EPSILON: f64 = 1e-6;

/// The settings of one optimiser step.
#[derive(Clone, Copy, Debug)]
pub struct StepSettings {
    /// The rate of weights that started at random.
    pub learning_rate: f64,
    /// The rate of weights that are pretrained.
    pub pretrained_learning_rate: f64,
    /// AdamW's decay; 0 gives plain Adam. Pretrained word embeddings do not decay.
    pub weight_decay: f64,
    /// Scales the gradient down to this norm if its own is greater.
    pub clip_norm: Option<f64>,
}

/// One trainable tensor.
pub struct Weight {
    /// As it is saved.
    pub name: String,
    /// The `f32` values that the optimiser updates and that are saved.
    pub master: Tensor,
    /// What the forward pass reads: the master's own memory, or a `bf16` copy of it.
    pub working: Tensor,
    /// Whether it has the learning rate of pretrained weights.
    pub is_pretrained: bool,
    /// Whether weight decay applies.
    pub decays: bool,
}

impl Weight {
    /// Whether the working tensor is a `bf16` copy.
    pub fn is_narrowed(&self) -> bool {
        self.working.kind() != Kind::Float
    }
}

/// Running means of a weight's gradient and of the gradient's square.
pub struct Moments {
    /// Of the gradient.
    pub mean: Tensor,
    /// Of its square.
    pub square: Tensor,
    /// For a weight with sparse gradients, the rows that ever had one. Adam skips the others.
    pub(crate) live_rows: Vec<bool>,
}

impl Moments {
    /// Zeros.
    pub fn new(weight: &Weight) -> Self {
        Self {
            mean: weight.master.zeros_like(),
            square: weight.master.zeros_like(),
            live_rows: Vec::new(),
        }
    }
}
