//! Flat rows in the order in which a recurrent network visits them.

use erc_kernels::{Direction, Pass, Ragged, Staged, Staging, Steps};
use tch::Tensor;

/// PyTorch's packed sequence. In a padded pass every step has a row for every sequence, and those
/// past a sequence's end are ignored.
pub(crate) struct Packed {
    /// For each packed row, its flat row.
    order: Staged,
    /// For each flat row, its packed row.
    inverse: Staged,
    /// How many sequences are still running at each step.
    pub(crate) sizes: Vec<i64>,
    /// For each packed row, its flat row unless it is past the end.
    pub(crate) rows: Vec<Option<usize>>,
}

impl Packed {
    pub(crate) fn plan(sequences: &Ragged, direction: Direction, staging: &mut Staging) -> Self {
        let segments = &sequences.segments;
        let (rows, sizes): (Vec<_>, Vec<_>) = if staging.is_padded() {
            let step_rows = |step: usize| {
                segments.iter().map(move |mut span| match direction {
                    Direction::Forward => span.nth(step),
                    Direction::Backward => span.nth_back(step),
                })
            };
            let step_count = staging.depend_on(sequences.max_length);
            let rows = (0..step_count).flat_map(step_rows).collect();
            (rows, vec![segments.len() as i64; step_count])
        } else {
            let Steps { rows, segments } = Steps::new(&segments.sort_by_length(), direction);
            let sizes = segments.iter().map(|step| step.len() as i64).collect();
            (rows.into_iter().map(Some).collect(), sizes)
        };
        let mut inverse = vec![0; segments.total()];
        for (packed_row, row) in rows.iter().enumerate() {
            row.inspect(|&row| inverse[row] = packed_row);
        }
        Self {
            order: staging.push_sparse_indices(rows.iter().copied(), segments.total()),
            inverse: staging.push_indices(inverse),
            sizes,
            rows,
        }
    }

    pub(super) fn pack(&self, x: &Tensor, pass: &Pass) -> Tensor {
        pass.select_rows(x, self.order)
    }

    pub(super) fn unpack(&self, packed: &Tensor, pass: &Pass) -> Tensor {
        pass.select_rows(packed, self.inverse)
    }

    /// The rows of each step, given rows that are packed already.
    pub(crate) fn split_steps(&self, packed: &Tensor) -> Vec<Tensor> {
        packed.split_with_sizes(&self.sizes, 0)
    }

    /// The rows of each step, given flat rows.
    pub(crate) fn split(&self, x: &Tensor, pass: &Pass) -> Vec<Tensor> {
        self.split_steps(&self.pack(x, pass))
    }

    /// The reverse of [`Packed::split`].
    pub(crate) fn join(&self, steps: &[Tensor], pass: &Pass) -> Tensor {
        self.unpack(&Tensor::cat(steps, 0), pass)
    }
}
