//! The normalisation before each block of a pre-norm transformer: LayerNorm or RMSNorm.

use multiversion::multiversion;
use tch::{Kind, Tensor};

use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::cpu::memory::{Buffer, Element, VALUES_PER_TASK, get_shape, view_values};
use crate::cpu::simd::{convert, sum_pairs, update};
use crate::pass::Pass;

/// A normalisation of `f32` rows. Its weights are `f32` and `[width]`.
pub struct PreNorm {
    /// What the standardised values are multiplied by.
    pub gain: Tensor,
    /// What is added after that.
    pub shift: Option<Tensor>,
    /// Added to the variance.
    pub epsilon: f64,
    /// Whether the mean is subtracted, as in LayerNorm and unlike in RMSNorm.
    pub is_centred: bool,
}

impl PreNorm {
    /// `[rows, width]` in `f32` → `[rows, width]` in `kind`.
    pub fn forward(&self, x: &Tensor, kind: Kind, pass: &Pass) -> Tensor {
        let (size, gain) = (self.gain.size(), Some(&self.gain));
        let scaled = match (pass.is_fused(), kind) {
            (true, Kind::BFloat16) => self.compute_fused::<half::bf16>(x),
            (true, _) => self.compute_fused::<f32>(x),
            _ if self.is_centred => x.layer_norm(size, gain, None, self.epsilon, true),
            _ => x.rms_norm(size, gain, self.epsilon),
        };
        match &self.shift {
            Some(shift) => (scaled + shift).to_kind(kind),
            None => scaled.to_kind(kind),
        }
    }

    fn compute_fused<T: Element>(&self, x: &Tensor) -> Tensor {
        let ((row_count, width), saved) = (get_shape(x), [x, &self.gain].map(Tensor::detach));
        assert_eq!(self.gain.numel(), width);
        let block = VALUES_PER_TASK.next_multiple_of(width);
        let (epsilon, is_centred) = (self.epsilon as f32, self.is_centred);
        let settings = Settings {
            epsilon,
            is_centred,
        };
        // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
        let (mut output, [inputs, gain]) = unsafe {
            let output = Buffer::<T>::allocate_uninitialised(row_count, width);
            (output, [x, &self.gain].map(|input| view_values(input)))
        };
        let tasks = inputs.chunks(block).zip(output.chunks_mut(block));
        run_in_parallel(tasks, |(x, output)| forward(settings, gain, x, output));

        attach_backward(&output.into_tensor(), [x, &self.gain], move |upstream| {
            // SAFETY: as in the forward pass.
            let (mut to_x, upstream, [x, gain]) = unsafe {
                (
                    Buffer::<f32>::allocate_uninitialised(row_count, width),
                    view_values::<T>(upstream),
                    saved.each_ref().map(|input| view_values(input)),
                )
            };
            // One partial sum per block keeps the total independent of the threads.
            let mut partials = Buffer::allocate_zeroed(x.len().div_ceil(block), width);
            let inputs = x.chunks(block).zip(upstream.chunks(block));
            let outputs = to_x.chunks_mut(block).zip(partials.chunks_mut(width));
            run_in_parallel(inputs.zip(outputs), |((x, upstream), (to_x, to_gain))| {
                backward(settings, gain, x, upstream, to_x, to_gain);
            });
            let to_gain = (partials.into_tensor()).sum_dim_intlist(0, false, Kind::Float);
            [to_x.into_tensor(), to_gain]
        })
    }
}

#[derive(Clone, Copy)]
struct Settings {
    epsilon: f32,
    is_centred: bool,
}

impl Settings {
    /// The mean that is subtracted from `row`.
    #[inline(always)]
    fn compute_mean(self, row: &[f32]) -> f32 {
        match self.is_centred {
            true => sum_pairs(row, row, |x, _| x) / row.len() as f32,
            false => 0.0,
        }
    }

    /// Fills `unit` with the standardised `row`, and returns the factor.
    #[inline(always)]
    fn standardise(self, row: &[f32], unit: &mut [f32]) -> f32 {
        let mean = self.compute_mean(row);
        let variance = sum_pairs(row, row, |x, _| (x - mean) * (x - mean)) / row.len() as f32;
        let scale = (variance + self.epsilon).sqrt().recip();
        update(unit, row, |_, x| (x - mean) * scale);
        scale
    }
}

#[multiversion(targets = "simd")]
fn forward<T: Element>(settings: Settings, gain: &[f32], x: &[f32], output: &mut [T]) {
    let (width, unit) = (gain.len(), &mut vec![0.0; gain.len()][..]);
    for (row, output) in x.chunks(width).zip(output.chunks_mut(width)) {
        settings.standardise(row, unit);
        update(unit, gain, |x, gain| x * gain);
        convert(output, unit);
    }
}

#[multiversion(targets = "simd")]
fn backward<T: Element>(
    settings: Settings,
    gain: &[f32],
    x: &[f32],
    upstream: &[T],
    to_x: &mut [f32],
    to_gain: &mut [f32],
) {
    let (width, unit) = (gain.len(), &mut vec![0.0; gain.len()][..]);
    let inputs = x.chunks(width).zip(upstream.chunks(width));
    for ((x, upstream), row) in inputs.zip(to_x.chunks_mut(width)) {
        let scale = settings.standardise(x, unit);
        convert(row, upstream);
        for (sum, (gradient, unit)) in to_gain.iter_mut().zip(row.iter().zip(&*unit)) {
            *sum += gradient * unit;
        }
        update(row, gain, |gradient, gain| gradient * gain);
        let mean = settings.compute_mean(row);
        let slope = sum_pairs(row, unit, |gradient, unit| gradient * unit) / width as f32;
        update(row, unit, |gradient, unit| {
            (gradient - mean - unit * slope) * scale
        });
    }
}
