//! Reads the store's files, with errors that name the file and the remedy.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_io::checksum::verify_json_checksum;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::record::Record;

/// Thousands of times the size of a typical record.
const MAX_FILE_BYTES: u64 = 128 << 20;

/// Returns the contents of a file in the store, or `None` if it does not exist.
pub(crate) fn read_if_exists(path: &Path) -> Result<Option<Vec<u8>>> {
    match erc_io::read_file_limited(path, MAX_FILE_BYTES) {
        Ok(contents) => Ok(Some(contents)),
        Err(error) => match error.kind() {
            ErrorKind::NotFound => Ok(None),
            ErrorKind::FileTooLarge => Err(error).context(describe_corruption(path)),
            _ => Err(error).context(format!("cannot read {}", path.display())),
        },
    }
}

/// Reads and validates `Fields` of a record in this or an earlier format, if the file exists.
pub(crate) fn read_record_file<Fields: DeserializeOwned>(
    path: &Path,
    validate: impl Fn(&Fields) -> Result<()>,
) -> Result<Option<Fields>> {
    #[derive(Deserialize)]
    struct Version {
        format: u32,
    }

    let Some(json) = read_if_exists(path)? else {
        return Ok(None);
    };
    let context = || describe_corruption(path);
    let json = str::from_utf8(&json).with_context(context)?;
    // `format` is written first, so a current record needs no second pass.
    if !json.starts_with(&format!("{{\"format\":{},", Record::FORMAT)) {
        let Version { format } = serde_json::from_str(json).with_context(context)?;
        ensure!(
            format <= Record::FORMAT,
            "{} has format {format}, and this version of erc reads up to {}; update erc",
            path.display(),
            Record::FORMAT
        );
    }
    let fields = serde_json::from_str(json).with_context(context)?;
    validate(&fields).with_context(context)?;
    verify_json_checksum(json).with_context(context)?;
    Ok(Some(fields))
}

/// Returns the error message for a file whose contents no sweep can have written.
pub(crate) fn describe_corruption(path: &Path) -> String {
    format!("{} is damaged; delete it, and sweep again", path.display())
}
