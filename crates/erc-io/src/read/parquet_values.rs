//! Converts Arrow arrays to cells and trees, with the names of Hugging Face `ClassLabel` features.

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, OffsetSizeTrait};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use chrono::{NaiveDate, NaiveDateTime};
use serde_json::Value as Feature;

use super::nested::{Fields, Node, Value};
use super::parquet_limits::guard_call;
use crate::record::{Cell, CellKind};

/// The Hugging Face features of the columns, or null.
pub(super) fn parse_features(schema: &Schema) -> Feature {
    let metadata = schema.metadata().get("huggingface");
    let metadata: Option<Feature> = metadata.and_then(|json| serde_json::from_str(json).ok());
    metadata.map_or(Feature::Null, |metadata| {
        metadata["info"]["features"].clone()
    })
}

/// Converts each row of `array` to a tree.
pub(super) fn convert_to_nodes<'a>(
    array: &'a ArrayRef,
    feature: &Feature,
) -> Result<Vec<Node<'a>>> {
    let item_feature = feature.get("feature").or(feature.get(0)).unwrap_or(feature);
    let convert_lists = |(values, offsets): ListItems<'a>| {
        let lists = split_at_offsets(convert_to_nodes(values, item_feature)?, &offsets);
        anyhow::Ok(lists.into_iter().map(Value::List).collect())
    };
    let values: Vec<Value> = match array.data_type() {
        DataType::Struct(fields) => {
            let fields = fields.iter().map(|field| &**field);
            convert_to_objects(fields, array.as_struct().columns(), array.len(), feature)?
        }
        DataType::List(_) => convert_lists(get_list_items::<i32>(array))?,
        DataType::LargeList(_) => convert_lists(get_list_items::<i64>(array))?,
        DataType::ListView(_) => convert_lists(get_view_items::<i32>(array))?,
        DataType::LargeListView(_) => convert_lists(get_view_items::<i64>(array))?,
        DataType::FixedSizeList(_, size) => {
            let offsets = (0..=array.len()).map(|row| row * *size as usize);
            convert_lists((array.as_fixed_size_list().values(), offsets.collect()))?
        }
        DataType::Map(..) => {
            let map = array.as_map();
            let keys = convert_to_cells(map.keys(), &Feature::Null)?
                .into_iter()
                .map(|key| key.text.into());
            let entries = keys
                .zip(convert_to_nodes(map.values(), &Feature::Null)?)
                .collect();
            let offsets = Vec::from_iter(map.offsets().iter().map(|&offset| offset as usize));
            let maps = split_at_offsets(entries, &offsets).into_iter();
            maps.map(|entries| Value::Object(Box::new(Fields::from_iter(entries))))
                .collect()
        }
        _ => convert_to_cells(array, feature)?
            .into_iter()
            .map(Value::Scalar)
            .collect(),
    };
    let nodes = values
        .into_iter()
        .enumerate()
        .map(|(row, value)| match array.is_null(row) {
            true => Value::Scalar(Cell::default()).into(),
            false => value.into(),
        });
    Ok(nodes.collect())
}

/// The items of all rows, and the offset of each row followed by that of the end.
type ListItems<'a> = (&'a ArrayRef, Vec<usize>);

fn get_list_items<Offset: OffsetSizeTrait>(array: &ArrayRef) -> ListItems<'_> {
    let list = array.as_list::<Offset>();
    let offsets = list.offsets().iter().map(|offset| offset.as_usize());
    (list.values(), offsets.collect())
}

/// The Parquet reader lays the items of a view out in row order.
fn get_view_items<Offset: OffsetSizeTrait>(array: &ArrayRef) -> ListItems<'_> {
    let list = array.as_list_view::<Offset>();
    let starts = list.offsets().iter().map(|offset| offset.as_usize());
    (list.values(), starts.chain([list.values().len()]).collect())
}

