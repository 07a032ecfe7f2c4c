//! Reports running out of memory as an error with a remedy, instead of an abort or a panic.

use std::io::{self, Write};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use erc_runs::MemoryKind;

const REMEDY: &str = "give erc more memory, or use a smaller input or model";

/// The allocator's handler takes no argument, so it reads this.
static IS_WORKER: AtomicBool = AtomicBool::new(false);
/// Set by the panic hook, since joining a thread can replace a panic's payload.
static EXHAUSTED_MEMORY: OnceLock<MemoryKind> = OnceLock::new();

/// Installs a panic hook for libtorch's allocation failures, on which tch panics.
pub fn install_panic_hook(is_worker: bool) {
    IS_WORKER.store(is_worker, Ordering::Relaxed);
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let Some(kind) = panic.payload_as_str().and_then(classify_message) else {
            return default_hook(panic);
        };
        EXHAUSTED_MEMORY.set(kind).ok();
        crate::console::write_stderr(format!("error: {kind}; {REMEDY}"));
    }));
}

pub extern "C" fn handle_allocation_failure() -> ! {
    // Standard error is unbuffered, so this allocates nothing.
    writeln!(io::stderr(), "error: {}; {REMEDY}", MemoryKind::Host).ok();
    erc_kernels::exit_immediately(get_exit_code(Some(MemoryKind::Host)).into())
}

pub fn get_panic_exit_code() -> u8 {
    get_exit_code(EXHAUSTED_MEMORY.get().copied())
}

pub fn get_error_exit_code(error: &anyhow::Error) -> u8 {
    get_exit_code(
        error
            .chain()
            .find_map(|cause| match cause.downcast_ref::<io::Error>() {
                Some(error) if error.kind() == io::ErrorKind::OutOfMemory => Some(MemoryKind::Host),
                _ => classify_message(&cause.to_string()),
            }),
    )
}

/// A worker's exit code tells its sweep which memory ran out. Every other failure exits with 1.
fn get_exit_code(exhausted_memory: Option<MemoryKind>) -> u8 {
    let kind = exhausted_memory.filter(|_| IS_WORKER.load(Ordering::Relaxed));
    kind.map_or(1, MemoryKind::exit_code)
}

fn classify_message(message: &str) -> Option<MemoryKind> {
    erc_kernels::classify_allocation_failure(message).map(|kind| match kind {
        erc_kernels::MemoryKind::Host => MemoryKind::Host,
        erc_kernels::MemoryKind::Gpu => MemoryKind::Gpu,
    })
}
