//! The recurrent half of a bidirectional LSTM. Each thread takes one direction of a group of
//! sequences from the first step to the last, so threads never wait for each other.

use multiversion::multiversion;
use tch::Tensor;

use super::matrix::Matrix;
use super::memory::{Buffer, DisjointSlices, Element, dispatch_by_kind, view_values};
use super::simd::{convert, sigmoid, tanh, update};
use crate::Segments;
use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::segments::{Direction, Steps};

/// Sequences per task: one step's gates and the weights then fit a core's cache.
const GROUP_SIZE: usize = 128;

/// `inputs` is `[rows, 2 × 4 × hidden]`: each direction's input, forget, cell and output gates
/// before recurrence. `weights` is `[2, 4 × hidden, hidden]`. Gives `[rows, 2 × hidden]`.
pub fn compute_bilstm(inputs: &Tensor, weights: &Tensor, sequences: &Segments) -> Tensor {
    dispatch_by_kind!(inputs, compute_fused(inputs, weights, sequences))
}

/// One task and what its backward pass needs, in the order of `steps`.
#[derive(Default)]
struct Trace {
    direction: usize,
    steps: Steps,
    /// `[rows, 4 × hidden]`: sigmoids. The cell gate's is σ(2x), of which tanh x = 2σ(2x) − 1.
    gates: Vec<f32>,
    /// `[rows, hidden]`, like the next two.
    cells: Vec<f32>,
    cell_tanhs: Vec<f32>,
    previous_states: Vec<f32>,
}

fn compute_fused<T: Element>(inputs: &Tensor, weights: &Tensor, sequences: &Segments) -> Tensor {
    let (rows, hidden) = (sequences.total(), weights.size()[2] as usize);
    let matrix_size = 4 * hidden * hidden;
    let mut traces = Vec::new();
    for group in sequences.sort_by_length().chunks(GROUP_SIZE) {
        for direction in Direction::BOTH {
            traces.push(Trace {
                direction: direction as usize,
                steps: Steps::new(group, direction),
                ..Trace::default()
            });
        }
    }
    let saved_weights = weights.detach();
    let transposed = saved_weights.transpose(1, 2).contiguous();
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut output, source, transposed) = unsafe {
        let output = Buffer::<T>::allocate_uninitialised(rows, 2 * hidden);
        (output, view_values::<T>(inputs), view_values(&transposed))
    };
    let states = DisjointSlices::new(&mut output);
    run_in_parallel(traces.iter_mut(), |trace| {
        let weights = &transposed[trace.direction * matrix_size..][..matrix_size];
        forward(trace, source, Matrix::new(weights, 4 * hidden), &states);
    });

    attach_backward(&output.into_tensor(), [inputs, weights], move |upstream| {
        // SAFETY: as in the forward pass.
        let (mut to_inputs, mut partials, upstream, weights) = unsafe {
            (
                Buffer::<T>::allocate_uninitialised(rows, 8 * hidden),
                Buffer::allocate_uninitialised(traces.len(), matrix_size),
                view_values::<T>(upstream),
                view_values(&saved_weights),
            )
        };
        let target = DisjointSlices::new(&mut to_inputs);
        let tasks = traces.into_iter().zip(partials.chunks_mut(matrix_size));
        run_in_parallel(tasks, |(trace, to_weights)| {
            let weights = &weights[trace.direction * matrix_size..][..matrix_size];
            let weights = Matrix::new(weights, hidden);
            backward(trace, upstream, weights, &target, to_weights);
        });
        let size = [-1, 2, 4 * hidden as i64, hidden as i64];
        let to_weights = partials
            .into_tensor()
            .view(size)
            .sum_dim_intlist(0, false, None);
        [to_inputs.into_tensor(), to_weights]
    })
}

/// The part of `row` that belongs to `direction`, where each direction has `width` columns.
#[inline(always)]
fn find_range(row: usize, direction: usize, width: usize) -> std::ops::Range<usize> {
    (2 * row + direction) * width..(2 * row + direction + 1) * width
}

#[inline(always)]
fn split_gates(gates: &mut [f32], hidden: usize) -> [&mut [f32]; 4] {
    let mut parts = gates.chunks_exact_mut(hidden);
    std::array::from_fn(|_| parts.next().expect("four gates"))
}

