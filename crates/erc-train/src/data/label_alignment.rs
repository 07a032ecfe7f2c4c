//! Maps the labels of each training corpus onto those of the first.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use erc_data::{Emotion, are_synonyms, canonicalise_label};
use erc_infer::labels::LabelRenames;
use itertools::Itertools;

use super::member::{MemberCorpus, Relation};
use crate::config::{DataConfig, LabelRule};

/// Renames the labels of `train`, which has a member for each entry of `data.train`, and of those
/// `evaluated` that are splits of the same corpora. Returns a note for each inferred mapping.
pub(super) fn align_labels(
    data: &DataConfig,
    train: &mut [MemberCorpus],
    evaluated: &mut [MemberCorpus],
) -> Result<Vec<String>> {
    let entries = data.train.as_slice();
    if train.len() == 1 && entries[0].labels.is_empty() {
        return Ok(Vec::new());
    }
    let find_owner = |member: &MemberCorpus| {
        (train.iter()).position(|owner| owner.get_relation(member) == Relation::Same)
    };
    let owners = Vec::from_iter(evaluated.iter().map(find_owner));
    let evaluated_labels = collect_labels(evaluated.iter());
    let (mut primary_labels, mut notes) = (BTreeSet::new(), Vec::new());
    let user_labels = list_user_labels(data);

    for (index, (member, entry)) in train.iter_mut().zip(entries).enumerate() {
        let own_splits = evaluated.iter_mut().zip(&owners);
        let own_splits = own_splits.filter(|(_, owner)| **owner == Some(index));
        let own_splits = Vec::from_iter(own_splits.map(|(split, _)| split));
        let labels = collect_labels(own_splits.iter().map(|split| &**split).chain([&*member]));
        let (name, key) = (member.format_name(), "its `labels` in `data.train`");
        let mut renames = parse_rules(&entry.labels, key, &labels, false).context(name.clone())?;

        let mut inferred = LabelRenames::new();
        for label in labels
            .iter()
            .filter(|label| index > 0 && !renames.contains_key(*label))
        {
            if primary_labels.contains(label) || user_labels.contains(label) {
                continue;
            }
            let equivalent = find_equivalent(label, &primary_labels);
            // Ignoring a label that is scored would change the task.
            if equivalent.is_some() || !evaluated_labels.contains(label) {
                inferred.insert(label.clone(), equivalent.cloned());
            }
        }
        notes.extend(describe_renames(&name, &inferred));
        renames.append(&mut inferred);

        for split in own_splits {
            rename_labels(split, &renames);
        }
        rename_labels(member, &renames);
        let remaining = member.corpus.labels();
        ensure!(
            !remaining.is_empty(),
            "{name} has no label to train on: map its labels in `data.train`, as in \
             {{ corpus = \"NAME\", labels = {{ OLD = \"NEW\" }} }}"
        );
        if index == 0 {
            primary_labels.extend(remaining);
        }
    }
    Ok(notes)
}

/// The renames that `rules`, the value of the setting `key`, stand for. Each rule must name a label
/// that is `present`, unless `allows_absent`.
pub(super) fn parse_rules(
    rules: &BTreeMap<String, LabelRule>,
    key: &str,
    present: &BTreeSet<String>,
    allows_absent: bool,
) -> Result<LabelRenames> {
    let parse_rule = |(spelling, rule): (&String, &LabelRule)| {
        let label =
            canonicalise_label(spelling).filter(|label| present.contains(label) || allows_absent);
        let label = label.with_context(|| {
            let names = present.iter().join(", ");
            format!("{key} names `{spelling}`, but the labels are {names}")
        })?;
        let new_name = match rule {
            LabelRule::Rename(name) => canonicalise_label(name),
            LabelRule::Keep(is_kept) => is_kept.then(|| label.clone()),
        };
        Ok((label, new_name))
    };
    rules.iter().map(parse_rule).collect()
}

fn collect_labels<'a>(members: impl Iterator<Item = &'a MemberCorpus>) -> BTreeSet<String> {
    members.flat_map(|member| member.corpus.labels()).collect()
}

/// The labels that `data.labels` maps, and those that any rule produces.
fn list_user_labels(data: &DataConfig) -> BTreeSet<String> {
    let corpus_rules = data.train.as_slice().iter().flat_map(|entry| &entry.labels);
    let results = (corpus_rules.chain(&data.labels)).filter_map(|(label, rule)| match rule {
        LabelRule::Rename(name) => Some(name),
        LabelRule::Keep(is_kept) => is_kept.then_some(label),
    });
    let spellings = results.chain(data.labels.keys());
    spellings
        .filter_map(|name| canonicalise_label(name))
        .collect()
}

/// The only one of `candidates` that is a synonym of `label`, or else that names the same emotion.
fn find_equivalent<'a>(label: &str, candidates: &'a BTreeSet<String>) -> Option<&'a String> {
    let synonyms = candidates.iter().filter(|name| are_synonyms(label, name));
    synonyms.exactly_one().ok().or_else(|| {
        let emotion = Emotion::from_label(label)?;
        let names = (candidates.iter()).filter(|name| Emotion::from_label(name) == Some(emotion));
        names.exactly_one().ok()
    })
}

fn rename_labels(member: &mut MemberCorpus, renames: &LabelRenames) {
    if renames.is_empty() {
        return;
    }
    for turn in Arc::make_mut(&mut member.corpus).turns_mut() {
        if let Some(new_label) = turn.label.as_ref().and_then(|label| renames.get(label)) {
            turn.label.clone_from(new_label);
        }
    }
}

fn describe_renames(name: &str, renames: &LabelRenames) -> Option<String> {
    let renamed =
        (renames.iter()).filter_map(|(old, new)| Some(format!("{old} as {}", new.as_ref()?)));
    let ignored = (renames.iter()).filter_map(|(old, new)| new.is_none().then_some(old));
    let clauses = [
        ("read", renamed.format(", ").to_string()),
        ("ignored", ignored.format(", ").to_string()),
    ];
    let clauses = clauses.iter().filter(|(_, labels)| !labels.is_empty());
    let clauses = clauses
        .map(|(verb, labels)| format!("{verb} {labels}"))
        .join("; ");
    (!renames.is_empty()).then(|| format!("in {name}, {clauses}"))
}
