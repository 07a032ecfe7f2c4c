//! Fused CPU kernels, each with its own backward pass.

pub(crate) mod adam;
pub(crate) mod attention;
pub(crate) mod gru;
pub(crate) mod int8;
pub(crate) mod lstm;
pub(crate) mod mask;
pub(crate) mod matrix;
pub(crate) mod memory;
pub(crate) mod simd;
pub(crate) mod window_max;
