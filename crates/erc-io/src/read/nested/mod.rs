//! The flattening of nested data into rows, which serves both JSON and Parquet.
//!
//! A format yields documents as trees of [`Node`]s. [`shape::Shape`] finds the messages in them, and
//! [`Flattener`] assigns the columns.

mod cells;
mod columns;
mod flattener;
mod node;
mod shape;

pub(crate) use flattener::Flattener;
pub(crate) use node::{
    DocumentSource, DocumentVisitor, Fields, Node, Value, format_cell, join_lines, quote_string,
};
pub(crate) use shape::Step;
