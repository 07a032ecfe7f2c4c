//! Replays a training step as a CUDA graph once its signature has recurred.

use std::collections::{HashMap, HashSet};

use tch::{Device, Tensor};

use crate::bridge::gpu::{Graph, PoolId};
use crate::pass::Pass;
use crate::staging::{Signature, Staging};
use crate::{Mode, transfer};

/// Each graph holds a few megabytes of its own. Further signatures run without one.
const MAX_GRAPH_COUNT: usize = 128;

struct CapturedStep {
    graph: Graph,
    inputs: Tensor,
    output: Tensor,
}

/// The graphs of one model and optimiser.
#[derive(Default)]
pub struct GraphCache {
    /// The signatures that have run without a graph, which loaded their kernels.
    warm_signatures: HashSet<Signature>,
    steps: HashMap<Signature, CapturedStep>,
    pool: PoolId,
    /// Why a capture failed, after which no more are tried.
    failure: Option<String>,
}

impl GraphCache {
    /// Gives the result of `step`, which is not called if a graph of its signature exists. `None`
    /// means that its capture failed and nothing was computed, so it must be planned and run again.
    pub fn run_step(
        &mut self,
        staging: &Staging,
        mode: Mode,
        step: impl FnOnce(&mut Pass) -> Tensor,
    ) -> Option<Tensor> {
        let (compute, signature) = (staging.compute, staging.signature());
        if let Some(captured) = self.steps.get(signature) {
            transfer::upload_into(&captured.inputs, staging.bytes());
            // It seeds the generator, which a replay reads.
            Pass::new(compute, mode, Tensor::new());
            return Some(captured.replay());
        }
        let inputs = transfer::upload(staging.bytes(), compute.device);
        let pass = &mut Pass::new(compute, mode, inputs.shallow_clone());
        let Device::Cuda(gpu_index) = compute.device else {
            return Some(step(pass));
        };
        let can_capture = compute.calls.graphs
            && self.failure.is_none()
            && staging.is_padded()
            && self.steps.len() < MAX_GRAPH_COUNT;
        if !can_capture || self.warm_signatures.insert(signature.clone()) {
            return Some(step(pass));
        }
        let (graph, output) = Graph::capture(&mut self.pool, gpu_index, || step(pass))
            .map_err(|error| self.failure = Some(format!("{error:#}")))
            .ok()?;
        let captured = CapturedStep {
            graph,
            inputs,
            output,
        };
        let entry = self.steps.entry(signature.clone()).insert_entry(captured);
        Some(entry.get().replay())
    }

    /// Why a capture failed, if one has.
    pub fn get_failure(&self) -> Option<&str> {
        self.failure.as_deref()
    }

    /// How many graphs have been captured.
    pub fn graph_count(&self) -> usize {
        self.steps.len()
    }
}

impl CapturedStep {
    fn replay(&self) -> Tensor {
        self.graph.replay();
        // The next replay of any graph in the pool may overwrite the output.
        self.output.copy()
    }
}
