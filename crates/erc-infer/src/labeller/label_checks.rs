//! Rejects the support sets whose labels are ambiguous.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use anyhow::{Result, bail, ensure};
use erc_data::{Corpus, LabelMap, RoleCounts, are_synonyms, find_similar_labels};
use erc_io::fold_name;

/// The labels of `corpus`, from the most frequent to the least.
pub(super) fn rank_labels(corpus: &Corpus) -> Vec<String> {
    let mut counts = BTreeMap::<_, usize>::new();
    for label in corpus.turns().filter_map(|turn| turn.label.as_ref()) {
        *counts.entry(label).or_default() += 1;
    }
    let mut labels = Vec::from_iter(counts.keys().map(|&label| label.clone()));
    labels.sort_by_key(|label| Reverse(counts[label]));
    labels
}

/// Fails if two of the `ranked` labels are one label's names, unless `label_map` maps one to itself.
pub(super) fn check_distinct_labels(
    ranked: &[String],
    label_map: &LabelMap,
    file_name: &str,
) -> Result<()> {
    let is_confirmed = |label: &String| {
        label_map.contains(label) && label_map.rename(label).as_ref() == Some(label)
    };
    let candidates = Vec::from_iter(ranked.iter().filter(|label| !is_confirmed(label)).cloned());
    // A misspelling rarely changes the first letter, unlike `danger` and `anger`.
    let get_initial = |label: &str| fold_name(label).chars().next();
    let misspelt: HashSet<_> = (find_similar_labels(&candidates).into_iter())
        .filter(|[first, second]| get_initial(first) == get_initial(second))
        .collect();
    let (mut kept, mut merges) = (Vec::new(), Vec::new());
    for label in &candidates {
        let is_same =
            |&&other: &&&String| are_synonyms(other, label) || misspelt.contains(&[other, label]);
        match kept.iter().find(is_same) {
            Some(&target) => merges.push((label, target)),
            None => kept.push(label),
        }
    }
    let Some(&(example, _)) = merges.first() else {
        return Ok(());
    };
    let pairs = merges
        .iter()
        .map(|(old, new)| format!("`{old}` and `{new}`"));
    let flags = merges.iter().map(|(old, new)| format_map_flag(old, new));
    bail!(
        "{file_name} has two names for one label ({}), which would compete; merge them with `{}`. \
         To keep a label separate, map it to itself: `{}`",
        Vec::from_iter(pairs).join("; "),
        Vec::from_iter(flags).join(" "),
        format_map_flag(example, example)
    )
}

fn format_map_flag(old: &str, new: &str) -> String {
    let quote = if format!("{old}{new}").contains('\'') {
        "\""
    } else {
        ""
    };
    format!("--map {quote}{old}={new}{quote}")
}

/// Fails if a role has emotions and blank labels in one of the named `files`, but a `background`
/// label in none, since its blanks may be either background or unread.
pub(super) fn check_blank_labels(files: &[(String, Corpus)], background: &[String]) -> Result<()> {
    let roles = Vec::from_iter(
        files
            .iter()
            .map(|(_, corpus)| RoleCounts::from_corpus(corpus)),
    );
    let mut first_blank_lines = BTreeMap::new();
    let mut background_roles = BTreeSet::new();
    for (index, (_, corpus)) in files.iter().enumerate() {
        for turn in corpus.turns() {
            let key = roles[index].find_key(turn);
            match &turn.label {
                None => _ = first_blank_lines.entry((index, key)).or_insert(turn.line),
                Some(label) if background.contains(label) => _ = background_roles.insert(key),
                Some(_) => {}
            }
        }
    }
    for ((index, key), line) in first_blank_lines {
        let (file_name, usage) = (&files[index].0, &roles[index].roles()[&key]);
        ensure!(
            usage.labelled_count == 0 || background_roles.contains(&key),
            "{file_name}, line {line}: the messages of {usage} have an emotion or a blank label \
             ({} of {}), and never a background label; pass `--blanks background` if a blank means \
             neutral, or `--blanks unlabelled` if it means that the message was not labelled",
            usage.turn_count - usage.labelled_count,
            usage.turn_count
        );
    }
    Ok(())
}
