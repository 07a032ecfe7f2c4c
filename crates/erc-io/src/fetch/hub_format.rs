//! Tells a model's files from the error pages that proxies and captive portals serve with status 200.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::de::IgnoredAny;

const PREFIX_BYTES: u64 = 512;
const REMEDY: &str =
    "check HF_ENDPOINT, and whether a proxy or a sign-in page intercepts the request";

/// Checks that the file at `path` has the format that the extension of `file_name` implies.
pub(super) fn check_hub_file(path: &Path, file_name: &str) -> Result<()> {
    let prefix = read_prefix(path)?;
    ensure!(
        !is_markup(&prefix),
        "the server returned an HTML page in place of {file_name}; {REMEDY}"
    );
    if file_name.ends_with(".json") {
        serde_json::from_reader::<_, IgnoredAny>(BufReader::new(File::open(path)?))
            .with_context(|| format!("the downloaded {file_name} is not JSON; {REMEDY}"))?;
    } else if file_name.ends_with(".safetensors") {
        // A 64-bit length precedes a JSON index.
        ensure!(
            prefix.get(4..9) == Some(b"\0\0\0\0{"),
            "the downloaded {file_name} is not a safetensors file; {REMEDY}"
        );
    }
    Ok(())
}

/// Whether `path` is readable, and is not an HTML page that an earlier version cached.
pub(super) fn is_usable_file(path: &Path) -> bool {
    read_prefix(path).is_ok_and(|prefix| !is_markup(&prefix))
}

fn read_prefix(path: &Path) -> Result<Vec<u8>> {
    let mut prefix = Vec::new();
    File::open(path)?
        .take(PREFIX_BYTES)
        .read_to_end(&mut prefix)?;
    Ok(prefix)
}

/// A binary file may start with `<` too, but it has zero bytes.
fn is_markup(prefix: &[u8]) -> bool {
    let text = prefix.strip_prefix("\u{feff}".as_bytes()).unwrap_or(prefix);
    text.trim_ascii_start().starts_with(b"<") && !text.contains(&0)
}
