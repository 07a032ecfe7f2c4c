//! The names of a model directory's files, and their JSON encoding.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use erc_io::checksum::{add_json_checksum, verify_json_checksum};

pub(crate) const CARD_FILE: &str = "model.json";
pub(crate) const WEIGHTS_FILE: &str = "weights.safetensors";
/// Prototypes or a logistic regression, if the model has either.
pub(super) const CLASSIFIER_FILE: &str = "classifier.json";
/// A copy of the tokenizer and any frozen vectors, if the model is self-contained.
pub(crate) const EMBEDDINGS_DIRECTORY: &str = "embeddings";
/// Copies of the adapters of an encoder that the card only names.
pub(crate) const ADAPTERS_DIRECTORY: &str = "adapters";

/// Passes the JSON at `path` to `parse`, whose error is more specific than a checksum mismatch.
pub(super) fn read_json<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T>) -> Result<T> {
    let parse_file = || {
        let json = fs::read_to_string(path)?;
        let value = parse(&json)?;
        verify_json_checksum(&json).map(|()| value)
    };
    parse_file().with_context(|| describe_unreadable(path))
}

pub(super) fn write_json(path: &Path, json: &str) -> Result<()> {
    erc_io::write_atomically(path, add_json_checksum(json).as_bytes())
}

pub(super) fn describe_unreadable(path: &Path) -> String {
    format!(
        "cannot read {}; copy the model directory again",
        path.display()
    )
}
