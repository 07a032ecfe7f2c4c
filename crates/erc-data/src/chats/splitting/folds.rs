//! Assigns the conversations of a whole corpus to the folds of a cross-validation.

use std::cmp::Reverse;
use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;

use super::SplitConfig;
use super::groups::{ANY_LABEL, Group, build_groups};
use crate::chats::{Chats, GroupKeys, RowFilter};
use crate::loading::get_user_file;
use crate::shuffle::create_permutation;
use crate::{Conversation, Corpus, CorpusSpec, LoadOptions, ResourceStore, Split};

/// The folds of a corpus.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Folds {
    /// The corpus's stored splits. Their concatenation is what `splits_by_fold` indexes.
    pub sources: Vec<CorpusSpec>,
    /// Each conversation's id. If stored splits share an id, all ids start with their split, as in `dev:12`.
    pub ids: Vec<String>,
    /// For each fold, each conversation's split. A conversation is in the test split of exactly one fold.
    pub splits_by_fold: Vec<Vec<Split>>,
}

impl Folds {
    /// Divides all the stored splits of `spec`, or the one that its suffix names, into `fold_count` folds.
    ///
    /// Duplicates, and conversations with one value of `config.by`, share a split in every fold. A
    /// fold's validation split is the fraction `config.dev` of the conversations that it does not test.
    pub fn load(
        store: &ResourceStore,
        spec: &CorpusSpec,
        options: &LoadOptions,
        config: &SplitConfig,
        fold_count: usize,
    ) -> Result<Self> {
        ensure!(
            fold_count >= 2,
            "`fold_count` is {fold_count}, expected 2 or more"
        );
        let (mut sources, mut group_keys) = (Vec::new(), Vec::new());
        let mut conversations = Vec::<Conversation>::new();
        let mut stored_splits = Vec::new();
        for (split, corpus) in store.load_splits(spec, options)? {
            if let Some(column) = &config.by {
                let keys = read_group_keys(spec, split, &corpus, options, column)?.into_iter();
                group_keys.extend(keys.map(|(index, key)| (conversations.len() + index, key)));
            }
            let split = split.filter(|_| spec.subset().is_none());
            sources.push(split.map_or_else(|| spec.clone(), |split| spec.with_split(split)));
            conversations.extend(corpus.conversations);
            stored_splits.resize(conversations.len(), split);
        }
        let has_unique_ids = conversations.iter().map(|chat| &chat.id).all_unique();
        let format_id = |(chat, split): (&Conversation, Option<Split>)| match split {
            Some(split) if !has_unique_ids => format!("{split}:{}", chat.id),
            _ => chat.id.clone(),
        };
        let splits_by_fold = assign_folds(&conversations, &group_keys, config, fold_count)
            .with_context(|| format!("cannot divide {spec} into {fold_count} folds"))?;
        Ok(Self {
            sources,
            ids: conversations
                .iter()
                .zip(stored_splits)
                .map(format_id)
                .collect(),
            splits_by_fold,
        })
    }

    /// The indices of the conversations in `split` of the fold with `fold_index`.
    pub fn list_indices(&self, fold_index: usize, split: Split) -> Vec<usize> {
        let splits = self.splits_by_fold[fold_index].iter();
        splits.positions(|&other| other == split).collect()
    }
}

/// The values of `column` for the conversations of `corpus`, which was loaded from `split` of `spec`.
fn read_group_keys(
    spec: &CorpusSpec,
    split: Option<Split>,
    corpus: &Corpus,
    options: &LoadOptions,
    column: &str,
) -> Result<GroupKeys> {
    let path = get_user_file(&spec.source).with_context(|| {
        format!("`by` under [data.split] names a column of your own file, and {spec} has no `{column}`; remove it")
    })?;
    let chats = Chats::open(options.open_input(path)?, &options.columns)?;
    let filter = RowFilter {
        split: split.filter(|_| chats.has_split_column()),
        ids: None,
    };
    // A generated split, or `:unseen`, has only some of these conversations.
    let (stored, keys) = chats.read(&filter, Some(chats.find_group_column(column)?))?;
    let ids = corpus.conversations.iter().map(|chat| &chat.id);
    let index_by_id: HashMap<_, _> = ids.zip(0_usize..).collect();
    let find_index = |index: usize| index_by_id.get(&stored.conversations[index].id).copied();
    let keys = keys.into_iter();
    Ok(keys
        .filter_map(|(index, key)| Some((find_index(index)?, key)))
        .collect())
}

fn assign_folds(
    conversations: &[Conversation],
    group_keys: &[(usize, String)],
    config: &SplitConfig,
    fold_count: usize,
) -> Result<Vec<Vec<Split>>> {
    let (groups, label_count) = build_groups(conversations, group_keys);
    ensure!(
        groups.len() >= fold_count,
        "its conversations form {} indivisible groups; lower `data.folds`, or change `by` under \
         [data.split]",
        groups.len()
    );
    let group_folds = distribute_groups(&groups, label_count, fold_count, config.seed);
    let without_test = SplitConfig {
        test: 0.0,
        ..config.clone()
    };
    let assign_fold = |fold_index: usize| {
        let pairs = groups.iter().zip(&group_folds);
        let others = pairs.filter(|&(_, &fold)| fold != fold_index);
        let others = Vec::from_iter(others.map(|(group, _)| group.clone()));
        let mut splits = vec![Split::Test; conversations.len()];
        without_test.assign_groups(&others, label_count, &mut splits)?;
        Ok(splits)
    };
    (0..fold_count).map(assign_fold).collect()
}

/// The fold of each group. Groups with the rarest labels go first, each to the fold that has the
/// fewest conversations with its rarest label, and then the fewest in all.
fn distribute_groups(
    groups: &[Group],
    label_count: usize,
    fold_count: usize,
    seed: u64,
) -> Vec<usize> {
    let mut totals = vec![0; label_count];
    for group in groups {
        (group.labels.iter()).for_each(|&label| totals[label] += group.members.len());
    }
    let find_rarest = |group: &Group| {
        let labels = group.labels.iter().map(|&label| (totals[label], label));
        labels.min().expect("every group has `ANY_LABEL`")
    };
    let mut order = create_permutation(groups.len(), seed);
    order.sort_by_cached_key(|&index| {
        (
            find_rarest(&groups[index]),
            Reverse(groups[index].members.len()),
        )
    });

    let mut counts = vec![vec![0; label_count]; fold_count];
    let mut group_folds = vec![0; groups.len()];
    for index in order {
        let (group, (_, rarest)) = (&groups[index], find_rarest(&groups[index]));
        let fold = (counts.iter())
            .position_min_by_key(|counts| (counts[rarest], counts[ANY_LABEL]))
            .expect("`fold_count` is positive");
        (group.labels.iter()).for_each(|&label| counts[fold][label] += group.members.len());
        group_folds[index] = fold;
    }
    group_folds
}
