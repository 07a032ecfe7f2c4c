//! Adam's update. On a GPU it uses libtorch's multi-tensor kernels, which read nothing back.

use tch::Tensor;

use crate::bridge::gpu::{FusedAdamW, compute_norms, copy_each};
use crate::cpu::adam::update_weights;
use crate::parameter::{BETAS, EPSILON, Moments, NORM_EPSILON, StepSettings, Weight};
use crate::pass::Pass;
use crate::staging::Staging;

/// Moves the weights along their gradients, of which a weight that the loss ignores has none.
pub type PlannedUpdate<'a> = Box<dyn FnOnce(Vec<Option<Tensor>>, &Pass) + 'a>;

/// The update of step number `step_count`, counted from 1.
pub fn plan_adam_update<'a>(
    weights: &'a [Weight],
    moments: &'a mut [Moments],
    step: StepSettings,
    step_count: i32,
    staging: &mut Staging,
) -> PlannedUpdate<'a> {
    if staging.is_fused() {
        return Box::new(move |gradients, _| {
            update_weights(weights, moments, gradients, step, step_count)
        });
    }
    // What changes from step to step is staged, and the rest is a constant of the graph.
    let [step_count, rate, pretrained_rate] = [
        f64::from(step_count),
        step.learning_rate,
        step.pretrained_learning_rate,
    ]
    .map(|value| staging.push_floats([value as f32]));
    for constant in [step.weight_decay, step.clip_norm.unwrap_or(f64::INFINITY)] {
        staging.depend_on(constant.to_bits() as usize);
    }
    Box::new(move |gradients, pass| {
        let _no_gradients = tch::no_grad_guard();
        let all = weights.iter().zip(&*moments).zip(gradients);
        let trained = all.filter_map(|((weight, moments), gradient)| {
            let gradient = gradient?;
            let wide = match weight.is_narrowed() {
                true => weight.master.empty_like(),
                false => gradient.shallow_clone(),
            };
            Some((weight, moments, gradient, wide))
        });
        let trained = Vec::from_iter(trained);
        let narrowed = || trained.iter().filter(|(weight, ..)| weight.is_narrowed());
        copy_each(narrowed().map(|(_, _, gradient, wide)| (wide, gradient)));

        let divisor = step.clip_norm.map(|max_norm| {
            let norm = compute_norms(trained.iter().map(|(.., wide)| wide)).norm();
            ((norm + NORM_EPSILON) / max_norm).clamp_min(1.0)
        });
        for (is_pretrained, decays) in [(false, true), (true, true), (true, false)] {
            let members = trained.iter().filter(|(weight, ..)| {
                (weight.is_pretrained, weight.decays) == (is_pretrained, decays)
            });
            let members = Vec::from_iter(members.map(|(weight, moments, _, wide)| {
                [&weight.master, wide, &moments.mean, &moments.square]
            }));
            if members.is_empty() {
                continue;
            }
            let rate = if is_pretrained { pretrained_rate } else { rate };
            FusedAdamW {
                step: &pass.get_input(step_count).squeeze(),
                rate: &pass.get_input(rate).squeeze(),
                divisor: divisor.as_ref(),
                betas: BETAS,
                decay: if decays { step.weight_decay } else { 0.0 },
                epsilon: EPSILON,
            }
            .apply(&members);
        }
        copy_each(narrowed().map(|(weight, ..)| (&weight.working, &weight.master)));
    })
}
