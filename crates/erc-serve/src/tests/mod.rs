//! A real server on loopback, with a mock model. `erc-cli` tests it with real models.

mod harness;
mod http;
mod scheduling;
mod schema;
