//! The gated activations GEGLU and SwiGLU, in one pass over memory.

use multiversion::multiversion;
use tch::Tensor;

use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::cpu::memory::{
    Buffer, Element, VALUES_PER_TASK, dispatch_by_kind, get_shape, view_values,
};
use crate::cpu::simd::{compute_gelu_with_slope, sigmoid};
use crate::pass::Pass;

/// The activation of the first half of each row, which then multiplies the second half.
#[derive(Clone, Copy, Debug)]
pub enum Gate {
    /// As in ModernBERT.
    Gelu,
    /// As in Llama.
    Silu,
}

impl Gate {
    /// `[rows, 2 × width]` → `[rows, width]`
    pub fn forward(self, x: &Tensor, pass: &Pass) -> Tensor {
        if pass.is_fused() {
            return dispatch_by_kind!(x, compute_fused(self, x));
        }
        let halves = x.chunk(2, 1);
        match self {
            Self::Gelu => halves[0].gelu("none") * &halves[1],
            Self::Silu => halves[0].silu() * &halves[1],
        }
    }
}

fn compute_fused<T: Element>(gate: Gate, x: &Tensor) -> Tensor {
    let (row_count, width) = (get_shape(x).0, get_shape(x).1 / 2);
    assert_eq!(get_shape(x).1, 2 * width);
    let block = VALUES_PER_TASK.next_multiple_of(width);
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut output, inputs) = unsafe {
        let output = Buffer::<T>::allocate_uninitialised(row_count, width);
        (output, view_values::<T>(x))
    };
    let tasks = inputs.chunks(2 * block).zip(output.chunks_mut(block));
    run_in_parallel(tasks, |(x, output)| match gate {
        Gate::Gelu => forward::<T, true>(width, x, output),
        Gate::Silu => forward::<T, false>(width, x, output),
    });

    let saved = x.detach();
    attach_backward(&output.into_tensor(), [x], move |upstream| {
        // SAFETY: as in the forward pass.
        let (mut gradient, [x, upstream]) = unsafe {
            let gradient = Buffer::<T>::allocate_uninitialised(row_count, 2 * width);
            (gradient, [&saved, upstream].map(|x| view_values::<T>(x)))
        };
        let inputs = x.chunks(2 * block).zip(upstream.chunks(block));
        let tasks = inputs.zip(gradient.chunks_mut(2 * block));
        run_in_parallel(tasks, |((x, upstream), gradient)| match gate {
            Gate::Gelu => backward::<T, true>(width, x, upstream, gradient),
            Gate::Silu => backward::<T, false>(width, x, upstream, gradient),
        });
        [gradient.into_tensor()]
    })
}

/// GELU or else SiLU, and its derivative.
#[inline(always)]
fn activate<const IS_GELU: bool>(x: f32) -> (f32, f32) {
    if IS_GELU {
        return compute_gelu_with_slope(x);
    }
    let factor = sigmoid(x);
    (x * factor, factor * (1.0 + x * (1.0 - factor)))
}

#[multiversion(targets = "simd")]
fn forward<T: Element, const IS_GELU: bool>(width: usize, x: &[T], output: &mut [T]) {
    for (row, output) in x.chunks(2 * width).zip(output.chunks_mut(width)) {
        let (gates, values) = row.split_at(width);
        for (output, (gate, value)) in output.iter_mut().zip(gates.iter().zip(values)) {
            *output = T::narrow(activate::<IS_GELU>(gate.widen()).0 * value.widen());
        }
    }
}

#[multiversion(targets = "simd")]
fn backward<T: Element, const IS_GELU: bool>(
    width: usize,
    x: &[T],
    upstream: &[T],
    gradient: &mut [T],
) {
    let inputs = x.chunks(2 * width).zip(upstream.chunks(width));
    for ((row, upstream), gradient) in inputs.zip(gradient.chunks_mut(2 * width)) {
        let ((gates, values), (to_gates, to_values)) =
            (row.split_at(width), gradient.split_at_mut(width));
        let inputs = gates.iter().zip(values).zip(upstream);
        let outputs = to_gates.iter_mut().zip(to_values);
        for (((gate, value), upstream), (to_gate, to_value)) in inputs.zip(outputs) {
            let (activation, slope) = activate::<IS_GELU>(gate.widen());
            *to_gate = T::narrow(upstream.widen() * value.widen() * slope);
            *to_value = T::narrow(upstream.widen() * activation);
        }
    }
}
