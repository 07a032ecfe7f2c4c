//! The choice of a tile kernel. All kernels give the same bits.

use super::layout::{
    ActivationBlock, STEP_LENGTH, TILE_COLUMNS, TILE_ROWS, Tile, WeightBlock, ZERO_POINT,
};

/// A tile kernel whose instructions this CPU has.
#[derive(Clone, Copy)]
pub(crate) struct TileKernel(unsafe fn(&[ActivationBlock], &[WeightBlock]) -> Tile);

impl TileKernel {
    const PORTABLE: Self = Self(multiply_tile_portable);

    /// The kernels that use this CPU's int8 instructions, the fastest first.
    #[cfg(target_arch = "x86_64")]
    fn list_native() -> impl Iterator<Item = Self> {
        use super::x86;
        let has_avx2 = is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
        let has_avx_vnni = has_avx2 && is_x86_feature_detected!("avxvnni");
        let has_avx512_vnni =
            is_x86_feature_detected!("avx512bw") && is_x86_feature_detected!("avx512vnni");
        let kernels = [
            has_avx512_vnni.then_some(Self(x86::multiply_tile_avx512_vnni)),
            has_avx_vnni.then_some(Self(x86::multiply_tile_avx_vnni)),
            has_avx2.then_some(Self(x86::multiply_tile_avx2)),
        ];
        kernels.into_iter().flatten()
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn list_native() -> impl Iterator<Item = Self> {
        std::iter::empty()
    }

    /// Whether this CPU has a kernel that is faster than `f32` products.
    pub(crate) fn has_native() -> bool {
        Self::list_native().next().is_some()
    }

    pub(crate) fn select_fastest() -> Self {
        Self::list_native().next().unwrap_or(Self::PORTABLE)
    }

    /// Sums each block's integer products times the row's scale, in the order of the blocks.
    pub(crate) fn multiply(self, activations: &[ActivationBlock], weights: &[WeightBlock]) -> Tile {
        // SAFETY: a kernel is constructed only after its CPU features were detected.
        unsafe { self.0(activations, weights) }
    }
}

fn multiply_tile_portable(activations: &[ActivationBlock], weights: &[WeightBlock]) -> Tile {
    let mut totals = [[0.0; TILE_COLUMNS]; TILE_ROWS];
    for (activations, weights) in activations.iter().zip(weights) {
        for (row, totals) in totals.iter_mut().enumerate() {
            let mut sums = [0; TILE_COLUMNS];
            let inputs = activations.values[row].as_chunks::<STEP_LENGTH>().0;
            for (inputs, columns) in inputs.iter().zip(&weights.steps) {
                let inputs = inputs.map(|input| i32::from(input) - i32::from(ZERO_POINT));
                for (sum, weights) in sums.iter_mut().zip(columns) {
                    for (input, &weight) in inputs.iter().zip(weights) {
                        *sum += input * i32::from(weight);
                    }
                }
            }
            for (total, sum) in totals.iter_mut().zip(sums) {
                *total = (sum as f32).mul_add(activations.scales[row], *total);
            }
        }
    }
    totals
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};
    use rand_chacha::ChaCha8Rng;

    use super::super::layout::BLOCK_LENGTH;
    use super::super::quantise::{quantise_activations, quantise_weights};
    use super::*;

    const BLOCK_COUNT: usize = 3;
    const INPUT_COUNT: usize = BLOCK_COUNT * BLOCK_LENGTH;

    /// Rows that are equal or opposite reach the Cauchy–Schwarz bound, and sparse ones the limit of a pair.
    fn create_rows(row_count: usize, pattern: usize, rng: &mut ChaCha8Rng) -> Vec<f32> {
        let create_value = |index: usize| {
            let (row, input) = (index / INPUT_COUNT, index % INPUT_COUNT);
            let sign = [1.0, -1.0][row % 2];
            match pattern {
                0 => rng.random_range(-1f32..1.0),
                1 => rng.random_range(-1f32..1.0).powi(31),
                _ => sign * f32::from(input % BLOCK_LENGTH < pattern - 1),
            }
        };
        (0..row_count * INPUT_COUNT).map(create_value).collect()
    }

    #[test]
    fn every_supported_kernel_matches_64_bit_sums_at_the_limits_of_the_ranges() {
        let rng = &mut ChaCha8Rng::seed_from_u64(0);
        for pattern in 0..=BLOCK_LENGTH + 1 {
            let mut activations = [ActivationBlock::ZERO; BLOCK_COUNT];
            let mut weights = [WeightBlock::ZERO; BLOCK_COUNT];
            let rows = create_rows(TILE_ROWS, pattern, rng);
            quantise_activations(&rows, INPUT_COUNT, &mut activations);
            let columns = create_rows(TILE_COLUMNS, pattern, rng);
            quantise_weights(
                &columns,
                INPUT_COUNT,
                &mut weights,
                &mut [0.0; TILE_COLUMNS],
            );

            let compute_expected = |row: usize, column: usize| {
                let blocks = activations.iter().zip(&weights);
                blocks.fold(0.0, |total, (activations, weights)| {
                    let weights = weights.steps.iter().flat_map(|step| step[column]);
                    let pairs = activations.values[row].into_iter().zip(weights);
                    let sum: i64 = pairs
                        .map(|(x, w)| (i64::from(x) - 128) * i64::from(w))
                        .sum();
                    (sum as f32).mul_add(activations.scales[row], total)
                })
            };
            let expected: Tile = std::array::from_fn(|row| {
                std::array::from_fn(|column| compute_expected(row, column))
            });
            for (index, kernel) in TileKernel::list_native()
                .chain([TileKernel::PORTABLE])
                .enumerate()
            {
                let actual = kernel.multiply(&activations, &weights);
                assert_eq!(actual, expected, "kernel {index}, pattern {pattern}");
            }
        }
    }
}
