//! Collects the host arrays of a pass in one buffer, so that they reach the device in one upload.
//!
//! A pass has two phases. Planning reads the batch on the host and stages every index that the pass
//! needs. The planned closure then runs tensor operations on views of the uploaded buffer. If it
//! depends on nothing but that buffer and the signature, it can be replayed as a CUDA graph.

use bytemuck::Pod;
use tch::{Kind, Tensor};

use crate::{Compute, Segments};

/// Vectorised kernels need their inputs at a multiple of this many bytes.
const ALIGNMENT: usize = 16;
/// Bucket sizes per doubling, which bounds the filler at a quarter of the real rows.
const BUCKETS_PER_OCTAVE: usize = 4;

/// Every size that a planned pass depends on. Passes with equal signatures launch the same kernels.
pub type Signature = Vec<usize>;

/// A range of the staging buffer. [`Pass::get_input`](crate::Pass::get_input) gives its tensor.
#[derive(Clone, Copy)]
pub struct Staged {
    byte_offset: usize,
    byte_count: usize,
    kind: Kind,
}

impl Staged {
    pub(crate) fn view_in(self, buffer: &Tensor) -> Tensor {
        buffer
            .narrow(0, self.byte_offset as i64, self.byte_count as i64)
            .view_dtype(self.kind)
    }
}

/// What the items of a list of sequences are, which decides the bucket sizes.
#[derive(Clone, Copy)]
pub enum Level {
    /// Those of an utterance or a window.
    Tokens,
    /// Those of a conversation.
    Turns,
}

/// Sequences of rows, followed by filler sequences if the pass is padded. No loss reads a filler.
#[derive(Clone)]
pub struct Ragged {
    /// The rows of each.
    pub segments: Segments,
    /// At least the length of the longest sequence.
    pub max_length: usize,
}

