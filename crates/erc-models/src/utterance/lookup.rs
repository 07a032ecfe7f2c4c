//! Looks a batch's tokens up in its table.

use erc_kernels::{Level, Pass, Ragged, Staged, Staging};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use tch::Tensor;

use crate::batch::Batch;

/// A batch's tokens as rows of a matrix of vectors.
pub(super) struct Embedded {
    /// The table's rows that make up the matrix. On a CPU each distinct token has one, so that it
    /// is projected once. On a GPU each token has its own, since their number must recur.
    table_rows: Staged,
    table: Tensor,
    pub(super) row_count: usize,
    /// For every token, its row of the matrix.
    pub(super) tokens: Vec<u32>,
    pub(super) utterances: Ragged,
}

impl Embedded {
    pub(super) fn plan(batch: &Batch, staging: &mut Staging) -> Self {
        let utterances = staging.pad_segments(&batch.utterances, Level::Tokens);
        let all = batch.tokens.iter().map(|&token| token as usize);
        let (tokens, row_count, table_rows) = if staging.is_fused() {
            let mut distinct = IndexSet::<_, RandomState>::default();
            let tokens = all
                .map(|token| distinct.insert_full(token).0 as u32)
                .collect();
            (tokens, distinct.len(), staging.push_indices(distinct))
        } else {
            let count = utterances.segments.total();
            let tokens = (0..count as u32).collect();
            (tokens, count, staging.push_padded_indices(all, count))
        };
        Self {
            table: batch.get_table().get_vectors(staging),
            table_rows,
            row_count,
            tokens,
            utterances,
        }
    }

    /// The matrix: `[row_count, width]`.
    pub(super) fn gather_vectors(&self, pass: &Pass) -> Tensor {
        pass.select_rows(&self.table, self.table_rows)
    }
}
