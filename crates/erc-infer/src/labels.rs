//! A model's label set, and how a corpus's labels map onto it.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use erc_data::{Conversation, Corpus, canonicalise_label, format_label, is_background};
use erc_models::{Labels, Transitions};

/// Far above any emotion taxonomy. A CRF and a confusion matrix grow with its square.
const MAX_LABELS: usize = 256;

/// Maps a canonical label to its new name, or to `None` if it is ignored.
pub type LabelRenames = BTreeMap<String, Option<String>>;

/// The labels that a model chooses among.
#[derive(Clone, Default)]
pub struct LabelSet {
    /// The canonical names, sorted.
    pub names: Vec<String>,
    /// The same labels as the user writes them.
    pub spellings: Vec<String>,
    /// The indices of the labels that are no emotion.
    pub background: Vec<usize>,
    /// What each label means, in the user's words: one per label, which may be empty, or none.
    pub descriptions: Vec<String>,
    pub(crate) renames: LabelRenames,
}

impl LabelSet {
    /// The labels of `corpus` after `renames`, with no background yet. Errors cite `corpus_name`.
    pub fn from_corpus(corpus: &Corpus, corpus_name: &str, renames: LabelRenames) -> Result<Self> {
        Self::from_names(&corpus.labels(), corpus, corpus_name, renames)
    }

    /// As [`Self::from_corpus`], for canonical `labels` that need not all occur in `corpus`.
    pub(crate) fn from_names(
        labels: &[String],
        corpus: &Corpus,
        corpus_name: &str,
        renames: LabelRenames,
    ) -> Result<Self> {
        let renamed = (labels.iter()).filter_map(|label| rename_label(&renames, label));
        let names = Vec::from_iter(BTreeSet::from_iter(renamed.map(str::to_owned)));
        let label_count = names.len();
        ensure!(
            label_count >= 2,
            "training needs two labels or more, and {corpus_name} has {label_count}"
        );
        ensure!(
            label_count <= MAX_LABELS,
            "{corpus_name} has {label_count} different labels, and the limit is {MAX_LABELS}: \
             check that its label column holds labels and not text"
        );
        let spellings = (names.iter()).map(|name| format_label(corpus.get_spelling(name)));
        Ok(Self {
            spellings: spellings.collect(),
            names,
            background: Vec::new(),
            descriptions: Vec::new(),
            renames,
        })
    }

    /// Sets the background to `explicit`, the value of the setting `key`. Without a value, it is the
    /// conventional background labels.
    pub fn with_background(mut self, key: &str, explicit: Option<&[String]>) -> Result<Self> {
        let find_explicit = |spelling: &String| {
            let index = canonicalise_label(spelling).and_then(|name| self.find_index(&name));
            index.with_context(|| {
                let names = self.names.join(", ");
                format!("{key} names `{spelling}`, but the labels are {names}")
            })
        };
        self.background = match explicit {
            Some(explicit) => explicit.iter().map(find_explicit).collect::<Result<_>>()?,
            None => (0..self.names.len())
                .filter(|&label| is_background(&self.names[label]))
                .collect(),
        };
        ensure!(
            (0..self.names.len()).any(|label| !self.background.contains(&label)),
            "every label is background: name fewer in {key}"
        );
        Ok(self)
    }

    /// The set of the canonical `names`. Those that `self` has keep their spelling and stay background.
    pub fn with_names(&self, names: BTreeSet<String>) -> Self {
        let names = Vec::from_iter(names);
        let indices = Vec::from_iter(names.iter().map(|name| self.find_index(name)));
        let get_spelling = |(name, index): (&String, &Option<usize>)| {
            index.map_or(name, |index| &self.spellings[index]).clone()
        };
        let find_new_index = |&label: &usize| names.binary_search(&self.names[label]).ok();
        Self {
            spellings: names.iter().zip(&indices).map(get_spelling).collect(),
            background: self.background.iter().filter_map(find_new_index).collect(),
            descriptions: Vec::new(),
            renames: self.renames.clone(),
            names,
        }
    }

    /// The name that a corpus's canonical `label` has in this set; `None` if it is ignored.
    pub fn get_renamed<'a>(&'a self, label: &'a str) -> Option<&'a str> {
        rename_label(&self.renames, label)
    }

    /// Converts `transitions` among these labels to transitions among `target`. A label that only
    /// `target` has takes the mean transitions of the background labels, or of the emotions.
    pub fn map_transitions(&self, transitions: &Transitions, target: &Self) -> Transitions {
        let find_sources = |(label, name): (usize, &String)| {
            let is_background = target.background.contains(&label);
            let is_same_kind = |other: &usize| self.background.contains(other) == is_background;
            match self.find_index(name) {
                Some(index) => vec![index],
                None => (0..self.names.len()).filter(is_same_kind).collect(),
            }
        };
        let sources = Vec::from_iter(target.names.iter().enumerate().map(find_sources));
        transitions.remap_labels(&sources)
    }

    pub(crate) fn find_index(&self, name: &str) -> Option<usize> {
        self.names
            .binary_search_by(|known| known.as_str().cmp(name))
            .ok()
    }

    /// The index of a canonical label that is one of `names`, or else is renamed to one.
    pub fn find_label(&self, label: &str) -> Option<usize> {
        (self.find_index(label)).or_else(|| self.find_index(rename_label(&self.renames, label)?))
    }

    /// The label index of each turn of each conversation; `None` for a missing or ignored label.
    pub fn encode_gold(&self, conversations: &[Conversation]) -> Result<Vec<Vec<Option<usize>>>> {
        let encode_name = |name| {
            self.find_index(name).with_context(|| {
                format!(
                    "the label `{name}` is not one that the model learns ({}): \
                     in `data.labels`, rename it to one of those or set it to `false`",
                    self.names.join(", ")
                )
            })
        };
        let encode_turns = conversations.iter().map(|conversation| {
            let labels = conversation.turns.iter().map(|turn| turn.label.as_deref());
            let names = labels.map(|label| rename_label(&self.renames, label?));
            Result::from_iter(names.map(|name| name.map(encode_name).transpose()))
        });
        encode_turns.collect()
    }

    /// The form that a model is built from.
    pub fn as_model_labels(&self) -> Labels<'_> {
        Labels {
            count: self.names.len(),
            background: &self.background,
        }
    }

    /// The canonical names of the background labels.
    pub fn list_background_names(&self) -> Vec<String> {
        let get_name = |&label: &usize| self.names[label].clone();
        self.background.iter().map(get_name).collect()
    }
}

fn rename_label<'a>(renames: &'a LabelRenames, label: &'a str) -> Option<&'a str> {
    renames.get(label).map_or(Some(label), Option::as_deref)
}
