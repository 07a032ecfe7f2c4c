//! The size limits that keep loading and planning an experiment within memory.

use super::tree::{Node, Value};

/// A file and those that it extends.
pub(super) const MAX_FILES: usize = 16;
/// The total size of those files.
pub(super) const MAX_TEXT_BYTES: usize = 1 << 20;
pub(super) const MAX_GRID_KEYS: usize = 100;
/// Variants × combinations, before `exclude`.
pub(super) const MAX_CELLS: usize = 10_000;
/// Cells × seeds, before `exclude`.
pub(super) const MAX_RUNS: usize = 100_000;
/// A typical cell takes a few kilobytes, and each keeps several copies of its settings.
pub(super) const MAX_CELL_BYTES: usize = 8 << 20;
pub(super) const MAX_TOTAL_BYTES: usize = 256 << 20;
const VALUE_BYTES: usize = 32;
pub(super) const TABLE_BYTES: usize = 256;

/// Estimates the memory that `node` uses, in bytes.
pub(super) fn estimate_size(node: &Node) -> usize {
    match &node.value {
        Value::Scalar(scalar) => VALUE_BYTES + scalar.as_str().map_or(0, str::len),
        Value::Array(items) => VALUE_BYTES + estimate_total_size(items),
        Value::Table(table) => {
            let key_bytes: usize = table.keys().map(String::len).sum();
            TABLE_BYTES + key_bytes + estimate_total_size(table.values())
        }
    }
}

pub(super) fn estimate_total_size<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> usize {
    nodes.into_iter().map(estimate_size).sum()
}
