//! The table writers: delimited text, Excel workbooks, JSON Lines and Parquet.

mod column_type;
mod copy;
mod delimited;
mod destination;
mod json;
#[cfg(feature = "parquet")]
mod parquet;
mod table;
mod workbook;

pub use column_type::ColumnType;
pub use copy::TableCopy;
pub use delimited::write_delimited;
pub use destination::{Destination, OutputFile};
pub use table::write_table;
