//! Process-wide settings that need `unsafe`. Only a `main` should use them.

use std::alloc::{GlobalAlloc, Layout, System};

/// Lower-case parts of what libtorch, CUDA and C++ say when memory is used up. tch hands libtorch's
/// exceptions over as text alone.
const ALLOCATION_FAILURES: [(&str, MemoryKind); 7] = [
    ("cuda out of memory", MemoryKind::Gpu),
    ("cuda error: out of memory", MemoryKind::Gpu),
    ("_status_alloc_failed", MemoryKind::Gpu),
    ("can't allocate memory", MemoryKind::Host),
    ("cannot allocate memory", MemoryKind::Host),
    ("not enough memory", MemoryKind::Host),
    ("bad_alloc", MemoryKind::Host),
];

/// The memory that an allocation was to come from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryKind {
    /// A GPU's own.
    Gpu,
    /// Main memory.
    Host,
}

/// The memory that a panic or an error of tch says has run out, if any.
pub fn classify_allocation_failure(message: &str) -> Option<MemoryKind> {
    let message = message.to_lowercase();
    let failure = ALLOCATION_FAILURES
        .iter()
        .find(|(part, _)| message.contains(part));
    failure.map(|&(_, kind)| kind)
}

/// Ends the process without running destructors, which might allocate or wait for other threads.
pub fn exit_immediately(code: i32) -> ! {
    // SAFETY: it takes no pointer and never returns.
    unsafe { libc::_exit(code) }
}

/// Every step frees and allocates the same large blocks. mimalloc, which replaces `malloc` in
/// libtorch too, serves them from huge pages and need not return them to the system.
///
/// It is a macro because naming `libmimalloc_sys` links it. Only an executable may depend on that
/// crate: in the Python module, mimalloc would be given blocks that the host's `malloc` allocated.
#[macro_export]
macro_rules! retain_freed_memory {
    () => {
        #[cfg(target_os = "linux")]
        // SAFETY: the option changes only what becomes of freed memory.
        unsafe {
            ::libmimalloc_sys::mi_option_set(::libmimalloc_sys::mi_option_purge_delay, -1);
        }
    };
}

/// The system's allocator, with a handler of failures. Stable Rust has no other hook for those.
pub struct OomAllocator(extern "C" fn() -> !);

impl OomAllocator {
    /// `handler` must not allocate. Its ABI keeps a panic from unwinding out of the allocator.
    pub const fn new(handler: extern "C" fn() -> !) -> Self {
        Self(handler)
    }

    fn check_block(&self, block: *mut u8) -> *mut u8 {
        if block.is_null() { self.0() } else { block }
    }
}

// SAFETY: every call goes to `System` unchanged.
unsafe impl GlobalAlloc for OomAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that `System` requires, here and below.
        self.check_block(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        self.check_block(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        self.check_block(unsafe { System.realloc(block, layout, size) })
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allocation_failures_are_classified() {
        let error = tch::Tensor::f_empty([1 << 50], tch::kind::FLOAT_CPU).unwrap_err();
        for (message, expected) in [
            (&*error.to_string(), Some(MemoryKind::Host)),
            (
                "CUDA out of memory. Tried to allocate 2.00 GiB",
                Some(MemoryKind::Gpu),
            ),
            ("CUBLAS_STATUS_ALLOC_FAILED", Some(MemoryKind::Gpu)),
            ("index out of range", None),
        ] {
            assert_eq!(classify_allocation_failure(message), expected, "{message}");
        }
    }
}