#[multiversion(targets = "simd")]
fn forward<T: Element>(
    trace: &mut Trace,
    inputs: &[T],
    weights: Matrix<'_>,
    output: &DisjointSlices<'_, T>,
) {
    let (hidden, total) = (weights.rows, trace.steps.rows.len());
    trace.gates.reserve_exact(total * 4 * hidden);
    for saved in [
        &mut trace.cells,
        &mut trace.cell_tanhs,
        &mut trace.previous_states,
    ] {
        saved.reserve_exact(total * hidden);
    }
    let max_rows = trace.steps.segments.max_length();
    let [mut states, mut cells, mut cell_tanh] = [(); 3].map(|()| vec![0.0; max_rows * hidden]);
    let mut gates = vec![0.0; max_rows * 4 * hidden];
    for rows in trace.steps.segments.split(&trace.steps.rows, 1) {
        let active = rows.len() * hidden;
        let (gates, states) = (&mut gates[..4 * active], &mut states[..active]);
        let (cells, cell_tanh) = (&mut cells[..active], &mut cell_tanh[..active]);
        trace.previous_states.extend_from_slice(states);
        Matrix::new(states, hidden).multiply_into(weights, gates, 4 * hidden);
        for (&row, gates) in rows.iter().zip(gates.chunks_exact_mut(4 * hidden)) {
            let inputs = &inputs[find_range(row, trace.direction, 4 * hidden)];
            update(gates, inputs, |recurrent, input| recurrent + input);
            gates[2 * hidden..3 * hidden]
                .iter_mut()
                .for_each(|gate| *gate *= 2.0);
        }
        // Activations run over the whole step, so that no row leaves a scalar remainder.
        gates.iter_mut().for_each(|gate| *gate = sigmoid(*gate));
        let gate_rows = gates.chunks_exact_mut(4 * hidden);
        for (gates, cell) in gate_rows.zip(cells.chunks_exact_mut(hidden)) {
            let [input, forget, candidate, _] = split_gates(gates, hidden);
            let units = input.iter().zip(&*forget).zip(&*candidate);
            for (cell, ((input, forget), candidate)) in cell.iter_mut().zip(units) {
                *cell = forget * *cell + input * (2.0 * candidate - 1.0);
            }
        }
        update(cell_tanh, cells, |_, cell| tanh(cell));
        states.copy_from_slice(cell_tanh);
        for (index, (&row, state)) in rows.iter().zip(states.chunks_exact_mut(hidden)).enumerate() {
            update(state, &gates[(4 * index + 3) * hidden..], |state, gate| {
                state * gate
            });
            let range = find_range(row, trace.direction, hidden);
            // SAFETY: each row's direction belongs to one task, which visits it once.
            convert(unsafe { output.get_slice(range) }, state);
        }
        trace.gates.extend_from_slice(gates);
        trace.cells.extend_from_slice(cells);
        trace.cell_tanhs.extend_from_slice(cell_tanh);
    }
}

/// Overwrites the saved gates with their gradients, from the last step to the first.
#[multiversion(targets = "simd")]
fn backward<T: Element>(
    mut trace: Trace,
    upstream: &[T],
    weights: Matrix<'_>,
    to_inputs: &DisjointSlices<'_, T>,
    to_weights: &mut [f32],
) {
    let (hidden, steps) = (weights.columns, &trace.steps.segments);
    let [mut to_states, mut to_cells, zero_cells] =
        [(); 3].map(|()| vec![0.0; steps.max_length() * hidden]);
    for step in (0..steps.len()).rev() {
        let span = steps.span(step);
        let gates = &mut trace.gates[span.start * 4 * hidden..span.end * 4 * hidden];
        let previous_cells = match step {
            0 => &zero_cells,
            _ => &trace.cells[steps.span(step - 1).start * hidden..],
        };
        for (index, gates) in gates.chunks_exact_mut(4 * hidden).enumerate() {
            let (row, offset) = (trace.steps.rows[span.start + index], index * hidden);
            let to_state = &mut to_states[offset..][..hidden];
            let upstream = &upstream[find_range(row, trace.direction, hidden)];
            update(to_state, upstream, |a, b| a + b);
            let [input, forget, candidate, output] = split_gates(gates, hidden);
            let saved = (
                &previous_cells[offset..][..hidden],
                &trace.cell_tanhs[(span.start + index) * hidden..][..hidden],
            );
            let to_cell = &mut to_cells[offset..][..hidden];
            compute_gate_gradients(input, forget, candidate, output, saved, to_state, to_cell);
            let range = find_range(row, trace.direction, 4 * hidden);
            // SAFETY: each row's direction belongs to one task, which visits it once.
            convert(unsafe { to_inputs.get_slice(range) }, gates);
        }
        Matrix::new(gates, 4 * hidden).multiply_into(weights, &mut to_states, hidden);
    }
    let previous_states = Matrix::new(&trace.previous_states, hidden);
    Matrix::new(&trace.gates, 4 * hidden)
        .transposed()
        .multiply_into(previous_states, to_weights, hidden);
}

/// The gates are separate arguments so that the compiler knows they do not overlap.
#[inline(always)]
fn compute_gate_gradients(
    input: &mut [f32],
    forget: &mut [f32],
    candidate: &mut [f32],
    output: &mut [f32],
    (previous_cell, cell_tanh): (&[f32], &[f32]),
    to_state: &[f32],
    to_cell: &mut [f32],
) {
    let hidden = to_cell.len();
    let (input, forget) = (&mut input[..hidden], &mut forget[..hidden]);
    let (candidate, output) = (&mut candidate[..hidden], &mut output[..hidden]);
    let (previous_cell, cell_tanh) = (&previous_cell[..hidden], &cell_tanh[..hidden]);
    for (unit, &to_state) in to_state[..hidden].iter().enumerate() {
        let i = input[unit];
        let f = forget[unit];
        let g = 2.0 * candidate[unit] - 1.0;
        let o = output[unit];
        let cell = to_cell[unit] + to_state * o * (1.0 - cell_tanh[unit] * cell_tanh[unit]);
        input[unit] = cell * g * i * (1.0 - i);
        forget[unit] = cell * previous_cell[unit] * f * (1.0 - f);
        candidate[unit] = cell * i * (1.0 - g * g);
        output[unit] = to_state * cell_tanh[unit] * o * (1.0 - o);
        to_cell[unit] = cell * f;
    }
}
