//! `LayerNorm(residual + dropout(x))` in one pass over memory.

use multiversion::multiversion;
use tch::{Kind, Tensor};

use super::dropout::dropout;
use crate::Compute;
use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::cpu::mask::Mask;
use crate::cpu::memory::{
    Buffer, Element, VALUES_PER_TASK, dispatch_by_kind, get_shape, view_values,
};
use crate::cpu::simd::{convert, sum_pairs, update};
use crate::pass::Pass;

/// A layer normalisation's weights, each `[width]`.
pub struct Norm {
    /// What the standardised values are multiplied by.
    pub gain: Tensor,
    /// What is added after that.
    pub shift: Tensor,
    /// Added to the variance.
    pub epsilon: f64,
}

impl Norm {
    /// The weights' format for inputs of `kind`. The CPU kernel reads `f32` weights with any input,
    /// and libtorch would need two conversions to do so.
    pub fn choose_weight_kind(compute: Compute, kind: Kind) -> Kind {
        if compute.fused { Kind::Float } else { kind }
    }

    /// Normalises each row of `x`.
    pub fn forward(&self, x: &Tensor) -> Tensor {
        let (gain, shift) = (Some(&self.gain), Some(&self.shift));
        x.to_kind(self.gain.kind())
            .layer_norm(self.gain.size(), gain, shift, self.epsilon, true)
            .to_kind(x.kind())
    }
}

/// `x` and `residual` are `[rows, width]`, and so is the result.
pub fn add_norm(x: &Tensor, residual: &Tensor, norm: &Norm, rate: f64, pass: &mut Pass) -> Tensor {
    if !pass.is_fused() {
        return norm.forward(&(dropout(x, rate, pass) + residual));
    }
    let (mask, is_training) = (Mask::draw(rate, pass), pass.is_training());
    dispatch_by_kind!(x, compute_fused(x, residual, norm, mask, is_training))
}

/// What every block of rows shares.
#[derive(Clone, Copy)]
struct Kernel<'a> {
    gain: &'a [f32],
    mask: Mask,
    /// The position of the block's first value.
    first: usize,
}

fn compute_fused<T: Element>(
    x: &Tensor,
    residual: &Tensor,
    norm: &Norm,
    mask: Mask,
    is_training: bool,
) -> Tensor {
    let (rows, width) = get_shape(x);
    let block_rows = VALUES_PER_TASK.div_ceil(width);
    let block = block_rows * width;
    assert!(x.size() == residual.size() && norm.gain.numel() == width);
    // Only the backward pass reads the standardised values.
    let saved_rows = if is_training { rows } else { 0 };
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let ([mut output, mut standardised], [x_values, residuals], [gain, shift]) = unsafe {
        (
            [rows, saved_rows].map(|rows| Buffer::<T>::allocate_uninitialised(rows, width)),
            [x, residual].map(|input| view_values::<T>(input)),
            [&norm.gain, &norm.shift].map(|weight| view_values(weight)),
        )
    };
    let (mut inverse_stds, epsilon) = (vec![0.0; rows], norm.epsilon as f32);
    let inputs = x_values.chunks(block).zip(residuals.chunks(block));
    let mut saved = standardised.chunks_mut(block);
    let outputs = output
        .chunks_mut(block)
        .map(|output| (output, saved.next()));
    let tasks = inputs.zip(outputs).enumerate();
    let tasks = tasks.zip(inverse_stds.chunks_mut(block_rows));
    run_in_parallel(tasks, |((task, (inputs, outputs)), inverse_stds)| {
        let first = task * block;
        let kernel = Kernel { gain, mask, first };
        forward(kernel, shift, epsilon, inputs, outputs, inverse_stds);
    });

    let gain = norm.gain.detach();
    let inputs = [x, residual, &norm.gain, &norm.shift];
    attach_backward(&output.into_tensor(), inputs, move |upstream| {
        // SAFETY: as in the forward pass.
        let ([mut to_x, mut to_residual], upstream, gain) = unsafe {
            let outputs = [(); 2].map(|()| Buffer::<T>::allocate_uninitialised(rows, width));
            (outputs, view_values::<T>(upstream), view_values(&gain))
        };
        // One partial sum per block keeps the total independent of the threads.
        let mut partials = Buffer::allocate_zeroed(rows.div_ceil(block_rows), 2 * width);
        let inputs = upstream.chunks(block).zip(standardised.chunks(block));
        let outputs = to_x.chunks_mut(block).zip(to_residual.chunks_mut(block));
        let blocks = inputs.zip(outputs).zip(inverse_stds.chunks(block_rows));
        let tasks = blocks.zip(partials.chunks_mut(2 * width)).enumerate();
        run_in_parallel(tasks, |(task, (((inputs, outputs), stds), partial))| {
            let first = task * block;
            backward(Kernel { gain, mask, first }, inputs, stds, outputs, partial);
        });
        let [to_x, to_residual] = [to_x, to_residual].map(Buffer::into_tensor);
        let partials = partials.into_tensor().view([-1, 2, width as i64]);
        let to_weights = partials.sum_dim_intlist(0, false, Kind::Float);
        [to_x, to_residual, to_weights.get(0), to_weights.get(1)]
    })
}

