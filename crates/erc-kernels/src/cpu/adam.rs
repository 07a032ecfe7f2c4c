//! Adam on a CPU, in one pass over each weight's memory.

use half::bf16;
use multiversion::multiversion;
use tch::Tensor;

use super::memory::{
    Element, VALUES_PER_TASK, dispatch_by_kind, get_shape, view_values, view_values_mut,
};
use super::simd::{convert, sum_pairs};
use crate::bridge::autograd::run_in_parallel;
use crate::parameter::{BETAS, EPSILON, Moments, NORM_EPSILON, StepSettings, Weight};

/// One step's coefficients: `w ← decay_factor × w − rate × mean / (√square × root_scale + ε)`.
#[derive(Clone, Copy)]
struct Update {
    gradient_scale: f32,
    decay_factor: f32,
    rate: f32,
    root_scale: f32,
}

pub(crate) fn update_weights(
    weights: &[Weight],
    moments: &mut [Moments],
    gradients: Vec<Option<Tensor>>,
    step: StepSettings,
    step_count: i32,
) {
    let clip = |max_norm: f64| {
        (max_norm / (compute_gradient_norm(gradients.iter().flatten()) + NORM_EPSILON)).min(1.0)
    };
    let gradient_scale = step.clip_norm.map_or(1.0, clip) as f32;
    for ((weight, moments), gradient) in weights.iter().zip(moments).zip(gradients) {
        let Some(gradient) = gradient else { continue };
        let rate = if weight.is_pretrained {
            step.pretrained_learning_rate
        } else {
            step.learning_rate
        };
        let decay = if weight.decays {
            step.weight_decay
        } else {
            0.0
        };
        let update = Update {
            gradient_scale,
            decay_factor: (1.0 - rate * decay) as f32,
            rate: (rate / (1.0 - BETAS.0.powi(step_count))) as f32,
            root_scale: (1.0 - BETAS.1.powi(step_count)).sqrt().recip() as f32,
        };
        if gradient.is_sparse() {
            update_rows(weight, moments, &gradient, update);
        } else {
            dispatch_by_kind!(gradient, update_all(weight, moments, &gradient, update));
        }
    }
}

/// The L2 norm of all gradients together.
fn compute_gradient_norm<'a>(gradients: impl Iterator<Item = &'a Tensor>) -> f64 {
    let dense = gradients.map(|x| {
        if x.is_sparse() {
            x.values()
        } else {
            x.shallow_clone()
        }
    });
    dense
        .map(|x| dispatch_by_kind!(x, sum_squares(&x)))
        .sum::<f64>()
        .sqrt()
}

fn sum_squares<T: Element>(x: &Tensor) -> f64 {
    #[multiversion(targets = "simd")]
    fn sum_block<T: Element>(block: &[T]) -> f32 {
        sum_pairs(block, block, |x, _| x * x)
    }

    // SAFETY: nothing writes to the gradient.
    let blocks = unsafe { view_values::<T>(x) }.chunks(VALUES_PER_TASK);
    let mut sums = vec![0.0; blocks.len()];
    run_in_parallel(blocks.zip(&mut sums), |(block, sum)| {
        *sum = f64::from(sum_block(block))
    });
    sums.iter().sum()
}

/// Panics unless the tensors' memory is disjoint.
fn assert_disjoint<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) {
    let count_bytes = |x: &Tensor| x.numel() * x.kind().elt_size_in_bytes();
    let mut ranges = Vec::from_iter(
        tensors
            .into_iter()
            .map(|x| (x.data_ptr().addr(), count_bytes(x))),
    );
    ranges.sort_unstable();
    assert!(
        ranges
            .windows(2)
            .all(|pair| pair[0].0 + pair[0].1 <= pair[1].0)
    );
}

/// Reads and writes every value once, the `bf16` working copy included.
fn update_all<T: Element>(weight: &Weight, moments: &Moments, gradient: &Tensor, update: Update) {
    let state = [&weight.master, &moments.mean, &moments.square];
    let copy = weight.is_narrowed().then_some(&weight.working);
    assert_disjoint(state.into_iter().chain(copy).chain([gradient]));
    // SAFETY: the tensors are disjoint, and nothing else uses them during this call.
    let ([master, mean, square], mut copies, gradient) = unsafe {
        (
            state.map(|x| view_values_mut(x).chunks_mut(VALUES_PER_TASK)),
            copy.map(|x| view_values_mut::<bf16>(x).chunks_mut(VALUES_PER_TASK)),
            view_values::<T>(gradient).chunks(VALUES_PER_TASK),
        )
    };
    let tasks = master.zip(mean.zip(square)).zip(gradient);
    let tasks = tasks.map(|task| (task, copies.as_mut().and_then(Iterator::next)));
    run_in_parallel(tasks, |(((master, (mean, square)), gradient), copy)| {
        update_block(master, mean, square, gradient, copy, update);
    });
}

/// The same result as a dense update, since a row whose moments are zero does not move.
fn update_rows(weight: &Weight, moments: &mut Moments, gradient: &Tensor, update: Update) {
    let ((row_count, width), values) = (get_shape(&weight.master), gradient.values());
    let rows = Vec::<i64>::try_from(gradient.indices().view([-1])).expect("row indices");
    let state = [&weight.master, &moments.mean, &moments.square];
    assert_disjoint(state.into_iter().chain([&values]));
    // SAFETY: the tensors are disjoint, and nothing else uses them during this call.
    let ([master, mean, square], values) = unsafe {
        (
            state.map(|x| view_values_mut::<f32>(x)),
            view_values::<f32>(&values),
        )
    };
    if moments.live_rows.is_empty() {
        // After a restore, rows may be live before their first gradient here.
        let is_live =
            |(mean, square): (&[f32], &[f32])| mean.iter().chain(square).any(|&x| x != 0.0);
        moments.live_rows = mean
            .chunks(width)
            .zip(square.chunks(width))
            .map(is_live)
            .collect();
    }
    let (zeros, mut gradient_of) = (vec![0.0; width], vec![None; row_count]);
    for (row, gradient) in rows.into_iter().zip(values.chunks(width)) {
        (gradient_of[row as usize], moments.live_rows[row as usize]) = (Some(gradient), true);
    }
    let [master, mean, square] = [master, mean, square].map(|x| x.chunks_mut(width));
    let tasks = master
        .zip(mean.zip(square))
        .zip(gradient_of)
        .zip(&moments.live_rows);
    let tasks = tasks.filter_map(|(task, &is_live)| is_live.then_some(task));
    run_in_parallel(tasks, |((master, (mean, square)), gradient)| {
        update_block(
            master,
            mean,
            square,
            gradient.unwrap_or(&zeros),
            None,
            update,
        );
    });
}

#[multiversion(targets = "simd")]
fn update_block<T: Element>(
    master: &mut [f32],
    mean: &mut [f32],
    square: &mut [f32],
    gradient: &[T],
    copy: Option<&mut [bf16]>,
    update: Update,
) {
    let moments = mean.iter_mut().zip(square);
    for ((weight, (mean, square)), gradient) in master.iter_mut().zip(moments).zip(gradient) {
        let gradient = gradient.widen() * update.gradient_scale;
        *mean += (gradient - *mean) * (1.0 - BETAS.0) as f32;
        *square += (gradient * gradient - *square) * (1.0 - BETAS.1) as f32;
        *weight = *weight * update.decay_factor
            - update.rate * *mean / (square.sqrt() * update.root_scale + EPSILON as f32);
    }
    if let Some(copy) = copy {
        convert(copy, master);
    }
}
