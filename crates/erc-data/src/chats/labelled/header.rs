//! Finds the header of a labelled table, which need not have a text column.

use std::path::Path;

use anyhow::Result;
use erc_io::find_columns;
use erc_io::read::{HeaderMatcher, Reader};

use super::LabelledOptions;
use super::emotions::PREDICTED;
use crate::chats::mapping::ColumnRole;
use crate::{Columns, LoadOptions};

struct LabelledMatcher<'a> {
    columns: &'a Columns,
    options: &'a LabelledOptions,
    /// Whether the text identifies the header and the messages. Otherwise the labels do.
    matches_text: bool,
}

impl LabelledMatcher<'_> {
    fn has_labels(&self, names: &[String]) -> bool {
        has_predictions(names) || ColumnRole::Label.is_present(self.columns, names)
    }
}

fn has_predictions(names: &[String]) -> bool {
    !find_columns(PREDICTED, names).is_empty()
}

impl HeaderMatcher for LabelledMatcher<'_> {
    fn find_missing(&self, names: &[String]) -> Vec<String> {
        if self.matches_text {
            return self.columns.find_missing(names);
        }
        let label = self.columns.label.as_deref().unwrap_or("label");
        match self.has_labels(names) {
            true => Vec::new(),
            false => vec![PREDICTED.to_owned(), label.to_owned()],
        }
    }

    fn count_recognised(&self, names: &[String]) -> usize {
        self.columns.count_recognised(names) + usize::from(has_predictions(names))
    }

    fn list_explicit_names(&self) -> Vec<String> {
        let mut names = self.columns.list_explicit_names();
        names.extend_from_slice(&self.options.extra_columns);
        names.extend(self.options.time_column.clone());
        names
    }

    fn matches_annotations(&self) -> bool {
        !self.matches_text
    }

    fn describe_remedy(&self) -> String {
        "label the file with `erc predict`, or name the column of labels with `--column label=NAME`"
            .to_owned()
    }
}

/// Opens `path` by its text column as other commands do, or else by its labels.
pub(super) fn open_reader(
    path: &Path,
    load_options: &LoadOptions,
    options: &LabelledOptions,
) -> Result<Reader> {
    let create_matcher = |matches_text| LabelledMatcher {
        columns: &load_options.columns,
        options,
        matches_text,
    };
    // A pipe can be opened only once.
    if path.is_file() || path.is_dir() {
        let matcher = create_matcher(true);
        if let Ok(reader) = Reader::open(load_options.open_input(path)?, &matcher)
            && matcher.has_labels(&reader.header().names())
        {
            return Ok(reader);
        }
    }
    Reader::open(load_options.open_input(path)?, &create_matcher(false))
}
