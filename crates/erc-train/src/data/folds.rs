//! `data.folds`: the training, validation and test splits of each fold.
//!
//! Each of the three is first loaded as the whole corpus. The label set and the input hashes
//! therefore describe the whole corpus, and are the same in every fold.

use std::sync::Arc;

use anyhow::Result;
use erc_data::{Folds, ResourceStore};
use erc_runs::compute_short_hash;

use super::split::DataSplit;
use crate::config::{CorpusView, DataConfig};

/// Returns `None` without `data.folds`.
pub(super) fn load_folds(data: &DataConfig, store: &ResourceStore) -> Result<Option<Folds>> {
    let view = data.train.get_primary();
    let load = |count| {
        Folds::load(
            store,
            &view.spec,
            &data.to_load_options(view),
            &data.split,
            count,
        )
    };
    data.folds.map(load).transpose()
}

/// The stored splits that make up the whole corpus.
pub(super) fn list_fold_views(data: &DataConfig, folds: &Folds) -> Vec<CorpusView> {
    let create_view = |spec| CorpusView {
        spec,
        ..data.train.get_primary().clone()
    };
    folds.sources.iter().cloned().map(create_view).collect()
}

/// The column `data.split.by` is in no corpus's hash, so the assignment needs its own.
pub(super) fn hash_folds(folds: &Folds) -> String {
    let splits = folds.splits_by_fold.iter().flatten();
    compute_short_hash(splits.map(|&split| split as u8).collect())
}

/// Gives the conversations of `splits` unique ids, and keeps those of the selected fold, if there is one.
pub(super) fn select_fold(splits: &mut [DataSplit], folds: &Folds, data: &DataConfig) {
    let name = data.train.get_primary().to_portable();
    for split in splits {
        let corpus = Arc::make_mut(&mut split.corpus);
        for (conversation, id) in corpus.conversations.iter_mut().zip(&folds.ids) {
            conversation.id.clone_from(id);
        }
        split.name.clone_from(&name);
        if let Some(fold_index) = data.fold_index {
            *corpus = corpus.select(&folds.list_indices(fold_index, split.kind));
            split.name += &format!(" (fold {}, {})", fold_index + 1, split.kind);
        }
    }
}
