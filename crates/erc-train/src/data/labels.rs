//! A run's label set: the training corpus's labels after `data.labels` and `data.background`.

use std::collections::BTreeSet;

use anyhow::Result;
use erc_data::{canonicalise_label, is_background};
use erc_infer::labels::LabelSet;
use itertools::Itertools;

use super::label_alignment::parse_rules;
use super::split::DataSplit;
use crate::config::{CorpusView, DataConfig, LabelRule};

/// The first of `splits` is the training split. The rules may name a label of any of them.
pub(super) fn build_label_set(data: &DataConfig, splits: &[DataSplit]) -> Result<LabelSet> {
    let present = BTreeSet::from_iter(splits.iter().flat_map(|split| split.corpus.labels()));
    // A rule may be for a test set that a validation-only run does not load.
    let is_validation_only = data.resolve_tests().is_empty();
    let renames = parse_rules(&data.labels, "`data.labels`", &present, is_validation_only)?;

    let train_name = data
        .train
        .list_views()
        .map(CorpusView::to_portable)
        .join(" and ");
    let mut labels = LabelSet::from_corpus(&splits[0].corpus, &train_name, renames)?;
    for (name, spelling) in labels.names.iter().zip(&mut labels.spellings) {
        let new_spelling = data.labels.values().find_map(|rule| match rule {
            LabelRule::Rename(new) if canonicalise_label(new).as_ref() == Some(name) => Some(new),
            _ => None,
        });
        if let Some(new_spelling) = new_spelling {
            *spelling = new_spelling.trim().to_owned();
        }
    }
    let mut background = data.background.clone();
    if let Some(names) = &mut background {
        names.extend(list_added_background(data, &labels));
    }
    labels.with_background("`data.background`", background.as_deref())
}

/// The conventional background labels that a non-empty `data.background` does not name itself.
pub(super) fn list_added_background(data: &DataConfig, labels: &LabelSet) -> Vec<String> {
    let explicit = Vec::from_iter(
        data.background
            .iter()
            .flatten()
            .filter_map(|name| canonicalise_label(name)),
    );
    if data.exact_background || explicit.is_empty() {
        return Vec::new();
    }
    let is_added = |name: &&String| is_background(name) && !explicit.contains(name);
    labels.names.iter().filter(is_added).cloned().collect()
}
