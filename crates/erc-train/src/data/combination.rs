//! Adjusts a run's corpora to each other: their labels, their ids and the lines that they share.

use std::sync::Arc;

use anyhow::{Result, ensure};
use erc_data::{Corpus, Split};
use erc_runs::Outcome;
use itertools::Itertools;

use super::label_alignment::align_labels;
use super::leak_removal::remove_leaks;
use super::member::{MemberCorpus, Relation, describe_trained_subset, is_subset};
use crate::config::{CorpusView, DataConfig};

/// The corpora of `data.train`, `data.dev` and `data.test`, as the run uses them.
#[derive(Default)]
pub(super) struct CombinedCorpora {
    members: Vec<MemberCorpus>,
    /// What was combined, renamed or left out. Tables repeat these notes.
    pub(super) notes: Vec<String>,
}

impl CombinedCorpora {
    /// `load_corpus` takes a corpus and its default split.
    pub(super) fn load(
        data: &DataConfig,
        load_corpus: impl Fn(&CorpusView, Split) -> Result<Arc<Corpus>>,
    ) -> Result<Self> {
        let load_member = |(view, kind): (CorpusView, Split)| {
            let corpus = load_corpus(&view, kind)?;
            anyhow::Ok(MemberCorpus { view, kind, corpus })
        };
        let train_views = data.resolve_train();
        let train = (train_views.list_views()).map(|view| (view.clone(), Split::Train));
        let mut train: Vec<_> = train.map(load_member).try_collect()?;

        // A validation-only run reads only those test sets that can change its training set.
        let affects_training = |view: &&CorpusView| {
            train.len() > 1
                || !data.train.as_slice()[0].labels.is_empty()
                || Relation::classify(&train[0].view, view) == Relation::Distinct
        };
        let unscored = data.unscored_tests.iter().filter(affects_training).cloned();
        let tests = data.resolve_tests().into_iter().chain(unscored);
        let dev = data
            .resolve_dev()
            .into_iter()
            .map(|view| (view, Split::Dev));
        let evaluated = dev.chain(tests.map(|view| (view, Split::Test)));
        let mut evaluated: Vec<_> = evaluated.map(load_member).try_collect()?;

        let mut notes = Vec::new();
        if train.len() > 1 {
            check_disjoint(&train, &evaluated)?;
            notes.push(train.iter().map(MemberCorpus::format_name).join(" and "));
        }
        notes.extend(align_labels(data, &mut train, &mut evaluated)?);
        notes.extend(remove_leaks(&mut train, &mut evaluated, data.keep_copies)?);
        for (number, member) in (1..).zip(&mut train).skip(1) {
            let conversations = &mut Arc::make_mut(&mut member.corpus).conversations;
            conversations.retain(|chat| chat.turns.iter().any(|turn| turn.label.is_some()));
            // Ids must stay unique within the training set.
            for chat in conversations {
                chat.id = format!("{number}:{}", chat.id);
            }
        }
        train.append(&mut evaluated);
        let add_prefix = |note| format!("{}{note}", Outcome::TRAINING_DATA_PREFIX);
        Ok(Self {
            members: train,
            notes: notes.into_iter().map(add_prefix).collect(),
        })
    }

    /// The corpus that `view` names in the setting for `kind`.
    pub(super) fn get_corpus(&self, view: &CorpusView, kind: Split) -> Option<Arc<Corpus>> {
        let member =
            (self.members.iter()).find(|member| member.view == *view && member.kind == kind);
        member.map(|member| member.corpus.clone())
    }

    pub(super) fn list_training_corpora(&self) -> Vec<Arc<Corpus>> {
        let train = self
            .members
            .iter()
            .filter(|member| member.kind == Split::Train);
        train.map(|member| member.corpus.clone()).collect()
    }
}

/// Fails if one of `evaluated` is part of one of `train`.
fn check_disjoint(train: &[MemberCorpus], evaluated: &[MemberCorpus]) -> Result<()> {
    for (trained, scored) in train.iter().cartesian_product(evaluated) {
        ensure!(
            scored.may_be_trained_on() || !is_subset(&scored.corpus, Some(&trained.corpus)),
            describe_trained_subset(&scored.format_name())
        );
    }
    Ok(())
}
