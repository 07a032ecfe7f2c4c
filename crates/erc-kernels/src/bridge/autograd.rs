//! Safe wrappers of `autograd.cpp`: custom gradients, and loops on libtorch's threads.

use std::ffi::c_void;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;

use tch::Tensor;
use torch_sys::C_tensor;

use super::status::{Status, expect_success};

type RawBackward = unsafe extern "C" fn(*mut c_void, *mut C_tensor, *const *mut C_tensor) -> bool;
type RawCallback = unsafe extern "C" fn(*mut c_void);

unsafe extern "C" {
    safe fn erc_records_gradients() -> bool;
    fn erc_assign(slot: *mut C_tensor, value: *const C_tensor);
    fn erc_set_backward(
        output: *const C_tensor,
        inputs: *const *const C_tensor,
        count: usize,
        state: *mut c_void,
        backward: RawBackward,
        drop: RawCallback,
    ) -> Status;
    fn erc_run_on_every_thread(state: *mut c_void, work: RawCallback) -> Status;
}

/// Declares that `output` was computed from `inputs`. `backward` maps the contiguous gradient of
/// the output to one gradient per input; it may give an empty `Tensor::new()` for a frozen input.
pub fn attach_backward<const N: usize, F>(
    output: &Tensor,
    inputs: [&Tensor; N],
    backward: F,
) -> Tensor
where
    F: FnOnce(&Tensor) -> [Tensor; N] + Send + 'static,
{
    unsafe extern "C" fn call<const N: usize, F: FnOnce(&Tensor) -> [Tensor; N]>(
        state: *mut c_void,
        upstream: *mut C_tensor,
        slots: *const *mut C_tensor,
    ) -> bool {
        // SAFETY: `state` is the box made below.
        let backward = unsafe { &mut *state.cast::<Option<F>>() };
        // SAFETY: `upstream` is valid during this call.
        let upstream = unsafe { Tensor::clone_from_ptr(upstream) };
        catch_unwind(AssertUnwindSafe(|| {
            let backward = backward.take().expect("a graph is differentiated once");
            for (input, gradient) in backward(&upstream.contiguous()).iter().enumerate() {
                // SAFETY: the node has one slot for each of the `N` inputs.
                unsafe { erc_assign(*slots.add(input), gradient.as_ptr()) };
            }
        }))
        .is_ok()
    }

    unsafe extern "C" fn release<F>(state: *mut c_void) {
        // SAFETY: the node calls this once, with the box made below.
        drop(unsafe { Box::from_raw(state.cast::<Option<F>>()) });
    }

    // A new handle, so that a `backward` that keeps `output` does not keep its own node alive.
    let output = output.detach();
    if erc_records_gradients() && inputs.iter().any(|input| input.requires_grad()) {
        let state = Box::into_raw(Box::new(Some(backward))).cast();
        let inputs = inputs.map(Tensor::as_ptr);
        // SAFETY: the tensors outlive the call, and the node takes ownership of `state`.
        expect_success(unsafe {
            erc_set_backward(
                output.as_ptr(),
                inputs.as_ptr(),
                N,
                state,
                call::<N, F>,
                release::<F>,
            )
        });
    }
    output
}

/// Does `work` on every task. It uses libtorch's threads, which spin between operations and
/// would compete with a second pool for the cores.
pub(crate) fn run_in_parallel<I>(tasks: I, work: impl Fn(I::Item) + Sync)
where
    I: Iterator + Send,
{
    unsafe extern "C" fn call(state: *mut c_void) {
        // SAFETY: `state` points at `drain` below, which outlives the parallel region.
        unsafe { (*state.cast::<&(dyn Fn() + Sync)>())() }
    }

    let tasks = Mutex::new(tasks);
    let first_panic = Mutex::new(None);
    let mut drain: &(dyn Fn() + Sync) = &|| {
        let next = || tasks.lock().ok()?.next();
        let work_until_done = AssertUnwindSafe(|| std::iter::from_fn(next).for_each(&work));
        if let (Err(panic), Ok(mut first)) = (catch_unwind(work_until_done), first_panic.lock()) {
            first.get_or_insert(panic);
        }
    };
    // SAFETY: `call` matches the state, and no panic crosses into C++.
    expect_success(unsafe { erc_run_on_every_thread((&raw mut drain).cast(), call) });
    if let Ok(Some(panic)) = first_panic.into_inner() {
        resume_unwind(panic);
    }
}
