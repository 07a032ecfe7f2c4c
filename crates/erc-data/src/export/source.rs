//! Opens a corpus spec as a table, with a filter for the rows to label.

use std::collections::HashSet;

use anyhow::Result;
use erc_io::read::{Input, Reader};

use crate::chats::{ColumnMapping, ColumnRole, RowFilter};
use crate::corpus_csv::format_csv;
use crate::loading::get_user_file;
use crate::spec::{Source, Subset};
use crate::{Columns, CorpusSpec, LoadOptions, ResourceStore, Split};

pub(super) struct ExportSource {
    pub reader: Reader,
    pub mapping: ColumnMapping,
    /// The input's hash before it was first read.
    pub hash: String,
    pub filter: RowFilter,
    /// Whether the table is the user's own, and not one made from a published corpus.
    pub is_user_file: bool,
    /// Notes that scanning the table will not produce again.
    pub notes: Vec<String>,
}

impl ExportSource {
    pub fn open(store: &ResourceStore, spec: &CorpusSpec, options: &LoadOptions) -> Result<Self> {
        if let Source::Memory(table) = &spec.source {
            return Self::from_input(table.open(), &options.columns, false);
        }
        let load = || store.load_with(spec, Split::Test, options);
        let Some(path) = get_user_file(&spec.source) else {
            let corpus = load()?;
            let input = Input::from_text(&spec.to_portable_string(), format_csv(&corpus)?);
            let mut source = Self::from_input(input, &Columns::default(), false)?;
            source.mapping.keeps_markup = true;
            return Ok(Self {
                is_user_file: false,
                notes: corpus.notes,
                ..source
            });
        };
        let needs_split = spec.subset().is_some();
        let mut source =
            Self::from_input(options.open_input(path)?, &options.columns, needs_split)?;
        let Some(subset) = spec.subset() else {
            return Ok(source);
        };
        let has_split_column = source.mapping.column(ColumnRole::Split).is_some();
        source.filter.split = has_split_column.then_some(subset.split());
        if !has_split_column || subset == Subset::Unseen {
            // These subsets depend on the whole corpus, and must match those used in training.
            let mut corpus = load()?;
            let ids = HashSet::from_iter(corpus.conversations.into_iter().map(|chat| chat.id));
            let split_note = options.split_config.describe(&source.reader.input().name);
            corpus.notes.retain(|note| note.starts_with(&split_note));
            source.notes = corpus.notes;
            let note = format!(
                "{} has {} conversations",
                spec.to_portable_string(),
                ids.len()
            );
            source.notes.push(note);
            source.filter.ids = Some(ids);
        }
        Ok(source)
    }

    fn from_input(input: Input, columns: &Columns, needs_split: bool) -> Result<Self> {
        let hash = input.compute_hash()?;
        let reader = Reader::open(input, columns)?;
        Ok(Self {
            mapping: map_columns(&reader, columns, needs_split)?,
            reader,
            hash,
            filter: RowFilter::default(),
            is_user_file: true,
            notes: Vec::new(),
        })
    }
}

/// Maps the columns that an export needs. Input labels are unused, so their column is ignored.
fn map_columns(reader: &Reader, columns: &Columns, needs_split: bool) -> Result<ColumnMapping> {
    use ColumnRole::{Conversation, Order, Role, Speaker, Split, Text};
    // Ids are scoped to their split, so that column is used where the file has it.
    match ColumnMapping::new(
        reader,
        columns,
        &[Conversation, Speaker, Role, Text, Order, Split],
    ) {
        Err(_) if !needs_split => {
            ColumnMapping::new(reader, columns, &[Conversation, Speaker, Role, Text, Order])
        }
        mapped => mapped,
    }
}
