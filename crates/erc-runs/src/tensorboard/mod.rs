//! TensorBoard event files: their format, their directories, and a writer.

mod encoding;
mod layout;
mod writer;

pub(crate) use layout::TENSORBOARD_DIRECTORY;
pub use layout::build_event_path;
pub use writer::EventWriter;
