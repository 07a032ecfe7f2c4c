//! The int8 tile kernel for AVX2, AVX-VNNI and AVX-512 VNNI.

use std::arch::x86_64::*;

use super::layout::{
    ActivationBlock, STEP_COUNT, STEP_LENGTH, TILE_COLUMNS, TILE_ROWS, Tile, WeightBlock,
    ZERO_POINT,
};

/// Defines a kernel that keeps two vectors of sums for each row in registers.
///
/// `start` takes the lane sums and the negated zero point, `accumulate` adds one step's products, and
/// `widen` makes the sums 32-bit integers.
macro_rules! define_kernel {
    (
        $name:ident, $features:literal, $integers:ty, $floats:ty,
        [$splat_i16:ident, $splat_i32:ident, $splat_f32:ident, $convert:ident, $fmadd:ident],
        start: $start:expr, accumulate: $accumulate:expr, widen: $widen:expr $(,)?
    ) => {
        #[target_feature(enable = $features)]
        pub(super) fn $name(activations: &[ActivationBlock], weights: &[WeightBlock]) -> Tile {
            const VECTOR_COUNT: usize = TILE_COLUMNS * size_of::<f32>() / size_of::<$floats>();
            let mut totals = [[$splat_f32(0.0); VECTOR_COUNT]; TILE_ROWS];
            let offset = $splat_i16(-i16::from(ZERO_POINT));
            for (activations, weights) in activations.iter().zip(weights) {
                // SAFETY: a block is aligned to 64 bytes, and consists of that many integer vectors.
                let [lane_sums, steps @ ..] = unsafe {
                    &*std::ptr::from_ref(weights)
                        .cast::<[[$integers; VECTOR_COUNT]; 1 + STEP_COUNT]>()
                };
                for first in (0..VECTOR_COUNT).step_by(2) {
                    let initial = [
                        $start(lane_sums[first], offset),
                        $start(lane_sums[first + 1], offset),
                    ];
                    let mut sums = [initial; TILE_ROWS];
                    for (step, columns) in steps.iter().enumerate() {
                        for row in 0..TILE_ROWS {
                            let inputs = activations.values[row].as_chunks::<STEP_LENGTH>().0[step];
                            let inputs = $splat_i32(i32::from_le_bytes(inputs));
                            for index in 0..2 {
                                let sum = &mut sums[row][index];
                                *sum = $accumulate(*sum, inputs, columns[first + index]);
                            }
                        }
                    }
                    for row in 0..TILE_ROWS {
                        let scale = $splat_f32(activations.scales[row]);
                        for index in 0..2 {
                            let total = &mut totals[row][first + index];
                            *total = $fmadd($convert($widen(sums[row][index])), scale, *total);
                        }
                    }
                }
            }
            // SAFETY: both types are plain arrays of `f32`.
            unsafe { std::mem::transmute::<[[$floats; VECTOR_COUNT]; TILE_ROWS], Tile>(totals) }
        }
    };
}

// The 16-bit sums may wrap around in between, but their final values are in range.
define_kernel!(
    multiply_tile_avx2, "avx2,fma", __m256i, __m256,
    [_mm256_set1_epi16, _mm256_set1_epi32, _mm256_set1_ps, _mm256_cvtepi32_ps, _mm256_fmadd_ps],
    start: _mm256_mullo_epi16,
    accumulate: |sums, inputs, weights| _mm256_add_epi16(sums, _mm256_maddubs_epi16(inputs, weights)),
    widen: |sums| _mm256_madd_epi16(sums, _mm256_set1_epi16(1)),
);

define_kernel!(
    multiply_tile_avx_vnni, "avx2,fma,avxvnni", __m256i, __m256,
    [_mm256_set1_epi16, _mm256_set1_epi32, _mm256_set1_ps, _mm256_cvtepi32_ps, _mm256_fmadd_ps],
    start: _mm256_madd_epi16,
    accumulate: _mm256_dpbusd_avx_epi32,
    widen: std::convert::identity,
);

define_kernel!(
    multiply_tile_avx512_vnni, "avx512bw,avx512vnni", __m512i, __m512,
    [_mm512_set1_epi16, _mm512_set1_epi32, _mm512_set1_ps, _mm512_cvtepi32_ps, _mm512_fmadd_ps],
    start: _mm512_madd_epi16,
    accumulate: _mm512_dpbusd_epi32,
    widen: std::convert::identity,
);
