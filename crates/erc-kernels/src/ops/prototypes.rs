//! Class prototypes and distances to them.
//!
//! Evaluation is plain Rust on every device: one episode is little work, and thousands of episodes
//! are spread over threads. Training on a GPU uses tensor operations, so that it never waits.

use multiversion::multiversion;
use serde::{Deserialize, Serialize};
use tch::Tensor;

use crate::bridge::autograd::attach_backward;
use crate::cpu::memory::{Buffer, get_shape, view_values};
use crate::cpu::simd::{sum_pairs, update};
use crate::pass::PlannedLayer;
use crate::staging::Staging;

/// The mean support vector of each class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Prototypes {
    width: usize,
    /// `[classes, width]`
    centres: Vec<f32>,
    #[serde(rename = "members")]
    support_counts: Vec<usize>,
}

impl Prototypes {
    /// Averages `support`, given as vectors of `width` with their classes.
    ///
    /// # Panics
    /// If a class below `classes` has no support.
    pub fn new<'a>(
        support: impl Iterator<Item = (&'a [f32], usize)>,
        classes: usize,
        width: usize,
    ) -> Self {
        let (mut centres, mut counts) = (vec![0.0; classes * width], vec![0; classes]);
        for (vector, class) in support {
            update(&mut centres[class * width..][..width], vector, |sum, x| {
                sum + x
            });
            counts[class] += 1;
        }
        for (centre, &count) in centres.chunks_mut(width).zip(&counts) {
            assert!(count > 0, "every class needs a support utterance");
            centre.iter_mut().for_each(|sum| *sum /= count as f32);
        }
        Self {
            width,
            centres,
            support_counts: counts,
        }
    }

    /// Whether these are prototypes of `classes` in a space of `width`, which stored ones may not be.
    pub fn has_shape(&self, classes: usize, width: usize) -> bool {
        self.width == width && self.centres.len() == classes * width
    }

    /// Minus the Euclidean distance to each prototype: `[rows, width]` → `[rows, classes]`.
    pub fn compute_emissions(&self, vectors: &[f32]) -> Vec<f32> {
        compute_negative_distances(vectors, &self.centres, self.width)
    }

    /// [`Prototypes::compute_emissions`] with gradients, `[row_count, width]` → `[row_count, classes]`. The
    /// first rows are the support, of which `support` gives the classes. Their emissions are unused.
    pub fn plan_emissions<'a>(
        support: &'a [Option<usize>],
        classes: usize,
        row_count: usize,
        staging: &mut Staging,
    ) -> PlannedLayer<'a> {
        if staging.is_fused() {
            return Box::new(move |vectors, _| {
                let emissions = Self::compute_query_emissions(vectors, support, classes);
                emissions.constant_pad_nd([0, 0, support.len() as i64, 0])
            });
        }
        let mut counts = vec![0f32; classes];
        for &class in support.iter().flatten() {
            counts[class] += 1.0;
        }
        let mut weights = vec![0.0; classes * row_count];
        for (row, class) in support.iter().enumerate() {
            class.inspect(|&class| weights[class * row_count + row] = counts[class].recip());
        }
        let weights = staging.push_floats(weights);
        Box::new(move |vectors, pass| {
            let weights = pass.get_input(weights).view([classes as i64, -1]);
            let centres = weights.mm(vectors);
            -(vectors.unsqueeze(1) - centres).norm_scalaropt_dim(2, [2], false)
        })
    }

    /// On a CPU, for the rows after the support.
    fn compute_query_emissions(
        vectors: &Tensor,
        support: &[Option<usize>],
        classes: usize,
    ) -> Tensor {
        let vectors = vectors.contiguous();
        let (saved, width, support) = (vectors.detach(), get_shape(&vectors).1, support.to_vec());
        let query_start = support.len() * width;
        // SAFETY: nothing writes to the vectors.
        let values = unsafe { view_values::<f32>(&saved) };
        let rows = values.chunks(width).zip(&support);
        let labelled = rows.filter_map(|(row, &class)| Some((row, class?)));
        let prototypes = Self::new(labelled, classes, width);
        let emissions = prototypes.compute_emissions(&values[query_start..]);
        let output = Tensor::from_slice(&emissions).view([-1, classes as i64]);
        attach_backward(&output, [&vectors], move |upstream| {
            let mut gradient = Buffer::allocate_zeroed(get_shape(&saved).0, width);
            let (to_support, to_query) = gradient.split_at_mut(query_start);
            // SAFETY: nothing writes to the vectors or to the upstream gradient.
            let [values, upstream] = [&saved, upstream].map(|input| unsafe { view_values(input) });
            let query = &values[query_start..];
            let to_centres = backward(&prototypes, query, &emissions, upstream, to_query);
            for (row, class) in to_support.chunks_mut(width).zip(support) {
                if let Some(class) = class {
                    let weight = (prototypes.support_counts[class] as f32).recip();
                    update(row, &to_centres[class * width..], |_, gradient| {
                        gradient * weight
                    });
                }
            }
            [gradient.into_tensor()]
        })
    }
}

#[multiversion(targets = "simd")]
fn compute_negative_distances(vectors: &[f32], centres: &[f32], width: usize) -> Vec<f32> {
    let mut emissions = Vec::with_capacity(vectors.len() / width * (centres.len() / width));
    for vector in vectors.chunks_exact(width) {
        for centre in centres.chunks_exact(width) {
            emissions.push(-sum_pairs(vector, centre, |x, c| (x - c) * (x - c)).sqrt());
        }
    }
    emissions
}

/// Adds the query's gradient to `to_query`, and gives the prototypes'.
#[multiversion(targets = "simd")]
fn backward(
    prototypes: &Prototypes,
    query: &[f32],
    emissions: &[f32],
    upstream: &[f32],
    to_query: &mut [f32],
) -> Vec<f32> {
    let (width, classes) = (prototypes.width, prototypes.support_counts.len());
    let mut to_centres = vec![0.0; prototypes.centres.len()];
    for (cell, (&emission, upstream)) in emissions.iter().zip(upstream).enumerate() {
        // At distance zero the subgradient is zero, as in PyTorch.
        let scale = if emission == 0.0 {
            0.0
        } else {
            upstream / emission
        };
        let (row, class) = (cell / classes * width, cell % classes * width);
        let inputs = query[row..][..width]
            .iter()
            .zip(&prototypes.centres[class..]);
        let outputs = to_query[row..].iter_mut().zip(&mut to_centres[class..]);
        for ((x, centre), (to_x, to_centre)) in inputs.zip(outputs) {
            let gradient = (x - centre) * scale;
            *to_x += gradient;
            *to_centre -= gradient;
        }
    }
    to_centres
}
