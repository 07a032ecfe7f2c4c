//! The CPU kernel of multi-head attention within each of many short sequences.

use std::ops::Range;

use multiversion::multiversion;
use tch::Tensor;

use super::mask::Mask;
use super::matrix::Matrix;
use super::memory::{Buffer, Element, dispatch_by_kind, get_shape, view_values};
use super::simd::{convert, exp, find_maximum, sum_pairs, update};
use crate::Segments;
use crate::bridge::autograd::{attach_backward, run_in_parallel};
use crate::pass::Pass;

/// One sequence's part of the work.
#[derive(Clone, Copy)]
struct Task {
    mask: Mask,
    /// The first row that attends, and the number of rows that are attended to.
    first_query: usize,
    keys: usize,
    is_causal: bool,
}

/// As [`Attention::compute`](crate::ops::Attention::compute).
pub(crate) fn attend_fused(
    qkv: &Tensor,
    rows: &Segments,
    memories: Option<&Segments>,
    is_causal: bool,
    heads: usize,
    rate: f64,
    pass: &mut Pass,
) -> Tensor {
    let width = get_shape(qkv).1 / 3;
    let task = |keys: Range<usize>| Task {
        mask: Mask::draw(rate, pass),
        first_query: memories.map_or(0, |_| keys.len()),
        keys: keys.len(),
        is_causal,
    };
    let tasks = memories.unwrap_or(rows).iter().map(task).collect();
    dispatch_by_kind!(
        qkv,
        compute_fused(qkv, rows.clone(), Heads { heads, width }, tasks)
    )
}

#[derive(Clone, Copy)]
struct Heads {
    heads: usize,
    width: usize,
}

impl Heads {
    fn head_width(self) -> usize {
        self.width / self.heads
    }

    fn scale(self) -> f32 {
        (self.head_width() as f32).sqrt().recip()
    }

    /// The first columns of one head's queries, keys and values.
    fn find_columns(self, head: usize) -> [usize; 3] {
        [0, 1, 2].map(|part| part * self.width + head * self.head_width())
    }

    fn slice_qkv(self, qkv: &[f32], head: usize, task: Task) -> [Matrix<'_>; 3] {
        let all = Matrix::new(qkv, 3 * self.width);
        let [q, k, v] = self
            .find_columns(head)
            .map(|first| all.column_block(first, self.head_width()));
        [
            q.row_block(task.first_query, q.rows - task.first_query),
            k.row_block(0, task.keys),
            v.row_block(0, task.keys),
        ]
    }
}

fn compute_fused<T: Element>(
    qkv: &Tensor,
    sequences: Segments,
    heads: Heads,
    per_sequence: Vec<Task>,
) -> Tensor {
    let (tokens, width) = (sequences.total(), heads.width);
    assert_eq!(get_shape(qkv), (tokens, 3 * width));
    // SAFETY: nothing writes to the inputs, and the kernel writes every output before it reads it.
    let (mut output, source) = unsafe {
        (
            Buffer::<T>::allocate_uninitialised(tokens, width),
            view_values(qkv),
        )
    };
    let inputs = sequences.split(source, 3 * width).zip(&per_sequence);
    let tasks = inputs.zip(sequences.split_mut(&mut output, width));
    run_in_parallel(tasks, |((qkv, &task), output)| {
        forward(qkv, heads, task, output)
    });

    let saved = qkv.detach();
    attach_backward(&output.into_tensor(), [qkv], move |upstream| {
        // SAFETY: as in the forward pass.
        let (mut gradient, [source, upstream]) = unsafe {
            let gradient = Buffer::<T>::allocate_uninitialised(tokens, 3 * width);
            (gradient, [&saved, upstream].map(|input| view_values(input)))
        };
        let inputs = sequences.split(source, 3 * width).zip(&per_sequence);
        let inputs = inputs.zip(sequences.split(upstream, width));
        let tasks = inputs.zip(sequences.split_mut(&mut gradient, 3 * width));
        run_in_parallel(tasks, |(((qkv, &task), upstream), gradient)| {
            backward(qkv, heads, task, upstream, gradient);
        });
        [gradient.into_tensor()]
    })
}

