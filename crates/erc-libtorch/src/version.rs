//! Checks the version of a libtorch directory, which torch-sys skips for a Python installation.

use std::path::{Path, PathBuf};
use std::{fmt, fs};

/// The only libtorch version that the `tch` bindings support.
pub const VERSION: &str = "2.11.0";

/// Newer versions define their number in the first header, older ones in the second.
const HEADERS: [&str; 2] = [
    "include/torch/headeronly/version.h",
    "include/torch/csrc/api/include/torch/version.h",
];

/// A `LIBTORCH` directory that does not contain libtorch [`VERSION`].
#[derive(Debug)]
pub struct VersionError {
    directory: PathBuf,
    /// `None` if the directory has no version header.
    version: Option<String>,
}

impl fmt::Display for VersionError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "LIBTORCH is {}, which ", self.directory.display())?;
        match &self.version {
            Some(version) => write!(f, "is version {version}, but erc needs exactly {VERSION}"),
            None => write!(f, "has no libtorch headers"),
        }
    }
}

impl std::error::Error for VersionError {}

/// Checks that `directory`, the value of `LIBTORCH`, contains libtorch [`VERSION`].
pub fn check_version(directory: &Path) -> Result<(), VersionError> {
    let read_version = |header| parse_version(&fs::read_to_string(directory.join(header)).ok()?);
    let version = HEADERS.into_iter().find_map(read_version);
    if version.as_deref() == Some(VERSION) {
        return Ok(());
    }
    let directory = directory.to_owned();
    Err(VersionError { directory, version })
}

fn parse_version(header: &str) -> Option<String> {
    let number = |part: &str| {
        let definition = format!("#define TORCH_VERSION_{part} ");
        let mut lines = header.lines();
        lines.find_map(|line| line.strip_prefix(&definition).map(str::trim))
    };
    Some([number("MAJOR")?, number("MINOR")?, number("PATCH")?].join("."))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check_header(header: &str, version: &str) -> Result<(), String> {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join(header);
        let parts = std::iter::zip(["MAJOR", "MINOR", "PATCH"], version.split('.'));
        let lines =
            parts.map(|(part, number)| format!("#define TORCH_VERSION_{part} {number}\r\n"));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, lines.collect::<String>()).unwrap();
        check_version(directory.path()).map_err(|error| error.to_string())
    }

    #[test]
    fn only_the_pinned_version_passes() {
        for header in HEADERS {
            assert_eq!(check_header(header, VERSION), Ok(()));
            let message = check_header(header, "2.4.1").unwrap_err();
            assert!(message.contains("version 2.4.1"), "{message}");
        }
        let message = check_header("version.h", VERSION).unwrap_err();
        assert!(message.contains("no libtorch headers"), "{message}");
    }
}
