//! The file formats of tables.

use std::path::Path;

use anyhow::{Result, bail};

/// A table format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// Holds the delimiter that the extension implies. The reader detects its own.
    Delimited(u8),
    /// Excel `.xlsx`.
    Workbook,
    /// One JSON object per line.
    JsonLines,
    /// Any JSON. A table that is not JSON itself is written as JSON Lines.
    Json,
    /// Apache Parquet.
    #[cfg(feature = "parquet")]
    Parquet,
}

impl Format {
    /// The format that a path's extension names, if any.
    pub fn from_path(path: &Path) -> Result<Option<Self>> {
        let extension = path.extension().unwrap_or_default().to_string_lossy();
        Ok(Some(match extension.to_lowercase().as_str() {
            "csv" => Self::Delimited(b','),
            "tsv" => Self::Delimited(b'\t'),
            "xlsx" => Self::Workbook,
            "jsonl" | "ndjson" => Self::JsonLines,
            "json" => Self::Json,
            #[cfg(feature = "parquet")]
            "parquet" => Self::Parquet,
            #[cfg(not(feature = "parquet"))]
            "parquet" => bail!(
                "{}: this build has no Parquet support; use .csv or .jsonl, or build erc-io \
                 with the feature `parquet`",
                path.display()
            ),
            "xls" | "xlsb" | "xlsm" | "ods" => {
                bail!(
                    "{}: this kind of workbook is not supported; use .xlsx or .csv",
                    path.display()
                )
            }
            _ => return Ok(None),
        }))
    }
}
