//! Every transfer between the host and the device during a pass, counted per thread.

use std::cell::RefCell;

use tch::{Device, Kind, Tensor};

use crate::bridge::gpu as bridge;

/// How many transfers a thread has made. On a CPU they are copies, and count all the same.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TransferCount {
    /// From the host to the device, without waiting.
    pub uploads: usize,
    /// From the device to the host, each of which waits for the device.
    pub downloads: usize,
}

thread_local! {
    static COUNT: RefCell<TransferCount> = RefCell::default();
}

/// The transfers of this thread since the last call.
pub fn take_transfer_count() -> TransferCount {
    COUNT.take()
}

/// A new byte tensor on `device` that holds `bytes`.
pub(crate) fn upload(bytes: &[u8], device: Device) -> Tensor {
    let buffer = Tensor::empty([bytes.len() as i64], (Kind::Uint8, device));
    upload_into(&buffer, bytes);
    buffer
}

/// Queues a copy of `bytes` into `buffer`, a byte tensor of their length.
pub(crate) fn upload_into(buffer: &Tensor, bytes: &[u8]) {
    COUNT.with_borrow_mut(|count| count.uploads += 1);
    bridge::copy_from_host(buffer, bytes);
}

/// The values of an `f32` tensor, row after row.
pub fn download(tensor: &Tensor) -> Vec<f32> {
    COUNT.with_borrow_mut(|count| count.downloads += 1);
    let mut values = vec![0.0; tensor.numel()];
    bridge::copy_to_host(tensor, &mut values);
    values
}
