//! Multinomial logistic regression with an L2 penalty, by accelerated gradient descent.

use tch::{Device, Kind, Tensor};

/// The problem is strongly convex, and real ones end within a hundred steps.
const MAX_STEP_COUNT: usize = 5000;
/// The gradient's norm at which descent ends, as a fraction of the penalty. It bounds the distance
/// from the optimum.
const TOLERANCE: f64 = 1e-2;
/// The feature of the biases. At 1 it would dominate the curvature, and so shorten every step.
const BIAS_FEATURE: f64 = 0.4;
const POWER_ITERATION_COUNT: usize = 12;

/// Minimises `Σ sample_weight × cross-entropy + penalty × |weights|² / 2`, where `sample_weights` add up to 1.
/// `x` is `[rows, width]`, and the fixed `offsets` of the scores are `[rows, labels]`.
/// The result is `[labels, width + 1]`, with the unpenalised biases last.
pub(super) fn solve(
    x: &Tensor,
    offsets: &Tensor,
    gold: &[usize],
    sample_weights: &[f32],
    penalty: f64,
) -> Tensor {
    let (labels, width) = (offsets.size()[1], x.size()[1]);
    let x = x.constant_pad_nd([0, 1]);
    let _ = x.select(1, width).fill_(BIAS_FEATURE);
    let targets = Tensor::from_slice(&Vec::from_iter(gold.iter().map(|&label| label as i64)))
        .one_hot(labels)
        .to_kind(Kind::Float);
    let sample_weights = Tensor::from_slice(sample_weights).unsqueeze(1);
    let penalties =
        Tensor::full([width], penalty, (Kind::Float, Device::Cpu)).constant_pad_nd([0, 1]);
    // The softmax's curvature is at most 1/2.
    let curvature = estimate_top_eigenvalue(&x, &sample_weights) / 2.0 + penalty;

    let mut weights = Tensor::zeros([labels, width + 1], (Kind::Float, Device::Cpu));
    let (mut lookahead, mut momentum_steps) = (weights.copy(), 0.0);
    for _ in 0..MAX_STEP_COUNT {
        let errors = (offsets.addmm(&x, &lookahead.tr()).softmax(1, Kind::Float) - &targets)
            * &sample_weights;
        let gradient = errors.tr().matmul(&x) + &lookahead * &penalties;
        let next = &lookahead - &gradient / curvature;
        let step = &next - &weights;
        weights = next;
        if gradient.norm().double_value(&[]) < TOLERANCE * penalty {
            break;
        }
        // Momentum restarts once it opposes the descent (O'Donoghue and Candès, 2015).
        let should_restart = (gradient * &step).sum(Kind::Double).double_value(&[]) > 0.0;
        momentum_steps = if should_restart {
            0.0
        } else {
            momentum_steps + 1.0
        };
        lookahead = &weights + step * (momentum_steps / (momentum_steps + 3.0));
    }
    let mut biases = weights.select(1, width);
    biases *= BIAS_FEATURE;
    weights
}

/// The greatest eigenvalue of `xᵀ diag(sample_weights) x`, rounded up since power iteration
/// approaches it from below.
fn estimate_top_eigenvalue(x: &Tensor, sample_weights: &Tensor) -> f64 {
    let mut vector = Tensor::arange(x.size()[1], (Kind::Float, Device::Cpu))
        .square()
        .cos()
        .unsqueeze(0);
    for _ in 0..POWER_ITERATION_COUNT {
        let projections = x.matmul(&(&vector / vector.norm()).tr()) * sample_weights;
        vector = projections.tr().matmul(x);
    }
    1.1 * vector.norm().double_value(&[])
}
