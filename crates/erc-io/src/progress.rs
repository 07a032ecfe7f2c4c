//! Reports the progress of a long loop to the program's `tracing` subscriber.

use std::fmt;

/// The target of the events of [`report_progress`], which have the level `DEBUG`.
pub const TARGET: &str = "erc_progress";

/// Describes the current step. It may be called often: a subscriber prints only the latest one.
pub fn report_progress(status: fmt::Arguments<'_>) {
    tracing::debug!(target: TARGET, "{status}");
}
