//! What the server needs of a labeller.

use anyhow::{Result, ensure};
use erc_data::Conversation;
use erc_infer::Labeller;

/// The labels of one conversation.
#[derive(Default)]
pub(crate) struct Predictions {
    /// Each turn's label index, or `None` if its role gets no prediction.
    pub(crate) predicted: Vec<Option<usize>>,
    /// `[turns, labels]`
    pub(crate) probabilities: Vec<f32>,
}

/// A [`Labeller`], or in tests a model that can block, fail or panic.
pub(crate) trait Model {
    fn get_labels(&self) -> &[String];

    /// Whether a turn that was labelled once costs little in any later conversation.
    fn caches_turns(&self) -> bool;

    /// One result for each of `conversations`, none of which is empty.
    fn label_batch(&mut self, conversations: &[&Conversation]) -> Result<Vec<Predictions>>;
}

impl Model for Labeller {
    fn get_labels(&self) -> &[String] {
        self.labels()
    }

    fn caches_turns(&self) -> bool {
        Labeller::caches_turns(self)
    }

    fn label_batch(&mut self, conversations: &[&Conversation]) -> Result<Vec<Predictions>> {
        let mut results = Vec::new();
        self.label_conversations(conversations.iter().copied().map(Ok), |labels| {
            ensure!(
                labels.probabilities.iter().all(|value| value.is_finite()),
                "a probability is not a number, so the model is invalid; train it again"
            );
            results.push(labels);
            Ok(())
        })?;
        let results = conversations.iter().zip(results).map(|(chat, labels)| {
            let predicted = (self
                .find_excluded_turns(chat)
                .into_iter()
                .zip(labels.predicted))
            .map(|(is_excluded, label)| (!is_excluded).then_some(label));
            Predictions {
                predicted: predicted.collect(),
                probabilities: labels.probabilities,
            }
        });
        Ok(results.collect())
    }
}