/// Converts the columns of a batch or a struct to an object per row.
pub(super) fn convert_to_objects<'a>(
    fields: impl Iterator<Item = &'a Field>,
    columns: &'a [ArrayRef],
    row_count: usize,
    features: &Feature,
) -> Result<Vec<Value<'a>>> {
    let mut objects = Vec::from_iter((0..row_count).map(|_| Fields::with_capacity(columns.len())));
    for (field, column) in fields.zip(columns) {
        // A `Sequence` of fields is stored as a struct of lists.
        let feature = features
            .get(field.name())
            .unwrap_or(&features["feature"][field.name()]);
        for (object, node) in objects.iter_mut().zip(convert_to_nodes(column, feature)?) {
            object.insert(field.name().into(), node);
        }
    }
    Ok(objects
        .into_iter()
        .map(|fields| Value::Object(Box::new(fields)))
        .collect())
}

fn split_at_offsets<T>(items: Vec<T>, offsets: &[usize]) -> Vec<Vec<T>> {
    let mut items = items
        .into_iter()
        .skip(offsets.first().copied().unwrap_or(0));
    let lengths = offsets
        .windows(2)
        .map(|pair| pair[1].saturating_sub(pair[0]));
    lengths
        .map(|length| items.by_ref().take(length).collect())
        .collect()
}

/// Converts an array of scalars.
pub(super) fn convert_to_cells(array: &ArrayRef, feature: &Feature) -> Result<Vec<Cell>> {
    let mut cells = guard_call(|| convert_column(array))?;
    if feature["_type"] == "ClassLabel"
        && array.data_type().is_integer()
        && let Some(names) = feature["names"].as_array()
    {
        for cell in &mut cells {
            *cell = match cell.text.as_str() {
                "" | "-1" => Cell::default(),
                index => {
                    let name = index
                        .parse()
                        .ok()
                        .and_then(|index: usize| names.get(index)?.as_str());
                    Cell::text(name.with_context(|| {
                        format!(
                            "a `ClassLabel` in this row or a later one is {index}, and the schema \
                             has {} names; export the file again",
                            names.len()
                        )
                    })?)
                }
            };
        }
    }
    Ok(cells)
}

fn convert_column(column: &ArrayRef) -> Result<Vec<Cell>, ArrowError> {
    let value_type = match column.data_type() {
        DataType::Dictionary(_, values) => values,
        plain => plain,
    };
    // Older writers store text as plain bytes.
    let strict = CastOptions {
        safe: false,
        ..CastOptions::default()
    };
    let as_text = value_type
        .is_binary()
        .then(|| cast_with_options(column, &DataType::Utf8, &strict));
    let column = &as_text
        .and_then(Result::ok)
        .unwrap_or_else(|| column.clone());
    let formatter = ArrayFormatter::try_new(column, &FormatOptions::new())?;
    let nulls = column.logical_nulls();
    let cell = |row| {
        if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) {
            return Ok(Cell::default());
        }
        let text = formatter.value(row).try_to_string()?;
        Ok(create_typed_cell(text, value_type))
    };
    (0..column.len()).map(cell).collect()
}

fn create_typed_cell(text: String, value_type: &DataType) -> Cell {
    match value_type {
        DataType::Boolean => Cell::new(text, CellKind::Boolean),
        _ if value_type.is_numeric() && text.parse().is_ok_and(f64::is_finite) => {
            Cell::new(text, CellKind::Number)
        }
        _ if value_type.is_floating() && text == "NaN" => Cell::default(),
        // A time with a zone stays text, which keeps its offset.
        DataType::Timestamp(_, None) | DataType::Date32 | DataType::Date64 => text
            .parse::<NaiveDateTime>()
            .or_else(|_| text.parse::<NaiveDate>().map(NaiveDateTime::from))
            .map_or_else(|_| Cell::text(text), Cell::time),
        _ => Cell::text(text),
    }
}
