//! `x Wᵀ + b` with int8 products, for a frozen layer on a CPU.

use multiversion::multiversion;
use tch::Tensor;

use crate::bridge::autograd::run_in_parallel;
use crate::cpu::int8::kernel::TileKernel;
use crate::cpu::int8::layout::{
    ActivationBlock, BLOCK_LENGTH, TILE_COLUMNS, TILE_ROWS, Tile, WeightBlock,
};
use crate::cpu::int8::quantise::{quantise_activations, quantise_weights};
use crate::cpu::memory::{Buffer, DisjointSlices, get_shape, prefetch, view_values};
use crate::cpu::simd::gelu;

/// The row tiles of one task, whose activations stay in the L2 cache.
const TASK_ROW_TILE_COUNT: usize = 16;
/// The column tiles of one task. It is small, so that the threads share even a single row.
const TASK_COLUMN_TILE_COUNT: usize = 4;

/// A dense layer whose weights are quantised and packed. It has no gradient.
pub struct Int8Linear {
    tiles: Vec<ColumnTile>,
    input_count: usize,
    output_count: usize,
    kernel: TileKernel,
}

/// The parameters of [`TILE_COLUMNS`] outputs.
#[derive(Clone, Default)]
struct ColumnTile {
    blocks: Vec<WeightBlock>,
    scales: [f32; TILE_COLUMNS],
    biases: [f32; TILE_COLUMNS],
}

impl Int8Linear {
    /// `weight` is `[outputs, inputs]` and `bias` is `[outputs]`, both `f32` on the CPU.
    pub fn new(weight: &Tensor, bias: &Tensor) -> Self {
        let (output_count, input_count) = get_shape(weight);
        assert_eq!(bias.numel(), output_count);
        let parameters = [weight, bias].map(Tensor::contiguous);
        // SAFETY: nothing writes to the parameters.
        let [weights, biases] = parameters.each_ref().map(|x| unsafe { view_values(x) });
        let mut tiles = vec![ColumnTile::default(); output_count.div_ceil(TILE_COLUMNS)];
        let sources = (weights.chunks(TILE_COLUMNS * input_count)).zip(biases.chunks(TILE_COLUMNS));
        run_in_parallel(
            tiles.iter_mut().zip(sources),
            |(tile, (weights, biases))| {
                tile.blocks = vec![WeightBlock::ZERO; input_count.div_ceil(BLOCK_LENGTH)];
                quantise_weights(weights, input_count, &mut tile.blocks, &mut tile.scales);
                tile.biases[..biases.len()].copy_from_slice(biases);
            },
        );
        Self {
            tiles,
            input_count,
            output_count,
            kernel: TileKernel::select_fastest(),
        }
    }

    /// `[rows, inputs]` → `[rows, outputs]`, in `f32`. A row's bits depend on that row alone.
    pub fn forward(&self, x: &Tensor) -> Tensor {
        self.compute_outputs::<false>(x)
    }

    /// GELU of [`Int8Linear::forward`].
    pub fn forward_with_gelu(&self, x: &Tensor) -> Tensor {
        self.compute_outputs::<true>(x)
    }

    fn quantise_inputs(&self, x: &Tensor) -> Vec<Vec<ActivationBlock>> {
        let ((row_count, input_count), x) = (get_shape(x), x.contiguous());
        assert_eq!(input_count, self.input_count);
        let mut row_tiles = vec![Vec::new(); row_count.div_ceil(TILE_ROWS)];
        // SAFETY: nothing writes to the input.
        let sources = unsafe { view_values(&x) }.chunks(TILE_ROWS * input_count);
        run_in_parallel(row_tiles.iter_mut().zip(sources), |(blocks, rows)| {
            *blocks = vec![ActivationBlock::ZERO; input_count.div_ceil(BLOCK_LENGTH)];
            quantise_activations(rows, input_count, blocks);
        });
        row_tiles
    }

