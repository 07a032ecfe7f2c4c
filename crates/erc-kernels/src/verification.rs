//! Checks each call that only a GPU can run against the plain path, which a CPU tests.

use std::panic::{AssertUnwindSafe, catch_unwind};

use anyhow::{Result, anyhow, bail, ensure};
use tch::{Device, Kind, Tensor};

use crate::compute::{Compute, GpuCalls};
use crate::graph::GraphCache;
use crate::ops::{self, Attention, KeyRange};
use crate::pass::{Mode, Pass};
use crate::segments::Segments;
use crate::staging::Staging;

/// Several times the rounding error of `bf16`, and far below that of a wrong result.
const BF16_TOLERANCE: f64 = 3e-2;
const FP32_TOLERANCE: f64 = 1e-4;

impl Compute {
    /// Checks the attention kernel for inputs of `kind`. If it is wrong, the plain path takes over
    /// and the result is a warning.
    pub fn verify_attention(&mut self, kind: Kind) -> Option<String> {
        let compute = Self {
            token_kind: kind,
            ..*self
        };
        let (name, is_enabled) = match kind {
            Kind::Float => ("packed fp32 attention", &mut self.calls.efficient_attention),
            _ => ("flash attention", &mut self.calls.flash_attention),
        };
        verify_call(name, is_enabled, || check_attention(compute))
    }

    /// As [`Compute::verify_attention`], for CUDA graphs.
    pub fn verify_graphs(&mut self) -> Option<String> {
        let compute = *self;
        verify_call("CUDA graphs", &mut self.calls.graphs, || {
            check_graphs(compute)
        })
    }
}

fn verify_call(
    name: &str,
    is_enabled: &mut bool,
    check: impl FnOnce() -> Result<()>,
) -> Option<String> {
    if !*is_enabled {
        return None;
    }
    // tch reports libtorch's errors as panics.
    let outcome = catch_unwind(AssertUnwindSafe(check));
    let error = outcome
        .unwrap_or_else(|_| Err(anyhow!("libtorch refused the call")))
        .err()?;
    *is_enabled = false;
    Some(format!(
        "the check of {name} failed on this GPU ({error:#}), so a slower path is used"
    ))
}

/// The norm of the difference over the norm of `expected`.
pub fn compute_relative_error(actual: &Tensor, expected: &Tensor) -> f64 {
    let [actual, expected] =
        [actual, expected].map(|x| x.detach().to_device(Device::Cpu).to_kind(Kind::Double));
    ((actual - &expected).norm() / expected.norm()).double_value(&[])
}

fn check_agreement(actual: &Tensor, expected: &Tensor, tolerance: f64) -> Result<()> {
    let error = compute_relative_error(actual, expected);
    ensure!(error <= tolerance, "the relative error is {error:.1e}");
    Ok(())
}

fn check_attention(compute: Compute) -> Result<()> {
    [KeyRange::All, KeyRange::Causal, KeyRange::Local(8)]
        .into_iter()
        .try_for_each(|key_range| check_key_range(compute, key_range))
}

fn check_key_range(compute: Compute, key_range: KeyRange) -> Result<()> {
    const HEAD_COUNT: usize = 2;
    // It covers an empty sequence, and one of several blocks.
    let rows = Segments::from_iter([3, 0, 150, 1, 17]);
    let angles = Tensor::arange(
        (rows.total() * 3 * HEAD_COUNT * 64) as i64,
        tch::kind::DOUBLE_CPU,
    );
    let qkv = (angles.square().sin() * 1.5).view([rows.total() as i64, -1]);
    let qkv = qkv.to_kind(compute.token_kind);
    let (mode, tolerance) = match compute.token_kind {
        Kind::Float => (Mode::Evaluate, FP32_TOLERANCE),
        _ => (Mode::Train { seed: 0 }, BF16_TOLERANCE),
    };
    let compute_results = |compute: Compute| {
        let qkv = qkv.to_kind(compute.token_kind).to_device(compute.device);
        let qkv = qkv.detach().set_requires_grad(true);
        let staging = &mut Staging::new(compute);
        let attention = Attention::plan_with_key_range(&rows.clone().into(), key_range, staging);
        let output = attention.compute(&qkv, HEAD_COUNT, 0.0, &mut Pass::start(staging, mode));
        let mut results = match mode {
            Mode::Evaluate => Vec::new(),
            Mode::Train { .. } => {
                Tensor::run_backward(&[(&output * &output).sum(None)], &[&qkv], false, false)
            }
        };
        results.push(output);
        results
    };
    let plain = Compute {
        token_kind: Kind::Float,
        calls: GpuCalls::default(),
        ..compute
    };
    let pairs = compute_results(compute)
        .into_iter()
        .zip(compute_results(plain));
    pairs
        .into_iter()
        .try_for_each(|(actual, expected)| check_agreement(&actual, &expected, tolerance))
}

/// A replay must read the new inputs, and draw the dropout mask of the new seed.
fn check_graphs(compute: Compute) -> Result<()> {
    let mut graphs = GraphCache::default();
    for seed in 0..3 {
        let (staging, mode) = (&mut Staging::new_padded(compute), Mode::Train { seed });
        let values = staging.push_floats((0..256).map(|index| (index + seed) as f32));
        let step = |pass: &mut Pass| ops::dropout(&pass.get_input(values), 0.5, pass);
        let Some(actual) = graphs.run_step(staging, mode, step) else {
            bail!("{}", graphs.get_failure().unwrap_or_default());
        };
        check_agreement(&actual, &step(&mut Pass::start(staging, mode)), 0.0)?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Precision;

    #[test]
    fn the_plain_path_takes_over_from_a_call_that_fails() {
        for (precision, name) in [(Precision::Fp32, "fp32"), (Precision::Bf16, "flash")] {
            let mut compute = Compute::cpu(precision).without_fused_kernels();
            // A CPU has neither kernel.
            compute.calls.flash_attention = true;
            compute.calls.efficient_attention = true;
            let warning = compute.verify_attention(compute.token_kind).unwrap();
            assert!(warning.contains(name), "{warning}");
            check_attention(compute).unwrap();
        }
    }

    #[test]
    fn a_call_that_disagrees_is_disabled() {
        let expected = Tensor::from_slice(&[1f32, 2.0]);
        for (factor, is_kept) in [(1.0, true), (1.1, false), (f64::NAN, false)] {
            let mut is_enabled = true;
            let check = || check_agreement(&(&expected * factor), &expected, BF16_TOLERANCE);
            let warning = verify_call("a call", &mut is_enabled, check);
            assert_eq!((is_enabled, warning.is_none()), (is_kept, is_kept));
        }
    }
}
