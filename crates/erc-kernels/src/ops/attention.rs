//! Multi-head attention within each of many sequences whose rows are packed together.

use tch::{Kind, Tensor};

use crate::Segments;
use crate::attention_variant::{AttentionVariant, Heads, KeyRange, compute_offsets};
use crate::bridge::gpu::PackedAttention;
use crate::cpu::attention::attend_fused;
use crate::pass::Pass;
use crate::staging::{Ragged, Staged, Staging};

/// The GPU's packed kernels need heads of a multiple of this width.
const HEAD_WIDTH_STEP: i64 = 8;
/// On consumer cards, flash attention has no backward pass for wider heads.
const MAX_PACKED_HEAD_WIDTH: i64 = 192;
/// They give each sequence an index of a grid dimension.
const MAX_PACKED_SEQUENCE_COUNT: usize = 65_535;
/// The plain path attends in groups of sequences whose mask has about this many values.
const MAX_MASK_CELL_COUNT: i64 = 1 << 27;
/// What a mask adds to a score. It is finite, since a padding row may have no key in its range.
const MASKED_SCORE: f64 = -1e9;

/// Which rows attend to which.
pub struct Attention {
    layout: Layout,
    variant: AttentionVariant,
}

enum Layout {
    Fused {
        rows: Segments,
        memories: Option<Segments>,
    },
    Staged(StagedAttention),
}

struct StagedAttention {
    sequence_count: usize,
    max_length: usize,
    query_offsets: Staged,
    key_offsets: Staged,
    /// The rows that are keys, unless all are.
    key_rows: Option<Staged>,
    /// Each row's index in a `[sequences, max_length]` grid.
    slots: Staged,
}

impl Layout {
    fn plan(rows: &Ragged, memories: Option<&Segments>, staging: &mut Staging) -> Self {
        let (segments, max_length) = (&rows.segments, rows.max_length);
        if staging.is_fused() {
            return Self::Fused {
                rows: segments.clone(),
                memories: memories.cloned(),
            };
        }
        let key_rows = memories.map(|memories| {
            let pairs = segments.iter().zip(memories.iter());
            staging.push_indices(pairs.flat_map(|(rows, memory)| rows.take(memory.len())))
        });
        let cells = segments.segment_indices().zip(segments.positions());
        Self::Staged(StagedAttention {
            sequence_count: segments.len(),
            max_length: staging.depend_on(max_length),
            query_offsets: staging.push_offsets(segments),
            key_offsets: staging.push_offsets(memories.unwrap_or(segments)),
            key_rows,
            slots: staging
                .push_indices(cells.map(|(owner, position)| owner * max_length + position)),
        })
    }
}

impl Attention {
    /// With `memories`, each sequence starts with so many rows of memory, and the rest attend to
    /// those alone. The memory's own output is unused.
    pub fn plan(rows: &Ragged, memories: Option<&Segments>, staging: &mut Staging) -> Self {
        Self {
            layout: Layout::plan(rows, memories, staging),
            variant: AttentionVariant::default(),
        }
    }

    /// Self-attention in which each row attends to the rows in `key_range` alone.
    pub fn plan_with_key_range(rows: &Ragged, key_range: KeyRange, staging: &mut Staging) -> Self {
        let mut attention = Self::plan(rows, None, staging);
        attention.variant.key_range = match key_range {
            KeyRange::Local(radius) if radius >= rows.max_length.saturating_sub(1) => KeyRange::All,
            _ => key_range,
        };
        attention
    }

    /// Self-attention in which no row attends to a later one.
    pub fn plan_causal(rows: &Ragged, staging: &mut Staging) -> Self {
        Self::plan_with_key_range(rows, KeyRange::Causal, staging)
    }

    /// Grouped-query attention: consecutive heads share each of `key_head_count` heads of keys and values.
    #[must_use]
    pub fn with_key_heads(mut self, key_head_count: usize) -> Self {
        self.variant.key_head_count = Some(key_head_count);
        self
    }

    /// Rotary position embeddings. `angles` is `[max_length, head width / 2]` in `f32`, and each one
    /// rotates a column in the first half of a head with its counterpart in the second half.
    #[must_use]
    pub fn with_rotation(mut self, angles: &Tensor) -> Self {
        self.variant.rotations = Some(Tensor::cat(&[angles.cos(), angles.sin()], 1));
        self
    }

