//! `x Wᵀ + b`. On AMD CPUs the `gemm` crate is twice as fast in `f32` as libtorch's MKL.

use std::sync::mpsc::{Sender, channel};

use tch::{Kind, Tensor};

use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::cpu::matrix::Matrix;
use crate::cpu::memory::{Buffer, get_shape, view_values};
use crate::pass::Pass;

/// `[rows, inputs]` → `[rows, outputs]`, with `weight` as `[outputs, inputs]`.
pub fn linear(x: &Tensor, weight: &Tensor, bias: Option<&Tensor>, pass: &Pass) -> Tensor {
    if !pass.is_fused() || x.kind() != Kind::Float {
        return x.linear(weight, bias);
    }
    let (input, weights) = (x.detach().contiguous(), weight.detach());
    let output = multiply([(&input, false), (&weights, true)]);
    let input_is_trained = x.requires_grad();
    // Only the weight's gradient needs the input.
    let input = weight.requires_grad().then_some(input);
    let mut output = attach_backward(&output, [x, weight], move |upstream| {
        let input_gradient =
            input_is_trained.then(|| multiply([(upstream, false), (&weights, false)]));
        let weight_gradient = input.map(|input| multiply([(upstream, true), (&input, false)]));
        [input_gradient, weight_gradient].map(Option::unwrap_or_default)
    });
    if let Some(bias) = bias {
        output += bias;
    }
    output
}

/// [`linear`] on a CPU for each step of a recurrence. A step has few rows, so the weights' gradient
/// is left until it can be one product for all steps.
pub struct RecurrentLinear {
    weight: Tensor,
    transposed: Tensor,
    bias: Tensor,
    /// A scalar that every step reads, so that the backward pass comes to it after them all.
    sync_node: Tensor,
    /// Takes each step's input and its output's gradient to that node.
    step_sender: Sender<(Tensor, Tensor)>,
}

impl RecurrentLinear {
    /// `weight` is `[outputs, inputs]`.
    pub fn new(weight: &Tensor, bias: &Tensor) -> Self {
        let (step_sender, steps) = channel::<(Tensor, Tensor)>();
        let sync_node = attach_backward(&Tensor::from(0f32), [weight, bias], move |_| {
            let (inputs, upstreams): (Vec<_>, Vec<_>) = steps.try_iter().unzip();
            let [input, upstream] = [inputs, upstreams].map(|steps| Tensor::cat(&steps, 0));
            let to_weight = multiply([(&upstream, true), (&input, false)]);
            [to_weight, upstream.sum_dim_intlist(0, false, Kind::Float)]
        });
        Self {
            weight: weight.detach(),
            transposed: weight.detach().tr().contiguous(),
            bias: bias.detach(),
            sync_node,
            step_sender,
        }
    }

    /// One step: `[rows, inputs]` → `[rows, outputs]`.
    pub fn forward(&self, x: &Tensor) -> Tensor {
        let input = x.detach().contiguous();
        let mut output = multiply([(&input, false), (&self.transposed, false)]);
        output += &self.bias;
        let (weight, step_sender) = (self.weight.shallow_clone(), self.step_sender.clone());
        attach_backward(&output, [x, &self.sync_node], move |upstream| {
            // It fails only if the weights are frozen, and so need no gradient.
            let _ = step_sender.send((input, upstream.shallow_clone()));
            [
                multiply([(upstream, false), (&weight, false)]),
                Tensor::from(0f32),
            ]
        })
    }
}

/// The product of two contiguous matrices, each transposed if its flag says so.
fn multiply(factors: [(&Tensor, bool); 2]) -> Tensor {
    let [left, right] = factors.map(|(tensor, is_transposed)| {
        // SAFETY: nothing writes to the factors.
        let matrix = Matrix::new(unsafe { view_values(tensor) }, get_shape(tensor).1);
        if is_transposed {
            matrix.transposed()
        } else {
            matrix
        }
    });
    // SAFETY: the product overwrites every value.
    let mut output = unsafe { Buffer::allocate_uninitialised(left.rows, right.columns) };
    let rows_per_thread = left.rows.div_ceil(tch::get_num_threads() as usize).max(1);
    let blocks = output.chunks_mut(rows_per_thread * right.columns);
    run_in_parallel(blocks.enumerate(), |(block, output)| {
        left.row_block(block * rows_per_thread, output.len() / right.columns)
            .multiply_into(right, output, right.columns);
    });
    output.into_tensor()
}