    fn compute_outputs<const HAS_GELU: bool>(&self, x: &Tensor) -> Tensor {
        let (row_count, row_tiles) = (get_shape(x).0, self.quantise_inputs(x));
        // SAFETY: the tiles cover the output, and each one writes all its values.
        let mut output = unsafe { Buffer::allocate_uninitialised(row_count, self.output_count) };
        let slices = DisjointSlices::new(&mut output);
        let compute_tile = |row_tile: usize, column_tile: usize| {
            let first_column = column_tile * TILE_COLUMNS;
            let column_count = TILE_COLUMNS.min(self.output_count - first_column);
            let targets = std::array::from_fn(|index| {
                let row = row_tile * TILE_ROWS + index;
                let start = row * self.output_count + first_column;
                // SAFETY: each tile belongs to one task, and no two tiles overlap.
                let target = (row < row_count)
                    .then(|| unsafe { slices.get_slice(start..start + column_count) });
                target
                    .inspect(|target| prefetch(target))
                    .unwrap_or_default()
            });
            let parameters = &self.tiles[column_tile];
            let tile = (self.kernel).multiply(&row_tiles[row_tile], &parameters.blocks);
            write_outputs::<HAS_GELU>(&tile, parameters, targets);
        };
        let split_range = |count: usize, step: usize| {
            (0..count)
                .step_by(step)
                .map(move |first| first..count.min(first + step))
        };
        let tasks = split_range(row_tiles.len(), TASK_ROW_TILE_COUNT).flat_map(|rows| {
            split_range(self.tiles.len(), TASK_COLUMN_TILE_COUNT)
                .map(move |columns| (rows.clone(), columns))
        });
        run_in_parallel(tasks, |(rows, columns)| {
            for column_tile in columns {
                rows.clone()
                    .for_each(|row_tile| compute_tile(row_tile, column_tile));
            }
        });
        output.into_tensor()
    }
}

/// Applies the weights' scales, the biases and GELU. A target is shorter than a row at the matrix's edges.
#[multiversion(targets = "simd")]
fn write_outputs<const HAS_GELU: bool>(
    tile: &Tile,
    parameters: &ColumnTile,
    targets: [&mut [f32]; TILE_ROWS],
) {
    for (sums, target) in tile.iter().zip(targets) {
        let mut values = parameters.biases;
        for (column, value) in values.iter_mut().enumerate() {
            let output = sums[column].mul_add(parameters.scales[column], *value);
            *value = if HAS_GELU { gelu(output) } else { output };
        }
        match target.first_chunk_mut() {
            Some(target) => *target = values,
            None => copy_prefix(values, target),
        }
    }
}

/// Not inlined, or the compiler turns the copy of a whole row into a call of `memcpy` too.
#[cold]
#[inline(never)]
fn copy_prefix(values: [f32; TILE_COLUMNS], target: &mut [f32]) {
    target.copy_from_slice(&values[..target.len()]);
}

#[cfg(test)]
mod tests {
    use tch::Kind;

    use super::*;
    use crate::compute_relative_error;

    /// Values in ±1 that need no random generator.
    fn create_matrix(rows: i64, columns: i64) -> Tensor {
        let indices = Tensor::arange(rows * columns, tch::kind::DOUBLE_CPU);
        indices
            .square()
            .sin()
            .to_kind(Kind::Float)
            .view([rows, columns])
    }

    #[test]
    fn outputs_are_close_to_libtorch_and_independent_of_the_other_rows() {
        for [rows, inputs, outputs] in [[1, 1, 1], [7, 130, 33], [101, 384, 160], [0, 8, 8]] {
            let (x, weight) = (
                create_matrix(rows, inputs) + 0.1,
                create_matrix(outputs, inputs) / 8,
            );
            let bias = create_matrix(1, outputs).view([-1]) + 0.5;
            let layer = Int8Linear::new(&weight, &bias);
            let (actual, expected) = (layer.forward(&x), x.linear(&weight, Some(&bias)));
            assert_eq!(actual.size(), [rows, outputs]);
            assert!(rows == 0 || compute_relative_error(&actual, &expected) < 0.025);
            assert!((layer.forward_with_gelu(&x)).allclose(&actual.gelu("none"), 0.0, 2e-4, false));
            for row in 0..rows {
                assert_eq!(
                    layer.forward(&x.narrow(0, row, 1)),
                    actual.narrow(0, row, 1)
                );
            }
        }
    }

    #[test]
    fn an_outlier_does_not_coarsen_the_other_blocks() {
        let (x, weight) = (create_matrix(4, 768), create_matrix(32, 768));
        let _ = x.narrow(1, 0, 1).fill_(1e4);
        let _ = weight.narrow(1, 0, BLOCK_LENGTH as i64).fill_(0.0);
        let actual = Int8Linear::new(&weight, &Tensor::from_slice(&[0f32; 32])).forward(&x);
        assert!(compute_relative_error(&actual, &x.matmul(&weight.tr())) < 0.025);
    }

    #[test]
    fn zeros_give_the_bias_and_nan_propagates() {
        let x = Tensor::from_slice2(&[[0.0, 0.0], [f32::NAN, 1.0]]);
        let weight = Tensor::from_slice2(&[[0.0, 0.0], [1.0, 1.0], [1.0, f32::NAN]]);
        let actual = Int8Linear::new(&weight, &Tensor::from_slice(&[1f32, 2.0, 3.0])).forward(&x);
        let expected = Tensor::from_slice2(&[[1.0, 2.0, f32::NAN], [f32::NAN; 3]]);
        assert!(actual.allclose(&expected, 0.0, 0.0, true));
    }
}
