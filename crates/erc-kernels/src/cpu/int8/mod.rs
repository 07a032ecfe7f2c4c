//! Matrix products of int8 weights and activations, for layers that are not trained.

pub(crate) mod kernel;
pub(crate) mod layout;
pub(crate) mod quantise;
#[cfg(target_arch = "x86_64")]
mod x86;
