//! Selects the grid cells to show, and the settings that distinguish those of one variant.

use erc_metrics::Metric;
use erc_runs::{Pivot, TableSettings, VariantResults};
use serde_json::Value;

use crate::comparability::compute_validation_groups;
use crate::grouping::{deduplicate, group_by};

/// Dotted keys with their shown values.
pub(crate) type Settings = Vec<(String, String)>;

/// The selection state of one grid cell, on all its test sets.
#[derive(Clone, Default)]
pub(crate) struct Selection {
    /// Whether the cell is in the formatted tables and the plots.
    pub is_shown: bool,
    /// The settings that are compared rather than tuned: the whole grid, or with `best_by` only the
    /// pivot's axes and the keys that change the validation turns.
    pub compared: Settings,
    /// Whether other cells of its variant are shown too.
    pub has_siblings: bool,
}

/// Returns one selection per variant, which shows `count` of each set of candidates. No test score
/// affects it.
pub(crate) fn select_cells(
    variants: &[VariantResults],
    tables: &TableSettings,
    count: usize,
) -> Vec<Selection> {
    let create_selection = |variant| Selection {
        compared: list_compared_settings(variant, tables),
        ..Selection::default()
    };
    let mut selections: Vec<_> = variants.iter().map(create_selection).collect();
    let compute_dev_score = |cell: usize| {
        let (metric, runs) = (tables.best_by?, &variants[cell].runs);
        let scores = (runs.iter()).map(|run| Some(run.record.outcome.get_dev()?.scores[metric]));
        let total = scores.sum::<Option<f64>>()?;
        (!runs.is_empty()).then(|| total / runs.len() as f64)
    };
    // Any score is better than none.
    let get_rank_score = |cell| compute_dev_score(cell).unwrap_or(f64::NEG_INFINITY);
    for cells in group_by(0..variants.len(), |&cell| &variants[cell].name) {
        let mut candidate_sets = group_by(cells, |&cell| &selections[cell].compared);
        if let Some(metric) = tables.best_by {
            let split = |cells| split_by_validation_turns(cells, variants, metric, &mut selections);
            candidate_sets = candidate_sets.into_iter().flat_map(split).collect();
        }
        let has_siblings = candidate_sets.len() > 1;
        for mut candidates in candidate_sets {
            candidates
                .iter()
                .for_each(|&cell| selections[cell].has_siblings = has_siblings);
            // The sort is stable, so a tie goes to the first cell.
            candidates.sort_by(|&a, &b| get_rank_score(b).total_cmp(&get_rank_score(a)));
            for best_cell in candidates.into_iter().take(count) {
                selections[best_cell].is_shown = true;
            }
        }
    }
    selections
}

/// Partitions `cells` into those that are comparable on validation `metric`, and adds the grid keys
/// that distinguish the parts to their compared settings.
fn split_by_validation_turns(
    cells: Vec<usize>,
    variants: &[VariantResults],
    metric: Metric,
    selections: &mut [Selection],
) -> Vec<Vec<usize>> {
    let groups = compute_validation_groups(cells.iter().map(|&cell| &variants[cell]), metric);
    // A cell without a finished run cannot be selected, so it does not affect the split.
    let finished = cells
        .iter()
        .zip(groups)
        .filter(|(_, group)| group.is_some());
    let parts: Vec<Vec<usize>> = group_by(finished, |&(_, group)| group)
        .into_iter()
        .map(|part| part.into_iter().map(|(&cell, _)| cell).collect())
        .collect();
    if parts.len() < 2 {
        return vec![cells];
    }
    let is_constant = |cells: &[usize], key: usize| {
        deduplicate(cells.iter().map(|&cell| variants[cell].grid.get(key))).len() == 1
    };
    let all_keys = 0..variants[cells[0]].grid.len();
    let mut keys: Vec<_> = (all_keys.clone())
        .filter(|&key| !is_constant(&cells, key) && parts.iter().all(|part| is_constant(part, key)))
        .collect();
    let get_settings = |cell: usize, keys: &[usize]| -> Settings {
        let settings = keys.iter().filter_map(|&key| variants[cell].grid.get(key));
        settings.cloned().collect()
    };
    if deduplicate(parts.iter().map(|part| get_settings(part[0], &keys))).len() < parts.len() {
        keys = all_keys.collect();
    }
    for &cell in parts.iter().flatten() {
        let compared = &mut selections[cell].compared;
        *compared = deduplicate(compared.drain(..).chain(get_settings(cell, &keys)));
    }
    parts
}

fn list_compared_settings(variant: &VariantResults, tables: &TableSettings) -> Settings {
    if tables.best_by.is_none() {
        return variant.grid.clone();
    }
    let pivots = tables.pivot.iter();
    pivots
        .flat_map(|pivot| [&pivot.rows, &pivot.columns])
        .filter(|axis| ![Pivot::VARIANT, Pivot::TEST_SET].contains(&axis.as_str()))
        .map(|axis| (axis.clone(), format_setting(variant, axis)))
        .collect()
}

/// The value of a grid key, or of any other dotted setting.
pub(crate) fn format_setting(variant: &VariantResults, key: &str) -> String {
    match variant.grid.iter().find(|(name, _)| name == key) {
        Some((_, value)) => value.clone(),
        None => format_value(
            key.split('.')
                .fold(&variant.config, |value, part| &value[part]),
        ),
    }
}

fn format_value(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items
            .iter()
            .map(format_value)
            .collect::<Vec<_>>()
            .join(", "),
        Value::Object(table) => {
            let entries = table.iter().filter(|(_, value)| !value.is_null());
            let entries = entries.map(|(key, value)| format!("{key}={}", format_value(value)));
            entries.collect::<Vec<_>>().join(" ")
        }
        _ => value.to_string(),
    }
}
