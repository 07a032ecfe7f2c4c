//! Turns documents into rows.

use std::ops::ControlFlow;

use anyhow::{Context, Result};

use super::cells::{convert_node, convert_nodes};
use super::columns::{Column, ColumnSource, KeyScanner};
use super::node::{DocumentSource, Node};
use super::shape::{Group, Shape};
use crate::read::header::{self, HeaderMatcher, HeaderNotFound};
use crate::read::input::Input;
use crate::record::{Cell, CellKind, Record, RowVisitor};

/// If this many documents show no shape, each document is one message.
const MAX_UNDECIDED_DOCUMENTS: usize = 10_000;
const NESTED_NAME_HINT: &str = ". A field in a list of messages is named by its key, and any other \
    nested field by its path, as in `data.text`";

/// The shape and the columns of a file of nested data.
#[derive(Debug)]
pub(crate) struct Flattener {
    pub shape: Shape,
    columns: Vec<Column>,
}

/// The values of one column in one group.
enum GroupValues<'a> {
    Shared(Cell),
    Parallel(Vec<&'a Node<'a>>),
    InMessages,
}

impl Flattener {
    /// Reads all of `source`, since a key may first occur in any document. Returns the header too.
    pub fn open(
        source: &dyn DocumentSource,
        input: &Input,
        matcher: &dyn HeaderMatcher,
    ) -> Result<(Self, Record)> {
        let (mut shape, mut document_count) = (None, 0);
        source.for_each_document(input, &mut |line, document| {
            shape =
                Shape::detect(document, matcher).with_context(|| input.format_location(line))?;
            document_count += 1;
            Ok(
                match shape.is_some() || document_count == MAX_UNDECIDED_DOCUMENTS {
                    true => ControlFlow::Break(()),
                    false => ControlFlow::Continue(()),
                },
            )
        })?;
        let is_detected = shape.is_some();
        let shape = shape.unwrap_or_default();
        let mut scanner = KeyScanner::new(&shape, matcher);
        source.for_each_document(input, &mut |line, document| {
            // Lists without the required columns get the error that names those.
            if is_detected || document.as_list().is_none() {
                scanner
                    .add_document(document)
                    .with_context(|| input.format_location(line))?;
            }
            Ok(ControlFlow::Continue(()))
        })?;
        let columns = scanner.into_columns();
        let mut names = Vec::from_iter(columns.iter().map(|column| column.name.clone()));
        if names.is_empty() && document_count > 0 {
            // Without a name, the error would say that the file is empty.
            names.push("(unnamed)".to_owned());
        }
        let header = header::build_from_names(names.into_iter(), matcher, input).map_err(
            |error| match error.downcast() {
                Ok(HeaderNotFound(message)) => HeaderNotFound(message + NESTED_NAME_HINT).into(),
                Err(error) => error,
            },
        )?;
        Ok((Self { shape, columns }, header))
    }

    /// Whether `column` has one value for a whole conversation, from the object that holds it.
    pub fn is_conversation_column(&self, column: usize) -> bool {
        let parent_count = self.shape.list_keys().len() + self.shape.text_list.iter().len();
        let column = self.columns.get(column);
        column.is_some_and(|column| column.level + 1 == parent_count && !column.is_parallel)
    }

    /// Whether `key`, in the innermost object around the messages, holds an item per message.
    pub fn is_parallel_key(&self, key: &str) -> bool {
        self.columns.iter().any(|column| {
            column.is_parallel && matches!(&column.source, ColumnSource::Key(own) if own == key)
        })
    }

    pub fn for_each(
        &self,
        source: &dyn DocumentSource,
        input: &Input,
        visit: RowVisitor,
    ) -> Result<()> {
        let mut group_number = 0;
        source.for_each_document(input, &mut |line, document| {
            let location = || input.format_location(line);
            self.shape.for_each_group(document, &mut |group| {
                group_number += 1;
                let columns = self.columns.iter();
                let values = columns.map(|column| get_group_values(column, group, group_number));
                let values = values.collect::<Result<Vec<_>>>().with_context(location)?;
                for (index, message) in group.messages.iter().enumerate() {
                    let cells =
                        self.columns
                            .iter()
                            .zip(&values)
                            .map(|(column, values)| match values {
                                GroupValues::Shared(cell) => Ok(cell.clone()),
                                GroupValues::Parallel(items) => {
                                    convert_node(items[index], column.is_text)
                                }
                                GroupValues::InMessages => read_cell(column, message),
                            });
                    let cells = cells.collect::<Result<_>>().with_context(location)?;
                    visit(Record::new(line, cells))?;
                }
                Ok(())
            })?;
            Ok(ControlFlow::Continue(()))
        })
    }
}

fn get_group_values<'a>(
    column: &Column,
    group: &Group<'a>,
    group_number: usize,
) -> Result<GroupValues<'a>> {
    if matches!(column.source, ColumnSource::GroupNumber) {
        let number = Cell::new(group_number.to_string(), CellKind::Number);
        return Ok(GroupValues::Shared(number));
    }
    let Some(parent) = group.parents.get(column.level) else {
        return Ok(GroupValues::InMessages);
    };
    if column.is_parallel
        && let ColumnSource::Key(path) | ColumnSource::DottedPath(path) = &column.source
    {
        let mut items = parent.find_all(path);
        if let [only] = items[..]
            && let Some(list) = only.as_list()
        {
            items = list.iter().collect();
        }
        if items.len() == group.messages.len() {
            return Ok(GroupValues::Parallel(items));
        }
    }
    read_cell(column, parent).map(GroupValues::Shared)
}

fn read_cell(column: &Column, object: &Node) -> Result<Cell> {
    match &column.source {
        ColumnSource::Key(key) if let Some(value) = object.get(key) => {
            convert_node(value, column.is_text)
        }
        ColumnSource::Json(key) if let Some(value) = object.get(key) => {
            Ok(Cell::new(value.to_json(), CellKind::Json))
        }
        ColumnSource::DottedPath(path) => convert_nodes(&object.find_all(path), column.is_text),
        _ => Ok(Cell::default()),
    }
}
