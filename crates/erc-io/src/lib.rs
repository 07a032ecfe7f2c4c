//! Tables in and out, atomic file writes, size-limited reads and downloads.
//!
//! [`read`] streams CSV, TSV, JSON, Excel and Parquet tables, and [`write`](mod@write) copies
//! them with added columns. Neither imports [`fetch`]. Errors name a file and a line, and never
//! quote a cell.

mod anonymous_file;
mod atomic;
pub mod checksum;
mod cleanup;
mod encoding;
pub mod fetch;
mod files;
mod format;
mod formula;
mod hash;
mod lease;
mod limits;
mod model_staging;
mod mojibake;
mod names;
mod panic;
mod permissions;
mod process_identity;
pub mod progress;
pub mod read;
mod record;
pub mod terminal;
#[cfg(any(test, feature = "testing"))]
#[doc(hidden)]
pub mod testing;
pub mod write;

pub use atomic::{
    WriteOptions, create_partial_file, ensure_replaceable, remove_partial_files, write_atomically,
    write_atomically_with,
};
pub use cleanup::remove_registered_paths;
pub use encoding::{create_decoder, decode_text, normalise_newlines};
pub use files::{TEMP_FILE_ERROR, file_name, read_file_limited, read_limited, resolve_path};
pub use format::Format;
pub use formula::escape_formula;
pub use hash::hash_file;
pub use lease::Lease;
pub use limits::{MAX_LINE_BYTES, MemoryBudget};
pub use model_staging::ModelStaging;
pub use names::{eq_ignore_case, find_closest, find_columns, fold_name};
pub use panic::{catch_panic, install_panic_hook};
pub use read::ReadOptions;
pub use record::{AddedCells, Cell, CellKind, Record, RowSource};