#[inline(always)]
fn widen_all<T: Element>(values: &[T]) -> Vec<f32> {
    let mut wide = vec![0.0; values.len()];
    convert(&mut wide, values);
    wide
}

/// Fills `weights`, `[queries, keys]`, with `softmax(q kᵀ × scale)`.
#[inline(always)]
fn compute_weights(q: Matrix<'_>, k: Matrix<'_>, scale: f32, is_causal: bool, weights: &mut [f32]) {
    let length = k.rows;
    let count_keys = |query: usize| if is_causal { query + 1 } else { length };
    q.multiply_into(k.transposed(), weights, length);
    for (query, row) in weights.chunks_exact_mut(length).enumerate() {
        let row = &mut row[..count_keys(query)];
        let maximum = find_maximum(row);
        row.iter_mut().for_each(|score| *score -= maximum);
    }
    // Over all rows at once, since one row is often shorter than a vector.
    weights
        .iter_mut()
        .for_each(|score| *score = exp(*score * scale));
    for (query, row) in weights.chunks_exact_mut(length).enumerate() {
        row[count_keys(query)..].fill(0.0);
        let inverse_sum = sum_pairs(row, row, |weight, _| weight).recip();
        row.iter_mut().for_each(|weight| *weight *= inverse_sum);
    }
}

#[multiversion(targets = "simd")]
fn forward<T: Element>(qkv: &[T], heads: Heads, task: Task, output: &mut [T]) {
    let (qkv, length) = (widen_all(qkv), task.keys);
    let cells = (output.len() / heads.width - task.first_query) * length;
    let mut weights = vec![0.0; cells];
    let mut attended = vec![0.0; output.len()];
    for head in 0..heads.heads {
        let [q, k, v] = heads.slice_qkv(&qkv, head, task);
        compute_weights(q, k, heads.scale(), task.is_causal, &mut weights);
        task.mask.apply(&mut weights, head * cells);
        let target = &mut attended[task.first_query * heads.width + head * heads.head_width()..];
        Matrix::new(&weights, length).multiply_into(v, target, heads.width);
    }
    convert(output, &attended);
}

/// Recomputes the attention weights, which costs less than storing them.
#[multiversion(targets = "simd")]
fn backward<T: Element>(qkv: &[T], heads: Heads, task: Task, upstream: &[T], gradient: &mut [T]) {
    let (qkv, upstream) = (widen_all(qkv), widen_all(upstream));
    let upstream = Matrix::new(&upstream[task.first_query * heads.width..], heads.width);
    let (length, stride, scale) = (task.keys, 3 * heads.width, heads.scale());
    let cells = upstream.rows * length;
    let [mut weights, mut to_scores] = [(); 2].map(|()| vec![0.0; cells]);
    let mut to_qkv = vec![0.0; qkv.len()];
    for head in 0..heads.heads {
        let ([q, k, v], [q_column, k_column, v_column]) =
            (heads.slice_qkv(&qkv, head, task), heads.find_columns(head));
        let upstream = upstream.column_block(q_column, heads.head_width());
        compute_weights(q, k, scale, task.is_causal, &mut weights);
        upstream.multiply_into(v.transposed(), &mut to_scores, length);
        task.mask.apply(&mut to_scores, head * cells);
        for (row, weights) in to_scores
            .chunks_exact_mut(length)
            .zip(weights.chunks_exact(length))
        {
            let expected = sum_pairs(row, weights, |gradient, weight| gradient * weight);
            update(row, weights, |gradient, weight| {
                (gradient - expected) * weight * scale
            });
        }
        task.mask.apply(&mut weights, head * cells);
        let to_scores = Matrix::new(&to_scores, length);
        let weights = Matrix::new(&weights, length);
        to_scores.multiply_into(
            k,
            &mut to_qkv[task.first_query * stride + q_column..],
            stride,
        );
        to_scores
            .transposed()
            .multiply_into(q, &mut to_qkv[k_column..], stride);
        weights
            .transposed()
            .multiply_into(upstream, &mut to_qkv[v_column..], stride);
    }
    convert(gradient, &to_qkv);
}
