//! What the user states about a table's layout.

use anyhow::{Result, bail};
use serde::{Deserialize, Serialize};

/// The values of `--header` and `--sheet`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TableLayout {
    /// The column names of a file that has no header row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub header: Option<Vec<String>>,
    /// The name or number of the workbook sheet to read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
}

impl TableLayout {
    /// Fails if an option is set. `self` holds the options that do not apply to `files`.
    pub fn ensure_empty(&self, files: &str) -> Result<()> {
        if self.header.is_some() {
            bail!(
                "`--header` (`data.header`) does not apply to {files}: it is for delimited text or a \
                 workbook without a header row; remove it, and map a named column with \
                 `--column ROLE=NAME`"
            );
        }
        if self.sheet.is_some() {
            bail!(
                "`--sheet` (`data.sheet`) does not apply to {files}: it is for an .xlsx workbook; remove it"
            );
        }
        Ok(())
    }
}

/// The layouts that a [`Reader`](super::Reader) applies.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// The user's options. One that does not apply to a file is an error, unless `is_shared`.
    pub explicit: TableLayout,
    /// Whether `explicit` may be meant for another file of the command.
    pub is_shared: bool,
    /// The layout of a model's training file, for the options that `explicit` lacks. It applies only
    /// to a file that evidently has no header, or that has the sheet.
    pub stored: TableLayout,
}

impl From<TableLayout> for ReadOptions {
    fn from(explicit: TableLayout) -> Self {
        Self {
            explicit,
            ..Self::default()
        }
    }
}

impl ReadOptions {
    /// The explicit options, or else the stored ones.
    pub fn merge_layouts(&self) -> TableLayout {
        let Self {
            explicit, stored, ..
        } = self.clone();
        TableLayout {
            header: explicit.header.or(stored.header),
            sheet: explicit.sheet.or(stored.sheet),
        }
    }
}
