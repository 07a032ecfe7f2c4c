//! The labelled examples that a labeller takes its labels from.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail, ensure};
use erc_data::{
    Corpus, Export, LabelMap, RoleCounts, RoleProfile, Turn, canonicalise_label, is_background,
    parse_label,
};
use tracing::info;

use super::label_checks::{check_blank_labels, check_distinct_labels, rank_labels};
use super::label_definitions::LabelDefinition;
use super::options::ModelInfo;
use super::role_matching::{RoleMatcher, lacks_roles};
use super::support_merge::MergedSupport;
use crate::labels::{LabelRenames, LabelSet};

/// A support set's vectors stay in memory, in several copies.
const MAX_SUPPORT_MESSAGES: usize = 50_000;
/// The label that blanks get in a support set without a background label.
const DEFAULT_BACKGROUND: &str = "neutral";

/// What a blank label means in a conversation that has other labels.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlankLabels {
    /// The message has no emotion.
    Background,
    /// The message is only context.
    Unlabelled,
}

/// What the user states about a support set.
#[derive(Clone, Debug, Default)]
pub struct SupportOptions {
    /// Background labels in addition to the conventional ones and the model's.
    pub background: Vec<String>,
    /// Whether every label is an emotion, including the conventional background labels.
    pub no_background: bool,
    /// Required if a role has emotions and blanks, and no background label.
    pub blank_labels: Option<BlankLabels>,
    /// Whether every turn is labelled, and without its role.
    pub ignore_roles: bool,
    /// The map that the corpus was loaded with. A label that maps to itself is not a duplicate.
    pub label_map: LabelMap,
    /// Labels that may have no example, and descriptions of labels.
    pub labels: Vec<LabelDefinition>,
}

/// At least two labels, and the conversations that have examples of them, if any.
pub struct SupportSet {
    pub(super) corpus: Corpus,
    pub(super) labels: LabelSet,
    /// `None` if roles are ignored.
    pub(super) roles: Option<RoleCounts>,
}

impl SupportSet {
    /// Keeps the conversations that have a label, and rejects ambiguous labels. Errors cite `name`.
    pub fn new(
        corpus: Corpus,
        name: &str,
        options: &SupportOptions,
        model: &ModelInfo,
    ) -> Result<Self> {
        Self::from_corpora(vec![(name.to_owned(), corpus)], options, model)
    }

    /// The labels of `options.labels`, with no conversation.
    pub fn from_labels(options: &SupportOptions) -> Result<Self> {
        Self::from_corpora(Vec::new(), options, &ModelInfo::default())
    }

    /// As [`Self::new`], for any number of named files. A conversation that recurs in a later file
    /// is merged turn by turn, and a later label replaces an earlier one.
    pub fn from_corpora(
        files: Vec<(String, Corpus)>,
        options: &SupportOptions,
        model: &ModelInfo,
    ) -> Result<Self> {
        let mut sources = Vec::from_iter(files.iter().map(|(name, _)| name.as_str()));
        sources.extend((!options.labels.is_empty()).then_some("--labels"));
        ensure!(
            !sources.is_empty(),
            "a support set needs labels or a labelled file"
        );
        let name = &sources.join(" + ");
        let (mut merged, complete_files) = merge_files(files, options)?;
        let message_count = merged.corpus.utterance_count();
        ensure!(
            message_count <= MAX_SUPPORT_MESSAGES,
            "{name} has {message_count} messages in labelled conversations, and the limit is \
             {MAX_SUPPORT_MESSAGES}: with so many, `erc train` makes a better model"
        );

        let mut names = rank_labels(&merged.corpus);
        let descriptions = add_definitions(&mut names, &mut merged.corpus, options)?;
        log_definitions(&options.labels);
        let mut background = list_background(&names, options, model);
        if options.blank_labels == Some(BlankLabels::Background) {
            fill_blank_labels(&mut merged, &mut names, &mut background);
        }
        // Neither a list of labels nor a few suggestions is expected to have a background label.
        let is_partial = !options.labels.is_empty() || complete_files.is_empty();
        if is_partial && background.is_empty() && !options.no_background {
            info!(
                "note: no label means no emotion, so `{DEFAULT_BACKGROUND}` is added; name another \
                 with --background, or pass --no-background"
            );
            names.push(DEFAULT_BACKGROUND.to_owned());
            background.push(DEFAULT_BACKGROUND.to_owned());
        }
        let corpus = merged.corpus;
        ensure!(
            names.len() > 1 || !is_partial,
            "{name} has only one label, and a classifier needs two: name the others with --labels"
        );
        let labels = LabelSet::from_names(&names, &corpus, name, LabelRenames::new())?;
        check_distinct_labels(&names, &options.label_map, name)?;
        let mut labels = labels.with_background("--background", Some(&background))?;
        if !descriptions.is_empty() {
            let get_description = |name| descriptions.get(name).cloned().unwrap_or_default();
            labels.descriptions = labels.names.iter().map(get_description).collect();
        }
        if !options.no_background {
            if background.is_empty() {
                let has_blanks = corpus.turns().any(|turn| turn.label.is_none());
                let blank_remedy = "If a blank label means neutral, pass `--blanks background`. ";
                bail!(
                    "{name} has no background label such as `neutral`, so every message would get \
                     an emotion. {}If the most frequent label means no emotion, pass \
                     `--background {}`, or name another. If every label is an emotion, pass \
                     --no-background",
                    if has_blanks { blank_remedy } else { "" },
                    corpus.get_spelling(&names[0]).replace(' ', "_")
                );
            }
            if options.blank_labels.is_none() {
                check_blank_labels(&complete_files, &background)?;
            }
        }
        let mut roles = RoleCounts::from_corpus(&corpus);
        if complete_files.is_empty() {
            roles.include_unsuggested_roles(&corpus);
        }
        Ok(Self {
            roles: (!options.ignore_roles).then_some(roles),
            corpus,
            labels,
        })
    }

