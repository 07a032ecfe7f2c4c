//! Parquet columns that hold a list of numbers in each row, read without a cell for each number.

use anyhow::{Context, Result, bail, ensure};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{Array, ArrayRef, LargeListArray};
use arrow_schema::{DataType, SchemaRef};

use super::input::Input;
use super::parquet::{for_each_batch, read_parquet_schema};
use super::parquet_limits::guard_call;
use super::parquet_values::convert_to_cells;
use crate::format::Format;
use crate::limits::{MIN_BUDGET_BYTES, MemoryBudget};
use crate::names::find_columns;
use crate::record::Cell;

/// A Parquet table with scalar key columns and vector columns.
pub struct VectorTable {
    input: Input,
    schema: SchemaRef,
}

/// One row of a [`VectorTable`], with its columns in the order in which they were requested.
pub struct VectorRow<'a> {
    /// Its number, from 1.
    pub line: usize,
    /// The cells of the key columns.
    pub keys: Vec<&'a Cell>,
    /// Each is finite, not empty, and as long as in every other row.
    pub vectors: Vec<&'a [f32]>,
}

impl VectorTable {
    /// Reads the schema of `input`.
    pub fn open(input: Input) -> Result<Self> {
        ensure!(
            input.format == Format::Parquet,
            "{} is not a Parquet file; write the vectors as Parquet, with a list of numbers in each row",
            input.origin
        );
        let schema = read_parquet_schema(&input)?;
        Ok(Self { input, schema })
    }

    /// The index of the column `name`, if there is one. Case and separators may differ.
    pub fn find_column(&self, name: &str) -> Result<Option<usize>> {
        let names = Vec::from_iter(
            self.schema
                .fields()
                .iter()
                .map(|field| field.name().clone()),
        );
        match find_columns(name, &names)[..] {
            [] => Ok(None),
            [index] => Ok(Some(index)),
            _ => bail!(
                "{} has several columns named `{name}`; keep one",
                self.input.origin
            ),
        }
    }

    /// Visits every row. The size of its vectors counts against a [`MemoryBudget`], since a caller keeps them.
    pub fn for_each_row(
        &self,
        key_columns: &[usize],
        vector_columns: &[usize],
        mut visit: impl FnMut(VectorRow<'_>) -> Result<()>,
    ) -> Result<()> {
        self.check_types(key_columns, vector_columns)
            .with_context(|| self.input.origin.clone())?;
        let mut budget = MemoryBudget::new(self.input.size, MIN_BUDGET_BYTES);
        let (mut line, mut widths) = (0, vec![None; vector_columns.len()]);
        for_each_batch(&self.input, |batch| {
            let locate_batch = || self.input.format_location(line + 1);
            let keys = key_columns
                .iter()
                .map(|&index| convert_to_cells(batch.column(index), &Default::default()));
            let keys = keys
                .collect::<Result<Vec<_>>>()
                .with_context(locate_batch)?;
            let lists = vector_columns
                .iter()
                .map(|&index| convert_to_lists(batch.column(index)));
            let lists = lists
                .collect::<Result<Vec<_>>>()
                .with_context(locate_batch)?;
            for row in 0..batch.num_rows() {
                line += 1;
                let mut visit_row = || {
                    let mut vectors = Vec::new();
                    for ((list, width), &index) in lists.iter().zip(&mut widths).zip(vector_columns)
                    {
                        let name = self.schema.field(index).name();
                        vectors.push(read_vector(list, row, name, width)?);
                    }
                    budget.reserve(vectors.iter().map(|&vector| size_of_val(vector)).sum())?;
                    let keys = keys.iter().map(|cells| &cells[row]).collect();
                    visit(VectorRow {
                        line,
                        keys,
                        vectors,
                    })
                };
                visit_row().with_context(|| self.input.format_location(line))?;
            }
            Ok(())
        })
    }

    fn check_types(&self, key_columns: &[usize], vector_columns: &[usize]) -> Result<()> {
        for field in key_columns.iter().map(|&index| self.schema.field(index)) {
            ensure!(
                !field.data_type().is_nested(),
                "the column `{}` is nested, expected one value in each row; write a row for each vector",
                field.name()
            );
        }
        for field in vector_columns.iter().map(|&index| self.schema.field(index)) {
            use DataType::{FixedSizeList, LargeList, List};
            ensure!(
                matches!(field.data_type(), List(item) | LargeList(item) | FixedSizeList(item, _) if item.data_type().is_numeric()),
                "the column `{}` has the type {}, expected a list of numbers; write one flat list in each row",
                field.name(),
                field.data_type()
            );
        }
        Ok(())
    }
}

/// Any list of numbers → a list of `f32`.
fn convert_to_lists(column: &ArrayRef) -> Result<LargeListArray> {
    let list_type = DataType::new_large_list(DataType::Float32, true);
    Ok(guard_call(|| arrow_cast::cast(column, &list_type))?
        .as_list()
        .clone())
}

/// The first vector of the column `name` sets `width`.
fn read_vector<'a>(
    lists: &'a LargeListArray,
    row: usize,
    name: &str,
    width: &mut Option<usize>,
) -> Result<&'a [f32]> {
    let (items, offsets) = (
        lists.values().as_primitive::<Float32Type>(),
        lists.value_offsets(),
    );
    let span = offsets[row] as usize..offsets[row + 1] as usize;
    ensure!(
        lists.is_valid(row) && !span.is_empty(),
        "`{name}` is null or empty; give every row a vector"
    );
    let (length, expected) = (span.len(), *width.get_or_insert(span.len()));
    ensure!(
        length == expected,
        "`{name}` has {length} values, and {expected} in the first row; give every row a vector of one length"
    );
    let vector = &items.values()[span.clone()];
    let is_invalid = |(index, value): (usize, &f32)| items.is_null(index) || !value.is_finite();
    if let Some(index) = span.zip(vector).position(is_invalid) {
        bail!(
            "value {} of `{name}` is null, NaN, infinite or too large for 32 bits; compute the vector again",
            index + 1
        );
    }
    Ok(vector)
}