    /// Adds `biases` to the scaled scores of self-attention. They are `[heads, 2 × max_length − 1]` in
    /// `f32`, by the key's position minus the query's, and get a gradient.
    #[must_use]
    pub fn with_biases(mut self, biases: Tensor) -> Self {
        self.variant.biases = Some(biases);
        self
    }

    /// Queries, keys and values side by side → `[rows, heads × head width]`.
    /// `rate` is the dropout on attention weights.
    pub fn compute(&self, qkv: &Tensor, heads: usize, rate: f64, pass: &mut Pass) -> Tensor {
        let variant = &self.variant;
        let key_count = variant.key_head_count.unwrap_or(heads);
        let heads = Heads {
            query_count: heads,
            key_count,
            width: qkv.size()[1] as usize / (heads + 2 * key_count),
        };
        let staged = match &self.layout {
            Layout::Fused { rows, memories } => {
                return attend_fused(qkv, rows, memories.as_ref(), (heads, variant), rate, pass);
            }
            Layout::Staged(staged) => staged,
        };
        let qkv = staged.prepare_qkv(qkv, heads, variant, pass);
        let (rate, calls) = (pass.get_dropout_rate(rate), pass.compute.calls);
        let has_kernel = match qkv.kind() {
            _ if variant.biases.is_some() => false,
            Kind::Float if matches!(variant.key_range, KeyRange::Local(_)) => false,
            Kind::Float => calls.efficient_attention && !pass.is_training(),
            _ => calls.flash_attention,
        };
        let fits_kernel = qkv.size()[3] <= MAX_PACKED_HEAD_WIDTH
            && staged.sequence_count <= MAX_PACKED_SEQUENCE_COUNT;
        if has_kernel && fits_kernel {
            staged
                .attend_packed(qkv, variant.key_range, rate, pass)
                .flatten(1, 2)
        } else {
            staged.attend_padded(&qkv, variant, rate, pass)
        }
    }
}

impl StagedAttention {
    /// Rotates the queries and keys, and repeats shared heads. Gives `[rows, 3, heads, head width]`.
    fn prepare_qkv(
        &self,
        qkv: &Tensor,
        heads: Heads,
        variant: &AttentionVariant,
        pass: &Pass,
    ) -> Tensor {
        let [query_count, key_count, width] =
            [heads.query_count, heads.key_count, heads.width].map(|size| size as i64);
        let mut qkv = qkv.unflatten(1, [query_count + 2 * key_count, width]);
        if let Some(rotations) = &variant.rotations {
            let positions = pass.get_input(self.slots).remainder(self.max_length as i64);
            let waves = rotations
                .index_select(0, &positions)
                .unsqueeze(1)
                .chunk(2, 2);
            let parts = qkv.split_with_sizes([query_count + key_count, key_count], 1);
            let halves = parts[0].chunk(2, 2);
            let ([x, y], [cosines, sines]) = ([&halves[0], &halves[1]], [&waves[0], &waves[1]]);
            let rotated = Tensor::cat(&[x * cosines - y * sines, y * cosines + x * sines], 2);
            qkv = Tensor::cat(&[&rotated.to_kind(qkv.kind()), &parts[1]], 1);
        }
        if key_count < query_count {
            let parts = qkv.split_with_sizes([query_count, 2 * key_count], 1);
            let group_size = query_count / key_count;
            let repeated = parts[1]
                .unsqueeze(2)
                .expand([-1, -1, group_size, -1], false);
            qkv = Tensor::cat(&[&parts[0], &repeated.flatten(1, 2)], 1);
        }
        qkv.unflatten(1, [3, query_count])
    }

