//! Safe wrappers of `gpu.cpp`.

use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use anyhow::{Result, anyhow};
use tch::{Device, Kind, Tensor};
use torch_sys::C_tensor;

use super::status::{Status, check_status, expect_success};
use crate::attention_variant::KeyRange;

type TensorList = *const *const C_tensor;

unsafe extern "C" {
    safe fn erc_allow_tf32(is_allowed: bool) -> Status;
    fn erc_copy_from_host(target: *const C_tensor, bytes: *const u8, count: usize) -> Status;
    fn erc_copy_to_host(source: *const C_tensor, values: *mut f32) -> Status;
    fn erc_attend_packed(
        output: *mut C_tensor,
        inputs: TensorList,
        max_length: i64,
        dropout: f64,
        scale: f64,
        is_flash: bool,
        is_causal: bool,
        radius: i64,
    ) -> Status;
    fn erc_copy_each(targets: TensorList, sources: TensorList, count: usize) -> Status;
    fn erc_compute_norms(output: *mut C_tensor, tensors: TensorList, count: usize) -> Status;
    fn erc_apply_adamw(
        lists: TensorList,
        count: usize,
        step: *const C_tensor,
        rate: *const C_tensor,
        divisor: *const C_tensor,
        beta1: f64,
        beta2: f64,
        decay: f64,
        epsilon: f64,
    ) -> Status;
    fn erc_begin_capture(
        output: *mut *mut c_void,
        pool: *mut PoolId,
        device_index: c_int,
    ) -> Status;
    fn erc_end_capture(graph: *mut c_void) -> Status;
    fn erc_replay_graph(graph: *mut c_void) -> Status;
    fn erc_free_graph(graph: *mut c_void);
}

fn collect_pointers<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Vec<*const C_tensor> {
    tensors.into_iter().map(Tensor::as_ptr).collect()
}

/// Whether cuBLAS and cuDNN may round the operands of `f32` products to TF32.
pub(crate) fn allow_tf32(is_allowed: bool) {
    expect_success(erc_allow_tf32(is_allowed));
}

/// Queues a copy through pinned memory into `target`, a byte tensor of the same length.
pub(crate) fn copy_from_host(target: &Tensor, bytes: &[u8]) {
    // SAFETY: the bridge reads `bytes.len()` bytes before it returns, and libtorch checks the shape.
    expect_success(unsafe { erc_copy_from_host(target.as_ptr(), bytes.as_ptr(), bytes.len()) });
}

pub(crate) fn copy_to_host(source: &Tensor, values: &mut [f32]) {
    assert_eq!(source.numel(), values.len());
    // SAFETY: `values` has room for every element, and the copy blocks.
    expect_success(unsafe { erc_copy_to_host(source.as_ptr(), values.as_mut_ptr()) });
}

/// Attention on packed sequences.
pub(crate) struct PackedAttention<'a> {
    /// Queries, keys and values, each `[rows, heads, head width]`.
    pub(crate) qkv: [&'a Tensor; 3],
    /// Of the queries and of the keys, each `[sequences + 1]` in `i32`.
    pub(crate) offsets: [&'a Tensor; 2],
    pub(crate) max_length: usize,
    pub(crate) dropout: f64,
    pub(crate) scale: f64,
    /// Flash attention, for `bf16`. The other kernel takes `f32`, and serves inference only.
    pub(crate) is_flash: bool,
    /// Only flash attention takes a local one.
    pub(crate) key_range: KeyRange,
}

impl PackedAttention<'_> {
    /// `[rows, heads, head width]`
    pub(crate) fn compute(self) -> Tensor {
        let inputs = collect_pointers(self.qkv.into_iter().chain(self.offsets));
        let radius = match self.key_range {
            KeyRange::Local(radius) => radius as i64,
            _ => -1,
        };
        let mut output = Tensor::new();
        // SAFETY: `inputs` has the five tensors that the bridge reads, and they outlive the call.
        expect_success(unsafe {
            erc_attend_packed(
                output.as_mut_ptr(),
                inputs.as_ptr(),
                self.max_length as i64,
                self.dropout,
                self.scale,
                self.is_flash,
                self.key_range == KeyRange::Causal,
                radius,
            )
        });
        output
    }
}

