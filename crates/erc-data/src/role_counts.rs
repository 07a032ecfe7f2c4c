//! The roles that occur in a file.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fmt;

use erc_io::fold_name;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::{Conversation, Corpus, Role, Turn};

/// More distinct speakers than this are people, and not the names of roles.
const MAX_SPEAKER_ROLES: usize = 4;
/// Speakers are taken for roles only if there are this many conversations for each.
const MIN_CONVERSATIONS_PER_SPEAKER: usize = 2;

/// A role column with more distinct values than this probably holds people.
const MAX_STORED_ROLES: usize = 8;

/// The prefixes of a digest that is stored in place of a name. No folded name has a `-`.
const SPEAKER_DIGEST_PREFIX: &str = "#speaker-";
const ROLE_DIGEST_PREFIX: &str = "#role-";

/// The identity by which the roles of two files are compared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum RoleKey {
    /// A recognised role.
    Known(Role),
    /// The folded name of any other role or speaker.
    Other(String),
    /// The turn has no role.
    Missing,
}

impl RoleKey {
    fn from_turn(turn: &Turn) -> Self {
        Self::from_name(turn.get_role_name())
    }

    fn from_name(name: &str) -> Self {
        match (Role::from_speaker(name), name) {
            (Some(role), _) => Self::Known(role),
            (None, "") => Self::Missing,
            (None, name) => Self::Other(fold_name(name)),
        }
    }
}

/// 32 bits tell the few roles of a file apart, and are too few to identify a person.
fn compute_digest(prefix: &str, name: &str) -> String {
    format!("{prefix}{}", hex::encode(&Sha256::digest(name)[..4]))
}

/// The turns of one role.
#[derive(Clone, Debug, Default)]
pub struct RoleUsage {
    /// How many there are.
    pub turn_count: usize,
    /// How many have a label.
    pub labelled_count: usize,
    /// Whether the role's name is a speaker's, so that no message may quote it.
    pub is_speaker: bool,
    name: String,
    first_line: usize,
}

impl fmt::Display for RoleUsage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.name.as_str() {
            name if name.starts_with('#') && self.first_line == 0 => {
                write!(formatter, "a speaker or role whose name is not stored")
            }
            _ if self.is_speaker => write!(formatter, "the speaker of line {}", self.first_line),
            "" => write!(formatter, "the speakers without a role"),
            name if !is_role_name(name) => {
                write!(formatter, "the role of line {}", self.first_line)
            }
            name => write!(formatter, "`{name}`"),
        }
    }
}

/// A longer cell or an address is from a column that was mapped by mistake.
fn is_role_name(name: &str) -> bool {
    name.len() <= 32 && !name.contains('@')
}

/// What a model stores of its training roles: the number of labelled turns by role name. The empty
/// name counts the turns without a role, and those whose role may be a speaker's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct RoleProfile(BTreeMap<String, usize>);

impl RoleProfile {
    /// Counts the labelled turns of `corpus`.
    pub fn from_corpus(corpus: &Corpus) -> Self {
        let speakers = HashSet::<&str>::from_iter(corpus.turns().map(|turn| &*turn.speaker));
        let speakers = HashSet::<String>::from_iter(speakers.into_iter().map(fold_name));
        let roles = RoleCounts::from_corpus(corpus).roles;
        let has_few_roles = roles.len() <= MAX_STORED_ROLES;
        let mut counts = BTreeMap::new();
        for (key, usage) in roles {
            let name = match key {
                RoleKey::Known(role) => role.get_name().to_owned(),
                RoleKey::Other(name)
                    if has_few_roles && is_role_name(&name) && !speakers.contains(&name) =>
                {
                    name
                }
                _ => String::new(),
            };
            *counts.entry(name).or_default() += usage.labelled_count;
        }
        Self(counts)
    }

    /// Keeps every role of `counts` apart, with a digest in place of each unrecognised name.
    pub fn from_counts(counts: &RoleCounts) -> Self {
        let entries = counts.roles.iter().map(|(key, usage)| {
            let name = match key {
                RoleKey::Known(role) => role.get_name().to_owned(),
                RoleKey::Other(name) if usage.is_speaker => {
                    compute_digest(SPEAKER_DIGEST_PREFIX, name)
                }
                RoleKey::Other(name) => compute_digest(ROLE_DIGEST_PREFIX, name),
                RoleKey::Missing => String::new(),
            };
            (name, usage.labelled_count)
        });
        Self(entries.collect())
    }

    /// The same roles, for matching against those of an input.
    pub fn to_counts(&self) -> RoleCounts {
        let roles = self.0.iter().map(|(name, &labelled_count)| {
            let usage = RoleUsage {
                labelled_count,
                is_speaker: name.starts_with(SPEAKER_DIGEST_PREFIX),
                name: name.clone(),
                ..RoleUsage::default()
            };
            match name.starts_with('#') {
                true => (RoleKey::Other(name.clone()), usage),
                false => (RoleKey::from_name(name), usage),
            }
        });
        RoleCounts {
            roles: roles.collect(),
            ..RoleCounts::default()
        }
    }
}

