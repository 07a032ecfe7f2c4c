//! Dropout.

use multiversion::multiversion;
use tch::Tensor;

use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::cpu::mask::Mask;
use crate::cpu::memory::{Buffer, Element, VALUES_PER_TASK, dispatch_by_kind, view_values};
use crate::pass::Pass;

/// Zeroes the fraction `rate` of `x` in training, and scales the rest to keep the mean.
pub fn dropout(x: &Tensor, rate: f64, pass: &mut Pass) -> Tensor {
    let rate = pass.get_dropout_rate(rate);
    if !pass.is_fused() || rate == 0.0 {
        return x.dropout(rate, true);
    }
    let mask = Mask::draw(rate, pass);
    let masked = move |x: &Tensor| dispatch_by_kind!(x, apply_mask(&x.contiguous(), mask));
    attach_backward(&masked(x), [x], move |upstream| [masked(upstream)])
}

fn apply_mask<T: Element>(x: &Tensor, mask: Mask) -> Tensor {
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut output, source) = unsafe {
        (
            Buffer::<T>::allocate_uninitialised(1, x.numel()),
            view_values(x),
        )
    };
    let tasks = output
        .chunks_mut(VALUES_PER_TASK)
        .zip(source.chunks(VALUES_PER_TASK));
    run_in_parallel(tasks.enumerate(), |(task, (target, source))| {
        mask_block(target, source, mask, (task * VALUES_PER_TASK) as u32);
    });
    output.into_tensor().view_as(x)
}

#[multiversion(targets = "simd")]
fn mask_block<T: Element>(target: &mut [T], source: &[T], mask: Mask, first: u32) {
    for (offset, (target, source)) in target.iter_mut().zip(source).enumerate() {
        *target =
            T::narrow(source.widen() * mask.compute_factor(first.wrapping_add(offset as u32)));
    }
}

#[cfg(test)]
mod tests {
    use tch::{Device, Kind};

    use super::*;
    use crate::{Compute, Mode, Precision};

    #[test]
    fn masks_drop_the_configured_fraction_independently() {
        let compute = Compute::cpu(Precision::Fp32);
        let mut pass = Pass::new(compute, Mode::Train { seed: 1 }, Tensor::new());
        let ones = Tensor::ones([400_000], (Kind::Float, Device::Cpu));
        let mean = |x: Tensor| x.mean(Kind::Double).double_value(&[]);
        let [first, second] = [(); 2].map(|()| dropout(&ones, 0.3, &mut pass));
        assert!((mean(first.eq(0.0)) - 0.3).abs() < 0.005);
        assert!((mean(first.shallow_clone()) - 1.0).abs() < 0.005);
        // Independent factors of mean 1 have a product of mean 1.
        assert!((mean(&first * &second) - 1.0).abs() < 0.01);
        for lag in [1, 2, 16, 300, 768, 65_536] {
            assert!((mean(&first * first.roll([lag], [0])) - 1.0).abs() < 0.01);
        }
    }
}
