//! The ways in which a model's self-attention differs from the plain kind, on every device.

use std::ops::Range;

use tch::{Device, Kind, Tensor};

/// The rows of its sequence that a row attends to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KeyRange {
    /// Every row.
    #[default]
    All,
    /// Itself and the rows before it.
    Causal,
    /// Those at most this many positions away.
    Local(usize),
}

impl KeyRange {
    #[inline(always)]
    pub(crate) fn find_keys(self, query: usize, key_count: usize) -> Range<usize> {
        match self {
            Self::All => 0..key_count,
            Self::Causal => 0..query + 1,
            Self::Local(radius) => query.saturating_sub(radius)..key_count.min(query + radius + 1),
        }
    }
}

/// The default is plain attention.
#[derive(Default)]
pub(crate) struct AttentionVariant {
    pub(crate) key_range: KeyRange,
    /// With grouped queries, the number of heads of keys and of values.
    pub(crate) key_head_count: Option<usize>,
    /// `[max_length, head width]`: the cosines of each position's angles, and then their sines.
    pub(crate) rotations: Option<Tensor>,
    /// `[heads, 2 × max_length − 1]`, by the key's position minus the query's.
    pub(crate) biases: Option<Tensor>,
}

/// The layout of a row that has all queries, then all keys, and then all values.
#[derive(Clone, Copy)]
pub(crate) struct Heads {
    pub(crate) query_count: usize,
    /// Of keys, and likewise of values. It divides `query_count`.
    pub(crate) key_count: usize,
    /// Of one head.
    pub(crate) width: usize,
}

impl Heads {
    pub(crate) fn qkv_width(self) -> usize {
        (self.query_count + 2 * self.key_count) * self.width
    }

    pub(crate) fn output_width(self) -> usize {
        self.query_count * self.width
    }

    pub(crate) fn scale(self) -> f64 {
        (self.width as f64).sqrt().recip()
    }

    /// The first columns of the queries of `head`, and of the keys and values that it reads.
    pub(crate) fn find_columns(self, head: usize) -> [usize; 3] {
        let key_head = self.query_count + head / (self.query_count / self.key_count);
        [head, key_head, key_head + self.key_count].map(|index| index * self.width)
    }
}

/// `[length, length]`: the key's position minus the query's, with a row per query.
pub(crate) fn compute_offsets(length: i64, device: Device) -> Tensor {
    let positions = Tensor::arange(length, (Kind::Int64, device));
    positions.unsqueeze(0) - positions.unsqueeze(1)
}
