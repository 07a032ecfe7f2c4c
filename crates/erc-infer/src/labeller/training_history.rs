//! Checks an input and a support set against what a saved model was trained on.

use anyhow::{Result, ensure};
use erc_data::{ConversationHashes, Export, LoadOptions, RoleCounts, RoleKey};
use erc_models::HeadConfig;

use super::options::ModelInfo;
use super::role_matching::{RoleMatcher, lacks_roles};
use super::support_set::SupportSet;
use crate::config::Embeddings;
use crate::model_directory::ModelCard;

#[derive(Clone, Debug, Default)]
pub(super) struct TrainingHistory {
    roles: Option<RoleCounts>,
    has_role_feature: bool,
    /// The conversations that shaped the vectors. A support set replaces only the classifier.
    encoder_conversations: ConversationHashes,
}

impl TrainingHistory {
    /// `encoder` may be the directory of a fine-tuned model.
    pub(super) fn new(card: &ModelCard, encoder: Option<&Embeddings>) -> Self {
        let is_logistic = matches!(card.model.head, HeadConfig::Logistic(_));
        let encoder_conversations = match encoder {
            _ if !is_logistic => card.trained_conversations.clone(),
            Some(Embeddings::Path(directory)) => (ModelCard::read(directory)
                .map(|card| card.trained_conversations))
            .unwrap_or_default(),
            _ => ConversationHashes::default(),
        };
        Self {
            roles: read_required_roles(card),
            has_role_feature: has_role_feature(card),
            encoder_conversations,
        }
    }
}

/// Only a logistic regression reads roles. A support set gives one to a linear head too.
fn has_role_feature(card: &ModelCard) -> bool {
    match card.model.head {
        HeadConfig::Logistic(_) => true,
        HeadConfig::Linear(_) => card.fitted.is_some(),
        HeadConfig::Prototypes(_) => false,
    }
}

/// The model's roles, unless its predictions are the same for every role.
pub(super) fn read_required_roles(card: &ModelCard) -> Option<RoleCounts> {
    let counts = card.roles.as_ref()?.to_counts();
    let has_unlabelled_role = counts
        .roles()
        .values()
        .any(|usage| usage.labelled_count == 0);
    (has_role_feature(card) || has_unlabelled_role).then_some(counts)
}

impl ModelInfo {
    /// As [`SupportSet::match_roles`], for the model's own classifier. `export` was opened with
    /// `load_options`. An input that lacks the roles that the classifier needs is an error.
    pub fn match_roles(&self, export: &mut Export, load_options: &LoadOptions) -> Result<()> {
        let Some(trained) = &self.history.roles else {
            return Ok(());
        };
        let (input, origin) = (export.role_counts(), export.origin());
        let is_known = |key: &RoleKey| matches!(key, RoleKey::Known(_));
        ensure!(
            !load_options.role_map.is_incomplete() || input.roles().keys().all(is_known),
            "{origin} has speakers without a recognised role, and the model was trained with a role \
             mapping that it does not store, since that may name speakers; pass it again with \
             `--role VALUE=ROLE`, or pass --ignore-roles to label every message from its text"
        );
        if self.history.has_role_feature || !lacks_roles(input) {
            let matcher = RoleMatcher::new(trained, "the model");
            let unlabelled = matcher.find_unlabelled_roles(input, origin)?;
            export.exclude_roles(unlabelled);
        }
        Ok(())
    }

    /// The number of conversations of `support` that the encoder was trained on. They inflate its
    /// cross-validated scores.
    pub fn count_trained_conversations(&self, support: &SupportSet) -> usize {
        let conversations = support.corpus.conversations.iter();
        conversations
            .filter(|chat| self.history.encoder_conversations.contains(chat))
            .count()
    }
}
