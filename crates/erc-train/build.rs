//! Fingerprints the source that decides scores, and lets this crate's tests find libtorch.

use std::path::{Path, PathBuf};
use std::{fs, io};

use sha2::{Digest, Sha256};

const SCORING_SOURCE: [&str; 6] = [
    "../erc-artifacts/src",
    "../erc-data/src",
    "../erc-episodes/src",
    "../erc-metrics/src",
    "../erc-models/src",
    "src",
];

/// It compares finished runs.
const OUTSIDE_SCORING: &str = "erc-metrics/src/statistics";

/// The stems of files that hold tests alone.
const TESTS: [&str; 2] = ["tests", "testing"];

fn main() -> io::Result<()> {
    erc_libtorch::link();

    let mut hasher = Sha256::new();
    for folder in SCORING_SOURCE {
        // In a package the other crates are not beside this one, and are of exactly its version.
        if !Path::new(folder).is_dir() {
            hasher.update(env!("CARGO_PKG_VERSION"));
            continue;
        }
        println!("cargo::rerun-if-changed={folder}");
        for file in source_files(Path::new(folder))? {
            hasher.update(Sha256::digest(fs::read(file)?));
        }
    }
    let hex: String = hasher.finalize()[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect();
    println!("cargo::rustc-env=ERC_FINGERPRINT={hex}");
    Ok(())
}

/// In a fixed order, and without tests or what editors leave beside the source.
fn source_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.is_dir() && !path.ends_with(OUTSIDE_SCORING) {
            files.extend(source_files(&path)?);
        } else if path.is_file()
            && !TESTS
                .iter()
                .any(|stem| path.file_stem() == Some(stem.as_ref()))
            && path
                .extension()
                .is_some_and(|end| ["rs", "cpp", "txt"].iter().any(|known| end == *known))
        {
            files.push(path);
        }
    }
    files.sort();
    Ok(files)
}
