//! Causal labelling: each turn is labelled as the last turn of its prefix.

use erc_data::Conversation;
use erc_models::Transitions;

use super::output::ConversationLabels;

/// A prefix has at most this many turns, including its last, so that time is linear in the turns.
pub(super) const MAX_PREFIX_TURNS: usize = 32;

/// For each turn of `conversation`, the up to `max_turn_count` turns that end with it.
pub(super) fn list_prefixes(
    conversation: &Conversation,
    max_turn_count: usize,
) -> impl Iterator<Item = Conversation> {
    (1..=conversation.turns.len()).map(move |end| Conversation {
        turns: conversation.turns[end.saturating_sub(max_turn_count)..end].to_vec(),
        ..Conversation::default()
    })
}

/// The labels of one conversation's `[turns, labels]` emissions.
pub(super) fn decode_emissions(
    transitions: &Transitions,
    emissions: &[f32],
    is_causal: bool,
) -> ConversationLabels {
    let label_count = transitions.label_count();
    let classes = Vec::from_iter(0..label_count);
    let decode_rows = |rows: &[f32]| ConversationLabels {
        predicted: transitions.decode(rows, &classes),
        probabilities: transitions.compute_marginals(rows),
    };
    if !is_causal || transitions.is_causal() {
        return decode_rows(emissions);
    }
    let prefix_length = match transitions.is_uniform() {
        true => label_count,
        false => label_count * MAX_PREFIX_TURNS,
    };
    let mut labels = ConversationLabels::default();
    for end in (label_count..=emissions.len()).step_by(label_count) {
        let prefix = &emissions[end.saturating_sub(prefix_length)..end];
        labels.push_last_turn(&decode_rows(prefix));
    }
    labels
}
