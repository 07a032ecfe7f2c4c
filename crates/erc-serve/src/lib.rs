//! HTTP over a [`Labeller`](erc_infer::Labeller). `docs/serving.md` describes the interface.
//!
//! One thread accepts connections and validates requests. Another owns the labeller, and labels
//! the waiting requests in batches. No reply and no log quotes a request.

mod connections;
mod error;
mod limits;
mod model;
mod openapi;
mod request;
mod response;
mod routes;
mod scheduler;
mod server;
#[cfg(test)]
mod tests;

pub use limits::Limits;
pub use server::Server;
