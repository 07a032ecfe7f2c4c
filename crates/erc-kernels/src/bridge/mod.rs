//! The libtorch calls that tch does not bind.

pub(crate) mod autograd;
pub(crate) mod gpu;
mod status;
