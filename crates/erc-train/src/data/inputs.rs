//! A run's corpora, loaded, hashed and checked for leakage.

use std::collections::HashSet;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use erc_data::{ConversationHashes, Corpus, CorpusSpec, Folds, LoadOptions, ResourceStore, Split};
use erc_episodes::{EpisodeSampler, EpisodeShape};
use erc_infer::labels::LabelSet;
use erc_io::fetch::NotDownloaded;
use erc_runs::{InputHashes, Outcome, PredictionSource, compute_short_hash};
use itertools::Itertools;

use super::combination::CombinedCorpora;
use super::folds::{hash_folds, list_fold_views, load_folds, select_fold};
use super::held_out::HeldOutLabels;
use super::labels::{build_label_set, list_added_background};
use super::member::{describe_trained_subset, is_subset};
use super::memo::Memo;
use super::split::{DataSplit, drop_unlabelled};
use super::stripping::Stripper;
use crate::config::{Config, CorpusView};

pub(crate) type CorpusCache = Memo<CorpusKey, Arc<Corpus>>;

#[derive(PartialEq)]
pub(crate) struct CorpusKey {
    spec: CorpusSpec,
    split: Split,
    options: LoadOptions,
}

/// A corpus as it is loaded, before stripping, sampling and concatenation.
pub(crate) struct LoadedCorpus {
    pub(super) view: CorpusView,
    pub(super) default_split: Split,
    pub(super) corpus: Arc<Corpus>,
}

/// The indices of the training and validation splits in [`Inputs::splits`]. Test sets follow.
pub(crate) const TRAIN: usize = 0;
pub(crate) const DEV: usize = 1;

pub(crate) struct Inputs {
    pub(crate) labels: LabelSet,
    pub(crate) held_out: HeldOutLabels,
    pub(crate) splits: Vec<DataSplit>,
    pub(crate) folds: Option<Folds>,
    /// Its labels, if it had any, are removed.
    pub(super) unlabelled: Option<Corpus>,
    pub(crate) loaded: Vec<LoadedCorpus>,
    pub(crate) stripper: Stripper,
    /// The same for every seed: a subsample has the hash of the corpus that it is drawn from.
    pub(crate) hashes: InputHashes,
    /// How the corpora were combined, and what the validation and test sets share with training.
    leakage_notes: Vec<String>,
    /// The training corpus before stripping and subsampling.
    loaded_train: Arc<Corpus>,
}

