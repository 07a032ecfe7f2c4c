//! The selection of a grid's best cells by validation score.

use std::collections::BTreeMap;

use erc_metrics::Metric;

use crate::results::VariantResults;

/// The cells of a search that have the best mean validation scores.
#[derive(Clone, Debug)]
pub struct BestCells<'a> {
    /// The validation metric that ranked the cells.
    pub metric: Metric,
    /// The selected cells.
    pub cells: Vec<&'a VariantResults>,
    /// For each variant's name, the number of its cells that have a finished run for every seed.
    pub complete_counts: BTreeMap<&'a str, usize>,
}

/// How the cells of an experiment were selected, which its tables state.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchSummary {
    /// The validation metric that ranked the cells.
    pub metric: Metric,
    /// One item per variant, in file order.
    pub variants: Vec<VariantSearch>,
}

/// The size of one variant's search.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VariantSearch {
    /// The variant's name.
    pub name: String,
    /// The number of seeds per cell in the search.
    pub seed_count: usize,
    /// The number of cells in the search.
    pub cell_count: usize,
    /// The number of cells that were selected.
    pub selected_count: usize,
    /// The number of cells with a seed that failed or never ran.
    pub incomplete_count: usize,
}