/// Counts turns by role. Without a role column, a few speakers who recur throughout the file count
/// as roles, and any other speaker is [`RoleKey::Missing`].
#[derive(Clone, Debug, Default)]
pub struct RoleCounts {
    roles: BTreeMap<RoleKey, RoleUsage>,
    speaker_count: usize,
    speakers_are_people: bool,
}

impl RoleCounts {
    /// Counts every turn of `corpus`.
    pub fn from_corpus(corpus: &Corpus) -> Self {
        let mut counts = Self::default();
        corpus.turns().for_each(|turn| counts.add_turn(turn));
        counts.finish(corpus.conversations.len())
    }

    /// Counts the turns of a file that has only this conversation.
    pub fn from_conversation(conversation: &Conversation) -> Self {
        let mut counts = Self::default();
        (conversation.turns.iter()).for_each(|turn| counts.add_turn(turn));
        counts.finish(1)
    }

    pub(crate) fn add_turn(&mut self, turn: &Turn) {
        let mut key = RoleKey::from_turn(turn);
        let mut is_speaker =
            matches!(key, RoleKey::Other(_)) && turn.get_role_name() == turn.speaker;
        if is_speaker && self.speakers_are_people {
            (key, is_speaker) = (RoleKey::Missing, false);
        }
        let name = match &key {
            RoleKey::Known(role) => role.get_name(),
            RoleKey::Other(_) => &turn.role,
            RoleKey::Missing => "",
        };
        let usage = self.roles.entry(key).or_insert_with(|| {
            self.speaker_count += usize::from(is_speaker);
            RoleUsage {
                is_speaker,
                name: name.to_owned(),
                first_line: turn.line,
                ..RoleUsage::default()
            }
        });
        usage.turn_count += 1;
        usage.labelled_count += usize::from(turn.label.is_some());
        if self.speaker_count > MAX_SPEAKER_ROLES {
            self.merge_speakers();
        }
    }

    pub(crate) fn finish(mut self, conversation_count: usize) -> Self {
        if conversation_count < self.speaker_count * MIN_CONVERSATIONS_PER_SPEAKER {
            self.merge_speakers();
        }
        self
    }

    /// Counts all speakers, including later ones, as having no role.
    pub(crate) fn merge_speakers(&mut self) {
        let speakers = Vec::from_iter(self.roles.extract_if(.., |_, usage| usage.is_speaker));
        for (_, usage) in speakers {
            let missing = self.roles.entry(RoleKey::Missing).or_default();
            missing.turn_count += usage.turn_count;
            missing.labelled_count += usage.labelled_count;
        }
        (self.speaker_count, self.speakers_are_people) = (0, true);
    }

    /// The key that `turn` is counted under.
    pub fn find_key(&self, turn: &Turn) -> RoleKey {
        let key = RoleKey::from_turn(turn);
        if matches!(key, RoleKey::Known(_)) || self.roles.contains_key(&key) {
            key
        } else {
            self.find_digest_key(&key).unwrap_or(RoleKey::Missing)
        }
    }

    fn find_digest_key(&self, key: &RoleKey) -> Option<RoleKey> {
        let is_digest =
            |key: &RoleKey| matches!(key, RoleKey::Other(name) if name.starts_with('#'));
        let RoleKey::Other(name) = key else {
            return None;
        };
        let prefixes = [SPEAKER_DIGEST_PREFIX, ROLE_DIGEST_PREFIX].into_iter();
        let mut digests = prefixes.map(|prefix| RoleKey::Other(compute_digest(prefix, name)));
        let has_digests = self.roles.keys().any(is_digest);
        has_digests.then(|| digests.find(|digest| self.roles.contains_key(digest)))?
    }

    /// The roles, with each stored digest replaced by the role of `input` that it was computed from.
    pub fn resolve_digests(&self, input: &Self) -> BTreeMap<RoleKey, RoleUsage> {
        let mut roles = self.roles.clone();
        for key in input.roles.keys() {
            let usage = self
                .find_digest_key(key)
                .and_then(|digest| roles.remove(&digest));
            roles.extend(usage.map(|usage| (key.clone(), usage)));
        }
        roles
    }

    /// Counts one labelled turn for each role of which `corpus` has no suggested turn, since nobody
    /// declined to label it.
    pub fn include_unsuggested_roles(&mut self, corpus: &Corpus) {
        let suggested = corpus.turns().filter(|turn| turn.is_suggested);
        let suggested = BTreeSet::from_iter(suggested.map(|turn| self.find_key(turn)));
        for (_, usage) in (self.roles.iter_mut()).filter(|(key, _)| !suggested.contains(key)) {
            usage.labelled_count = usage.labelled_count.max(1);
        }
    }

    /// The roles that occur.
    pub fn roles(&self) -> &BTreeMap<RoleKey, RoleUsage> {
        &self.roles
    }
}
