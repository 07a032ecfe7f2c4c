//! Summarises labelled chats: a row per conversation or per group, or one HTML page.

mod conversations;
mod frames;
mod groups;
mod output;
mod page;
mod period;
mod risk;
mod valence;

pub use conversations::{Summary, SummaryOptions};
pub use output::SummaryOutput;
pub use valence::ValenceOptions;