/// Copies the second tensor of each pair into the first, in a few kernels.
pub(crate) fn copy_each<'a>(pairs: impl IntoIterator<Item = (&'a Tensor, &'a Tensor)>) {
    let (targets, sources): (Vec<_>, Vec<_>) = pairs.into_iter().unzip();
    let [targets, sources] = [targets, sources].map(collect_pointers);
    if !targets.is_empty() {
        // SAFETY: both lists have that many tensors, which outlive the call.
        expect_success(unsafe { erc_copy_each(targets.as_ptr(), sources.as_ptr(), targets.len()) });
    }
}

/// `[tensors]`: the L2 norm of each.
pub(crate) fn compute_norms<'a>(tensors: impl IntoIterator<Item = &'a Tensor>) -> Tensor {
    let (tensors, mut output) = (collect_pointers(tensors), Tensor::new());
    // SAFETY: the list has that many tensors, which outlive the call.
    expect_success(unsafe {
        erc_compute_norms(output.as_mut_ptr(), tensors.as_ptr(), tensors.len())
    });
    output
}

/// libtorch's fused AdamW. Its tensors are `f32` scalars on the device.
pub(crate) struct FusedAdamW<'a> {
    /// Counted from 1.
    pub(crate) step: &'a Tensor,
    pub(crate) rate: &'a Tensor,
    /// What the gradients are divided by.
    pub(crate) divisor: Option<&'a Tensor>,
    pub(crate) betas: (f64, f64),
    pub(crate) decay: f64,
    pub(crate) epsilon: f64,
}

impl FusedAdamW<'_> {
    /// Each member is a weight, its gradient, and the running mean and mean square of that.
    pub(crate) fn apply(self, members: &[[&Tensor; 4]]) {
        let lists = (0..4).flat_map(|list| members.iter().map(move |member| member[list]));
        let lists = collect_pointers(lists);
        // SAFETY: `lists` has four lists of that many tensors, and all tensors outlive the call.
        expect_success(unsafe {
            erc_apply_adamw(
                lists.as_ptr(),
                members.len(),
                self.step.as_ptr(),
                self.rate.as_ptr(),
                self.divisor.map_or(ptr::null(), Tensor::as_ptr),
                self.betas.0,
                self.betas.1,
                self.decay,
                self.epsilon,
            )
        });
    }
}

/// A memory pool that graphs share. The default one is created by its first capture.
#[derive(Default)]
#[repr(C)]
pub(crate) struct PoolId([u64; 2]);

/// A CUDA graph.
pub(crate) struct Graph(*mut c_void);

impl Graph {
    /// Records the kernels that `work` launches, without running them. After a failure the process
    /// can go on without graphs.
    pub(crate) fn capture<T>(
        pool: &mut PoolId,
        gpu_index: usize,
        work: impl FnOnce() -> T,
    ) -> Result<(Self, T)> {
        let captured = Self::try_capture(pool, gpu_index, work);
        if captured.is_err() {
            // Only a capture that succeeds takes libtorch's generator out of its capture mode.
            let options = (Kind::Float, Device::Cuda(gpu_index));
            let _ = Self::try_capture(&mut PoolId::default(), gpu_index, || {
                Tensor::ones([1], options)
            })?;
        }
        captured
    }

    fn try_capture<T>(
        pool: &mut PoolId,
        gpu_index: usize,
        work: impl FnOnce() -> T,
    ) -> Result<(Self, T)> {
        // The capture's stream resets the generator's offset, which earlier replays may still read.
        tch::Cuda::synchronize(gpu_index as i64);
        let mut handle = ptr::null_mut();
        // SAFETY: both pointers are valid for the call.
        check_status(unsafe { erc_begin_capture(&mut handle, pool, gpu_index as c_int) })?;
        let output = catch_unwind(AssertUnwindSafe(work));
        // SAFETY: `handle` is the graph that was just made. If it fails it is leaked, since
        // libtorch's allocator still refers to it.
        check_status(unsafe { erc_end_capture(handle) })?;
        tch::Cuda::synchronize(gpu_index as i64);
        let graph = Self(handle);
        Ok((
            graph,
            output.map_err(|_| anyhow!("libtorch refused an operation"))?,
        ))
    }

    /// Launches the recorded kernels on the memory that they were recorded with, so every tensor
    /// that they read or write from outside the pool must still be alive.
    pub(crate) fn replay(&self) {
        // SAFETY: the handle is valid until `drop`.
        expect_success(unsafe { erc_replay_graph(self.0) });
    }
}

impl Drop for Graph {
    fn drop(&mut self) {
        // SAFETY: the handle is not used again.
        unsafe { erc_free_graph(self.0) }
    }
}
