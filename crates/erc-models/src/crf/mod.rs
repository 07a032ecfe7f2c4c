//! A linear-chain conditional random field over the labels of a conversation.

mod chain;
mod device;
mod filter;
mod layer;
#[cfg(test)]
mod tests;
mod transitions;

pub(crate) use layer::Crf;
pub use transitions::Transitions;
