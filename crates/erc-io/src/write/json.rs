//! Writes JSON and JSON Lines.

use std::io::Write;
use std::ops::ControlFlow;

use anyhow::Result;

use crate::read::input::Input;
use crate::read::json::parse_json;
use crate::read::nested::{
    DocumentSource, Flattener, Node, Step, format_cell, join_lines, quote_string,
};
use crate::record::{AddedCells, Cell, RowSource};

pub(super) fn write(output: &mut dyn Write, names: &[String], rows: RowSource) -> Result<()> {
    rows(&mut |cells| {
        let object = extend_object("{}", names, cells.iter().map(format_cell));
        Ok(writeln!(output, "{object}")?)
    })
}

pub(super) fn write_array(output: &mut dyn Write, names: &[String], rows: RowSource) -> Result<()> {
    let mut separator = "";
    write!(output, "[")?;
    rows(&mut |cells| {
        let object = extend_object("{}", names, cells.iter().map(format_cell));
        let separator = std::mem::replace(&mut separator, ",");
        Ok(write!(output, "{separator}\n  {object}")?)
    })?;
    Ok(writeln!(output, "\n]")?)
}

/// How the documents of a copy are separated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum OutputFraming {
    /// Each on one line.
    Lines,
    /// Each with its own line breaks.
    Values,
    /// As the elements of an array.
    Array,
}

/// Copies documents verbatim, and adds the keys `added` to each message. A document without
/// messages matches no filter, so it is copied only if `is_complete`.
pub(super) struct DocumentCopy<'a> {
    pub flattener: &'a Flattener,
    pub added: &'a [String],
    pub next_cells: AddedCells<'a>,
    pub is_complete: bool,
}

impl DocumentCopy<'_> {
    pub fn write(
        &mut self,
        output: &mut dyn Write,
        source: &dyn DocumentSource,
        input: &Input,
        framing: OutputFraming,
    ) -> Result<()> {
        let (steps, mut separator) = (&self.flattener.shape.steps, "");
        if framing == OutputFraming::Array {
            write!(output, "[")?;
        }
        source.for_each_document(input, &mut |_, document| {
            let copy = match document.source {
                "" => self.copy_node(&parse_json(&document.to_json())?, steps)?,
                _ => self.copy_node(document, steps)?,
            };
            match (copy, framing) {
                (None, _) => {}
                (Some(json), OutputFraming::Lines) => writeln!(output, "{}", join_lines(&json))?,
                (Some(json), OutputFraming::Values) => writeln!(output, "{json}")?,
                (Some(json), OutputFraming::Array) => write!(
                    output,
                    "{}\n  {json}",
                    std::mem::replace(&mut separator, ",")
                )?,
            }
            Ok(ControlFlow::Continue(()))
        })?;
        if framing == OutputFraming::Array {
            writeln!(output, "\n]")?;
        }
        Ok(())
    }

    /// Returns `None` if the copy omits `node`.
    fn copy_node(&mut self, node: &Node, steps: &[Step]) -> Result<Option<String>> {
        let text_list = self.flattener.shape.text_list.as_deref();
        let copy = match (steps, text_list) {
            ([], None) => (self.next_cells)()?
                .map(|cells| extend_object(node.source, self.added, cells.iter().map(format_cell))),
            ([], Some(key)) => self.copy_parallel_lists(node, key)?,
            ([Step::Key(key), Step::Items], None) if let Some(list) = node.get(key) => {
                let copies = self.copy_items(list, &[])?;
                let is_selected = Vec::from_iter(copies.iter().map(Option::is_some));
                select_items(list, copies)
                    .map(|copy| self.filter_lists(node, &is_selected, Some((key, copy))))
            }
            ([Step::Key(key), rest @ ..], _) if let Some(child) = node.get(key) => self
                .copy_node(child, rest)?
                .map(|copy| replace_children(node, vec![(child, copy)])),
            ([_, rest @ ..], _) => select_items(node, self.copy_items(node, rest)?),
        };
        Ok(copy.or_else(|| self.is_complete.then(|| node.source.to_owned())))
    }

    fn copy_items(&mut self, list: &Node, steps: &[Step]) -> Result<Vec<Option<String>>> {
        let items = list.as_list().unwrap_or_default();
        items
            .iter()
            .map(|item| self.copy_node(item, steps))
            .collect()
    }

    fn copy_parallel_lists(&mut self, object: &Node, text_key: &str) -> Result<Option<String>> {
        let texts = object
            .get(text_key)
            .and_then(Node::as_list)
            .unwrap_or_default();
        let rows: Vec<Option<Vec<Cell>>> = texts
            .iter()
            .map(|_| (self.next_cells)())
            .collect::<Result<_>>()?;
        let is_selected = Vec::from_iter(rows.iter().map(Option::is_some));
        let lists = (0..self.added.len()).map(|column| {
            let cells = rows.iter().flatten().map(|row| format_cell(&row[column]));
            format!("[{}]", Vec::from_iter(cells).join(","))
        });
        Ok(is_selected.contains(&true).then(|| {
            extend_object(
                &self.filter_lists(object, &is_selected, None),
                self.added,
                lists,
            )
        }))
    }

    /// Keeps the selected items of each parallel list, and replaces the field that `messages` names.
    fn filter_lists(
        &self,
        object: &Node,
        is_selected: &[bool],
        mut messages: Option<(&String, String)>,
    ) -> String {
        let is_partial = is_selected.contains(&false);
        let fields = object.as_object().into_iter().flatten();
        let replacements = fields.filter_map(|(key, value)| {
            if let Some((_, copy)) = messages.take_if(|(list_key, _)| *list_key == key) {
                return Some((value, copy));
            }
            let items = value
                .as_list()
                .filter(|_| is_partial && self.flattener.is_parallel_key(key))?;
            let selected = items
                .iter()
                .zip(is_selected)
                .filter(|(_, is_selected)| **is_selected);
            Some((value, Node::format_list(selected.map(|(item, _)| item))))
        });
        replace_children(object, replacements.collect())
    }
}

