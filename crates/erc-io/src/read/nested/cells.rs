//! Converts nested values to cells.

use anyhow::{Result, bail};

use super::node::{Node, Value};
use crate::record::{Cell, CellKind};

/// A list of one scalar is that scalar, and an empty list is missing. If `is_text`, parts are joined.
pub(super) fn convert_node(node: &Node, is_text: bool) -> Result<Cell> {
    if is_text && let Some(parts) = get_parts(node) {
        return join_parts(parts);
    }
    match &node.value {
        Value::Scalar(cell) => Ok(cell.clone()),
        Value::InvalidString => {
            bail!("a string has half of a `\\u` pair, as in a truncated emoji; remove that half")
        }
        Value::List(items) if items.is_empty() => Ok(Cell::default()),
        Value::List(items) if items.len() == 1 && items[0].as_object().is_none() => {
            convert_node(&items[0], is_text)
        }
        _ => Ok(Cell::new(node.to_json(), CellKind::Json)),
    }
}

/// The cell of all the values that a dotted path matches.
pub(super) fn convert_nodes(nodes: &[&Node], is_text: bool) -> Result<Cell> {
    let has_value = |node: &&Node| !node.is_null() && !matches!(node.as_list(), Some([]));
    match Vec::from_iter(nodes.iter().copied().filter(has_value))[..] {
        [] => Ok(Cell::default()),
        [only] => convert_node(only, is_text),
        ref several => {
            let json = Node::format_list(several.iter().copied());
            Ok(Cell::new(json, CellKind::Json))
        }
    }
}

/// The parts of one message: strings, objects with a `type`, or objects with only a `text`.
pub(super) fn get_parts<'a>(node: &'a Node<'a>) -> Option<&'a [Node<'a>]> {
    let is_part = |part: &Node| match &part.value {
        Value::Scalar(cell) => cell.kind == CellKind::Text,
        Value::Object(fields) => {
            fields.contains_key("type") || (fields.len() == 1 && fields.contains_key("text"))
        }
        _ => false,
    };
    node.as_list()
        .filter(|parts| !parts.is_empty() && parts.iter().all(is_part))
}

/// Whether joining the parts of `node` drops something, such as an image or a link's target.
pub(super) fn has_non_text_parts(node: &Node) -> bool {
    let objects = get_parts(node).into_iter().flatten();
    let mut fields = objects.filter_map(Node::as_object).flatten();
    fields.any(|(key, value)| key != "type" && key != "text" && !value.is_null())
}

fn join_parts(parts: &[Node]) -> Result<Cell> {
    let mut texts = Vec::new();
    for part in parts {
        let text = part.as_object().map_or(Some(part), |_| part.get("text"));
        match convert_nodes(text.as_slice(), false)? {
            cell if cell.kind == CellKind::Json => return Ok(cell),
            cell => texts.extend((!cell.text.is_empty()).then_some(cell.text)),
        }
    }
    // Strings among objects are spans of rich text, which hold their own spaces.
    let string_count = parts.iter().filter_map(Node::as_scalar).count();
    let is_rich_text = (1..parts.len()).contains(&string_count);
    Ok(Cell::text(texts.join(if is_rich_text { "" } else { "\n" })))
}
