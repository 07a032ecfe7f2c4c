//! The columns that follow the name in a table of scores.

use std::ops::Range;

use erc_metrics::Metric;
use erc_runs::TableColumn;

use super::cell::{BestMeans, Cell, format_stars};
use super::layout::Heading;
use crate::analysis::Analysis;
use crate::format::{BACKGROUND_PREFIX, format_list};
use crate::grouping::{deduplicate, group_by};
use crate::row::Row;

/// Shown after the primary metric, with any metric that selects epochs or has a published score.
const DEFAULT_METRICS: [Metric; 4] = [
    Metric::EmotionMicroF1,
    Metric::EmotionMacroF1,
    Metric::WeightedF1,
    Metric::Mcc,
];

#[derive(Clone, Copy)]
pub(super) enum Column {
    Score(Metric),
    Interval(Metric),
    Dev(Metric),
    /// The index of a grid key.
    Grid(usize),
    Attribute(Attribute),
}

/// The columns of `tables.columns`, or else the default ones. A column without values is omitted.
pub(super) fn list_columns(
    analysis: &Analysis<'_>,
    rows: &[&Row<'_>],
    has_test_set: bool,
) -> Vec<Column> {
    let requested = analysis.results.tables.columns.clone();
    let requested = requested.unwrap_or_else(|| list_default_columns(analysis, rows, has_test_set));
    let has_intervals = rows.iter().any(|row| row.sample.is_some());
    let mut columns = Vec::new();
    for column in requested {
        match column {
            TableColumn::Score(metric) => columns.push(Column::Score(metric)),
            TableColumn::Interval => {
                let metric = columns.last().and_then(Column::get_score_metric);
                columns.extend(metric.filter(|_| has_intervals).map(Column::Interval));
            }
            TableColumn::Dev => {
                columns.extend(has_test_set.then(|| Column::Dev(analysis.get_dev_metric())))
            }
            TableColumn::Grid => {
                columns.extend((0..analysis.list_grid_keys().len()).map(Column::Grid))
            }
            TableColumn::Seeds => columns.push(Column::Attribute(Attribute::Seeds)),
            TableColumn::Precision => columns.push(Column::Attribute(Attribute::Precision)),
            TableColumn::Commit => columns.push(Column::Attribute(Attribute::Commit)),
        }
    }
    columns
}

fn list_default_columns(
    analysis: &Analysis<'_>,
    rows: &[&Row<'_>],
    has_test_set: bool,
) -> Vec<TableColumn> {
    let is_published =
        |metric: &Metric| rows.iter().any(|row| row.get_published(*metric).is_some());
    let metrics = [analysis.primary_metric]
        .into_iter()
        .chain(analysis.selection_metrics.iter().copied())
        .chain(DEFAULT_METRICS)
        .chain(Metric::ALL.into_iter().filter(is_published))
        .chain((!has_test_set).then(|| analysis.get_dev_metric()));
    let mut scores = Vec::from_iter(deduplicate(metrics).into_iter().map(TableColumn::Score));
    scores.insert(1, TableColumn::Interval);
    [
        &[TableColumn::Grid, TableColumn::Seeds][..],
        &scores,
        &[TableColumn::Dev],
    ]
    .concat()
}

impl Column {
    pub fn get_score_metric(&self) -> Option<Metric> {
        match *self {
            Self::Score(metric) => Some(metric),
            _ => None,
        }
    }

    pub fn get_heading(self, analysis: &Analysis<'_>, has_test_set: bool) -> Heading {
        let style = analysis.style;
        match self {
            Self::Score(metric) if has_test_set => match style.find_label(metric.name()) {
                Some(label) => Heading::Name(label.to_owned()),
                None => Heading::Test(metric),
            },
            Self::Score(metric) | Self::Dev(metric) => match style.find_label(metric.name()) {
                Some(label) => Heading::Name(format!("Dev {label}")),
                None => Heading::Dev(metric),
            },
            Self::Interval(_) => Heading::Word("95% interval"),
            Self::Grid(index) => Heading::Name(
                style
                    .get_display_name(analysis.list_grid_keys()[index])
                    .to_owned(),
            ),
            Self::Attribute(attribute) => Heading::Word(attribute.get_heading()),
        }
    }

    pub fn build_cell(self, row: &Row<'_>, analysis: &Analysis<'_>, best: &BestMeans<'_>) -> Cell {
        match self {
            Self::Score(metric) if metric == analysis.primary_metric => Cell {
                stars: format_stars(row, metric),
                ..Cell::from_row(row, metric, best)
            },
            Self::Score(metric) => Cell::from_row(row, metric, best),
            Self::Interval(metric) => Cell::from_interval(row.get_interval(metric), row.style),
            Self::Dev(metric) => Cell::from_score(row.dev_mean.map(|dev| dev[metric]), row.style),
            Self::Grid(index) => build_grid_cell(row, index),
            Self::Attribute(attribute) => Cell::new(attribute.format_value(row)),
        }
    }

    pub fn build_published_cell(self, row: &Row<'_>) -> Cell {
        let score = self
            .get_score_metric()
            .and_then(|metric| row.get_published(metric));
        Cell::from_score(score, row.style)
    }
}

/// The indices of the grid keys that have a column.
pub(super) fn list_grid_indices(analysis: &Analysis<'_>) -> Range<usize> {
    match analysis.shows_column(TableColumn::Grid) {
        true => 0..analysis.list_grid_keys().len(),
        false => 0..0,
    }
}

pub(super) fn build_grid_cell(row: &Row<'_>, key_index: usize) -> Cell {
    let value = row
        .variant
        .grid
        .get(key_index)
        .map_or("", |(_, value)| value);
    Cell::new(row.style.get_display_name(value))
}

/// An attribute of a row's runs that affects how its scores are read.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Attribute {
    Seeds,
    Background,
    Precision,
    Commit,
}

impl Attribute {
    fn get_heading(self) -> &'static str {
        match self {
            Self::Seeds => "seeds",
            Self::Background => "background",
            Self::Precision => "precision",
            Self::Commit => "commit",
        }
    }

    fn format_value(self, row: &Row<'_>) -> String {
        let (finished, missing) = (row.runs.len(), row.variant.missing_seeds.len());
        let values = match self {
            Self::Seeds if missing == 0 => return finished.to_string(),
            Self::Seeds => return format!("{finished} of {}", finished + missing),
            Self::Background => row.list_background(),
            Self::Precision => row.list_precisions(),
            Self::Commit => row.list_commits(),
        };
        if values.is_empty() && finished > 0 {
            "none".to_owned()
        } else {
            values.join(", ")
        }
    }

    /// Whether the finished `rows` have more than one value.
    pub fn varies_among(self, rows: &[&Row<'_>]) -> bool {
        let finished = rows.iter().filter(|row| self.has_value(row));
        deduplicate(finished.map(|row| self.format_value(row))).len() > 1
    }

    /// Outside predictions have no precision.
    fn has_value(self, row: &Row<'_>) -> bool {
        !row.runs.is_empty() && !self.format_value(row).is_empty()
    }

    /// A note with the most common value among the finished `rows`, and the rows that have another.
    pub fn describe_values(self, rows: &[&Row<'_>]) -> Option<String> {
        let prefix = match self {
            Self::Seeds => "Seeds",
            Self::Background => BACKGROUND_PREFIX,
            Self::Precision => "Precision",
            Self::Commit => "Commit",
        };
        let finished = rows.iter().filter(|row| self.has_value(row));
        let mut groups = group_by(finished, |row| self.format_value(row));
        groups.sort_by_key(|group| std::cmp::Reverse(group.len()));
        let common = self.format_value(groups.first()?[0]);
        let others = groups[1..].iter().flatten();
        let others =
            others.map(|row| format!("{} ({})", row.format_label(), self.format_value(row)));
        Some(match &*format_list(deduplicate(others)) {
            "" => format!("{prefix}: {common}."),
            others => format!("{prefix}: {common}, except for {others}."),
        })
    }
}
