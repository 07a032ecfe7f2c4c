//! The settings of result tables, and the published scores that they quote. No run depends on them.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use erc_metrics::Metric;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use crate::search::SearchSummary;

/// The `[tables]` section of an experiment file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TableSettings {
    /// The name of the variant that the others are tested against.
    pub baseline: Option<String>,
    /// The primary metric of significance tests, pivot tables and plots.
    pub metric: Option<Metric>,
    /// Selects, for each variant, the grid cell with the best mean validation score in this metric.
    pub best_by: Option<Metric>,
    /// An additional table of the primary metric.
    pub pivot: Option<Pivot>,
    /// Whether formatted tables and plots multiply scores by 100.
    pub percent: bool,
    /// The number of decimals of a formatted score.
    pub digits: Option<usize>,
    /// The columns that follow the name in a table of scores.
    pub columns: Option<Vec<TableColumn>>,
    /// The display names of variants, test sets, metrics, published systems, grid keys and values.
    pub labels: BTreeMap<String, String>,
    /// The comma-separated BibTeX keys of variants and published systems.
    pub citations: BTreeMap<String, String>,
    /// The plain text of the caption of the first kind of table in `table.tex`.
    pub caption: Option<String>,
    /// The `\label` of the first table in `table.tex`, and the prefix of every other label.
    pub latex_label: Option<String>,
    /// The width of the floats in `table.tex`.
    pub latex_width: LatexWidth,
    /// The kinds of tables in `table.tex`, in order. With `None`, it has all tables.
    pub latex_tables: Option<Vec<TableKind>>,
    /// How `--best` selected the experiment's cells. A file cannot set it.
    #[serde(skip)]
    pub search: Option<SearchSummary>,
}

/// The width of a float on a page with two columns.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LatexWidth {
    /// One column.
    Column,
    /// Both columns.
    #[default]
    Text,
}

/// A kind of formatted table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TableKind {
    /// The scores on one test set.
    Scores,
    /// The scores of the labels of `data.held_out` on one test set.
    HeldOut,
    /// The paired tests against the baseline on one test set.
    Comparisons,
    /// The table of [`TableSettings::pivot`].
    Pivot,
}

/// An item of [`TableSettings::columns`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TableColumn {
    /// A metric's mean and standard deviation over seeds.
    Score(Metric),
    /// The 95% interval of the preceding metric.
    Interval,
    /// The mean validation score.
    Dev,
    /// The number of finished seeds.
    Seeds,
    /// One column per grid key.
    Grid,
    /// The number format of the runs.
    Precision,
    /// The commit that made the runs.
    Commit,
}

impl TableColumn {
    const OTHERS: [Self; 6] = [
        Self::Interval,
        Self::Dev,
        Self::Seeds,
        Self::Grid,
        Self::Precision,
        Self::Commit,
    ];

    /// Returns the column's name in experiment files.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Score(metric) => metric.name(),
            Self::Interval => "interval",
            Self::Dev => "dev",
            Self::Seeds => "seeds",
            Self::Grid => "grid",
            Self::Precision => "precision",
            Self::Commit => "commit",
        }
    }

    fn list_all() -> impl Iterator<Item = Self> {
        Metric::ALL.map(Self::Score).into_iter().chain(Self::OTHERS)
    }
}

impl<'de> Deserialize<'de> for TableColumn {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        static NAMES: LazyLock<Vec<&str>> =
            LazyLock::new(|| TableColumn::list_all().map(TableColumn::get_name).collect());
        let name = String::deserialize(deserializer)?;
        let column = Self::list_all().find(|column| column.get_name() == name);
        column.ok_or_else(|| D::Error::unknown_variant(&name, &NAMES))
    }
}

/// The two different axes of a pivot table. Each is `variant`, `test_set`, a grid key, or another
/// dotted key in the described configuration of at least one variant.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pivot {
    /// The key that distinguishes rows.
    pub rows: String,
    /// The key that distinguishes columns.
    pub columns: String,
}

impl Pivot {
    /// The key for the variant's name, valid wherever a grid key is.
    pub const VARIANT: &str = "variant";
    /// The key for the test set.
    pub const TEST_SET: &str = "test_set";
}

/// The published scores that a variant quotes, by test set.
pub type Published = BTreeMap<String, PublishedScores>;

/// The scores that others report for one system on one test set.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct PublishedScores {
    /// The name of the system. `None` if it is the variant itself.
    pub system: Option<String>,
    /// The scores, as fractions.
    pub scores: BTreeMap<Metric, f64>,
}
