//! Encodes a polars frame as CSV or Parquet.

use anyhow::Result;
use erc_io::escape_formula;
use polars::prelude::{
    ChunkApply, Column, CsvWriter, DataFrame, IntoColumn, ParquetCompression, ParquetWriter,
    SerWriter,
};

/// Text that a spreadsheet would evaluate as a formula is escaped.
pub(crate) fn encode_csv(frame: &DataFrame) -> Result<Vec<u8>> {
    let guard_column = |column: &Column| match column.try_str() {
        Some(texts) => texts.apply_values(escape_formula).into_column(),
        None => column.clone(),
    };
    let columns = frame.columns().iter().map(guard_column).collect();
    let mut bytes = Vec::new();
    CsvWriter::new(&mut bytes).finish(&mut DataFrame::new(frame.height(), columns)?)?;
    Ok(bytes)
}

pub(crate) fn encode_parquet(frame: &DataFrame) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    ParquetWriter::new(&mut bytes)
        .with_compression(ParquetCompression::Snappy)
        .finish(&mut frame.clone())?;
    Ok(bytes)
}
