//! Conversations as the token ids that a model reads.

use std::collections::HashMap;
use std::iter::repeat;

use anyhow::{Result, ensure};
use erc_data::{Conversation, Role};
use erc_models::{Batch, Encoded, EncoderSource, Mode, Model, Speaker, TokenTable, download};
use tch::Tensor;

use crate::embeddings::{BLANK_TOKEN, EmbeddingReader, MemoryCache, Passage};
use crate::sequence::{MAX_TOKENS, SequenceOptions};

/// The size of an evaluation batch on a CPU, which keeps its activations in cache.
const CPU_TOKENS_PER_BATCH: usize = 4096;

/// The token ids of each turn of each conversation of one corpus.
#[derive(Default)]
pub struct TokenisedCorpus {
    /// The vectors that the ids index, shared by all corpora that were tokenised together.
    table: Option<TokenTable>,
    conversations: Vec<Vec<Vec<u32>>>,
    speaker_ids: Vec<Vec<usize>>,
    /// How many turns were longer than a pretrained encoder's window or [`MAX_TOKENS`].
    pub truncated_turn_count: usize,
}

/// Tokenises several corpora against one table. Also returns what a model for them is built on.
pub fn tokenise_corpora<'a>(
    corpora: &[&'a [Conversation]],
    reader: &mut EmbeddingReader,
    options: SequenceOptions,
) -> Result<(EncoderSource, Vec<TokenisedCorpus>)> {
    let count_turns = |conversation| options.count_turns(conversation);
    let (source, table, texts) = reader.tokenise_turns(corpora, options)?;
    let mut texts = texts.into_iter();
    let collect_corpus = |corpus: &&'a [Conversation]| {
        let mut tokenised = TokenisedCorpus {
            table: table.clone(),
            ..TokenisedCorpus::default()
        };
        for conversation in *corpus {
            let mut turns = Vec::new();
            for text in texts.by_ref().take(count_turns(conversation)) {
                let mut tokens = text.tokens;
                options.truncate_tokens(&mut tokens);
                let is_truncated = text.is_truncated || tokens.len() > MAX_TOKENS;
                tokenised.truncated_turn_count += usize::from(is_truncated);
                tokens.truncate(MAX_TOKENS);
                if tokens.is_empty() {
                    tokens.push(BLANK_TOKEN);
                }
                turns.push(tokens);
            }
            let speakers = identify_speakers(conversation, RoleSource::Ignored).into_iter();
            let ids = speakers.map(|speaker| speaker.id).chain(repeat(0));
            tokenised.speaker_ids.push(ids.take(turns.len()).collect());
            tokenised.conversations.push(turns);
        }
        tokenised
    };
    let corpora = corpora.iter().map(collect_corpus).collect();
    Ok((source, corpora))
}

/// How a classifier finds a turn's role.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum RoleSource {
    /// No turn has a role.
    Ignored,
    /// As in the models that were saved before turns had roles.
    LegacySpeaker,
    /// The role cell, or else the speaker.
    Turn,
}

/// The speaker of each turn. Ids follow the order of first appearance.
pub(crate) fn identify_speakers(conversation: &Conversation, source: RoleSource) -> Vec<Speaker> {
    let mut ids = HashMap::new();
    let speakers = conversation.turns.iter().map(|turn| {
        let role = match source {
            RoleSource::Ignored => None,
            RoleSource::LegacySpeaker => Role::from_legacy_speaker(&turn.speaker),
            RoleSource::Turn => Role::from_turn(turn),
        };
        let next_id = ids.len();
        Speaker {
            id: *ids.entry(&turn.speaker).or_insert(next_id),
            role: role.map(|role| role as usize),
        }
    });
    speakers.collect()
}

/// Selects the output of one of a model's stages.
pub type StageSelector = fn(Encoded) -> Tensor;

impl TokenisedCorpus {
    /// The token ids of each turn of the conversation at `index`.
    pub fn get_turns(&self, index: usize) -> &[Vec<u32>] {
        &self.conversations[index]
    }

