//! KET's graph attention: each word reads its neighbours in a knowledge graph.
//!
//! The vectors are frozen and the attention has no weights, so nothing here has a gradient.

use std::ops::Range;

use multiversion::multiversion;
use tch::Tensor;

use super::bags::Bags;
use crate::Segments;
use crate::bridge::autograd::run_in_parallel;
use crate::cpu::memory::{Buffer, get_shape, view_values};
use crate::cpu::simd::{sum_pairs, update};
use crate::pass::Planned;
use crate::staging::Staging;

/// Keeps the cosine of a zero vector at zero.
const MIN_NORM_PRODUCT: f32 = 1e-8;

/// A concept next to a word.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
pub struct Neighbour {
    /// The row of its vector.
    pub token: u32,
    /// The edge's weight among the word's edges, from 0 to 1.
    pub strength: f32,
    /// How emotional the concept is, from 0 to 1.
    pub affect: f32,
}

/// A token table with each token's neighbours.
pub struct ConceptGraph<'a> {
    /// `[tokens, width]`, on the device.
    pub vectors: Tensor,
    /// Those of each token that can be a word.
    pub neighbours: &'a [Vec<Neighbour>],
    /// The weight of relatedness to the context. Affect has the rest.
    pub relatedness: f32,
}

#[derive(Clone, Copy)]
struct Rows<'a> {
    values: &'a [f32],
    width: usize,
}

impl<'a> Rows<'a> {
    fn get(self, token: u32) -> &'a [f32] {
        &self.values[token as usize * self.width..][..self.width]
    }
}

impl<'a> ConceptGraph<'a> {
    /// `[tokens, 2 × width]`: each word beside the weighted mean of its concepts. `contexts` gives
    /// the turns that each turn's concepts are related to.
    pub fn plan(
        self,
        tokens: Vec<u32>,
        turns: &Segments,
        contexts: &[Range<usize>],
        staging: &mut Staging,
    ) -> Planned<'a> {
        if staging.is_fused() {
            let (turns, contexts) = (turns.clone(), contexts.to_vec());
            return Box::new(move |_| self.enrich_fused(&tokens, &turns, &contexts));
        }
        let turn_means =
            Bags::from_lists(turns.split(&tokens, 1).map(<[u32]>::to_vec)).plan_means(staging);
        let context_turns = contexts
            .iter()
            .map(|turns| turns.start as u32..turns.end as u32);
        let context_sums = Bags::from_lists(context_turns).plan_sums(staging);
        // An edge joins a token to one of its concepts.
        let neighbours_of = |&token: &u32| &self.neighbours[token as usize];
        let edge_counts =
            Segments::from_iter(tokens.iter().map(|token| neighbours_of(token).len()));
        let edges = || tokens.iter().flat_map(neighbours_of);
        let turn_of = Vec::from_iter(turns.segment_indices());
        let edge_turns =
            staging.push_indices(edge_counts.segment_indices().map(|token| turn_of[token]));
        let concepts = staging.push_indices(edges().map(|edge| edge.token as usize));
        let slopes = staging.push_floats(edges().map(|edge| self.relatedness * edge.strength));
        let intercepts =
            staging.push_floats(edges().map(|edge| (1.0 - self.relatedness) * edge.affect));
        let edge_sums = Bags::from_segments(&edge_counts).plan_sums(staging);
        let tokens = staging.push_indices(tokens.iter().map(|&token| token as usize));
        Box::new(move |pass| {
            let contexts = context_sums(&turn_means(&self.vectors, pass), pass);
            // Both are [edges, width].
            let contexts = pass.select_rows(&contexts, edge_turns);
            let concepts = pass.select_rows(&self.vectors, concepts);
            let norms = contexts.norm_scalaropt_dim(2, [1], false)
                * concepts.norm_scalaropt_dim(2, [1], false);
            let cosines = Tensor::linalg_vecdot(&contexts, &concepts, 1)
                / norms.clamp_min(f64::from(MIN_NORM_PRODUCT));
            let weights = (cosines.abs() * pass.get_input(slopes) + pass.get_input(intercepts))
                .exp()
                .unsqueeze(1);
            // The last column sums the weights, each of which is at least 1.
            let sums = edge_sums(&Tensor::cat(&[concepts * &weights, weights], 1), pass);
            let sums = sums.split(self.vectors.size()[1], 1);
            let means = &sums[0] / sums[1].clamp_min(1.0);
            Tensor::cat(&[pass.select_rows(&self.vectors, tokens), means], 1)
        })
    }

    fn enrich_fused(&self, tokens: &[u32], turns: &Segments, contexts: &[Range<usize>]) -> Tensor {
        assert!(tokens.len() == turns.total() && contexts.len() == turns.len());
        let width = get_shape(&self.vectors).1;
        // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
        let (mut output, values) = unsafe {
            (
                Buffer::allocate_uninitialised(tokens.len(), 2 * width),
                view_values(&self.vectors),
            )
        };
        let rows = Rows { values, width };
        let mut means = vec![0.0; turns.len() * rows.width];
        for (mean, words) in means.chunks_mut(rows.width).zip(turns.split(tokens, 1)) {
            words.iter().for_each(|&word| {
                update(mean, rows.get(word), |sum, x| sum + x / words.len() as f32)
            });
        }
        let (neighbours, relatedness) = (self.neighbours, self.relatedness);
        let tasks = turns
            .split(tokens, 1)
            .zip(contexts)
            .zip(turns.split_mut(&mut output, 2 * rows.width));
        run_in_parallel(tasks, |((words, context), output)| {
            let means = &means[context.start * rows.width..context.end * rows.width];
            enrich_turn(rows, neighbours, relatedness, words, means, output);
        });
        output.into_tensor()
    }
}

#[multiversion(targets = "simd")]
fn enrich_turn(
    rows: Rows<'_>,
    neighbours: &[Vec<Neighbour>],
    relatedness: f32,
    words: &[u32],
    means: &[f32],
    output: &mut [f32],
) {
    let mut context = vec![0.0; rows.width];
    for mean in means.chunks(rows.width) {
        update(&mut context, mean, |sum, x| sum + x);
    }
    let context_norm = sum_pairs(&context, &context, |x, _| x * x).sqrt();
    for (&word, output) in words.iter().zip(output.chunks_mut(2 * rows.width)) {
        let (own, concepts) = output.split_at_mut(rows.width);
        own.copy_from_slice(rows.get(word));
        concepts.fill(0.0);
        let mut total = 0.0;
        for neighbour in &neighbours[word as usize] {
            let concept = rows.get(neighbour.token);
            let norms = context_norm * sum_pairs(concept, concept, |x, _| x * x).sqrt();
            let cosine = sum_pairs(concept, &context, |x, y| x * y) / norms.max(MIN_NORM_PRODUCT);
            let weight = (relatedness * neighbour.strength * cosine.abs()
                + (1.0 - relatedness) * neighbour.affect)
                .exp();
            total += weight;
            update(concepts, concept, |mean, x| {
                mean + (x - mean) * (weight / total)
            });
        }
    }
}
