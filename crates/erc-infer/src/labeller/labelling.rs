//! Conversations → labels, with a [`Labeller`] that has a classifier.

use std::borrow::Borrow;
use std::cell::RefCell;

use anyhow::Result;
use erc_data::{Conversation, Export};
use rayon::prelude::*;

use super::causal::decode_emissions;
use super::output::{ConversationLabels, LabellingSummary, TurnLabel};
use super::pipeline::{Labeller, build_conversation};
use super::sentences::select_sentences;
use crate::model_directory::Classifier;
use crate::tokens::{RoleSource, StageSelector, identify_speakers};

impl Labeller {
    /// Labels one conversation, given as the speaker and the text of each turn. A speaker may be empty.
    pub fn label_conversation(
        &mut self,
        turns: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
    ) -> Result<Vec<TurnLabel>> {
        let (names, mut labelled) = (self.labels().to_vec(), Vec::new());
        let conversation = Some(build_conversation(turns)).filter(|chat| !chat.turns.is_empty());
        self.label_conversations(conversation.into_iter().map(Ok), |labels| {
            let rows = labels.probabilities.chunks(names.len());
            labelled.extend(rows.zip(labels.predicted).map(|(row, label)| TurnLabel {
                label: names[label].clone(),
                probabilities: row.to_vec(),
            }));
            Ok(())
        })?;
        Ok(labelled)
    }

    /// Labels `conversations` in chunks, and passes each result to `on_labelled`, in order. Text is
    /// normalised if the model's training text was. Existing labels are not read.
    pub fn label_conversations<C: Borrow<Conversation>>(
        &mut self,
        conversations: impl Iterator<Item = Result<C>>,
        mut on_labelled: impl FnMut(ConversationLabels) -> Result<()>,
    ) -> Result<LabellingSummary> {
        self.label_with_vectors(conversations, |_, _, _, labels| on_labelled(labels))
    }

    /// Also passes each conversation and its `[turns, width]` vectors to `on_labelled`.
    pub(super) fn label_with_vectors<C: Borrow<Conversation>>(
        &mut self,
        conversations: impl Iterator<Item = Result<C>>,
        mut on_labelled: impl FnMut(&Self, &Conversation, &[f32], ConversationLabels) -> Result<()>,
    ) -> Result<LabellingSummary> {
        let select_stage = self.choose_stage(!matches!(self.get_classifier()?, Classifier::Linear));
        self.encoder.truncated_turn_count = 0;
        let mut support_duplicate_count = 0;
        let splits = self.can_split_messages()
            && matches!(&self.classifier, Some(Classifier::Logistic(regression)) if regression.reads_sentences());
        self.encode_in_chunks(
            conversations,
            select_stage,
            splits,
            |labeller, chunk, mut vectors, counts| {
                let classifier =
                    labeller.get_checked_classifier(vectors[0].len() / counts[0].total())?;
                if let (Classifier::Logistic(regression), true) = (classifier, splits) {
                    for ((chat, vectors), counts) in chunk.iter().zip(&mut vectors).zip(&counts) {
                        let speakers = identify_speakers(chat, labeller.role_source);
                        *vectors = select_sentences(regression, vectors, counts, &speakers);
                    }
                }
                let keys = &labeller.support_duplicate_keys;
                let is_duplicate = |chat: &&Conversation| {
                    !keys.is_empty() && keys.contains(&chat.compute_duplicate_key())
                };
                support_duplicate_count += chunk.iter().filter(is_duplicate).count();
                let labelled = labeller.label_chunk(chunk, &vectors, select_stage)?;
                for ((chat, vectors), labels) in chunk.iter().zip(&vectors).zip(labelled) {
                    on_labelled(labeller, chat, vectors, labels)?;
                }
                Ok(())
            },
        )?;
        Ok(LabellingSummary {
            support_duplicate_count,
            truncated_turn_count: self.encoder.truncated_turn_count,
        })
    }

    /// Labels every conversation of `export`, and passes each one's message count to `on_progress`.
    pub fn label_export(
        &mut self,
        export: &mut Export,
        mut on_progress: impl FnMut(usize),
    ) -> Result<LabellingSummary> {
        self.label_export_with_vectors(export, |_, chat, _, _| {
            on_progress(chat.turns.len());
            Ok(())
        })
    }

    pub(super) fn label_export_with_vectors(
        &mut self,
        export: &mut Export,
        mut on_labelled: impl FnMut(&Export, &Conversation, &[f32], &ConversationLabels) -> Result<()>,
    ) -> Result<LabellingSummary> {
        let role_source = self.role_source;
        if role_source == RoleSource::LegacySpeaker && export.has_explicit_roles() {
            self.role_source = RoleSource::Turn;
        }
        let (indices, export) = (0..export.conversation_count(), RefCell::new(export));
        let conversations = indices.map(|index| export.borrow().read_conversation(index));
        let mut next_index = 0;
        let summary = self.label_with_vectors(conversations, |_, chat, vectors, labels| {
            let mut export = export.borrow_mut();
            on_labelled(&export, chat, vectors, &labels)?;
            export.set_predictions(next_index, &labels.predicted, &labels.probabilities)?;
            next_index += 1;
            Ok(())
        });
        self.role_source = role_source;
        summary
    }

    fn label_chunk(
        &mut self,
        chunk: &[Conversation],
        vectors: &[Vec<f32>],
        select_stage: StageSelector,
    ) -> Result<Vec<ConversationLabels>> {
        if !self.needs_prefixes() {
            return self.classify_chunk(chunk, vectors, self.is_causal);
        }
        let prefixes = self.map_prefixes(chunk, select_stage, |labeller, chunk, vectors| {
            labeller.classify_chunk(chunk, &vectors, false)
        })?;
        let mut prefixes = prefixes.iter();
        let join_last_turns = |chat: &Conversation| {
            let mut labels = ConversationLabels::default();
            let prefixes = prefixes.by_ref().take(chat.turns.len());
            prefixes.for_each(|prefix| labels.push_last_turn(prefix));
            labels
        };
        Ok(chunk.iter().map(join_last_turns).collect())
    }

    fn classify_chunk(
        &self,
        chunk: &[Conversation],
        vectors: &[Vec<f32>],
        is_causal: bool,
    ) -> Result<Vec<ConversationLabels>> {
        let classifier = self.get_classifier()?;
        let label_count = self.labels.names.len();
        let transitions = self.build_transitions(matches!(classifier, Classifier::Logistic(_)));
        let role_source = self.role_source;
        let classify = |(conversation, vectors): (&Conversation, &Vec<f32>)| {
            let speakers = identify_speakers(conversation, role_source);
            let emissions =
                classifier.compute_emissions(vectors, &speakers, label_count, is_causal);
            decode_emissions(&transitions, &emissions, is_causal)
        };
        Ok(chunk.par_iter().zip(vectors).map(classify).collect())
    }
}
