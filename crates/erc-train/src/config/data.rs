//! The `[data]` table.

use std::collections::{BTreeMap, BTreeSet};

use erc_data::{Columns, CorpusSpec, LabelMap, LoadOptions, RoleMap, Split, SplitConfig};
use erc_io::read::{ReadOptions, TableLayout};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::{As, OneOrMany, Same};

use super::training_corpora::{LabelRule, TrainingCorpora};
use super::view::CorpusView;

/// The `[data]` table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataConfig {
    /// The corpora to train on.
    pub train: TrainingCorpora,
    /// Whether training keeps the conversations that copy another corpus's validation or test lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub keep_copies: bool,
    /// The test sets that a validation-only run does not score, but whose copies it leaves out of
    /// training as the full run does. An experiment file cannot set it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscored_tests: Vec<CorpusView>,
    /// Trains on whole conversations drawn by the seed, with about this many utterances in all.
    pub subsample: Option<usize>,
    /// Trains on this many conversations per label, drawn by the seed, and on no others.
    pub shots: Option<usize>,
    /// The corpora that together select the epoch; by default the first training corpus's `dev`.
    #[serde(default, deserialize_with = "parse_corpora")]
    pub dev: Option<Vec<CorpusView>>,
    /// The corpora to test on, one by one; by default the first training corpus's `test`.
    #[serde(default, deserialize_with = "parse_corpora")]
    pub test: Option<Vec<CorpusView>>,
    /// Text like that to be labelled, whose label distribution `train.tune_prior` is to suit.
    pub unlabelled: Option<CorpusView>,
    /// The columns of the user's own files, where their names are not the defaults.
    #[serde(default)]
    pub columns: Columns,
    /// The column names of files that have no header.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub header: Option<Vec<String>>,
    /// The sheet to read in workbooks.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sheet: Option<String>,
    /// The roles that role or speaker cells stand for.
    #[serde(default, skip_serializing_if = "RoleMap::is_empty")]
    pub roles: RoleMap,
    /// How a file without a split column is split.
    #[serde(default)]
    pub split: SplitConfig,
    /// Cross-validates on the training corpus, in this many folds of conversations.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub folds: Option<usize>,
    /// The fold whose splits are loaded. Without it, each split is the whole corpus.
    #[serde(skip)]
    pub(crate) fold_index: Option<usize>,
    /// Labels to rename, merge or ignore.
    #[serde(default)]
    pub labels: BTreeMap<String, LabelRule>,
    /// Labels that `emotion_*` metrics leave out, in addition to the conventional names. An empty list
    /// means that no label is background.
    pub background: Option<Vec<String>>,
    /// Whether `background` is the complete list, so that the conventional names are emotions.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub exact_background: bool,
    /// Labels that training and validation never see, and that only test episodes teach.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    #[serde(deserialize_with = "super::protocols::parse_held_out")]
    pub held_out: BTreeSet<String>,
    /// Pads or truncates every conversation to this many turns, as ProtoSeq's authors did. The
    /// added turns are empty and have the first background label. They are learned and scored.
    pub pad_turns: Option<usize>,
    /// Keeps only this many tokens, from the end of each utterance.
    pub keep_last_tokens: Option<usize>,
}

fn parse_corpora<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Vec<CorpusView>>, D::Error> {
    As::<Option<OneOrMany<Same>>>::deserialize(input)
        .map_err(|_| de::Error::custom("expected a corpus or a list of corpora"))
}

impl DataConfig {
    /// The training corpora. A file that also gives validation or test data is never read whole.
    pub(crate) fn resolve_train(&self) -> TrainingCorpora {
        let mut corpora = self.train.clone();
        for train in corpora.list_views_mut() {
            let whole = train.spec.without_suffix();
            let mut evaluated = self.resolve_dev().into_iter().chain(self.resolve_tests());
            let is_shared =
                evaluated.any(|view| view.spec != whole && view.spec.without_suffix() == whole);
            if train.spec == whole && whole.path().is_some() && is_shared {
                *train = train.with_split(Split::Train);
            }
        }
        corpora
    }

    pub(crate) fn resolve_dev(&self) -> Vec<CorpusView> {
        (self.dev.clone()).unwrap_or_else(|| vec![self.get_default_view(Split::Dev)])
    }

    pub(crate) fn resolve_tests(&self) -> Vec<CorpusView> {
        (self.test.clone()).unwrap_or_else(|| vec![self.get_default_view(Split::Test)])
    }

    /// Folds take all their splits from the training corpus as it is named.
    fn get_default_view(&self, split: Split) -> CorpusView {
        match self.folds {
            Some(_) => self.train.get_primary().clone(),
            None => self.train.get_primary().with_split(split),
        }
    }

    /// Scores no test set, but still trains on what the full run would, and so neither on a file's
    /// own test split nor on copies of a test set.
    pub(crate) fn remove_test_sets(&mut self) {
        self.train = self.resolve_train();
        self.unscored_tests = self.resolve_tests();
        self.test = Some(Vec::new());
    }

    pub(crate) fn to_load_options(&self, view: &CorpusView) -> LoadOptions {
        let corpus_rules = self.train.as_slice().iter().flat_map(|entry| &entry.labels);
        let mapped_labels = corpus_rules
            .chain(&self.labels)
            .map(|(label, _)| label.as_str());
        LoadOptions {
            typography: view.typography,
            columns: self.columns.clone(),
            split_config: match self.folds_whole_corpus() {
                true => SplitConfig::default(),
                false => self.split.clone(),
            },
            read_options: ReadOptions {
                // `check_layout` requires each to apply to some file.
                is_shared: true,
                ..ReadOptions::from(TableLayout {
                    header: self.header.clone(),
                    sheet: self.sheet.clone(),
                })
            },
            label_map: LabelMap::defer(mapped_labels),
            role_map: self.roles.clone(),
            ..LoadOptions::default()
        }
    }

    /// Whether `split` configures only the folds, and no split of the loader.
    pub(super) fn folds_whole_corpus(&self) -> bool {
        let train = self.train.get_primary();
        self.folds.is_some() && *train == train.without_split()
    }

    /// Every corpus that a run reads.
    pub(crate) fn list_specs(&self) -> Vec<&CorpusSpec> {
        let evaluated = self.dev.iter().chain(&self.test).flatten();
        let views = self
            .train
            .list_views()
            .chain(evaluated)
            .chain(&self.unlabelled);
        views.map(|view| &view.spec).collect()
    }

    /// Fails if `header` or `sheet` applies to no corpus. A validation-only run omits some.
    pub(crate) fn check_layout(&self) -> anyhow::Result<()> {
        if self.resolve_tests().is_empty() {
            return Ok(());
        }
        self.to_load_options(self.train.get_primary())
            .check_layout(&self.list_specs())
    }
}
