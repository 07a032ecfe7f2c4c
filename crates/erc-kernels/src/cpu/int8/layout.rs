//! The packed operands of an int8 product, and the ranges that keep its sums exact.
//!
//! AVX2 has no int8 dot product. `vpmaddubsw` adds pairs of products into 16-bit lanes, and widening
//! those takes a second multiplication. The kernel widens only once per block of inputs, and not once
//! per step. By the Cauchy–Schwarz inequality, a lane's sum fits 16 bits if the L2 norms of
//! both factors are at most 181 over the lane's inputs, and quantisation ensures that they are.

/// The inputs that share an activation scale, and whose products are summed as integers.
pub(crate) const BLOCK_LENGTH: usize = 128;
/// The inputs that one 32-bit lane multiplies per instruction. Its low 16 bits take the first two.
pub(crate) const STEP_LENGTH: usize = 4;
pub(crate) const STEP_COUNT: usize = BLOCK_LENGTH / STEP_LENGTH;
/// The rows and the output columns that one kernel call computes.
pub(crate) const TILE_ROWS: usize = 6;
pub(crate) const TILE_COLUMNS: usize = 32;
/// Added to each activation, since the instructions take one unsigned factor.
pub(crate) const ZERO_POINT: u8 = 128;
/// The limit of a value, and of the sum of two weights that `vpmaddubsw` adds with saturation.
pub(crate) const MAX_MAGNITUDE: f32 = 127.0;
/// The limit of a lane's L2 norm before rounding, which adds at most `0.5 × √64` to it.
pub(crate) const MAX_LANE_NORM: f32 = 176.9;

/// One block of inputs of a tile's rows.
#[derive(Clone, Copy)]
pub(crate) struct ActivationBlock {
    pub(crate) values: [[u8; BLOCK_LENGTH]; TILE_ROWS],
    pub(crate) scales: [f32; TILE_ROWS],
}

impl ActivationBlock {
    pub(crate) const ZERO: Self = Self {
        values: [[ZERO_POINT; BLOCK_LENGTH]; TILE_ROWS],
        scales: [0.0; TILE_ROWS],
    };
}

/// One block of inputs of a tile's columns.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(crate) struct WeightBlock {
    /// The sum of each 16-bit lane's weights, with which the kernel cancels [`ZERO_POINT`].
    pub(crate) lane_sums: [[i16; 2]; TILE_COLUMNS],
    pub(crate) steps: [[[i8; STEP_LENGTH]; TILE_COLUMNS]; STEP_COUNT],
}

impl WeightBlock {
    pub(crate) const ZERO: Self = Self {
        lane_sums: [[0; 2]; TILE_COLUMNS],
        steps: [[[0; STEP_LENGTH]; TILE_COLUMNS]; STEP_COUNT],
    };
}

/// A tile's products, before the weights' scales are applied.
pub(crate) type Tile = [[f32; TILE_COLUMNS]; TILE_ROWS];
