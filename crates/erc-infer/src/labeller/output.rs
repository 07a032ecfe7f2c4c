//! What a labeller returns.

/// The label of one turn.
#[derive(Clone, Debug, PartialEq)]
pub struct TurnLabel {
    /// As the support file or the training corpus spells it.
    pub label: String,
    /// One per label, in the order of [`Labeller::labels`](crate::Labeller::labels).
    pub probabilities: Vec<f32>,
}

/// The labels of one conversation.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConversationLabels {
    /// Each turn's label index. With a CRF they are the best sequence as a whole.
    pub predicted: Vec<usize>,
    /// `[turns, labels]`
    pub probabilities: Vec<f32>,
}

impl ConversationLabels {
    /// Appends the last turn of `prefix`.
    pub(super) fn push_last_turn(&mut self, prefix: &Self) {
        let label_count = prefix.probabilities.len() / prefix.predicted.len();
        let rows = prefix.probabilities.rchunks(label_count);
        self.probabilities.extend(rows.take(1).flatten());
        self.predicted.extend(prefix.predicted.last());
    }
}

/// Counts over the conversations of one call.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct LabellingSummary {
    /// The conversations that have a duplicate in the support set, which inflates their scores.
    pub support_duplicate_count: usize,
    /// The turns that were longer than the encoder's window.
    pub truncated_turn_count: usize,
}

/// The gold and predicted label of each labelled turn of each conversation, when it was held out.
pub type HeldOutPairs = Vec<Vec<(usize, usize)>>;

/// The result of fitting a classifier to a support set.
pub struct FitReport {
    /// Absent if the support set has a single labelled conversation, or only duplicates of one.
    pub held_out: Option<HeldOutPairs>,
    /// For each label, the emotion whose built-in knowledge it has.
    pub emotions: Vec<Option<&'static str>>,
    /// The turns that were longer than the encoder's window.
    pub truncated_turn_count: usize,
}
