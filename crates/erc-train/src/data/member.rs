//! One of the corpora that a run combines or compares.

use std::collections::HashMap;
use std::sync::Arc;

use erc_data::{Corpus, Split};

use crate::config::CorpusView;

/// A loaded corpus of `data.train`, `data.dev` or `data.test`, before `:stripped` applies.
pub(super) struct MemberCorpus {
    pub(super) view: CorpusView,
    /// The setting that names it.
    pub(super) kind: Split,
    pub(super) corpus: Arc<Corpus>,
}

/// How the sources of two corpora are related.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Relation {
    /// They are splits of one corpus.
    Same,
    /// They are two of the user's tables, which may be splits of one corpus.
    UserTables,
    /// They differ, and at least one is a published corpus.
    Distinct,
}

impl Relation {
    pub(super) fn classify(first: &CorpusView, second: &CorpusView) -> Self {
        let specs = [first, second].map(|view| view.spec.without_suffix());
        match specs.each_ref().map(|spec| spec.identify_published()) {
            _ if specs[0] == specs[1] => Self::Same,
            [None, None] => Self::UserTables,
            [first, second] if first == second => Self::Same,
            _ => Self::Distinct,
        }
    }
}

impl MemberCorpus {
    pub(super) fn format_name(&self) -> String {
        self.view.format_name(self.kind)
    }

    pub(super) fn get_relation(&self, other: &Self) -> Relation {
        Relation::classify(&self.view, &other.view)
    }

    /// An explicit `:train` is scored on purpose.
    pub(super) fn may_be_trained_on(&self) -> bool {
        self.view == self.view.with_split(Split::Train)
    }
}

/// Whether all of `corpus` is in `train`, line for line, as a split of its file by another path is.
pub(super) fn is_subset(corpus: &Corpus, train: Option<&Corpus>) -> bool {
    let trained_on = train.iter().flat_map(|train| &train.conversations);
    let by_id: HashMap<_, _> = trained_on.map(|chat| (&chat.id, chat)).collect();
    let mut conversations = corpus.conversations.iter();
    conversations.all(|chat| by_id.get(&chat.id) == Some(&chat))
}

pub(super) fn describe_trained_subset(name: &str) -> String {
    format!(
        "{name} holds the very conversations that are trained on, so its scores would \
         mislead: name a split of it, or another corpus"
    )
}