#[multiversion(targets = "simd")]
fn forward<T: Element>(
    kernel: Kernel<'_>,
    shift: &[f32],
    epsilon: f32,
    inputs: (&[T], &[T]),
    outputs: (&mut [T], Option<&mut [T]>),
    inverse_stds: &mut [f32],
) {
    let ((x, residual), (output, mut standardised)) = (inputs, outputs);
    let width = kernel.gain.len();
    let row = &mut vec![0.0; width][..];
    for (index, inverse_std) in inverse_stds.iter_mut().enumerate() {
        let span = index * width..(index + 1) * width;
        convert(row, &x[span.clone()]);
        kernel.mask.apply(row, kernel.first + span.start);
        update(row, &residual[span.clone()], |x, residual| x + residual);
        let mean = sum_pairs(row, row, |x, _| x) / width as f32;
        let variance = sum_pairs(row, row, |x, _| (x - mean) * (x - mean)) / width as f32;
        let scale = (variance + epsilon).sqrt().recip();
        *inverse_std = scale;
        row.iter_mut().for_each(|x| *x = (*x - mean) * scale);
        if let Some(standardised) = &mut standardised {
            convert(&mut standardised[span.clone()], row);
        }
        update(row, kernel.gain, |x, gain| x * gain);
        update(row, shift, |x, shift| x + shift);
        convert(&mut output[span], row);
    }
}

#[multiversion(targets = "simd")]
fn backward<T: Element>(
    kernel: Kernel<'_>,
    inputs: (&[T], &[T]),
    inverse_stds: &[f32],
    outputs: (&mut [T], &mut [T]),
    to_weights: &mut [f32],
) {
    let ((upstream, standardised), (to_x, to_residual)) = (inputs, outputs);
    let width = kernel.gain.len();
    let (to_gain, to_shift) = to_weights.split_at_mut(width);
    let mut scratch = vec![0.0; 2 * width];
    let (row, unit) = scratch.split_at_mut(width);
    for (index, &inverse_std) in inverse_stds.iter().enumerate() {
        let span = index * width..(index + 1) * width;
        convert(row, &upstream[span.clone()]);
        convert(unit, &standardised[span.clone()]);
        update(to_shift, row, |sum, gradient| sum + gradient);
        for (sum, (gradient, unit)) in to_gain.iter_mut().zip(row.iter().zip(&*unit)) {
            *sum += gradient * unit;
        }
        update(row, kernel.gain, |gradient, gain| gradient * gain);
        let mean = sum_pairs(row, row, |gradient, _| gradient) / width as f32;
        let slope = sum_pairs(row, unit, |gradient, unit| gradient * unit) / width as f32;
        update(row, unit, |gradient, unit| {
            (gradient - mean - unit * slope) * inverse_std
        });
        convert(&mut to_residual[span.clone()], row);
        kernel.mask.apply(row, kernel.first + span.start);
        convert(&mut to_x[span], row);
    }
}