impl Inputs {
    pub(crate) fn load(
        config: &Config,
        seed: u64,
        store: &ResourceStore,
        cache: &CorpusCache,
    ) -> Result<Self> {
        let (data, stripper) = (&config.data, Stripper::new(&config.artifacts)?);
        data.check_layout()?;
        let train_views = Vec::from_iter(data.resolve_train().list_views().cloned());
        let mut roles = vec![
            ("train".to_owned(), train_views, Split::Train),
            ("dev".to_owned(), data.resolve_dev(), Split::Dev),
        ];
        for (number, view) in (1..).zip(data.resolve_tests()) {
            roles.push((format!("test-{number}"), vec![view], Split::Test));
        }
        let folds = load_folds(data, store)?;
        if let Some(folds) = &folds {
            roles
                .iter_mut()
                .for_each(|(_, views, _)| *views = list_fold_views(data, folds));
        }

        let load_cached = |view: &CorpusView, split| {
            let options = data.to_load_options(view);
            let key = CorpusKey {
                spec: view.spec.clone(),
                split,
                options: options.clone(),
            };
            cache.get_or_compute(key, || {
                Ok(store.load_with(&view.spec, split, &options)?.into())
            })
        };
        let all_views = (roles.iter())
            .flat_map(|(_, views, split)| views.iter().map(move |view| (view, *split)))
            .chain(data.unlabelled.iter().map(|view| (view, Split::Train)));
        let loaded = collect_inputs(all_views.map(|(view, default_split)| {
            Ok(LoadedCorpus {
                view: view.clone(),
                // Folds load one corpus in every role.
                default_split: folds.as_ref().map_or(default_split, |_| Split::Train),
                corpus: load_cached(view, default_split)?,
            })
        }))?;
        let combined = match folds {
            Some(_) => CombinedCorpora::default(),
            None => CombinedCorpora::load(data, load_cached)?,
        };
        let load_view = |view: &CorpusView, split| match (combined.get_corpus(view, split))
            .map_or_else(|| load_cached(view, split), Ok)
        {
            Ok(corpus) if view.stripped => Ok(Arc::new(stripper.strip_corpus(&corpus))),
            result => result,
        };

        let (mut splits, mut hashes) = (Vec::<DataSplit>::new(), InputHashes::new());
        let mut leakage_notes = combined.notes.clone();
        for (role, views, kind) in roles {
            let corpora = views.iter().map(|view| load_view(view, kind));
            let corpus = concatenate_corpora(corpora.collect::<Result<_>>()?);
            let (name, hash) = (format_name(&views, kind), corpus.compute_content_hash());
            // An explicit `:train` is scored on purpose.
            if folds.is_none()
                && views
                    .iter()
                    .any(|view| *view != view.with_split(Split::Train))
            {
                let train = splits.first().map(|train| &*train.corpus);
                ensure!(
                    hashes.get("data.train") != Some(&hash) && !is_subset(&corpus, train),
                    describe_trained_subset(&name)
                );
                if views.iter().any(|view| view.spec.path().is_some()) {
                    leakage_notes
                        .extend(train.and_then(|train| describe_leakage(&corpus, train, &name)));
                }
            }
            let mut sources = Vec::new();
            if role != "train" && views.iter().any(|view| view.spec.path().is_some()) {
                for view in &views {
                    let (loaded, options) = (load_cached(view, kind)?, data.to_load_options(view));
                    sources.push(describe_source(&view.spec, kind, &options, &loaded));
                }
            }
            hashes.insert(format!("data.{role}"), hash);
            splits.push(DataSplit {
                kind,
                role,
                name,
                corpus,
                sources,
                gold: Vec::new(),
                unpadded_labels: Vec::new(),
            });
        }
        let mut unlabelled = None;
        if let Some(view) = &data.unlabelled {
            let corpus = unlabelled.insert(Arc::unwrap_or_clone(load_view(view, Split::Train)?));
            corpus.turns_mut().for_each(|turn| turn.label = None);
            hashes.insert("data.unlabelled".to_owned(), corpus.compute_content_hash());
        }
        if config.needs_word_lists() {
            hashes.insert("artifacts.words".to_owned(), stripper.hash_lexicon());
        }

        let mut labels = build_label_set(data, &splits)?;
        if let Some(folds) = &folds {
            hashes.insert("data.folds".to_owned(), hash_folds(folds));
            select_fold(&mut splits, folds, data);
        }
        let held_out = HeldOutLabels::new(config, &mut labels, &splits)?;
        for split in &mut splits[..=DEV] {
            held_out.erase_from(split);
        }
        // Earlier versions did not add these labels, so their runs must not share this run's id.
        if let added @ [_, ..] = &list_added_background(data, &labels)[..] {
            hashes.insert(
                "data.background".to_owned(),
                compute_short_hash(added.into()),
            );
        }
        let train = &mut splits[TRAIN].corpus;
        if let Some(utterance_count) = data.subsample {
            let sample = train.subsample(utterance_count, seed);
            *train = Arc::new(sample.context("cannot draw `data.subsample`")?);
        }
        if let Some(shots) = data.shots {
            let support = draw_support(train, &labels, shots, seed);
            *train = Arc::new(support.context("cannot draw `data.shots`")?);
        }
        for split in &mut splits {
            split.encode_labels(&labels, data.pad_turns)?;
        }
        let loaded_train = match folds {
            Some(_) => splits[TRAIN].corpus.clone(),
            None => concatenate_corpora(combined.list_training_corpora()),
        };
        Ok(Self {
            labels,
            held_out,
            splits,
            folds,
            unlabelled,
            loaded,
            stripper,
            hashes,
            leakage_notes,
            loaded_train,
        })
    }

