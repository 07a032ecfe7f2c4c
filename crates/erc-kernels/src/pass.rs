//! The state of the device phase of one forward pass.

use rand::{Rng, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tch::Tensor;

use crate::staging::{Staged, Staging};
use crate::{Compute, bridge, transfer};

/// The device phase of a pass.
pub type Planned<'a, T = Tensor> = Box<dyn FnOnce(&mut Pass) -> T + 'a>;
/// The device phase of a layer, which takes its input tensor.
pub type PlannedLayer<'a> = Box<dyn FnOnce(&Tensor, &mut Pass) -> Tensor + 'a>;

/// What a forward pass is for.
#[derive(Clone, Copy, Debug)]
pub enum Mode {
    /// Dropout is on and gradients are recorded.
    Train {
        /// Decides the dropout masks.
        seed: u64,
    },
    /// No dropout and no gradients.
    Evaluate,
}

/// The device, the uploaded inputs and the dropout state of one pass.
pub struct Pass {
    /// Where and how it computes.
    pub compute: Compute,
    /// The staging buffer, on the device.
    inputs: Tensor,
    rng: Option<ChaCha8Rng>,
    _no_gradients: Option<tch::NoGradGuard>,
}

impl Pass {
    /// Uploads what was staged.
    pub fn start(staging: &Staging, mode: Mode) -> Self {
        let inputs = transfer::upload(staging.bytes(), staging.compute.device);
        Self::new(staging.compute, mode, inputs)
    }

    /// `inputs` holds what was staged.
    pub fn new(compute: Compute, mode: Mode, inputs: Tensor) -> Self {
        let rng = match mode {
            Mode::Train { seed } => {
                if !compute.fused {
                    // libtorch's own dropout draws from its global generator.
                    tch::manual_seed(seed as i64);
                }
                Some(ChaCha8Rng::seed_from_u64(seed))
            }
            Mode::Evaluate => None,
        };
        if compute.device.is_cuda() {
            bridge::gpu::allow_tf32(compute.allows_tf32() && rng.is_some());
        }
        Self {
            compute,
            inputs,
            _no_gradients: rng.is_none().then(tch::no_grad_guard),
            rng,
        }
    }

    /// The tensor of a staged array.
    pub fn get_input(&self, staged: Staged) -> Tensor {
        staged.view_in(&self.inputs)
    }

    /// The rows of `x` at the staged indices.
    pub fn select_rows(&self, x: &Tensor, rows: Staged) -> Tensor {
        x.index_select(0, &self.get_input(rows))
    }

    /// As [`Pass::select_rows`], with a gradient that is sparse or, on a GPU, summed in a fixed order.
    pub fn embed_rows(&self, table: &Tensor, rows: Staged, is_sparse: bool) -> Tensor {
        Tensor::embedding(table, &self.get_input(rows), -1, false, is_sparse)
    }

    /// Whether the fused CPU kernels are used.
    pub fn is_fused(&self) -> bool {
        self.compute.fused
    }

    /// Whether dropout is on.
    pub fn is_training(&self) -> bool {
        self.rng.is_some()
    }

    pub(crate) fn get_dropout_rate(&self, configured: f64) -> f64 {
        if self.is_training() { configured } else { 0.0 }
    }

    pub(crate) fn draw_key(&mut self) -> u32 {
        self.rng.as_mut().map_or(0, Rng::next_u32)
    }
}