    /// A batch of the conversations at `indices`. For each turn, `choose_variant` may give an
    /// augmented copy of this corpus to take its tokens from.
    pub fn build_batch<'a>(
        &'a self,
        indices: &[usize],
        mut choose_variant: impl FnMut() -> Option<&'a Self>,
    ) -> Batch {
        let mut batch = Batch::with_table(self.table.as_ref());
        for &index in indices {
            let speaker_ids = &self.speaker_ids[index];
            let get_tokens = |turn: usize| &choose_variant().unwrap_or(self).get_turns(index)[turn];
            batch.push_with_speakers((0..speaker_ids.len()).map(get_tokens), speaker_ids);
        }
        batch
    }

    /// The head's `[turns, width]` output for each conversation.
    pub fn encode_all(&self, model: &Model) -> Result<Vec<Vec<f32>>> {
        self.encode_selected(model, |encoded| encoded.output, |_| true)
    }

    /// One stage's `[turns, width]` output for each conversation; empty unless it `is_selected`.
    pub fn encode_selected(
        &self,
        model: &Model,
        select_stage: StageSelector,
        is_selected: impl Fn(usize) -> bool,
    ) -> Result<Vec<Vec<f32>>> {
        self.encode_batches(model, select_stage, is_selected, None)
    }

    /// As [`Self::encode_selected`] for every conversation. `reader` keeps the output of a fine-tuned
    /// encoder, so every call must give it the same `model`.
    pub(crate) fn encode_with_cache(
        &self,
        model: &Model,
        select_stage: StageSelector,
        reader: &mut EmbeddingReader,
    ) -> Result<Vec<Vec<f32>>> {
        self.encode_batches(model, select_stage, |_| true, reader.get_utterance_cache())
    }

    fn encode_batches(
        &self,
        model: &Model,
        select_stage: StageSelector,
        is_selected: impl Fn(usize) -> bool,
        mut utterance_cache: Option<&mut MemoryCache>,
    ) -> Result<Vec<Vec<f32>>> {
        let mut outputs = vec![Vec::new(); self.conversations.len()];
        let mut pending = (0..outputs.len())
            .filter(|&index| is_selected(index))
            .peekable();
        let token_count = model.compute().evaluation_token_count(CPU_TOKENS_PER_BATCH);
        while let Some(&index) = pending.peek() {
            let (number, total) = (index + 1, outputs.len());
            erc_io::progress::report_progress(format_args!(
                "encoding conversation {number} of {total}"
            ));
            let (mut batch, mut indices) = (Batch::with_table(self.table.as_ref()), Vec::new());
            while let Some(index) = pending.next_if(|_| batch.token_count() < token_count) {
                batch.push_with_speakers(self.get_turns(index), &self.speaker_ids[index]);
                indices.push(index);
            }
            let encoded = match &mut utterance_cache {
                Some(cache) => {
                    let utterances = self.look_up_utterances(&indices, model, cache)?;
                    model.encode_from_utterances(&batch, utterances)
                }
                None => model.encode(&batch, Mode::Evaluate),
            };
            let values = download(&select_stage(encoded));
            ensure!(
                values.iter().all(|value| value.is_finite()),
                "the model's output is not finite, so training diverged: lower `train.learning_rate`"
            );
            let segments = batch.conversations();
            let width = values.len() / segments.total();
            for (index, rows) in indices.into_iter().zip(segments.split(&values, width)) {
                outputs[index] = rows.to_vec();
            }
        }
        Ok(outputs)
    }

    /// The utterance encoder's `[turns, width]` output for the conversations at `indices`.
    fn look_up_utterances(
        &self,
        indices: &[usize],
        model: &Model,
        cache: &mut MemoryCache,
    ) -> Result<Vec<f32>> {
        let turns = indices.iter().flat_map(|&index| self.get_turns(index));
        let passages: Vec<Passage<'_>> = turns.map(|tokens| vec![&tokens[..]]).collect();
        cache.get_or_encode(&passages, |new_passages| {
            let mut batch = Batch::default();
            batch.push(new_passages.concat());
            Ok(download(&model.encode_utterances(&batch)))
        })
    }
}
