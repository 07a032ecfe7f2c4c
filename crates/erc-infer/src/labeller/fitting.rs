//! Gives a [`Labeller`] the labels and the classifier of a support set.

use anyhow::Result;
use erc_data::{Conversation, Emotion};
use erc_models::{HeadConfig, LogisticConfig};

use super::cross_validation::{EncodedConversation, EncodedSupport, FitMethod};
use super::label_knowledge::LabelKnowledge;
use super::output::FitReport;
use super::pipeline::{Labeller, build_conversation};
use super::style::{STYLE_WIDTH, prepend_styles};
use super::support_set::SupportSet;
use crate::labels::LabelSet;
use crate::tokens::{RoleSource, identify_speakers};

impl Labeller {
    /// Replaces its labels and classifier with those of `support`. The labels may be new to the model.
    pub fn fit_support(&mut self, support: &SupportSet) -> Result<FitReport> {
        if matches!(self.encoder.card.model.head, HeadConfig::Prototypes(_)) {
            support.check_prototype_labels()?;
        }
        let role_source = match support.roles {
            Some(_) => RoleSource::Turn,
            None => RoleSource::Ignored,
        };
        self.roles.clone_from(&support.roles);
        self.encoder.card.roles = support.to_role_profile();
        self.fit_classifier(
            &support.corpus.conversations,
            support.labels.clone(),
            role_source,
        )
    }

    /// As [`Self::fit_support`], with the given `labels` and no limit on the size.
    pub fn fit_conversations(
        &mut self,
        conversations: &[Conversation],
        labels: LabelSet,
    ) -> Result<FitReport> {
        self.fit_classifier(conversations, labels, RoleSource::Turn)
    }

    fn fit_classifier(
        &mut self,
        conversations: &[Conversation],
        labels: LabelSet,
        role_source: RoleSource,
    ) -> Result<FitReport> {
        self.encoder.truncated_turn_count = 0;
        let select_stage = self.choose_stage(true);
        let pairs = conversations.iter().zip(labels.encode_gold(conversations)?);
        let pairs = pairs.filter(|(_, gold)| gold.iter().any(Option::is_some));
        let (labelled, gold): (Vec<_>, Vec<_>) = pairs.unzip();
        let mut label_counts = vec![0; labels.names.len()];
        for &label in gold.iter().flatten().flatten() {
            label_counts[label] += 1;
        }
        let (mut encoded, mut gold) = (Vec::new(), gold.into_iter());
        let (labelled, splits) = (labelled.into_iter().map(Ok), self.can_split_messages());
        self.encode_in_chunks(
            labelled,
            select_stage,
            splits,
            |labeller, chunk, vectors, counts| {
                let vectors = labeller
                    .encode_causally(chunk, vectors, select_stage)?
                    .into_iter()
                    .zip(counts);
                for ((conversation, (vectors, sentence_counts)), gold) in
                    chunk.iter().zip(vectors).zip(&mut gold)
                {
                    encoded.push(EncodedConversation {
                        vectors,
                        sentence_counts,
                        is_suggested: conversation
                            .turns
                            .iter()
                            .map(|turn| turn.is_suggested)
                            .collect(),
                        speakers: identify_speakers(conversation, role_source),
                        duplicate_key: conversation.compute_duplicate_key(),
                        gold,
                    });
                }
                Ok(())
            },
        )?;

        // Built-in examples are not counted.
        let truncated_turn_count = self.encoder.truncated_turn_count;
        let logistic_config = match self.encoder.card.model.head {
            HeadConfig::Prototypes(_) => None,
            HeadConfig::Linear(_) => Some(LogisticConfig::default()),
            HeadConfig::Logistic(config) => Some(config),
        };
        let mut method = FitMethod::Prototypes;
        if let Some(config) = logistic_config {
            let head = self.encoder.emotion_head.clone();
            let encode_texts = |texts: &[&str]| {
                // Label names and built-in examples have no precomputed vectors.
                if self.encoder.card.model.is_precomputed() {
                    return Ok(Vec::new());
                }
                let chats = wrap_texts(texts);
                let mut vectors = self.encoder.encode_conversations(&chats, select_stage)?;
                if splits {
                    prepend_styles(&chats, &mut vectors);
                }
                Ok(vectors)
            };
            let mut knowledge = LabelKnowledge::collect(
                &labels,
                &label_counts,
                config.examples,
                head,
                encode_texts,
            )?;
            knowledge.style_width = if splits { STYLE_WIDTH } else { 0 };
            method = FitMethod::Logistic(config, knowledge);
        }
        (self.labels, self.role_source) = (labels, role_source);
        let support = EncodedSupport {
            conversations: encoded,
            label_count: label_counts.len(),
            transitions: self.build_transitions(logistic_config.is_some()),
            is_causal: self.is_causal,
        };
        let fitted = support.fit_and_cross_validate(method);
        self.classifier = Some(fitted.classifier);
        let encoded = support.conversations.into_iter();
        self.support_duplicate_keys = encoded.map(|chat| chat.duplicate_key).collect();
        Ok(FitReport {
            held_out: fitted.held_out,
            emotions: Vec::from_iter(
                fitted
                    .emotions
                    .iter()
                    .map(|emotion| emotion.map(Emotion::name)),
            ),
            truncated_turn_count,
        })
    }
}

/// Makes each text a conversation of one turn.
fn wrap_texts(texts: &[&str]) -> Vec<Conversation> {
    Vec::from_iter(texts.iter().map(|&text| build_conversation([("", text)])))
}
