//! The user's renames of labels and roles.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use erc_io::fold_name;
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::{Corpus, Role, Turn, canonicalise_label, normalise_text, parse_label};

/// The values of `--map`. Renames are simultaneous, so two labels can be swapped.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct LabelMap {
    /// The new spelling of each canonical label. An empty one leaves the turn unlabelled.
    renames: BTreeMap<String, String>,
    /// The canonical labels that the caller maps after loading.
    deferred: BTreeSet<String>,
}

impl LabelMap {
    /// Parses `OLD=NEW` assignments.
    pub fn parse(assignments: &[String]) -> Result<Self> {
        let mut map = Self::default();
        for assignment in assignments {
            let (label, new) = assignment
                .rsplit_once('=')
                .and_then(|(old, new)| Some((canonicalise_label(old)?, new.trim())))
                .with_context(|| {
                    format!("`--map {assignment}` is not OLD=NEW, or OLD= to ignore a label")
                })?;
            parse_label(new).context("--map")?;
            let previous = map.renames.insert(label.clone(), new.to_owned());
            ensure!(
                previous.is_none_or(|previous| previous == new),
                "--map gives `{label}` two new names; keep one"
            );
        }
        Ok(map)
    }

    /// A map that renames nothing, and accepts `labels` because the caller maps them after loading.
    pub fn defer<'a>(labels: impl IntoIterator<Item = &'a str>) -> Self {
        Self {
            deferred: labels.into_iter().filter_map(canonicalise_label).collect(),
            ..Self::default()
        }
    }

    /// Whether the user has said what the canonical `label` means.
    pub fn contains(&self, label: &str) -> bool {
        self.renames.contains_key(label) || self.deferred.contains(label)
    }

    /// The canonical new name of the canonical `label`, or `None` if it is ignored.
    pub fn rename(&self, label: &str) -> Option<String> {
        match self.renames.get(label) {
            Some(new) => canonicalise_label(new),
            None => Some(label.to_owned()),
        }
    }

    /// The new spelling of the canonical `label`, if it is renamed.
    pub(crate) fn get_new_spelling(&self, label: &str) -> Option<&str> {
        self.renames.get(label).map(String::as_str)
    }

    /// The canonical labels that are renamed or ignored.
    pub(crate) fn list_renamed(&self) -> impl Iterator<Item = &String> {
        self.renames.keys()
    }

    pub(crate) fn apply(&self, corpus: &mut Corpus) {
        if self.renames.is_empty() {
            return;
        }
        let present = corpus.labels();
        for turn in corpus.turns_mut() {
            turn.label = turn.label.take().and_then(|label| self.rename(&label));
        }
        corpus
            .spellings
            .retain(|label, _| !self.renames.contains_key(label));
        for (old, new) in &self.renames {
            if present.binary_search(old).is_err() {
                let note = format!("--map names `{old}`, which no turn of this split or file has");
                corpus.notes.push(note);
            } else if let Some(label) = canonicalise_label(new) {
                corpus.spellings.entry(label).or_insert_with(|| new.clone());
            }
        }
    }
}

/// The values of `--role`, or `[data.roles]`: the role that each role or speaker cell stands for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RoleMap(#[serde(deserialize_with = "parse_roles")] BTreeMap<String, String>);

/// The key under which [`RoleMap::redact_speakers`] counts the entries that it omits.
const OMITTED_KEY: &str = "(omitted)";

/// Replaces serde's error, which may quote a speaker.
fn parse_roles<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, String>, D::Error> {
    BTreeMap::deserialize(input).map_err(|_| {
        de::Error::custom("expected a table of strings, such as { end-user = \"customer\" }")
    })
}

impl RoleMap {
    /// Parses `VALUE=ROLE` assignments. Errors quote none, since a value may be a speaker.
    pub fn parse(assignments: &[String]) -> Result<Self> {
        let parse_assignment = |assignment: &String| {
            let (value, role) = assignment.rsplit_once('=').unwrap_or_default();
            ensure!(
                !value.trim().is_empty() && !role.trim().is_empty(),
                "--role expects VALUE=ROLE, such as end-user=customer"
            );
            Ok((value.trim().to_owned(), role.trim().to_owned()))
        };
        let entries = assignments.iter().map(parse_assignment);
        entries.collect::<Result<_>>().map(Self)
    }

    /// Whether no value is mapped.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The entries between recognised names of roles, and a count of the others, which may name speakers.
    #[must_use]
    pub fn redact_speakers(&self) -> Self {
        // A number makes a role's name that of one speaker.
        let is_public =
            |name: &str| Role::from_speaker(name).is_some() && !name.contains(char::is_numeric);
        let mut entries = self.0.clone();
        entries.retain(|value, role| is_public(value) && is_public(role));
        if let count @ 1.. = self.0.len() - entries.len() {
            entries.insert(OMITTED_KEY.to_owned(), count.to_string());
        }
        Self(entries)
    }

    /// Whether [`redact_speakers`](Self::redact_speakers) omitted entries that the user has not replaced.
    pub fn is_incomplete(&self) -> bool {
        self.0.contains_key(OMITTED_KEY)
    }

    /// Adds the user's `explicit` entries, which replace the omitted ones and those of the same value.
    #[must_use]
    pub fn override_with(mut self, explicit: Self) -> Self {
        for value in explicit.0.keys().map(|value| fold_name(value)) {
            (self.0).retain(|other, _| other != OMITTED_KEY && fold_name(other) != value);
        }
        self.0.extend(explicit.0);
        self
    }

    /// Sets `turn.role` if [`Turn::get_role_name`] is mapped, ignoring case, accents and separators.
    pub fn apply(&self, turn: &mut Turn) {
        if self.is_empty() {
            return;
        }
        let name = fold_name(turn.get_role_name());
        if let Some((_, role)) = self.0.iter().find(|(value, _)| fold_name(value) == name) {
            turn.role = normalise_text(role);
        }
    }
}
