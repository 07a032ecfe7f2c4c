//! Conversations → one vector per turn, with a trained model.

use std::borrow::{Borrow, Cow};
use std::path::PathBuf;

use anyhow::{Context, Result};
use erc_data::Conversation;
use erc_models::{
    Compute, ContextConfig, EmotionHead, EncoderSource, HeadConfig, Model, Snapshot, Transitions,
};

use crate::embeddings::{EmbeddingFiles, EmbeddingReader};
use crate::labels::LabelSet;
use crate::model_directory::ModelCard;
use crate::tokens::{StageSelector, tokenise_corpora};

/// A chunk ends at this much text even if it has few messages.
const MAX_CHUNK_BYTES: usize = 16 << 20;

pub(super) struct ConversationEncoder {
    pub(super) card: ModelCard,
    /// Scores the well-known emotions from this encoder's vectors.
    pub(super) emotion_head: Option<EmotionHead>,
    pub(super) reader: EmbeddingReader,
    compute: Compute,
    /// Freed once the model is built.
    weights: Snapshot,
    /// Built at the first call, when the width of the token vectors is known.
    model: Option<Model>,
    /// How many turns of the labeller's current call were longer than a pretrained encoder's window.
    pub(super) truncated_turn_count: usize,
}

impl ConversationEncoder {
    pub(super) fn open(
        card: ModelCard,
        weights: Snapshot,
        files: &EmbeddingFiles,
        compute: Compute,
        cache_directory: Option<PathBuf>,
    ) -> Result<Self> {
        let is_lookup = matches!(card.model.head, HeadConfig::Logistic(_))
            && card.model.context == ContextConfig::None {};
        Ok(Self {
            emotion_head: files.find_emotion_head(&card.model),
            reader: EmbeddingReader::open(files, &card.model, compute, cache_directory)?,
            // A model without weights only looks up vectors that are on the host already.
            compute: if is_lookup && compute.is_gpu() {
                Compute::cpu(compute.precision())
            } else {
                compute
            },
            card,
            weights,
            model: None,
            truncated_turn_count: 0,
        })
    }

    /// Takes enough of `pending` for one efficient call to [`Self::encode_conversations`].
    pub(super) fn take_chunk<C: Borrow<Conversation>>(
        &self,
        pending: &mut impl Iterator<Item = Result<C>>,
    ) -> Result<Vec<Conversation>> {
        let min_turn_count = self.card.sequence_options.pad_turns.unwrap_or(0);
        let (mut chunk, mut message_count, mut byte_count) = (Vec::new(), 0, 0);
        while message_count < self.reader.messages_per_chunk
            && byte_count < MAX_CHUNK_BYTES
            && let Some(conversation) = pending.next().transpose()?
        {
            let turns = &conversation.borrow().turns;
            message_count += turns.len().max(min_turn_count);
            byte_count += turns.iter().map(|turn| turn.text.len()).sum::<usize>();
            chunk.push(conversation.borrow().clone());
        }
        Ok(chunk)
    }

    /// `[turns, width]` values for each conversation.
    pub(super) fn encode_conversations(
        &mut self,
        conversations: &[Conversation],
        select_stage: StageSelector,
    ) -> Result<Vec<Vec<f32>>> {
        if conversations.is_empty() {
            return Ok(Vec::new());
        }
        let options = self.card.sequence_options;
        let windows = split_into_windows(conversations, options.pad_turns);
        let (source, tokens) = tokenise_corpora(&[&windows], &mut self.reader, options)?;
        self.truncated_turn_count += tokens[0].truncated_turn_count;
        if self.model.is_none() {
            self.model = Some(self.build_model(&source)?);
        }
        let model = self.model.as_ref().expect("the model is built");
        let vectors = tokens[0].encode_with_cache(model, select_stage, &mut self.reader)?;
        let Some(window_length) = options.pad_turns else {
            return Ok(vectors);
        };
        let mut vectors = vectors.into_iter();
        let join_windows = |conversation: &Conversation| {
            let windows = conversation.turns.chunks(window_length).zip(&mut vectors);
            let unpadded = windows.flat_map(|(turns, mut values)| {
                values.truncate(values.len() / window_length * turns.len());
                values
            });
            unpadded.collect()
        };
        Ok(conversations.iter().map(join_windows).collect())
    }

    fn build_model(&mut self, source: &EncoderSource) -> Result<Model> {
        let (architecture, label_set) =
            (self.card.model.to_architecture(), self.card.to_label_set());
        let labels = label_set.as_model_labels();
        let mut model = Model::new(&architecture, source, labels, self.compute, 0)?;
        let restored = model.weights_mut().restore(&self.weights);
        restored
            .context("the saved weights do not fit the model: copy the model directory again")?;
        model.set_offsets(self.card.offsets.clone());
        self.weights.0.clear();
        Ok(model)
    }

    /// The model's CRF over `labels`, once something has been encoded. A label that the model was not
    /// trained on takes the mean transitions of its background labels, or of its emotions.
    pub(super) fn map_transitions(&self, labels: &LabelSet) -> Transitions {
        let model = self.model.as_ref().expect("something was encoded");
        (self.card.to_label_set()).map_transitions(&model.get_transitions(), labels)
    }
}

/// A model that was trained on one conversation length reads a longer one in windows of that length.
fn split_into_windows(
    conversations: &[Conversation],
    length: Option<usize>,
) -> Cow<'_, [Conversation]> {
    let Some(length) = length else {
        return conversations.into();
    };
    let windows = conversations.iter().flat_map(|conversation| {
        conversation.turns.chunks(length).map(|turns| Conversation {
            id: conversation.id.clone(),
            turns: turns.to_vec(),
            ..Conversation::default()
        })
    });
    windows.collect()
}
