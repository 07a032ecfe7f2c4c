//! Matches the roles of an input to those that a classifier was fitted on.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use erc_data::{RoleCounts, RoleKey, RoleUsage};
use tracing::info;

/// The classifier depends on roles if at least this percentage of the labelled turns have one. The
/// same percentage of an input's turns then need one.
const MIN_PERCENT_WITH_ROLE: usize = 90;
const MAX_LISTED_ROLES: usize = 6;
const REMEDY: &str = "map each role with `--role VALUE=ROLE`, such as `--role VALUE=customer`, name \
    the role column with `--column role=NAME`, or pass --ignore-roles to label every message from its text";

/// Whether no turn of `counts` has a role.
pub(super) fn lacks_roles(counts: &RoleCounts) -> bool {
    counts.roles().keys().all(|key| *key == RoleKey::Missing)
}

/// How a role of an input relates to the fitted roles.
#[derive(PartialEq)]
pub(super) enum RoleMatch {
    Labelled,
    /// It gets no prediction.
    Unlabelled,
    /// It may be a labelled role under another name.
    Unmatched,
    /// Too many turns have no role, for a classifier that depends on roles.
    TooManyMissing,
}

/// The roles of a support set, or of a model's training set.
pub(super) struct RoleMatcher<'a> {
    fitted: &'a RoleCounts,
    /// `the support` or `the model`.
    name: &'a str,
    /// Whether the classifier has too few examples without a role to label such a turn.
    pub(super) depends_on_roles: bool,
}

impl<'a> RoleMatcher<'a> {
    pub(super) fn new(fitted: &'a RoleCounts, name: &'a str) -> Self {
        let (mut labelled_count, mut with_role_count) = (0, 0);
        for (key, usage) in fitted.roles() {
            labelled_count += usage.labelled_count;
            if *key != RoleKey::Missing && !usage.is_speaker {
                with_role_count += usage.labelled_count;
            }
        }
        Self {
            fitted,
            name,
            depends_on_roles: labelled_count > 0
                && 100 * with_role_count >= MIN_PERCENT_WITH_ROLE * labelled_count,
        }
    }

    /// The match of each role of `input`.
    pub(super) fn match_roles<'b>(
        &self,
        input: &'b RoleCounts,
    ) -> BTreeMap<&'b RoleKey, RoleMatch> {
        let (fitted, is_only_role) = (self.fitted.resolve_digests(input), input.roles().len() == 1);
        let has_unmatched_name = fitted.iter().any(|(key, usage)| {
            matches!(key, RoleKey::Other(_))
                && usage.labelled_count > 0
                && !input.roles().contains_key(key)
        });
        let match_role = |key: &RoleKey| match (key, fitted.get(key)) {
            // In a file without roles, the turns may be anyone's.
            (RoleKey::Missing, _) if is_only_role && !self.depends_on_roles => RoleMatch::Labelled,
            (_, Some(known)) if *key != RoleKey::Missing || !is_only_role => {
                match known.labelled_count {
                    0 => RoleMatch::Unlabelled,
                    _ => RoleMatch::Labelled,
                }
            }
            _ if !self.depends_on_roles => RoleMatch::Labelled,
            (RoleKey::Missing, _) => {
                let turn_count = count_turns(input);
                let with_role_count = turn_count - input.roles()[key].turn_count;
                if 100 * with_role_count >= MIN_PERCENT_WITH_ROLE * turn_count {
                    RoleMatch::Unlabelled
                } else {
                    RoleMatch::TooManyMissing
                }
            }
            (RoleKey::Known(_), _) if !has_unmatched_name => RoleMatch::Unlabelled,
            _ => RoleMatch::Unmatched,
        };
        input
            .roles()
            .keys()
            .map(|key| (key, match_role(key)))
            .collect()
    }

    /// Returns the roles of `input` that get no prediction, because no turn of theirs was labelled. A
    /// role that may be a labelled one under another name is an error, as are many turns without a role.
    pub(super) fn find_unlabelled_roles(
        &self,
        input: &RoleCounts,
        input_name: &str,
    ) -> Result<BTreeSet<RoleKey>> {
        let (fitted, name) = (self.fitted.resolve_digests(input), self.name);
        let labelled = Vec::from_iter(fitted.iter().filter(|(_, usage)| usage.labelled_count > 0));
        let (mut unlabelled, mut unmatched) = (BTreeSet::new(), Vec::new());
        for (key, role_match) in self.match_roles(input) {
            let usage = &input.roles()[key];
            match role_match {
                RoleMatch::Labelled => {}
                RoleMatch::Unlabelled => {
                    unlabelled.insert(key.clone());
                }
                RoleMatch::Unmatched => unmatched.push(usage),
                RoleMatch::TooManyMissing => bail!(
                    "{input_name}: {} of {} messages have no role, and {name} depends on roles; {REMEDY}",
                    usage.turn_count,
                    count_turns(input)
                ),
            }
        }
        let input = input.roles();
        if unlabelled.len() == input.len() {
            unmatched.extend(input.values());
        }
        ensure!(
            unmatched.is_empty(),
            "{input_name}: cannot match {} to {name}'s labelled roles ({}); {REMEDY}",
            format_roles(unmatched),
            format_roles(labelled.iter().map(|&(_, usage)| usage)),
        );

        for key in &unlabelled {
            let (role, turn_count) = (&input[key], input[key].turn_count);
            info!(
                "note: {turn_count} messages get no prediction, since {name} has no labelled message of {role}"
            );
        }
        Ok(unlabelled)
    }
}

fn count_turns(counts: &RoleCounts) -> usize {
    counts.roles().values().map(|usage| usage.turn_count).sum()
}

fn format_roles<'a>(roles: impl IntoIterator<Item = &'a RoleUsage>) -> String {
    let mut roles = roles.into_iter();
    let listed = roles.by_ref().take(MAX_LISTED_ROLES);
    let text = Vec::from_iter(listed.map(RoleUsage::to_string)).join(", ");
    match roles.count() {
        0 => text,
        omitted_count => format!("{text} and {omitted_count} more"),
    }
}
