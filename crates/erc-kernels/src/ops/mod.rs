//! Differentiable operations on flat batches.
//!
//! On a CPU each is a fused Rust kernel with its own backward pass. Elsewhere it is libtorch's
//! operation. The tests hold both to the same PyTorch figures.

mod adam;
mod add_norm;
mod attention;
mod bags;
mod concepts;
mod dropout;
mod gate;
mod int8_linear;
mod linear;
mod pre_norm;
mod prototypes;

pub use adam::{PlannedUpdate, plan_adam_update};
pub use add_norm::{Norm, add_norm};
pub use attention::Attention;
pub use bags::{Bags, plan_segment_maxima};
pub use concepts::{ConceptGraph, Neighbour};
pub use dropout::dropout;
pub use gate::Gate;
pub use int8_linear::Int8Linear;
pub use linear::{RecurrentLinear, linear};
pub use pre_norm::PreNorm;
pub use prototypes::Prototypes;

pub use crate::attention_variant::KeyRange;
pub use crate::cpu::gru::compute_gru_gates;
pub use crate::cpu::lstm::compute_bilstm;
pub use crate::cpu::window_max::compute_window_maxima;
