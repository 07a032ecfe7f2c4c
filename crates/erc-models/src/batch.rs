//! A model's input.

use erc_kernels::Segments;

use crate::token_table::TokenTable;

/// Conversations as one flat list of real tokens. Nothing in it is padding.
#[derive(Clone, Debug, Default)]
pub struct Batch {
    table: Option<TokenTable>,
    pub(crate) tokens: Vec<u32>,
    pub(crate) utterances: Segments,
    /// For each turn, its utterance. A stripped copy shares its unchanged utterances.
    pub(crate) turns: Vec<usize>,
    /// For each turn, its speaker's number within its conversation.
    pub(crate) speakers: Vec<usize>,
    pub(crate) conversations: Segments,
}

impl Batch {
    /// An empty batch whose tokens are rows of `table`. A fine-tuned encoder needs no table.
    pub fn with_table(table: Option<&TokenTable>) -> Self {
        Self {
            table: table.cloned(),
            ..Self::default()
        }
    }

    pub(crate) fn get_table(&self) -> &TokenTable {
        self.table
            .as_ref()
            .expect("this encoder reads a batch with a token table")
    }

    /// Appends a conversation, given as the tokens of each utterance.
    ///
    /// # Panics
    /// If the conversation or one of its utterances is empty.
    pub fn push<U: AsRef<[u32]>>(&mut self, utterances: impl IntoIterator<Item = U>) {
        let turns: Vec<usize> = utterances
            .into_iter()
            .map(|tokens| self.push_utterance(tokens.as_ref()))
            .collect();
        assert!(!turns.is_empty(), "a conversation needs an utterance");
        self.conversations.push(turns.len());
        self.turns.extend(turns);
        self.speakers.resize(self.turns.len(), 0);
    }

    /// As [`Batch::push`], with a number from 0 for each turn's speaker. Without, there is one speaker.
    pub fn push_with_speakers<U: AsRef<[u32]>>(
        &mut self,
        utterances: impl IntoIterator<Item = U>,
        speakers: &[usize],
    ) {
        let first = self.turns.len();
        self.push(utterances);
        self.speakers[first..].copy_from_slice(speakers);
    }

    /// Appends a copy of the batch's conversation number `original`, in which `changed` gives some
    /// turns, by their position in it, other tokens. Only those are encoded anew.
    pub fn push_stripped_copy<'a>(
        &mut self,
        original: usize,
        changed: impl Fn(usize) -> Option<&'a [u32]>,
    ) {
        let span = self.conversations.span(original);
        self.conversations.push(span.len());
        for (position, turn) in span.enumerate() {
            let shared = self.turns[turn];
            let utterance = changed(position).map_or(shared, |tokens| self.push_utterance(tokens));
            self.turns.push(utterance);
            self.speakers.push(self.speakers[turn]);
        }
    }

    fn push_utterance(&mut self, tokens: &[u32]) -> usize {
        assert!(!tokens.is_empty(), "an utterance needs a token");
        self.tokens.extend_from_slice(tokens);
        self.utterances.push(tokens.len());
        self.utterances.len() - 1
    }

    /// The tokens of each turn in order, with shared utterances repeated.
    pub(crate) fn expand_turns(&self) -> (Vec<u32>, Segments) {
        let spans = self
            .turns
            .iter()
            .map(|&utterance| self.utterances.span(utterance));
        let tokens = spans
            .clone()
            .flat_map(|span| &self.tokens[span])
            .copied()
            .collect();
        (tokens, spans.map(|span| span.len()).collect())
    }

    /// Each turn's speaker, numbered so that no two conversations share one, and how many there are.
    pub(crate) fn number_speakers(&self) -> (Vec<usize>, usize) {
        let (mut numbers, mut count) = (Vec::new(), 0);
        for speakers in self.conversations.split(&self.speakers, 1) {
            numbers.extend(speakers.iter().map(|speaker| count + speaker));
            count += speakers.iter().max().map_or(0, |last| last + 1);
        }
        (numbers, count)
    }

    /// The turns in the order of their speakers, and how many each speaker has.
    pub(crate) fn sort_turns_by_speaker(&self) -> (Vec<usize>, Segments) {
        let (speaker_of, _) = self.number_speakers();
        let mut turns = Vec::from_iter(0..speaker_of.len());
        turns.sort_by_key(|&turn| speaker_of[turn]);
        let sequences = turns.chunk_by(|&a, &b| speaker_of[a] == speaker_of[b]);
        let sequences = sequences.map(<[usize]>::len).collect();
        (turns, sequences)
    }

    /// The turns of each conversation.
    pub fn conversations(&self) -> &Segments {
        &self.conversations
    }

    /// The number of tokens.
    pub fn token_count(&self) -> usize {
        self.tokens.len()
    }
}

/// The labels that a model chooses among.
#[derive(Clone, Copy, Debug)]
pub struct Labels<'a> {
    /// How many there are.
    pub count: usize,
    /// Those that are no emotion.
    pub background: &'a [usize],
}

/// The data of one training step.
#[derive(Clone, Debug, Default)]
pub struct LabelledBatch {
    /// Any conversations past the end of `gold` are stripped copies of those before, in their order.
    pub batch: Batch,
    /// The labels in use, one per column of the emissions.
    pub classes: Vec<usize>,
    /// Each turn's index in `classes`, or `None` for a turn that is context only.
    pub gold: Vec<Option<usize>>,
    /// How many of the first turns, whole conversations, make the prototypes and are not scored.
    pub support_turn_count: usize,
    /// Each label's weight in the cross-entropy. A CRF scores whole paths, and has no use for it.
    pub label_weights: Vec<f32>,
    /// PyTorch's `label_smoothing` of that cross-entropy. It must be the same in every step.
    pub label_smoothing: f64,
    /// For each turn of `gold`, whether its stripped copy has lost an interjection.
    pub lost_interjection: Vec<bool>,
}

/// The turns that a likelihood is computed on: consecutive rows of the emissions.
pub(crate) struct ScoredTurns<'a> {
    pub(crate) first_row: usize,
    pub(crate) classes: &'a [usize],
    pub(crate) gold: &'a [Option<usize>],
    pub(crate) conversations: Segments,
}

impl LabelledBatch {
    pub(crate) fn get_scored_turns(&self) -> ScoredTurns<'_> {
        let rows = self.support_turn_count..self.gold.len();
        let spans = self.batch.conversations.iter();
        let scored = spans.filter(|span| rows.contains(&span.start));
        ScoredTurns {
            first_row: rows.start,
            classes: &self.classes,
            conversations: scored.map(|span| span.len()).collect(),
            gold: &self.gold[rows],
        }
    }
}
