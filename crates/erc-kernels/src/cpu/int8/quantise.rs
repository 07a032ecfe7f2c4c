//! Rounds `f32` rows to the packed operands of an int8 product.

use multiversion::multiversion;

use super::layout::{
    ActivationBlock, BLOCK_LENGTH, MAX_LANE_NORM, MAX_MAGNITUDE, STEP_LENGTH, WeightBlock,
    ZERO_POINT,
};
use crate::cpu::simd::{ROUNDER, find_maximum};

/// Below this scale, the squares of a block's values could underflow.
const MIN_SCALE: f32 = 1e-18;

type Block = [f32; BLOCK_LENGTH];

/// Calls `visit` with the index and values of each block of `row`. Zeros pad the last one.
#[inline(always)]
fn visit_blocks(row: &[f32], mut visit: impl FnMut(usize, &Block)) {
    let mut padded;
    for (index, values) in row.chunks(BLOCK_LENGTH).enumerate() {
        let block = match values.first_chunk() {
            Some(block) => block,
            None => {
                padded = [0.0; BLOCK_LENGTH];
                padded[..values.len()].copy_from_slice(values);
                &padded
            }
        };
        visit(index, block);
    }
}

/// The least scale that keeps `block` within the limits of values and of lane norms. It is not
/// finite if a value is not.
#[inline(always)]
fn compute_scale(block: &Block) -> f32 {
    const LANES: usize = 16;
    let (mut squares, mut maxima) = ([0.0; LANES], [0.0; LANES]);
    for values in block.as_chunks::<LANES>().0 {
        for lane in 0..LANES {
            let magnitude = values[lane].abs();
            squares[lane] += magnitude * magnitude;
            maxima[lane] = if magnitude > maxima[lane] {
                magnitude
            } else {
                maxima[lane]
            };
        }
    }
    // Opaque, or the compiler narrows the loop above to suit the reductions below.
    let [squares, maxima] = std::hint::black_box([squares, maxima]);
    let squares: [f32; STEP_LENGTH] =
        std::array::from_fn(|i| (squares[i] + squares[i + 4]) + (squares[i + 8] + squares[i + 12]));
    let (low, high) = (squares[0] + squares[1], squares[2] + squares[3]);
    let for_norms = low.max(high).sqrt() * MAX_LANE_NORM.recip();
    let scale = for_norms.max(find_maximum(&maxima) * MAX_MAGNITUDE.recip());
    if (low + high).is_finite() {
        scale.max(MIN_SCALE)
    } else {
        f32::NAN
    }
}

/// `block / scale`, rounded, plus [`ZERO_POINT`].
#[inline(always)]
fn round_block(block: &Block, scale: f32, output: &mut [u8; BLOCK_LENGTH]) {
    let (inverse, rounder) = (scale.recip(), ROUNDER + f32::from(ZERO_POINT));
    for (byte, value) in output.iter_mut().zip(block) {
        let integer = (value * inverse + rounder)
            .to_bits()
            .wrapping_sub(ROUNDER.to_bits());
        // It is in range, but a saturating conversion takes fewer instructions.
        *byte = integer.cast_signed().clamp(0, 255) as u8;
    }
}

/// Packs one tile's `[rows, input_count]` activations. Each block of each row has its own scale, so
/// an outlier coarsens only its own block, and no row depends on another.
#[multiversion(targets = "simd")]
pub(crate) fn quantise_activations(
    rows: &[f32],
    input_count: usize,
    blocks: &mut [ActivationBlock],
) {
    for (row, values) in rows.chunks(input_count).enumerate() {
        // Two loops, so that the long latencies of several blocks' scales overlap.
        visit_blocks(values, |index, block| {
            blocks[index].scales[row] = compute_scale(block)
        });
        visit_blocks(values, |index, block| {
            let target = &mut blocks[index];
            round_block(block, target.scales[row], &mut target.values[row]);
        });
    }
}

/// Packs one tile's `[columns, input_count]` weights, with one scale for each output column.
#[multiversion(targets = "simd")]
pub(crate) fn quantise_weights(
    columns: &[f32],
    input_count: usize,
    blocks: &mut [WeightBlock],
    scales: &mut [f32],
) {
    for (column, (values, scale)) in columns.chunks(input_count).zip(scales).enumerate() {
        visit_blocks(values, |_, block| {
            let pairs = block.as_chunks::<2>().0;
            let pair_sums: [f32; BLOCK_LENGTH / 2] =
                std::array::from_fn(|index| (pairs[index][0] + pairs[index][1]).abs());
            for required in [
                compute_scale(block),
                find_maximum(&pair_sums) / MAX_MAGNITUDE,
            ] {
                if required > *scale || required.is_nan() {
                    *scale = required;
                }
            }
        });
        visit_blocks(values, |index, block| {
            let (mut bytes, target) = ([0; BLOCK_LENGTH], &mut blocks[index]);
            round_block(block, *scale, &mut bytes);
            let mut sums = [0; STEP_LENGTH];
            for (step, bytes) in target.steps.iter_mut().zip(bytes.as_chunks().0) {
                step[column] = bytes.map(|byte| byte.wrapping_sub(ZERO_POINT).cast_signed());
                for (sum, weight) in sums.iter_mut().zip(step[column]) {
                    *sum += i16::from(weight);
                }
            }
            target.lane_sums[column] = [sums[0] + sums[1], sums[2] + sums[3]];
        });
    }
}
