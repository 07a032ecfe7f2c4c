//! A conversation's satisfaction and status, which may be on any or all of its rows.

use anyhow::{Result, bail};
use erc_io::fold_name;
use erc_io::read::Input;

use super::columns::describe_mapping_syntax;
use super::mapping::{ColumnMapping, ColumnRole};
use super::scan::Message;
use crate::{Rating, canonicalise_label};

/// Each status of the French chat scheme, with its other names once folded.
const STATUSES: [(&str, &str); 4] = [
    ("solved", "resolved resolu resolue"),
    (
        "test_required",
        "testrequis testsrequis testnecessaire testafaire atester",
    ),
    (
        "out_of_scope",
        "horsperimetre horssujet horschamp horscadre",
    ),
    (
        "aborted",
        "abandoned abandon abandonne abandonnee interrompu interrompue avorte avortee",
    ),
];

/// Gathers one value for each conversation from a column.
pub(super) struct OutcomeCollector<T> {
    role: ColumnRole,
    parse: fn(&str) -> Result<T, &'static str>,
    values: Vec<Option<T>>,
    /// The first invalid line, and the reason.
    error: Option<(usize, &'static str)>,
}

impl OutcomeCollector<Rating> {
    pub fn satisfaction() -> Self {
        Self::new(ColumnRole::Satisfaction, |cell| {
            Rating::parse(cell).ok_or("is not a number")
        })
    }
}

impl OutcomeCollector<String> {
    pub fn status() -> Self {
        Self::new(ColumnRole::Status, |cell| {
            Ok(canonicalise_status(cell).to_owned())
        })
    }
}

/// The French chat scheme's name for a status, or else the status as it is.
pub fn canonicalise_status(status_name: &str) -> &str {
    let name = fold_name(status_name);
    let canonical = STATUSES.iter().find(|(status, aliases)| {
        fold_name(status) == name || aliases.split(' ').any(|other| other == name)
    });
    canonical.map_or(status_name, |(status, _)| status)
}

impl<T: PartialEq> OutcomeCollector<T> {
    fn new(role: ColumnRole, parse: fn(&str) -> Result<T, &'static str>) -> Self {
        Self {
            role,
            parse,
            values: Vec::new(),
            error: None,
        }
    }

    pub fn read(&mut self, message: &Message) {
        if message.conversation == self.values.len() {
            self.values.push(None);
        }
        let Some(cell) =
            canonicalise_label(message.get(self.role)).filter(|_| self.error.is_none())
        else {
            return;
        };
        let error = match ((self.parse)(&cell), &mut self.values[message.conversation]) {
            (Err(error), _) => error,
            (Ok(value), Some(earlier)) if value != *earlier => {
                "differs from an earlier one of its conversation"
            }
            (Ok(value), stored) => return *stored = Some(value),
        };
        self.error = Some((message.record.line, error));
    }

    /// Returns the value of each conversation. An invalid column is an error if it was mapped
    /// explicitly; otherwise it is ignored with a note.
    pub fn finish(
        mut self,
        input: &Input,
        mapping: &mut ColumnMapping,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Option<T>>> {
        if let (Some((line, error)), Some(column)) = (self.error, mapping.column(self.role)) {
            let error = format!("the `{}` cell {error}", mapping.name(column));
            if mapping.is_explicit(self.role) {
                bail!(
                    "{}: {error}; correct it, or name another column with {}",
                    input.format_location(line),
                    describe_mapping_syntax(self.role.name())
                );
            }
            notes.push(format!(
                "{}: {error}, so that column is left out",
                input.format_note_location(line)
            ));
            mapping.remove_role(self.role);
            self.values.fill_with(|| None);
        }
        Ok(self.values)
    }
}
