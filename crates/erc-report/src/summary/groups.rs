//! Aggregates conversations by period, agent or column.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap};

use super::conversations::{ConversationSummary, Grouping};

/// Totals over some conversations. Means and shares are over those that have a risk.
#[derive(Clone, Default)]
pub(super) struct Totals {
    pub conversation_count: usize,
    pub rated_count: usize,
    pub at_risk_count: usize,
    risk_sum: f64,
    /// The number of conversations with each final label.
    pub final_counts: BTreeMap<usize, usize>,
}

impl Totals {
    pub fn add(&mut self, conversation: &ConversationSummary) {
        self.conversation_count += 1;
        if let Some(outcome) = &conversation.outcome {
            self.rated_count += 1;
            self.at_risk_count += usize::from(outcome.is_at_risk());
            self.risk_sum += outcome.risk;
            *self
                .final_counts
                .entry(outcome.get_final_turn().label)
                .or_default() += 1;
        }
    }

    pub fn compute_mean_risk(&self) -> Option<f64> {
        (self.rated_count > 0).then(|| self.risk_sum / self.rated_count as f64)
    }

    pub fn compute_share(&self, count: usize) -> Option<f64> {
        (self.rated_count > 0).then(|| count as f64 / self.rated_count as f64)
    }

    pub fn compute_share_at_risk(&self) -> Option<f64> {
        self.compute_share(self.at_risk_count)
    }
}

pub(super) struct Group {
    /// A value for each grouping. It is empty if the conversations have none.
    pub keys: Vec<String>,
    pub totals: Totals,
}

/// Returns the groups in the order of their keys.
pub(super) fn group_conversations(
    conversations: &[ConversationSummary],
    groupings: &[Grouping],
) -> Vec<Group> {
    let mut totals = HashMap::<Vec<String>, Totals>::new();
    for conversation in conversations {
        let keys = groupings
            .iter()
            .map(|&grouping| format_key(conversation, grouping));
        totals.entry(keys.collect()).or_default().add(conversation);
    }
    let mut groups = Vec::from_iter(
        totals
            .into_iter()
            .map(|(keys, totals)| Group { keys, totals }),
    );
    groups.sort_by(|first, second| {
        let pairs = first.keys.iter().zip(&second.keys);
        pairs.fold(Ordering::Equal, |order, (first, second)| {
            order.then_with(|| compare_keys(first, second))
        })
    });
    groups
}

fn format_key(conversation: &ConversationSummary, grouping: Grouping) -> String {
    match grouping {
        Grouping::Period(period) => {
            (conversation.start).map_or_else(String::new, |start| period.format_key(start.date()))
        }
        Grouping::Agent => conversation.agent.clone(),
        Grouping::Column(index) => conversation.column_values[index].clone(),
    }
}

/// Numbers come first, by value, and the empty key is last.
fn compare_keys(first: &str, second: &str) -> Ordering {
    let parse_number = |key: &str| key.parse().unwrap_or(f64::INFINITY);
    (first.is_empty().cmp(&second.is_empty()))
        .then_with(|| parse_number(first).total_cmp(&parse_number(second)))
        .then_with(|| first.cmp(second))
}
