//! Size-limited reads, and how messages name files.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::path::{Path, PathBuf};

/// The error context for a failed operation on a file in the system's temporary directory.
pub const TEMP_FILE_ERROR: &str =
    "cannot use a temporary file; free space in the temporary directory, or name another in TMPDIR";

/// The last component of `path`, which notes and records use in place of the full path.
pub fn file_name(path: &Path) -> String {
    let name = path.components().next_back();
    name.map_or_else(String::new, |name| name.as_os_str().display().to_string())
}

/// Resolves a `path` from a settings file in `directory`. A leading `~` is the home directory.
pub fn resolve_path(directory: &Path, path: impl AsRef<Path>) -> PathBuf {
    match (path.as_ref().strip_prefix("~"), std::env::home_dir()) {
        (Ok(relative), Some(home)) => home.join(relative),
        _ => directory.join(path),
    }
}

/// Reads a file. Fails with [`ErrorKind::FileTooLarge`] if it has more than `max_bytes` bytes.
pub fn read_file_limited(path: &Path, max_bytes: u64) -> io::Result<Vec<u8>> {
    read_limited(File::open(path)?, max_bytes)
}

/// As [`read_file_limited`]. It counts the bytes read, since pipes and archives misreport sizes.
pub fn read_limited(reader: impl Read, max_bytes: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(max_bytes + 1).read_to_end(&mut bytes)? as u64 <= max_bytes {
        return Ok(bytes);
    }
    let message = match max_bytes % (1 << 20) {
        0 => format!("it is larger than the limit of {} MiB", max_bytes >> 20),
        _ => format!("it is larger than the limit of {max_bytes} bytes"),
    };
    Err(io::Error::new(ErrorKind::FileTooLarge, message))
}

#[test]
fn an_endless_stream_stops_at_the_limit() {
    assert_eq!(read_limited(&b"abc"[..], 3).unwrap(), b"abc");
    let error = read_limited(io::repeat(b'a'), 1 << 20).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::FileTooLarge);
    assert!(error.to_string().contains("limit of 1 MiB"));
}

#[test]
fn only_a_leading_tilde_is_the_home_directory() {
    let resolve = |path| resolve_path(Path::new("/study"), path);
    assert_eq!(resolve("~/a"), std::env::home_dir().unwrap().join("a"));
    assert_eq!(resolve("~a/~"), Path::new("/study/~a/~"));
    assert_eq!(resolve("/a"), Path::new("/a"));
}
