//! Which failures are retried, and after what delay. The values are those of `huggingface_hub`.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::Result;

use super::http::{HttpStatusError, get_error_status};

const MAX_RETRIES: u32 = 5;
const MAX_DELAY_FACTOR: u32 = 8;
/// The length of the hub's rate limit window.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(300);
const TRANSIENT_STATUSES: [u16; 6] = [408, 429, 500, 502, 503, 504];

/// A response body that ended early.
#[derive(Debug, thiserror::Error)]
#[error("it was truncated after {received_bytes} bytes; try again")]
pub(super) struct Truncated {
    pub received_bytes: u64,
}

/// Exponential backoff.
pub(super) struct Backoff {
    initial_delay: Duration,
    retry_count: u32,
}

impl Backoff {
    pub fn new(initial_delay: Duration) -> Self {
        Self {
            initial_delay,
            retry_count: 0,
        }
    }

    /// Sleeps until the next attempt, or returns `error` if there is none. `name` is for the log.
    pub fn wait_or_fail(&mut self, error: anyhow::Error, name: &str) -> Result<()> {
        if self.retry_count == MAX_RETRIES || !is_transient(&error) {
            return Err(error);
        }
        let retry_after = error
            .downcast_ref::<HttpStatusError>()
            .and_then(|error| error.retry_after);
        let delay = (self.initial_delay * MAX_DELAY_FACTOR.min(1 << self.retry_count))
            .max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER));
        self.retry_count += 1;
        tracing::warn!(
            "{name}: {}; retry {} of {MAX_RETRIES} in {} s",
            error.root_cause(),
            self.retry_count,
            delay.as_secs()
        );
        std::thread::sleep(delay);
        Ok(())
    }
}

/// Whether the same request may succeed later.
pub(super) fn is_transient(error: &anyhow::Error) -> bool {
    use ureq::Error::{ConnectionFailed, HostNotFound, Io, Protocol, Timeout};
    match error.downcast_ref() {
        // rustls reports a rejected certificate as invalid data.
        Some(Io(cause)) => cause.kind() != ErrorKind::InvalidData,
        Some(ConnectionFailed | HostNotFound | Protocol(_) | Timeout(_)) => true,
        _ => {
            error.is::<Truncated>()
                || get_error_status(error)
                    .is_some_and(|status| TRANSIENT_STATUSES.contains(&status))
        }
    }
}
