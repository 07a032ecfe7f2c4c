//! Catches the panics of dependencies on malformed input or a full disk.

use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};

thread_local! {
    static IS_CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// Wraps the current panic hook so that it skips the panics that this crate turns into errors,
/// whose messages may quote a cell. Call it once from `main`, after setting any other hook.
pub fn install_panic_hook() {
    let previous_hook = panic::take_hook();
    panic::set_hook(Box::new(move |info| {
        if !IS_CATCHING.get() {
            previous_hook(info);
        }
    }));
}

/// Returns the result of `call`, or `None` if it panics.
pub fn catch_panic<T>(call: impl FnOnce() -> T) -> Option<T> {
    let was_catching = IS_CATCHING.replace(true);
    let result = panic::catch_unwind(AssertUnwindSafe(call));
    IS_CATCHING.set(was_catching);
    result.ok()
}
