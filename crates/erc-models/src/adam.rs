//! Adam with decoupled weight decay, two learning rates and gradient clipping.

use anyhow::Result;
use erc_kernels::ops::{PlannedUpdate, plan_adam_update};
use erc_kernels::{GraphCache, Mode, Moments, Pass, Staging, StepSettings, Weight};
use tch::Tensor;

use crate::batch::LabelledBatch;
use crate::model::Model;
use crate::weights::{Snapshot, Weights};

/// PyTorch's `AdamW`, with its default betas and epsilon. It serves the model that it was made for.
pub struct Adam {
    step_count: i32,
    moments: Vec<Moments>,
    graphs: GraphCache,
    /// The model's weights, which the graphs refer to by address.
    weights: Snapshot,
}

impl Adam {
    /// An optimiser that has taken no step.
    pub fn new(model: &Model) -> Self {
        Self {
            step_count: 0,
            moments: model.weights().all.iter().map(Moments::new).collect(),
            graphs: GraphCache::default(),
            weights: model.weights().share_tensors(),
        }
    }

    /// The optimiser that had taken `steps` steps when `saved` was its [`Adam::share_tensors`].
    pub fn restore(model: &Model, steps: usize, saved: &Snapshot) -> Result<Self> {
        let adam = Self {
            step_count: steps.try_into()?,
            ..Self::new(model)
        };
        saved.copy_into(adam.share_tensors())?;
        Ok(adam)
    }

    /// The moments without a copy, so that they change with the next step.
    pub fn share_tensors(&self) -> Snapshot {
        let named = |(index, moments): (usize, &Moments)| {
            [("mean", &moments.mean), ("square", &moments.square)]
                .map(|(name, x)| (format!("{index}.{name}"), x.shallow_clone()))
        };
        Snapshot(self.moments.iter().enumerate().flat_map(named).collect())
    }

    /// How many CUDA graphs [`Adam::train`] has captured.
    pub fn graph_count(&self) -> usize {
        self.graphs.graph_count()
    }

    /// A warning, if [`Adam::train`] could not capture a graph and has gone on without.
    pub fn get_warning(&self) -> Option<String> {
        let cause = self.graphs.get_failure()?.lines().next()?;
        Some(format!(
            "a step could not be captured as a CUDA graph ({cause}), so a slower path is used"
        ))
    }

    /// Takes one step on `labelled`, with dropout drawn from `seed`, and gives the loss before it.
    /// It makes one upload and never waits for the device, except when it captures a graph.
    pub fn train(
        &mut self,
        model: &mut Model,
        labelled: &LabelledBatch,
        seed: u64,
        step: StepSettings,
    ) -> Tensor {
        let staging = &mut model.create_training_staging(&labelled.batch);
        let forward = model.plan_loss(labelled, staging);
        let (update, graphs) = self.plan_update(model.weights(), step, staging);
        let loss = graphs.run_step(staging, Mode::Train { seed }, |pass| {
            let loss = forward(pass).loss;
            update(compute_gradients(model.weights(), &loss), pass);
            loss.detach()
        });
        loss.unwrap_or_else(|| {
            self.step_count -= 1;
            self.train(model, labelled, seed, step)
        })
    }

    /// Takes one step to lower a `loss` that the caller has computed.
    pub fn step(&mut self, model: &mut Model, loss: &Tensor, step: StepSettings) {
        let staging = &mut Staging::new(model.compute());
        let (update, _) = self.plan_update(model.weights(), step, staging);
        let gradients = compute_gradients(model.weights(), loss);
        update(gradients, &Pass::start(staging, Mode::Evaluate));
    }

    fn plan_update<'a>(
        &'a mut self,
        weights: &'a Weights,
        step: StepSettings,
        staging: &mut Staging,
    ) -> (PlannedUpdate<'a>, &'a mut GraphCache) {
        let is_own = |(weight, (_, own)): (&Weight, &(_, Tensor))| {
            weight.master.data_ptr() == own.data_ptr()
        };
        assert!(
            weights.all.iter().zip(&self.weights.0).take(1).all(is_own),
            "the optimiser was made for another model"
        );
        self.step_count += 1;
        let update = plan_adam_update(
            &weights.all,
            &mut self.moments,
            step,
            self.step_count,
            staging,
        );
        (update, &mut self.graphs)
    }
}

fn compute_gradients(weights: &Weights, loss: &Tensor) -> Vec<Option<Tensor>> {
    let compact = |gradient: Tensor| {
        if gradient.is_sparse() {
            gradient.coalesce()
        } else {
            gradient.contiguous()
        }
    };
    let gradients = weights.compute_gradients(loss).into_iter();
    gradients
        .map(|gradient| gradient.defined().then(|| compact(gradient)))
        .collect()
}
