//! Builds a polars frame column by column from a list of items.

use std::borrow::Borrow;

use anyhow::Result;
use erc_metrics::Metric;
use polars::prelude::{Column, DataFrame, NamedFrom, Series};

/// Separates the items of a list inside one field.
pub(crate) const LIST_SEPARATOR: &str = ";";

/// The columns of a frame with one row per item.
pub(crate) struct FrameBuilder<'a, Item> {
    items: &'a [Item],
    columns: Vec<Column>,
}

impl<'a, Item> FrameBuilder<'a, Item> {
    pub fn new(items: &'a [Item]) -> Self {
        Self {
            items,
            columns: Vec::new(),
        }
    }

    /// An empty string becomes null.
    pub fn add_text(self, name: &str, value: impl Fn(&Item) -> &str) -> Self {
        let items = self.items.iter();
        let values = items.map(|item| Some(value(item)).filter(|text| !text.is_empty()));
        self.add_column(name, values)
    }

    /// An empty list becomes null.
    pub fn add_list<Text: Borrow<str>>(
        self,
        name: &str,
        value: impl Fn(&Item) -> Vec<Text>,
    ) -> Self {
        let joined = (self.items.iter()).map(|item| value(item).join(LIST_SEPARATOR));
        self.add_column(name, joined.map(|text| (!text.is_empty()).then_some(text)))
    }

    pub fn add_count(self, name: &str, value: impl Fn(&Item) -> Option<u64>) -> Self {
        let values = self.items.iter().map(value);
        self.add_column(name, values)
    }

    pub fn add_number(self, name: &str, value: impl Fn(&Item) -> Option<f64>) -> Self {
        let values = self.items.iter().map(value);
        self.add_column(name, values)
    }

    pub fn add_flag(self, name: &str, value: impl Fn(&Item) -> bool) -> Self {
        let values = self.items.iter().map(value);
        self.add_column(name, values)
    }

    /// Adds one column per metric, whose name replaces the `*` in `pattern`.
    pub fn add_metrics<Value>(self, pattern: &str, value: impl Fn(&Item, Metric) -> Value) -> Self
    where
        Series: NamedFrom<Vec<Value>, [Value]>,
    {
        Metric::ALL.into_iter().fold(self, |builder, metric| {
            let values = builder.items.iter().map(|item| value(item, metric));
            builder.add_column(&pattern.replace('*', metric.name()), values)
        })
    }

    pub fn build(self) -> Result<DataFrame> {
        Ok(DataFrame::new(self.items.len(), self.columns)?)
    }

    fn add_column<Value>(mut self, name: &str, values: impl Iterator<Item = Value>) -> Self
    where
        Series: NamedFrom<Vec<Value>, [Value]>,
    {
        // polars refuses duplicate names, and a grid key such as `episodes` can equal a later column's.
        if let Some(grid_column) = self.columns.iter_mut().find(|column| column.name() == name) {
            grid_column.rename(format!("grid.{name}").into());
        }
        let series = Series::new(name.into(), values.collect::<Vec<_>>());
        self.columns.push(series.into());
        self
    }
}