    /// Leaves the roles of `export` that have no labelled turn here without predictions. A role
    /// that cannot be matched is an error. If `export` has no roles, a later fit ignores them.
    pub fn match_roles(&mut self, export: &mut Export) -> Result<()> {
        let Some(roles) = &self.roles else {
            return Ok(());
        };
        let (matcher, origin) = (RoleMatcher::new(roles, "the support"), export.origin());
        if matcher.depends_on_roles && lacks_roles(export.role_counts()) {
            info!("note: {origin} has no roles, so the support is fitted and scored without them");
            self.roles = None;
        } else {
            let unlabelled = matcher.find_unlabelled_roles(export.role_counts(), origin)?;
            export.exclude_roles(unlabelled);
        }
        Ok(())
    }

    /// The roles that a model of this support set stores. `None` if they are ignored.
    pub(super) fn to_role_profile(&self) -> Option<RoleProfile> {
        self.roles.as_ref().map(RoleProfile::from_counts)
    }

    /// The number of messages in its conversations, labelled or not.
    pub fn count_messages(&self) -> usize {
        self.corpus.utterance_count()
    }

    /// The labels, as the file spells them.
    pub fn labels(&self) -> &[String] {
        &self.labels.spellings
    }
}

/// Merges the conversations that have a label. Also returns the files that are not suggestions.
fn merge_files(
    files: Vec<(String, Corpus)>,
    options: &SupportOptions,
) -> Result<(MergedSupport, Vec<(String, Corpus)>)> {
    let fills_blanks = options.blank_labels == Some(BlankLabels::Background);
    let is_labelled = |turn: &Turn| turn.label.is_some() || (turn.is_suggested && fills_blanks);
    let (mut merged, mut complete_files) = (MergedSupport::default(), Vec::new());
    for (name, mut corpus) in files {
        ensure!(
            corpus.turns().any(|turn| turn.label.is_some()),
            "{name} has no labelled message: fill its label column, or name that column"
        );
        let has_suggestions = corpus.turns().any(|turn| turn.is_suggested);
        (corpus.conversations).retain(|chat| chat.turns.iter().any(is_labelled));
        if !has_suggestions {
            complete_files.push((name, corpus.clone()));
        }
        merged.add_file(corpus, has_suggestions);
    }
    Ok((merged, complete_files))
}

/// Appends the labels of `options.labels` that `names` lacks, and returns their descriptions.
fn add_definitions(
    names: &mut Vec<String>,
    corpus: &mut Corpus,
    options: &SupportOptions,
) -> Result<BTreeMap<String, String>> {
    let (mut given_names, mut descriptions) = (BTreeSet::new(), BTreeMap::new());
    for LabelDefinition { name, description } in &options.labels {
        let given_name = parse_label(name).context("--labels")?;
        let given_name = given_name.with_context(|| {
            format!("--labels has `{name}`, which means a missing label in a file; rename it")
        })?;
        ensure!(
            given_names.insert(given_name.clone()),
            "--labels names `{given_name}` twice; keep one"
        );
        let Some(label) = options.label_map.rename(&given_name) else {
            continue;
        };
        if label == given_name {
            (corpus.spellings.entry(given_name)).or_insert_with(|| name.clone());
        }
        if !description.is_empty() {
            descriptions.insert(label.clone(), description.clone());
        }
        if !names.contains(&label) {
            names.push(label);
        }
    }
    Ok(descriptions)
}

/// Shows where the descriptions were taken to end, since they may hold commas.
fn log_definitions(definitions: &[LabelDefinition]) {
    let format_definition = |label: &LabelDefinition| match label.description.as_str() {
        "" => format!("`{}`", label.name),
        description => format!("`{}` ({description:?})", label.name),
    };
    if definitions
        .iter()
        .any(|label| !label.description.is_empty())
    {
        let labels = Vec::from_iter(definitions.iter().map(format_definition));
        info!("note: --labels gives {}", labels.join(", "));
    }
}

/// The canonical background labels: the user's, and the default ones among `labels`.
fn list_background(labels: &[String], options: &SupportOptions, model: &ModelInfo) -> Vec<String> {
    let is_default = |label: &&String| {
        !options.no_background && (is_background(label) || model.background_names.contains(label))
    };
    let explicit = (options.background.iter())
        .map(|label| canonicalise_label(label).unwrap_or_else(|| label.clone()));
    let defaults = labels.iter().filter(is_default).cloned();
    Vec::from_iter(BTreeSet::from_iter(defaults.chain(explicit)))
}

/// Gives each unlabelled turn the most frequent background label, which may be a new one. The
/// context of a suggestion stays unlabelled.
fn fill_blank_labels(
    merged: &mut MergedSupport,
    ranked: &mut Vec<String>,
    background: &mut Vec<String>,
) {
    let existing = ranked
        .iter()
        .chain(&*background)
        .find(|label| background.contains(label));
    let label = existing
        .map_or(DEFAULT_BACKGROUND, String::as_str)
        .to_owned();
    let conversations = merged.corpus.conversations.iter_mut();
    let turns = conversations
        .zip(&merged.is_excerpt)
        .flat_map(|(chat, &is_excerpt)| {
            (chat.turns.iter_mut()).filter(move |turn| turn.is_suggested || !is_excerpt)
        });
    for turn in turns.filter(|turn| turn.label.is_none()) {
        turn.label = Some(label.clone());
        for labels in [&mut *ranked, &mut *background] {
            if !labels.contains(&label) {
                labels.push(label.clone());
            }
        }
    }
}
