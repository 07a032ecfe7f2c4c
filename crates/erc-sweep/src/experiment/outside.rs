//! The layers of settings of a variant that has `predictions`, and so no model or training.

use anyhow::Result;
use itertools::Itertools;

use super::document::{Document, VariantLayers};
use super::grid::Cell;
use super::tree::{Node, Value};

const PREDICTIONS: &str = "predictions";
/// The tables that such a variant does not read, except for [`HEAD_KIND`].
const IGNORED_TABLES: [&str; 2] = ["model", "train"];
/// Determines whether a variant is scored in episodes.
const HEAD_KIND: &str = "model.head.kind";
const EPISODES: &str = "episodes";
/// The value that tables show for an ignored grid key.
const IGNORED_VALUE: &str = "n/a";

fn has_predictions(variant: &VariantLayers) -> bool {
    find_setting(&variant.layers, PREDICTIONS).is_some()
}

/// The value of the dotted `key` in the highest of `layers` that has it.
fn find_setting<'a>(layers: &'a [Node], key: &str) -> Option<&'a Node> {
    layers.iter().rev().find_map(|layer| layer.get_dotted(key))
}

fn is_ignored(key: &str) -> bool {
    IGNORED_TABLES.contains(&key.split('.').next().unwrap_or(key))
}

/// Gives each variant with `predictions` the kind of head and the episodes of the first trained
/// variant, so that by default the two are scored on the same turns.
pub(super) fn inherit_protocol(document: &mut Document) -> Result<()> {
    if let Some(node) = find_setting(&document.base_layers, PREDICTIONS) {
        return Err(
            node.create_error("`predictions` does not belong here; put it under a [[variant]]")
        );
    }
    let trained = (document.variants.iter()).find(|variant| !has_predictions(variant));
    let has_default_head = trained.is_none()
        && find_setting(&document.base_layers, HEAD_KIND).is_none()
        && find_setting(&document.base_layers, EPISODES).is_none();
    let trained_layers = trained.into_iter().flat_map(|variant| &variant.layers);
    let inherited: Vec<_> = (trained_layers.cartesian_product([HEAD_KIND, EPISODES]))
        .filter_map(|(layer, key)| Some(layer.get_dotted(key)?.nest_under(key)))
        .collect();
    for variant in &mut document.variants {
        let Some(origin) =
            find_setting(&variant.layers, PREDICTIONS).map(|node| node.origin.clone())
        else {
            continue;
        };
        check_own_settings(variant)?;
        if find_setting(&variant.layers, HEAD_KIND).is_some() {
            continue;
        }
        variant.layers.splice(..0, inherited.iter().cloned());
        // The default head would draw episodes that nothing in the file asks for.
        if has_default_head && find_setting(&variant.layers, EPISODES).is_none() {
            let value = Value::Scalar("linear".into());
            (variant.layers).insert(0, Node { origin, value }.nest_under(HEAD_KIND));
        }
    }
    Ok(())
}

/// The variant may inherit the ignored tables, which the trained variants need, but not set them.
fn check_own_settings(variant: &VariantLayers) -> Result<()> {
    let layers = (variant.layers.iter()).skip_while(|layer| layer.get(PREDICTIONS).is_none());
    let mut settings = layers.flat_map(|layer| layer.collect_leaves(&[]));
    match settings.find(|(key, _)| is_ignored(key) && key != HEAD_KIND) {
        Some((key, node)) => Err(node.create_error(format!(
            "`{key}`: a variant with `{PREDICTIONS}` trains no model; remove the setting"
        ))),
        None => Ok(()),
    }
}

/// Keeps one of the `cells` that differ only in settings that `variant` ignores.
pub(super) fn merge_ignored_cells(variant: &VariantLayers, mut cells: Vec<Cell>) -> Vec<Cell> {
    if !has_predictions(variant) {
        return cells;
    }
    for cell in &mut cells {
        (cell.layers).retain(|layer| IGNORED_TABLES.iter().all(|key| layer.get(key).is_none()));
        for (_, value) in cell.values.iter_mut().filter(|(key, _)| is_ignored(key)) {
            IGNORED_VALUE.clone_into(value);
        }
    }
    let cells = cells.into_iter();
    cells.unique_by(|cell| cell.values.clone()).collect()
}
