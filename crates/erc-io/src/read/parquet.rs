//! Parquet, a batch of rows at a time.

use std::fs::File;
use std::ops::ControlFlow;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, FieldRef, Schema, SchemaRef, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Type;

use super::header;
use super::header::HeaderMatcher;
use super::input::Input;
use super::nested::{DocumentSource, DocumentVisitor};
use super::parquet_limits::{check_footer, choose_batch_size, guard_call};
use super::parquet_values::{convert_to_cells, convert_to_objects, parse_features};
use super::size::{TableSize, check_column_count};
use crate::record::{Record, RowVisitor};

/// The rows of a table with list or struct columns.
pub(crate) struct ParquetRows;

impl DocumentSource for ParquetRows {
    fn for_each_document(&self, input: &Input, visit: DocumentVisitor) -> Result<()> {
        let (features, mut line) = (parse_features(&*read_parquet_schema(input)?), 0);
        visit_batches(input, |batch| {
            let fields = batch.schema_ref().fields().iter().map(|field| &**field);
            let rows = convert_to_objects(fields, batch.columns(), batch.num_rows(), &features);
            for row in rows.with_context(|| input.format_location(line + 1))? {
                line += 1;
                if visit(line, &row.into())?.is_break() {
                    return Ok(ControlFlow::Break(()));
                }
            }
            Ok(ControlFlow::Continue(()))
        })
    }
}

pub(super) fn has_nested_columns(input: &Input) -> Result<bool> {
    let schema = read_parquet_schema(input)?;
    Ok(schema
        .fields()
        .iter()
        .any(|field| field.data_type().is_nested()))
}

pub(super) fn read_header(input: &Input, matcher: &dyn HeaderMatcher) -> Result<Record> {
    let schema = read_parquet_schema(input)?;
    header::build_from_names(
        schema.fields().iter().map(|field| field.name().clone()),
        matcher,
        input,
    )
}

/// Visits the rows of a table without nested columns.
pub(super) fn for_each(input: &Input, visit: RowVisitor) -> Result<()> {
    let (features, mut line) = (parse_features(&*read_parquet_schema(input)?), 0);
    for_each_batch(input, |batch| {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        let columns =
            columns.map(|(field, column)| convert_to_cells(column, &features[field.name()]));
        let columns = columns.collect::<Result<Vec<_>>>();
        let columns = columns.with_context(|| input.format_location(line + 1))?;
        let mut columns: Vec<_> = columns.into_iter().map(Vec::into_iter).collect();
        for _ in 0..batch.num_rows() {
            line += 1;
            let cells = columns.iter_mut().filter_map(Iterator::next).collect();
            visit(Record::new(line, cells))?;
        }
        Ok(())
    })
}

/// Reads the Arrow schema from the footer of a Parquet file, or of a directory's first part.
pub fn read_parquet_schema(input: &Input) -> Result<SchemaRef> {
    let (file, origin) = input.open_part(0)?;
    Ok(read_metadata(&file).context(origin)?.schema().clone())
}

pub(crate) fn for_each_batch(
    input: &Input,
    mut visit: impl FnMut(RecordBatch) -> Result<()>,
) -> Result<()> {
    visit_batches(input, |batch| visit(batch).map(ControlFlow::Continue))
}

fn visit_batches(
    input: &Input,
    mut visit: impl FnMut(RecordBatch) -> Result<ControlFlow<()>>,
) -> Result<()> {
    let mut first_schema = None;
    for part_index in 0..input.count_parts() {
        let (file, part_origin) = input.open_part(part_index)?;
        let origin = || part_origin.clone();
        let metadata = read_metadata(&file).with_context(origin)?;
        let (schema, features) = (metadata.schema(), parse_features(metadata.schema()));
        let description = (schema.fields().clone(), features);
        ensure!(
            *first_schema.get_or_insert_with(|| description.clone()) == description,
            "{part_origin} has other columns, types or `ClassLabel` names than the first part; name \
             one file, or export the parts with one schema"
        );
        for (group_index, group) in metadata.metadata().row_groups().iter().enumerate() {
            let batch_size = choose_batch_size(&file, group).with_context(origin)?;
            let file = file.try_clone().with_context(origin)?;
            let builder =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
                    .with_row_groups(vec![group_index])
                    .with_batch_size(batch_size);
            let mut batches = guard_call(|| builder.build()).with_context(origin)?;
            while let Some(batch) =
                guard_call(|| batches.next().transpose()).with_context(origin)?
            {
                if visit(batch)?.is_break() {
                    return Ok(());
                }
            }
        }
    }
    Ok(())
}

fn read_metadata(file: &File) -> Result<ArrowReaderMetadata> {
    check_footer(file)?;
    let metadata = guard_call(|| ArrowReaderMetadata::load(file, Default::default()))?;
    let mut size = TableSize::default();
    for group in metadata.metadata().row_groups() {
        size.row_count = size.row_count.saturating_add(group.num_rows() as usize);
        size.byte_count = size
            .byte_count
            .saturating_add(group.total_byte_size() as u64);
    }
    let columns = metadata.schema().fields().len();
    check_column_count(columns)?;
    size.cell_count = (size.row_count as u64).saturating_mul(columns as u64);
    size.check()?;
    widen_int96_columns(metadata)
}

/// Reads INT96 timestamps in microseconds, since nanoseconds overflow outside 1677 to 2262.
fn widen_int96_columns(metadata: ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let (leaves, schema) = (metadata.parquet_schema().columns(), metadata.schema());
    let mut is_int96 = leaves
        .iter()
        .map(|leaf| leaf.physical_type() == Type::INT96);
    if !is_int96.clone().any(|is_int96| is_int96) {
        return Ok(metadata);
    }
    let fields = Vec::from_iter(
        schema
            .fields()
            .iter()
            .map(|field| widen_field(field, &mut is_int96)),
    );
    let schema = Schema::new_with_metadata(fields, schema.metadata().clone());
    let options = ArrowReaderOptions::new().with_schema(Arc::new(schema));
    guard_call(|| ArrowReaderMetadata::try_new(metadata.metadata().clone(), options))
}

/// `is_int96` has an item for each leaf column, in schema order.
fn widen_field(field: &FieldRef, is_int96: &mut dyn Iterator<Item = bool>) -> FieldRef {
    let mut widen = |child| widen_field(child, is_int96);
    let data_type = match field.data_type() {
        DataType::Struct(children) => DataType::Struct(children.iter().map(widen).collect()),
        DataType::List(item) => DataType::List(widen(item)),
        DataType::LargeList(item) => DataType::LargeList(widen(item)),
        DataType::FixedSizeList(item, size) => DataType::FixedSizeList(widen(item), *size),
        DataType::Map(entries, is_sorted) => DataType::Map(widen(entries), *is_sorted),
        leaf => match (leaf, is_int96.next()) {
            (DataType::Timestamp(TimeUnit::Nanosecond, zone), Some(true)) => {
                DataType::Timestamp(TimeUnit::Microsecond, zone.clone())
            }
            _ => leaf.clone(),
        },
    };
    Arc::new(field.as_ref().clone().with_data_type(data_type))
}
