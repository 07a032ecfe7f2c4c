//! The statistics and the data problems of a corpus. No output quotes a message or a speaker.

mod agreement;
mod duplicates;
mod overlap;
mod satisfaction;
mod statistics;
mod text;

pub use agreement::Agreement;
pub use overlap::Overlap;
pub use statistics::Inspection;