    /// Hashes the training conversations as their corpus has them.
    pub(crate) fn hash_trained_conversations(&self) -> ConversationHashes {
        let trained = self.splits[TRAIN].corpus.conversations.iter();
        let ids = HashSet::<&String>::from_iter(trained.map(|chat| &chat.id));
        let loaded = self.loaded_train.conversations.iter();
        loaded.filter(|chat| ids.contains(&chat.id)).collect()
    }

    /// Leakage, what the loaders skipped, and how many turns of each split were truncated.
    pub(crate) fn list_notes(&self, truncated_counts: Vec<usize>) -> Vec<String> {
        let mut notes = self.leakage_notes.clone();
        for (split, count) in self.splits.iter().zip(truncated_counts) {
            notes.extend_from_slice(&split.corpus.notes);
            if count > 0 {
                let (name, total) = (&split.name, split.corpus.utterance_count());
                notes.push(format!(
                    "{name}: {count} of {total} turns are truncated to the encoder's window"
                ));
            }
        }
        notes
    }
}

/// The values of `results`, or their first error. A [`NotDownloaded`] is deferred, so that it hides
/// no other error from a dry run.
pub(super) fn collect_inputs<T>(results: impl Iterator<Item = Result<T>>) -> Result<Vec<T>> {
    let results = results.map(|result| match result {
        Err(error) if !error.is::<NotDownloaded>() => Err(error),
        deferred => Ok(deferred),
    });
    results.collect::<Result<Vec<_>>>()?.into_iter().collect()
}

fn describe_source(
    spec: &CorpusSpec,
    default_split: Split,
    options: &LoadOptions,
    corpus: &Corpus,
) -> PredictionSource {
    let name = spec.without_suffix().to_portable_string();
    let (stored, hash_omits_roles) = (options.to_stored_settings(), !options.role_map.is_empty());
    PredictionSource {
        suffix: spec.to_portable_string().split_off(name.len()),
        name,
        default_split: default_split.to_string(),
        load_settings: serde_json::json!([
            options.typography,
            options.columns,
            options.split_config
        ]),
        read_settings: serde_json::json!((!stored.is_empty()).then_some(stored)),
        content_hash: match hash_omits_roles {
            true => corpus.compute_hash_without_roles(),
            false => corpus.compute_content_hash(),
        },
        hash_omits_roles,
        conversation_count: corpus.conversations.len(),
    }
}

fn describe_leakage(corpus: &Corpus, train: &Corpus, name: &str) -> Option<String> {
    let flags = (corpus.conversations.iter()).map(train.build_duplicate_matcher());
    let (total, count) = (
        flags.len(),
        flags.filter(|&is_duplicate| is_duplicate).count(),
    );
    let suffix = Outcome::LEAKAGE_SUFFIX;
    (count > 0).then(|| format!("{name}: {count} of {total} conversations {suffix}"))
}

/// The support set of the seed's first episode.
fn draw_support(corpus: &Corpus, labels: &LabelSet, shots: usize, seed: u64) -> Result<Corpus> {
    let shape = EpisodeShape {
        ways: None,
        shots,
        queries: 1,
        overlap: false,
    };
    let gold = drop_unlabelled(&labels.encode_gold(&corpus.conversations)?);
    let sampler = EpisodeSampler::new(&gold, labels.names.len(), shape, seed)?;
    Ok(corpus.select(&sampler.sample_episode(0)?.support))
}

fn concatenate_corpora(mut corpora: Vec<Arc<Corpus>>) -> Arc<Corpus> {
    let mut result = corpora.remove(0);
    for corpus in corpora {
        let result = Arc::make_mut(&mut result);
        (result.conversations).extend_from_slice(&corpus.conversations);
        result.notes.extend_from_slice(&corpus.notes);
    }
    result
}

fn format_name(views: &[CorpusView], split: Split) -> String {
    views
        .iter()
        .map(|view| view.format_name(split))
        .join(" and ")
}
