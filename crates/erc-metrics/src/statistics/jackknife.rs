//! Resamples the test conversations of one run.

use crate::{ConfusionMatrix, Scores};

/// Above this count, conversations are assigned round-robin to groups, which are left out whole.
const MAX_GROUP_COUNT: usize = 1000;

/// A run's scores with each conversation left out in turn.
///
/// The resampling unit is the conversation: neither its turns nor its occurrences in several
/// episodes are independent samples.
#[derive(Clone, Debug, PartialEq)]
pub struct Jackknife {
    pub(super) left_out: Vec<Scores>,
}

impl Jackknife {
    /// Resamples conversations, each a list of `(gold, predicted, count)`.
    ///
    /// It is `None` if fewer than two conversations are non-empty.
    ///
    /// # Panics
    ///
    /// If a label is not below `label_count`, and is no [unknown](ConfusionMatrix::UNKNOWN) prediction.
    pub fn new(
        conversations: &[Vec<(usize, usize, u64)>],
        label_count: usize,
        background: &[usize],
    ) -> Option<Self> {
        conversations
            .iter()
            .filter(|cells| !cells.is_empty())
            .nth(1)?;
        let mut total = ConfusionMatrix::new(label_count);
        for &(gold, predicted, count) in conversations.iter().flatten() {
            total.add_many(gold, predicted, count);
        }
        let group_count = conversations.len().min(MAX_GROUP_COUNT);
        let score_without = |group: usize| {
            let mut confusion = total.clone();
            let members = conversations[group..].iter().step_by(group_count);
            for &(gold, predicted, count) in members.flatten() {
                confusion.remove_many(gold, predicted, count);
            }
            Scores::new(&confusion, background)
        };
        Some(Self {
            left_out: (0..group_count).map(score_without).collect(),
        })
    }
}
