//! A GRU's gates in one pass over memory, on a CPU.

use multiversion::multiversion;
use tch::Tensor;

use super::memory::{Buffer, get_shape, view_values};
use super::simd::{sigmoid, tanh, update};
use crate::bridge::autograd::attach_backward;

/// The next `[rows, hidden]` state. `of_input` and `of_state` are `[rows, 3 × hidden]`: the input's
/// and the state's terms of the reset gate, the update gate and the candidate.
pub fn compute_gru_gates(of_input: &Tensor, of_state: &Tensor, state: &Tensor) -> Tensor {
    let (rows, hidden) = get_shape(state);
    assert!([of_input, of_state].map(get_shape) == [(rows, 3 * hidden); 2]);
    let (mut gates, saved) = (
        Buffer::copy_of(of_input),
        [of_state.detach(), state.detach()],
    );
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut next, inputs) = unsafe {
        (
            Buffer::allocate_uninitialised(rows, hidden),
            saved.each_ref().map(|input| view_values(input)),
        )
    };
    forward(hidden, &mut gates, inputs, &mut next);
    attach_backward(
        &next.into_tensor(),
        [of_input, of_state, state],
        move |upstream| {
            // SAFETY: as in the forward pass.
            let (mut to_term, inputs) = unsafe {
                (
                    Buffer::allocate_uninitialised(rows, 3 * hidden),
                    saved.each_ref().map(|input| view_values(input)),
                )
            };
            let mut to_state = Buffer::copy_of(upstream);
            backward(hidden, &mut gates, inputs, [&mut to_term, &mut to_state]);
            [gates, to_term, to_state].map(Buffer::into_tensor)
        },
    )
}

/// `gates` come as the input's terms, and leave as the gates' values.
#[multiversion(targets = "simd")]
fn forward(hidden: usize, gates: &mut [f32], saved: [&[f32]; 2], next: &mut [f32]) {
    let saved = saved[0].chunks(3 * hidden).zip(saved[1].chunks(hidden));
    let outputs = gates.chunks_mut(3 * hidden).zip(next.chunks_mut(hidden));
    for ((of_state, state), (gates, next)) in saved.zip(outputs) {
        let (both, candidate) = gates.split_at_mut(2 * hidden);
        update(both, of_state, |a, b| sigmoid(a + b));
        let (reset, keep) = both.split_at(hidden);
        next.copy_from_slice(reset);
        update(next, &of_state[2 * hidden..], |reset, term| reset * term);
        update(candidate, next, |a, b| tanh(a + b));
        for (((next, state), keep), new) in next.iter_mut().zip(state).zip(keep).zip(&*candidate) {
            *next = new + keep * (state - new);
        }
    }
}

/// `gates` leave as the gradient of the input's terms. The state's comes as that of the next one.
#[multiversion(targets = "simd")]
fn backward(hidden: usize, gates: &mut [f32], saved: [&[f32]; 2], targets: [&mut [f32]; 2]) {
    let [to_terms, to_states] = targets;
    let saved = saved[0].chunks(3 * hidden).zip(saved[1].chunks(hidden));
    let targets = to_terms
        .chunks_mut(3 * hidden)
        .zip(to_states.chunks_mut(hidden));
    for ((gates, (of_state, state)), (to_term, to_state)) in
        gates.chunks_mut(3 * hidden).zip(saved).zip(targets)
    {
        for (unit, (upstream, state)) in to_state.iter_mut().zip(state).enumerate() {
            let units = [unit, hidden + unit, 2 * hidden + unit];
            let [reset, keep, new] = units.map(|index| gates[index]);
            let to_new = *upstream * (1.0 - keep) * (1.0 - new * new);
            gates[units[0]] = to_new * of_state[units[2]] * reset * (1.0 - reset);
            gates[units[1]] = *upstream * (state - new) * keep * (1.0 - keep);
            gates[units[2]] = to_new;
            to_term[units[2]] = to_new * reset;
            *upstream *= keep;
        }
        to_term[..2 * hidden].copy_from_slice(&gates[..2 * hidden]);
    }
}
