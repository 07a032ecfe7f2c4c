//! A tree of nested values.

use std::borrow::Cow;
use std::ops::ControlFlow;

use anyhow::Result;
use indexmap::IndexMap;

use crate::read::input::Input;
use crate::record::{Cell, CellKind};

pub(crate) type Fields<'a> = IndexMap<Cow<'a, str>, Node<'a>>;
/// Receives each document with its line or row number.
pub(crate) type DocumentVisitor<'a> = &'a mut dyn FnMut(usize, &Node) -> Result<ControlFlow<()>>;

/// A format whose records are trees: JSON values or Parquet rows.
pub(crate) trait DocumentSource {
    fn for_each_document(&self, input: &Input, visit: DocumentVisitor) -> Result<()>;
}

#[derive(Debug)]
pub(crate) struct Node<'a> {
    pub value: Value<'a>,
    /// The JSON text as written, so big numbers keep their digits. Empty for Parquet.
    pub source: &'a str,
}

#[derive(Debug)]
pub(crate) enum Value<'a> {
    Scalar(Cell),
    /// A string with an unpaired surrogate, which is an error only if it becomes a cell.
    InvalidString,
    List(Vec<Node<'a>>),
    Object(Box<Fields<'a>>),
}

impl<'a> From<Value<'a>> for Node<'a> {
    fn from(value: Value<'a>) -> Self {
        Self { value, source: "" }
    }
}

impl<'a> Node<'a> {
    pub fn as_list(&self) -> Option<&[Self]> {
        match &self.value {
            Value::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_object(&self) -> Option<&Fields<'a>> {
        match &self.value {
            Value::Object(fields) => Some(fields),
            _ => None,
        }
    }

    pub fn as_scalar(&self) -> Option<&Cell> {
        match &self.value {
            Value::Scalar(cell) => Some(cell),
            _ => None,
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_object()?.get(key)
    }

    pub fn is_null(&self) -> bool {
        self.as_scalar()
            .is_some_and(|cell| cell.kind == CellKind::Missing)
    }

    /// The values at a dotted `path`, which passes through every item of a list.
    pub fn find_all(&self, path: &str) -> Vec<&Self> {
        if let Some(items) = self.as_list() {
            return items.iter().flat_map(|item| item.find_all(path)).collect();
        }
        if let Some(value) = self.get(path) {
            return vec![value];
        }
        // A key may itself contain dots.
        path.match_indices('.')
            .filter_map(|(index, _)| Some(self.get(&path[..index])?.find_all(&path[index + 1..])))
            .flatten()
            .collect()
    }

    /// The value as one line of JSON.
    pub fn to_json(&self) -> String {
        match &self.value {
            Value::Scalar(cell) if self.source.is_empty() => format_cell(cell),
            Value::List(items) if self.source.is_empty() => Self::format_list(items),
            Value::Object(fields) if self.source.is_empty() => {
                Self::format_object(fields.iter().map(|(key, value)| (&**key, value)))
            }
            _ => join_lines(self.source),
        }
    }

    pub fn format_list<'b>(items: impl IntoIterator<Item = &'b Node<'b>>) -> String {
        let items = Vec::from_iter(items.into_iter().map(Node::to_json));
        format!("[{}]", items.join(","))
    }

    pub fn format_object<'b>(fields: impl Iterator<Item = (&'b str, &'b Node<'b>)>) -> String {
        let fields = fields.map(|(key, value)| quote_string(key) + ":" + &value.to_json());
        format!("{{{}}}", Vec::from_iter(fields).join(","))
    }
}

/// The cell as a JSON value.
pub(crate) fn format_cell(cell: &Cell) -> String {
    match cell.kind {
        CellKind::Missing => "null".to_owned(),
        CellKind::Number | CellKind::Boolean | CellKind::Json => cell.text.clone(),
        _ => quote_string(&cell.text),
    }
}

pub(crate) fn quote_string(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

/// Removes line breaks and indentation from JSON, whose strings hold no raw line break.
pub(crate) fn join_lines(json: &str) -> String {
    json.split(['\n', '\r']).map(str::trim_ascii).collect()
}
