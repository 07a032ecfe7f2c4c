//! Top-level objects that hold a table by index, as pandas writes them, or records by id.

use indexmap::IndexSet;

use crate::read::nested::{Node, Value};
use crate::record::Cell;

/// Yields each record as JSON text.
type Records<'a> = Box<dyn Iterator<Item = String> + 'a>;

/// The records of `root`, or `None` if it is a record itself.
pub(super) fn split_records<'a>(root: &'a Node<'a>) -> Option<Records<'a>> {
    split_entries(root)
        .or_else(|| transpose_columns(root))
        .or_else(|| name_rows(root))
}

fn is_id(key: &str) -> bool {
    key.contains(|c: char| c.is_ascii_digit())
}

/// `{ID: RECORD}`, or `{ID: [MESSAGE]}`.
fn split_entries<'a>(root: &'a Node<'a>) -> Option<Records<'a>> {
    let entries = root.as_object()?;
    let is_entry = |key: &str, value: &Node| is_id(key) && value.as_scalar().is_none();
    if entries.is_empty() || !entries.iter().all(|(key, value)| is_entry(key, value)) {
        return None;
    }
    let has_id = entries.values().any(|value| value.get("id").is_some());
    Some(Box::new(entries.iter().map(move |(key, value)| {
        let key = Node::from(Value::Scalar(Cell::text(&**key)));
        let mut fields = vec![(if has_id { "index" } else { "id" }, &key)];
        match value.as_object() {
            Some(own) => fields.extend(own.iter().map(|(name, value)| (&**name, value))),
            None => fields.push(("messages", value)),
        }
        Node::format_object(fields.into_iter())
    })))
}

/// `{COLUMN: {INDEX: VALUE}}`.
fn transpose_columns<'a>(root: &'a Node<'a>) -> Option<Records<'a>> {
    let columns = root.as_object()?;
    let first = columns.values().next()?.as_object()?;
    let indices: IndexSet<&str> = first.keys().map(|index| &**index).collect();
    let has_indices = |column: &Node| {
        column.as_object().is_some_and(|cells| {
            cells.len() == indices.len() && cells.keys().all(|index| indices.contains(&**index))
        })
    };
    if indices.is_empty()
        || !indices.iter().all(|index| is_id(index))
        || !columns.values().all(has_indices)
    {
        return None;
    }
    let is_default_index = (0..)
        .zip(&indices)
        .all(|(row, index)| index.parse() == Ok(row));
    Some(Box::new(indices.into_iter().map(move |index| {
        let label = Node::from(Value::Scalar(Cell::text(index)));
        let label = (!is_default_index).then_some(("index", &label));
        let cells = columns
            .iter()
            .filter_map(|(name, column)| Some((&**name, column.get(index)?)));
        Node::format_object(
            label
                .into_iter()
                .chain(cells.map(|(name, cell)| (name, cell as &Node))),
        )
    })))
}

/// `{"columns": [COLUMN], "index": [INDEX], "data": [[VALUE]]}`.
fn name_rows<'a>(root: &'a Node<'a>) -> Option<Records<'a>> {
    let names = root.get("columns")?.as_list()?.iter();
    let names: Vec<&str> = names
        .map(|name| Some(&*name.as_scalar()?.text))
        .collect::<Option<_>>()?;
    let rows = root.get("data")?.as_list()?.iter();
    let rows: Vec<&[Node]> = rows
        .map(|row| row.as_list().filter(|cells| cells.len() == names.len()))
        .collect::<Option<_>>()?;
    let indices = root
        .get("index")
        .and_then(Node::as_list)
        .unwrap_or_default();
    Some(Box::new(rows.into_iter().enumerate().map(
        move |(row, cells)| {
            let index = indices.get(row).map(|index| ("index", index));
            Node::format_object(index.into_iter().chain(names.iter().copied().zip(cells)))
        },
    )))
}