    /// Gives `[rows, heads, head width]`.
    fn attend_packed(
        &self,
        mut qkv: Tensor,
        key_range: KeyRange,
        rate: f64,
        pass: &Pass,
    ) -> Tensor {
        let head_width = qkv.size()[3];
        let padding = (-head_width).rem_euclid(HEAD_WIDTH_STEP);
        if padding > 0 {
            qkv = qkv.constant_pad_nd([0, padding]);
        }
        let parts = qkv.unbind(1);
        let [keys, values] = [&parts[1], &parts[2]].map(|all| match self.key_rows {
            Some(rows) => pass.select_rows(all, rows),
            None => all.shallow_clone(),
        });
        let output = PackedAttention {
            qkv: [&parts[0], &keys, &values],
            offsets: [
                &pass.get_input(self.query_offsets),
                &pass.get_input(self.key_offsets),
            ],
            max_length: self.max_length,
            dropout: rate,
            scale: (head_width as f64).sqrt().recip(),
            is_flash: qkv.kind() != Kind::Float,
            key_range,
        }
        .compute();
        // Even a slice of everything would cost the backward pass a copy.
        match padding {
            0 => output,
            _ => output.narrow(2, 0, head_width),
        }
    }

    /// The plain path. Gives `[rows, width]`.
    fn attend_padded(
        &self,
        qkv: &Tensor,
        variant: &AttentionVariant,
        rate: f64,
        pass: &Pass,
    ) -> Tensor {
        let (count, length) = (self.sequence_count as i64, self.max_length as i64);
        let (slots, mut size) = (pass.get_input(self.slots), qkv.size());
        let offsets = pass.get_input(self.key_offsets);
        // An empty sequence gets one key, so that no softmax divides by zero.
        let key_counts = (offsets.narrow(0, 1, count) - offsets.narrow(0, 0, count)).clamp_min(1);
        let is_key = Tensor::arange(length, (Kind::Int, qkv.device()))
            .lt_tensor(&key_counts.view([count, 1, 1, 1]));
        size[0] = count * length;
        let grid = Tensor::zeros(size, (qkv.kind(), qkv.device()))
            .index_copy_(0, &slots, qkv)
            .unflatten(0, [count, length]);
        let attend = |grid: &Tensor, mask: Option<Tensor>| {
            // Each is [sequences, heads, max_length, head width].
            let parts = grid.permute([2, 0, 3, 1, 4]).unbind(0);
            let ([q, k, v], is_causal) = ([0, 1, 2].map(|part| &parts[part]), mask.is_none());
            Tensor::scaled_dot_product_attention(q, k, v, mask, rate, is_causal, None, false)
        };
        let attended = match (variant.key_range, &variant.biases) {
            (KeyRange::All, None) => attend(&grid, Some(is_key)),
            // The padding comes after every real row.
            (KeyRange::Causal, None) => attend(&grid, None),
            _ => {
                let scores = compute_added_scores(variant, length, qkv);
                let group_size = (MAX_MASK_CELL_COUNT / scores.numel() as i64).max(1);
                let padding = is_key.logical_not().to_kind(qkv.kind()) * MASKED_SCORE;
                let groups = grid
                    .split(group_size, 0)
                    .into_iter()
                    .zip(padding.split(group_size, 0));
                let groups = groups.map(|(grid, padding)| attend(&grid, Some(padding + &scores)));
                Tensor::cat(&Vec::from_iter(groups), 0)
            }
        };
        attended
            .transpose(1, 2)
            .reshape([count * length, -1])
            .index_select(0, &slots)
    }
}

/// `[heads or 1, length, length]` in the format of `qkv`: the biases, and the mask of the key range.
fn compute_added_scores(variant: &AttentionVariant, length: i64, qkv: &Tensor) -> Tensor {
    let offsets = compute_offsets(length, qkv.device());
    let is_masked = match variant.key_range {
        KeyRange::All => offsets.ge(length),
        KeyRange::Causal => offsets.gt(0),
        KeyRange::Local(radius) => offsets.abs().gt(radius as i64),
    };
    let mut scores = is_masked.unsqueeze(0).to_kind(Kind::Float) * MASKED_SCORE;
    if let Some(biases) = &variant.biases {
        // Unlike `index_select`, a lookup sums its gradient in a fixed order on a GPU.
        let biases = Tensor::embedding(&biases.tr(), &(offsets + (length - 1)), -1, false, false);
        // Not in place, since the sum has a matrix for each head.
        scores = scores.g_add(&biases.permute([2, 0, 1]));
    }
    scores.to_kind(qkv.kind()).contiguous()
}
