//! Tensor operations for each device: fused CPU kernels, GPU calls, and the bridge to libtorch.
//!
//! This is the only crate with `unsafe` code or C++, and it knows nothing of models. A pass is first
//! planned on the host, which fills a [`Staging`] buffer, and then computed in a [`Pass`].
//!
//! ```
//! use erc_kernels::{Compute, Mode, Pass, Precision, Staging, download, ops::Bags};
//!
//! let staging = &mut Staging::new(Compute::cpu(Precision::Fp32));
//! let means = Bags::from_lists([vec![0, 1], vec![1]]).plan_means(staging);
//! let rows = tch::Tensor::from_slice2(&[[1f32], [3.0]]);
//! assert_eq!(download(&means(&rows, &mut Pass::start(staging, Mode::Evaluate))), [2.0, 3.0]);
//! ```

#![allow(unsafe_code, reason = "this crate holds all of it")]

mod attention_variant;
mod bridge;
mod compute;
mod cpu;
mod driver;
mod graph;
pub mod ops;
mod parameter;
mod pass;
mod process;
mod segments;
mod staging;
mod transfer;
mod verification;

pub use bridge::autograd::attach_backward;
pub use compute::{Compute, Precision};
pub use cpu::memory::read_tensor;
pub use cpu::simd::compute_dot_product;
pub use driver::{Driver, Gpu, open_gpu};
pub use graph::GraphCache;
pub use parameter::{Moments, StepSettings, Weight};
pub use pass::{Mode, Pass, Planned, PlannedLayer};
pub use process::{MemoryKind, OomAllocator, classify_allocation_failure, exit_immediately};
pub use segments::{Direction, Segments, Steps};
pub use staging::{Level, Ragged, Signature, Staged, Staging};
pub use transfer::{TransferCount, download, take_transfer_count};
pub use verification::compute_relative_error;
