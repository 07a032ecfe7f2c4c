//! Groups of conversations that must share a split: duplicates, and those with one group key.

use std::collections::{BTreeMap, HashMap};

use crate::Conversation;

/// Conversations that are assigned to the same split.
#[derive(Clone, Default)]
pub(super) struct Group {
    pub members: Vec<usize>,
    /// Distinct. Every group has [`ANY_LABEL`], so that an empty split also lacks a label.
    pub labels: Vec<usize>,
}

pub(super) const ANY_LABEL: usize = 0;

/// The groups, and the number of labels.
pub(super) fn build_groups(
    conversations: &[Conversation],
    group_keys: &[(usize, String)],
) -> (Vec<Group>, usize) {
    let mut sets = UnionFind((0..conversations.len()).collect());
    sets.union_by_key(group_keys.iter().cloned());
    let keys = conversations
        .iter()
        .map(Conversation::compute_duplicate_key);
    sets.union_by_key(keys.enumerate());
    let mut groups = BTreeMap::<usize, Group>::new();
    let mut label_indices = HashMap::new();
    for (index, conversation) in conversations.iter().enumerate() {
        let group = groups.entry(sets.find_root(index)).or_default();
        group.members.push(index);
        for label in conversation
            .turns
            .iter()
            .filter_map(|turn| turn.label.as_ref())
        {
            let next = label_indices.len() + 1;
            group
                .labels
                .push(*label_indices.entry(label).or_insert(next));
        }
    }
    for group in groups.values_mut() {
        group.labels.push(ANY_LABEL);
        group.labels.sort_unstable();
        group.labels.dedup();
    }
    (groups.into_values().collect(), label_indices.len() + 1)
}

/// Disjoint sets of indices, each rooted at its smallest.
struct UnionFind(Vec<usize>);

impl UnionFind {
    fn find_root(&mut self, mut member: usize) -> usize {
        while self.0[member] != member {
            self.0[member] = self.0[self.0[member]];
            member = self.0[member];
        }
        member
    }

    fn union_by_key(&mut self, keyed: impl Iterator<Item = (usize, String)>) {
        let mut first_by_key = HashMap::new();
        for (member, key) in keyed {
            let a = self.find_root(member);
            let b = self.find_root(*first_by_key.entry(key).or_insert(member));
            self.0[a.max(b)] = a.min(b);
        }
    }
}
