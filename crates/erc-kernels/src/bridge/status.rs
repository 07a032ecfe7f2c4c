//! Turns a C++ exception into an error, or into a panic as tch's own methods do.

use std::ffi::{CStr, c_char};

use anyhow::{Result, bail};

/// Null, or the message of a C++ exception.
pub(super) type Status = *const c_char;

pub(super) fn check_status(status: Status) -> Result<()> {
    if status.is_null() {
        return Ok(());
    }
    // SAFETY: the bridge's message is a C string that lasts until this thread's next failure.
    bail!("{}", unsafe { CStr::from_ptr(status) }.to_string_lossy())
}

pub(super) fn expect_success(status: Status) {
    if let Err(error) = check_status(status) {
        panic!("{error}");
    }
}
