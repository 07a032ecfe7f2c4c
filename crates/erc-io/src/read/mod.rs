//! The table reader: delimited text, Excel workbooks, JSON and Parquet.

mod cell_check;
mod container;
mod data_rows;
mod delimited;
#[cfg(test)]
mod flat_tests;
mod formula_text;
mod header;
pub(crate) mod input;
pub(crate) mod json;
mod merged_cells;
pub(crate) mod nested;
mod options;
#[cfg(feature = "parquet")]
pub(crate) mod parquet;
#[cfg(feature = "parquet")]
mod parquet_limits;
#[cfg(feature = "parquet")]
mod parquet_values;
#[cfg(feature = "parquet")]
mod parquet_vectors;
mod quoting;
pub(crate) mod reader;
mod sheet_choice;
mod size;
mod table;
#[cfg(test)]
mod tests;
mod workbook;

pub use header::{HeaderMatcher, HeaderNotFound};
pub use input::Input;
pub use options::{ReadOptions, TableLayout};
#[cfg(feature = "parquet")]
pub use parquet::read_parquet_schema;
#[cfg(feature = "parquet")]
pub use parquet_vectors::{VectorRow, VectorTable};
pub use reader::Reader;
pub use table::{Row, Table};