impl From<Segments> for Ragged {
    fn from(segments: Segments) -> Self {
        Self {
            max_length: segments.max_length(),
            segments,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Evaluation,
    Training,
    PaddedTraining,
}

/// The host phase of a pass.
pub struct Staging {
    /// Where and how the pass will compute.
    pub compute: Compute,
    purpose: Purpose,
    bytes: Vec<u8>,
    signature: Signature,
}

impl Staging {
    /// For a pass whose sizes are those of its batch.
    pub fn new(compute: Compute) -> Self {
        Self {
            compute,
            purpose: Purpose::Evaluation,
            bytes: Vec::new(),
            signature: Vec::new(),
        }
    }

    /// As [`Staging::new`], for a pass that keeps its activations for the backward pass.
    pub fn new_training(compute: Compute) -> Self {
        Self {
            purpose: Purpose::Training,
            ..Self::new(compute)
        }
    }

    /// For a training pass whose sizes are rounded up to buckets, so that its signature recurs.
    pub fn new_padded(compute: Compute) -> Self {
        Self {
            purpose: Purpose::PaddedTraining,
            ..Self::new(compute)
        }
    }

    /// Whether the fused CPU kernels are used.
    pub fn is_fused(&self) -> bool {
        self.compute.fused
    }

    /// Whether sizes are rounded up to buckets.
    pub fn is_padded(&self) -> bool {
        self.purpose == Purpose::PaddedTraining
    }

    /// Whether the pass keeps its activations.
    pub fn is_training(&self) -> bool {
        self.purpose != Purpose::Evaluation
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// Every size that the pass depends on so far.
    pub fn signature(&self) -> &Signature {
        &self.signature
    }

    /// Declares a size that the device phase reads and that no staged array's length implies.
    pub fn depend_on(&mut self, size: usize) -> usize {
        self.signature.push(size);
        size
    }

    /// `size`, rounded up to a bucket that is a multiple of `step` if the pass is padded.
    pub fn round_size(&self, size: usize, step: usize) -> usize {
        if !self.is_padded() {
            return size;
        }
        size.next_multiple_of(step.max(size.next_power_of_two() / (2 * BUCKETS_PER_OCTAVE)))
    }

    /// The number of rows that hold `turn_count` turns or utterances.
    pub fn round_turn_count(&self, turn_count: usize) -> usize {
        self.round_size(turn_count, self.get_steps(Level::Turns)[0])
    }

    /// The smallest bucket steps of the total length, the sequence count and the longest sequence.
    fn get_steps(&self, level: Level) -> [usize; 3] {
        match level {
            Level::Tokens if self.compute.uses_flash_attention() => [256, 128, 128],
            // Without flash attention, memory grows with the product of the last two.
            Level::Tokens => [256, 32, 32],
            Level::Turns => [128, 16, 8],
        }
    }

    /// Appends filler sequences until the total length and the sequence count are bucket sizes.
    pub fn pad_segments(&mut self, segments: &Segments, level: Level) -> Ragged {
        let [total_step, count_step, length_step] = self.get_steps(level);
        let max_length = self.round_size(segments.max_length(), length_step);
        let mut filler_count = self.round_size(segments.total(), total_step) - segments.total();
        let least_count = segments.len() + filler_count.div_ceil(max_length.max(1));
        let mut segments = segments.clone();
        // Spread evenly, since the longest sequence bounds the time of a reduction.
        for remaining in (1..=self.round_size(least_count, count_step) - segments.len()).rev() {
            let length = filler_count.div_ceil(remaining);
            segments.push(length);
            filler_count -= length;
        }
        self.signature.extend([segments.total(), segments.len()]);
        Ragged {
            segments,
            max_length,
        }
    }

    fn push_array<T: Pod>(&mut self, values: &[T], kind: Kind) -> Staged {
        let byte_offset = self.bytes.len();
        self.bytes.extend_from_slice(bytemuck::cast_slice(values));
        self.bytes
            .resize(self.bytes.len().next_multiple_of(ALIGNMENT), 0);
        self.signature.push(values.len());
        Staged {
            byte_offset,
            byte_count: size_of_val(values),
            kind,
        }
    }

    /// Stages `i64` indices.
    pub fn push_indices(&mut self, indices: impl IntoIterator<Item = usize>) -> Staged {
        let indices = Vec::from_iter(indices.into_iter().map(|index| index as i64));
        self.push_array(&indices, Kind::Int64)
    }

    /// Stages `indices`, followed by zeros up to `length`.
    pub fn push_padded_indices(
        &mut self,
        indices: impl IntoIterator<Item = usize>,
        length: usize,
    ) -> Staged {
        self.push_indices(indices.into_iter().chain(std::iter::repeat(0)).take(length))
    }

    /// Stages indices below `row_count`, with any row where there is none. Those are spread over
    /// all rows, so that the backward pass does not add all their zeros to one.
    pub fn push_sparse_indices(
        &mut self,
        indices: impl IntoIterator<Item = Option<usize>>,
        row_count: usize,
    ) -> Staged {
        let indices = indices.into_iter().zip((0..row_count).cycle());
        self.push_indices(indices.map(|(index, any_row)| index.unwrap_or(any_row)))
    }

    /// Stages `f32` values.
    pub fn push_floats(&mut self, values: impl IntoIterator<Item = f32>) -> Staged {
        self.push_array(&Vec::from_iter(values), Kind::Float)
    }

    /// Stages the start of each segment and the end of the last, as `i32`.
    pub fn push_offsets(&mut self, segments: &Segments) -> Staged {
        let starts = segments.iter().map(|span| span.start);
        let offsets = starts.chain([segments.total()]).map(|offset| offset as i32);
        self.push_array(&Vec::from_iter(offsets), Kind::Int)
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::*;
    use crate::Precision;

    #[test]
    fn padding_keeps_the_real_sequences_and_gives_few_sizes() {
        let compute = Compute::cpu(Precision::Fp32).without_fused_kernels();
        let mut signatures = std::collections::HashSet::new();
        for seed in 0..300 {
            let mut rng = ChaCha8Rng::seed_from_u64(seed);
            let lengths = (0..rng.random_range(30..90)).map(|_| rng.random_range(1..30));
            let real = Segments::from_iter(lengths);
            let staging = &mut Staging::new_padded(compute);
            let padded = staging.pad_segments(&real, Level::Tokens);
            assert!(padded.segments.iter().take(real.len()).eq(real.iter()));
            assert!(padded.segments.max_length() <= padded.max_length);
            assert_eq!(padded.segments.total(), real.total().next_multiple_of(256));
            signatures.insert(staging.signature().clone());
            let exact = Staging::new(compute).pad_segments(&real, Level::Tokens);
            assert_eq!(exact.segments, real);
        }
        assert!(signatures.len() <= 16, "{}", signatures.len());
    }
}
