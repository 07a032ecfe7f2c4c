//! The limits that bound a server's memory, and the time that one client can take from the others.

use std::time::Duration;

/// The limits of a [`Server`](crate::Server).
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The size of a request's body.
    pub max_body_bytes: usize,
    /// The messages of one request.
    pub max_message_count: usize,
    /// The requests that are waiting or being labelled.
    pub max_queue_length: usize,
    /// The open connections that are served.
    pub max_connection_count: usize,
    /// How long a client may take to send its next request's headers, or a body, or to read a reply.
    pub client_timeout: Duration,
}

impl Limits {
    /// The defaults of `erc serve`.
    pub const DEFAULT: Self = Self {
        max_body_bytes: 256 << 10,
        max_message_count: 1000,
        max_queue_length: 256,
        // A process may commonly open 1,024 files.
        max_connection_count: 512,
        client_timeout: Duration::from_secs(30),
    };
}
