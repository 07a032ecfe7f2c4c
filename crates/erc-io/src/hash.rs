//! SHA-256, as lower-case hexadecimal.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};

/// The SHA-256 of a file of any size.
pub fn hash_file(path: impl AsRef<Path>) -> Result<String> {
    let path = path.as_ref();
    File::open(path)
        .and_then(hash_stream)
        .with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn hash_stream(bytes: impl Read) -> io::Result<String> {
    let mut reader = BufReader::with_capacity(1 << 18, bytes);
    let mut hasher = Sha256::new();
    while let chunk @ [_, ..] = reader.fill_buf()? {
        hasher.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Ok(hex::encode(hasher.finalize()))
}
