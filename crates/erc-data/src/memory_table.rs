//! A user's table that is in memory, such as a data frame. It is read as a file is.

use std::sync::Arc;

use anyhow::Result;
use erc_io::read::Input;

use crate::spec::Source;
use crate::{CorpusSpec, LoadOptions};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct MemoryTable {
    pub name: String,
    json: Arc<[u8]>,
}

impl MemoryTable {
    pub fn open(&self) -> Input {
        Input::from_json(&self.name, Arc::clone(&self.json))
    }
}

impl CorpusSpec {
    /// A table in any of the JSON layouts that a file may have. Errors and notes cite `name`.
    /// Neither loading it nor an [`Export`](crate::Export) of it writes a temporary file.
    pub fn from_json(name: &str, json: &[u8]) -> Self {
        let (name, json) = (name.to_owned(), json.into());
        Self::from_source(Source::Memory(MemoryTable { name, json }))
    }

    /// Opens the user's table, to inspect it before it is loaded. `None` for a named corpus, and
    /// for a pipe, which can be read only once.
    pub fn peek_input(&self, options: &LoadOptions) -> Option<Result<Input>> {
        match &self.source {
            Source::Memory(table) => Some(Ok(table.open())),
            Source::Path(path) if path.is_file() || path.is_dir() => Some(options.open_input(path)),
            _ => None,
        }
    }

    pub(crate) fn is_in_memory(&self) -> bool {
        matches!(self.source, Source::Memory(_))
    }
}
