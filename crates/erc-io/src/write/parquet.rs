//! Writes Parquet, a batch of rows at a time.

use std::io::Write;
use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Float64Array, Int64Array, ListArray, RecordBatch, StringArray,
    TimestampMicrosecondArray,
};
use arrow_buffer::OffsetBuffer;
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};
use arrow_select::filter::filter_record_batch;
use parquet::arrow::ArrowWriter;
use parquet::basic::Compression;
use parquet::file::properties::WriterProperties;

use super::column_type::ColumnType;
use crate::read::input::Input;
use crate::read::parquet::{for_each_batch, read_parquet_schema};
use crate::record::{AddedCells, Cell, CellKind, RowSource};

const BATCH_ROWS: usize = 1024;
/// The writer holds a row group in memory.
const ROW_GROUP_BYTES: usize = 32 << 20;

impl ColumnType {
    fn build_array<'a>(self, cells: impl Iterator<Item = &'a Cell>) -> ArrayRef {
        let parse_integer = |cell: &Cell| cell.text.parse::<i64>().ok();
        let parse_boolean = |cell: &Cell| cell.text.parse::<bool>().ok();
        let get_text = |cell: &'a Cell| (cell.kind != CellKind::Missing).then_some(&cell.text);
        let get_time = |cell: &Cell| match cell.kind {
            CellKind::Time(time) => Some(time.and_utc().timestamp_micros()),
            _ => None,
        };
        match self {
            Self::Integer | Self::LongInteger => {
                Arc::new(Int64Array::from_iter(cells.map(parse_integer)))
            }
            Self::Float => Arc::new(Float64Array::from_iter(cells.map(Cell::as_float))),
            Self::Boolean => Arc::new(BooleanArray::from_iter(cells.map(parse_boolean))),
            Self::Time => Arc::new(TimestampMicrosecondArray::from_iter(cells.map(get_time))),
            Self::Empty | Self::Text => Arc::new(StringArray::from_iter(cells.map(get_text))),
        }
    }
}

pub(super) fn write(
    output: &mut (dyn Write + Send),
    names: &[String],
    types: &[ColumnType],
    rows: RowSource,
) -> Result<()> {
    let schema = Arc::new(Schema::new(build_fields(types, names)));
    let mut writer = create_writer(output, &schema)?;
    let mut flush = |pending: &mut Vec<Vec<Cell>>| {
        let columns = build_arrays(types, &std::mem::take(pending));
        Ok(writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?)
    };
    let (mut pending, mut pending_bytes) = (Vec::new(), 0);
    rows(&mut |cells| {
        pending.push(cells.to_vec());
        pending_bytes +=
            size_of_val(cells) + cells.iter().map(|cell| cell.text.len()).sum::<usize>();
        if pending.len() < BATCH_ROWS && pending_bytes < ROW_GROUP_BYTES {
            Ok(())
        } else {
            pending_bytes = 0;
            flush(&mut pending)
        }
    })?;
    flush(&mut pending)?;
    writer.close()?;
    Ok(())
}

/// Copies the input's columns with their own types, and appends those that are `added`.
pub(super) fn copy(
    output: &mut (dyn Write + Send),
    input: &Input,
    added: &[String],
    types: &[ColumnType],
    next_cells: AddedCells,
) -> Result<()> {
    let schema = extend_schema(input, build_fields(types, added))?;
    let mut writer = create_writer(output, &schema)?;
    for_each_batch(input, |batch| {
        let rows = (0..batch.num_rows())
            .map(|_| next_cells())
            .collect::<Result<Vec<_>>>()?;
        let is_selected: Vec<bool> = rows.iter().map(Option::is_some).collect();
        let mut columns = filter_record_batch(&batch, &is_selected.into())?
            .columns()
            .to_vec();
        let added_cells: Vec<_> = rows.into_iter().flatten().collect();
        columns.extend(build_arrays(types, &added_cells));
        Ok(writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?)
    })?;
    writer.close()?;
    Ok(())
}

/// As [`copy`], where each row holds a list of messages in `list_column`. Each added column is a
/// list with an item per message.
pub(super) fn copy_lists(
    output: &mut (dyn Write + Send),
    input: &Input,
    list_column: &str,
    added: &[String],
    types: &[ColumnType],
    next_cells: AddedCells,
) -> Result<()> {
    let item_fields = build_fields(types, &vec!["element".to_owned(); types.len()]);
    let fields = added.iter().zip(&item_fields);
    let fields = fields.map(|(name, item)| Arc::new(Field::new_list(name, item.clone(), true)));
    let schema = extend_schema(input, fields.collect())?;
    let mut writer = create_writer(output, &schema)?;
    for_each_batch(input, |batch| {
        let lists = batch.column(batch.schema().index_of(list_column)?);
        let lengths = Vec::from_iter((0..lists.len()).map(|row| get_list_length(lists, row)));
        let rows = (0..lengths.iter().sum())
            .map(|_: usize| next_cells()?.context("a message has no added cells"))
            .collect::<Result<Vec<_>>>()?;
        let (mut columns, offsets) = (
            batch.columns().to_vec(),
            OffsetBuffer::from_lengths(lengths),
        );
        for (field, values) in item_fields.iter().zip(build_arrays(types, &rows)) {
            columns.push(Arc::new(ListArray::try_new(
                field.clone(),
                offsets.clone(),
                values,
                None,
            )?));
        }
        Ok(writer.write(&RecordBatch::try_new(schema.clone(), columns)?)?)
    })?;
    writer.close()?;
    Ok(())
}

fn get_list_length(lists: &ArrayRef, row: usize) -> usize {
    match lists.data_type() {
        _ if lists.is_null(row) => 0,
        DataType::List(_) => lists.as_list::<i32>().value_length(row) as usize,
        DataType::LargeList(_) => lists.as_list::<i64>().value_length(row) as usize,
        DataType::ListView(_) => lists.as_list_view::<i32>().value_size(row) as usize,
        DataType::LargeListView(_) => lists.as_list_view::<i64>().value_size(row) as usize,
        DataType::FixedSizeList(_, size) => *size as usize,
        _ => 0,
    }
}

fn extend_schema(input: &Input, added: Vec<FieldRef>) -> Result<SchemaRef> {
    let schema = read_parquet_schema(input)?;
    let fields = [schema.fields().to_vec(), added].concat();
    Ok(Arc::new(Schema::new_with_metadata(
        fields,
        schema.metadata().clone(),
    )))
}

fn build_fields(types: &[ColumnType], names: &[String]) -> Vec<FieldRef> {
    let arrays = build_arrays(types, &[]).into_iter().zip(names);
    let fields = arrays.map(|(array, name)| Field::new(name, array.data_type().clone(), true));
    fields.map(Arc::new).collect()
}

fn build_arrays(types: &[ColumnType], rows: &[Vec<Cell>]) -> Vec<ArrayRef> {
    types
        .iter()
        .enumerate()
        .map(|(index, column)| column.build_array(rows.iter().map(|row| &row[index])))
        .collect()
}

fn create_writer<W: Write + Send>(output: W, schema: &SchemaRef) -> Result<ArrowWriter<W>> {
    let properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_max_row_group_bytes(Some(ROW_GROUP_BYTES))
        .build();
    let writer = ArrowWriter::try_new(output, schema.clone(), Some(properties))?;
    Ok(writer)
}