/// The byte range of `child` in the source of `parent`.
fn get_range(parent: &Node, child: &Node) -> std::ops::Range<usize> {
    let start = child.source.as_ptr().addr() - parent.source.as_ptr().addr();
    start..start + child.source.len()
}

fn replace_children(parent: &Node, mut replacements: Vec<(&Node, String)>) -> String {
    replacements.sort_by_key(|(child, _)| get_range(parent, child).start);
    let (mut json, mut end) = (String::new(), 0);
    for (child, copy) in replacements {
        let range = get_range(parent, child);
        json.extend([&parent.source[end..range.start], &copy]);
        end = range.end;
    }
    json + &parent.source[end..]
}

/// The list of those `copies` of its items that exist, with the original separators.
fn select_items(list: &Node, copies: Vec<Option<String>>) -> Option<String> {
    let items = list.as_list()?;
    let opening = &list.source[..get_range(list, items.first()?).start];
    let (mut json, mut end) = (String::new(), 0);
    for (item, copy) in items.iter().zip(copies) {
        let range = get_range(list, item);
        if let Some(copy) = copy {
            let before = if json.is_empty() {
                opening
            } else {
                &list.source[end..range.start]
            };
            json.extend([before, &copy]);
        }
        end = range.end;
    }
    (!json.is_empty()).then(|| json + &list.source[end..])
}

/// Adds keys before the closing brace of `object`. `values` are JSON.
fn extend_object(object: &str, names: &[String], values: impl Iterator<Item = String>) -> String {
    let mut json = object.strip_suffix('}').unwrap_or(object).to_owned();
    let mut separator = if json.trim_end() == "{" { "" } else { "," };
    for (name, value) in names.iter().zip(values) {
        json.extend([separator, &quote_string(name), ":", &value]);
        separator = ",";
    }
    json + "}"
}
