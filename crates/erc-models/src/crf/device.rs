//! The CRF's loss as tensor operations, for a GPU.
//!
//! The sum over a conversation's paths is a product of one matrix per turn. Multiplying neighbours
//! pairwise takes a few batched products, where the forward algorithm takes several kernels a turn.

use erc_kernels::{PlannedLayer, Staging};
use tch::{Kind, Tensor};

use crate::batch::ScoredTurns;

/// The grid's smallest length, and the bucket step of its conversation count.
const MIN_STEP_COUNT: usize = 32;
const CONVERSATION_STEP: usize = 16;
/// Between rescalings a product has 2³ factors, which `f64` holds for transition scores within ±80.
const LEVELS_PER_RESCALING: u32 = 3;

/// As [`Crf::plan_loss`](super::Crf::plan_loss). `pairs` are the flat indices of the classes' scores,
/// and `is_scored` has a 0 for each of them that no path pays.
pub(super) fn plan_device_loss<'a>(
    weight: &'a Tensor,
    pairs: Vec<usize>,
    is_scored: Vec<f32>,
    turns: &ScoredTurns<'_>,
    staging: &mut Staging,
) -> PlannedLayer<'a> {
    // The last state is the boundary. A path stays there, at no cost, once its conversation is over.
    let (boundary, state_count) = (turns.classes.len(), turns.classes.len() + 1);
    let conversations = &turns.conversations;
    let step_count = (conversations.max_length() + 1).next_power_of_two();
    let step_count = staging.depend_on(step_count.max(MIN_STEP_COUNT));
    let cell_count = staging.round_size(conversations.len(), CONVERSATION_STEP) * step_count;
    let mut cells = vec![None; cell_count];
    for (span, cells) in conversations.iter().zip(cells.chunks_mut(step_count)) {
        span.zip(cells).for_each(|(turn, cell)| *cell = Some(turn));
    }
    // For all paths and then for those that agree with the gold labels, the states allowed.
    let mut masks = vec![f32::NEG_INFINITY; 2 * cell_count * state_count];
    for (index, mask) in masks.chunks_mut(state_count).enumerate() {
        let allowed = match cells[index % cell_count].map(|turn| turns.gold[turn]) {
            None => boundary..state_count,
            Some(Some(class)) if index >= cell_count => class..class + 1,
            Some(_) => 0..boundary,
        };
        mask[allowed].fill(0.0);
    }
    let masks = staging.push_floats(masks);
    let rows = cells.iter().map(|turn| Some(turns.first_row + (*turn)?));
    let rows = staging.push_sparse_indices(rows, turns.first_row + turns.gold.len());
    let pairs = staging.push_indices(pairs);
    let is_scored = staging.push_floats(is_scored);

    let (state_count, boundary) = (state_count as i64, boundary as i64);
    Box::new(move |emissions, pass| {
        // [2, cells, states]
        let scores = (pass.select_rows(&emissions.constant_pad_nd([0, 1]), rows)
            + pass.get_input(masks).view([2, -1, state_count]))
        .to_kind(Kind::Double);
        let maxima = scores.detach().amax(2, true);
        let transitions = pass.select_rows(&weight.view([-1]), pairs) * pass.get_input(is_scored);
        // [2 × cells, from, to]
        let mut matrices = ((scores - &maxima).view([-1, 1, state_count])
            + transitions.view([state_count, state_count]))
        .exp();
        let mut log_terms = vec![maxima.view([2, -1])];
        for level in 1..=step_count.ilog2() {
            let halves = matrices.unflatten(0, [-1, 2]).unbind(1);
            matrices = halves[0].bmm(&halves[1]);
            if level.is_multiple_of(LEVELS_PER_RESCALING) {
                let scales = matrices.detach().amax(&[1, 2][..], true);
                matrices /= &scales;
                log_terms.push(scales.log().view([2, -1]));
            }
        }
        let corners = matrices.view([2, -1, state_count * state_count]);
        log_terms.push(corners.select(2, boundary * state_count + boundary).log());
        let log_sums = Tensor::cat(&log_terms, 1).sum_dim_intlist(1, false, None);
        let log_sums = log_sums.unbind(0);
        (&log_sums[0] - &log_sums[1]).to_kind(Kind::Float)
    })
}
