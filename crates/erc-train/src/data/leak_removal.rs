//! Keeps one corpus's copies of another's validation and test lines out of training.

use std::sync::Arc;

use anyhow::{Result, ensure};
use erc_data::{Copies, Split};
use itertools::Itertools;

use super::member::{MemberCorpus, Relation};

/// Removes the conversations of `train` that copy any of `evaluated`, unless `keep_copies`. A named
/// `:unseen` test set loses its copied conversations instead. Returns notes with the counts.
pub(super) fn remove_leaks(
    train: &mut [MemberCorpus],
    evaluated: &mut [MemberCorpus],
    keep_copies: bool,
) -> Result<Vec<String>> {
    let is_list = train.len() > 1;
    // A single table and another are usually one corpus's splits, which stay as the user made them.
    let needs_removal = |trained: &MemberCorpus, scored: &MemberCorpus| {
        let is_other_corpus = match trained.get_relation(scored) {
            Relation::Same => false,
            Relation::UserTables => is_list,
            Relation::Distinct => true,
        };
        is_other_corpus && !scored.may_be_trained_on() && !is_named_unseen(scored)
    };
    let mut pairs = train.iter().cartesian_product(&*evaluated);
    ensure!(
        !keep_copies || pairs.any(|(trained, scored)| needs_removal(trained, scored)),
        "`data.keep_copies` has no effect, since no other corpus's copies would be left out of training: remove it"
    );

    let mut notes = Vec::new();
    for trained in train.iter_mut().filter(|_| !keep_copies) {
        let references = Vec::from_iter(
            evaluated
                .iter()
                .filter(|scored| needs_removal(trained, scored)),
        );
        notes.extend(remove_copies(trained, &references)?);
    }
    for scored in evaluated {
        let others =
            (train.iter()).filter(|trained| trained.get_relation(scored) != Relation::Same);
        let others = Vec::from_iter(others);
        if is_named_unseen(scored) {
            notes.extend(remove_copies(scored, &others)?);
            continue;
        }
        for trained in others {
            // Removal leaves no passage of a published corpus, so there is nothing to count.
            let is_distinct = trained.get_relation(scored) == Relation::Distinct;
            if keep_copies || !is_distinct || !needs_removal(trained, scored) {
                notes.extend(describe_copies(scored, trained));
            }
        }
    }
    Ok(notes)
}

/// The predictions for a path refer to its conversations by position, so those must all stay.
fn is_named_unseen(member: &MemberCorpus) -> bool {
    let spec = &member.view.spec;
    member.kind == Split::Test && spec.is_unseen() && spec.path().is_none()
}

/// Removes whole conversations: the context and the turn numbers of the others stay intact, and a
/// copied scene also loses the lines that the two corpora transcribe differently.
fn remove_copies(
    member: &mut MemberCorpus,
    references: &[&MemberCorpus],
) -> Result<Option<String>> {
    let corpus = &member.corpus;
    let (mut is_removed, mut names) = (vec![false; corpus.conversations.len()], Vec::new());
    for reference in references {
        let is_copied = match member.get_relation(reference) {
            // One company's chats share many stock answers, so only whole duplicates count.
            Relation::UserTables => (corpus.conversations.iter())
                .map(reference.corpus.build_duplicate_matcher())
                .collect(),
            _ => Copies::find(corpus, &reference.corpus).is_copied,
        };
        names.extend(is_copied.contains(&true).then(|| reference.format_name()));
        for (is_removed, is_copied) in is_removed.iter_mut().zip(is_copied) {
            *is_removed |= is_copied;
        }
    }
    if names.is_empty() {
        return Ok(None);
    }
    let (name, names) = (member.format_name(), names.iter().unique().join(" and "));
    let kept = corpus.select(&Vec::from_iter(
        is_removed.iter().positions(|is_removed| !is_removed),
    ));
    ensure!(
        !kept.conversations.is_empty(),
        "every conversation of {name} shares lines with {names}, so the scores would mislead: name another split or corpus"
    );
    let note = format!(
        "{} of {} conversations of {name}, with {} turns, share lines with {names} and are left out",
        corpus.conversations.len() - kept.conversations.len(),
        corpus.conversations.len(),
        corpus.utterance_count() - kept.utterance_count()
    );
    member.corpus = Arc::new(kept);
    Ok(Some(note))
}

fn describe_copies(scored: &MemberCorpus, trained: &MemberCorpus) -> Option<String> {
    let count = Copies::find(&scored.corpus, &trained.corpus).turn_count;
    (count > 0).then(|| {
        format!(
            "{count} of {} turns of {} have a copy in {}, which inflates their scores",
            scored.corpus.utterance_count(),
            scored.format_name(),
            trained.format_name()
        )
    })
}
