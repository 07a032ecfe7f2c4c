//! Copies a table of chats, adding a predicted label and its probabilities to each row. The input
//! is streamed twice: to validate it and to copy it. In between, messages and predictions are in
//! temporary files, and memory holds about 20 bytes per row. The corpus is loaded only for a suffix
//! that depends on all of it: `:unseen`, or a generated split.

mod columns;
mod rows;
mod selection;
mod source;
mod spill;
mod suggestions;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use erc_io::read::Reader;
use erc_io::write::{Destination, TableCopy};
use erc_io::{Cell, CellKind, Format, TEMP_FILE_ERROR};

use self::columns::{PredictionCells, plan_copy};
pub use self::rows::RowPrediction;
use self::source::ExportSource;
use self::spill::{MessageSpill, MessageSpillWriter, PredictionSpill};
pub use self::suggestions::TurnIndex;
use crate::chats::{
    ColumnMapping, ColumnRole, ConversationIndex, RowFilter, SpeakerSpellings, get_conversation_id,
    scan,
};
use crate::{Conversation, CorpusSpec, LoadOptions, ResourceStore, RoleCounts, RoleKey, Turn};

/// A labelled copy of one input. [`open`](Self::open) validates the input and the output. Then call
/// [`read_conversation`](Self::read_conversation) and [`set_predictions`](Self::set_predictions)
/// for each conversation, in any order. Only [`finish`](Self::finish) writes the output.
#[derive(Debug)]
pub struct Export {
    reader: Reader,
    mapping: ColumnMapping,
    /// The input's hash before it was first read.
    hash: String,
    destination: Destination,
    table_copy: TableCopy,
    labels: Vec<String>,
    notes: Vec<String>,
    conversation_index: ConversationIndex,
    /// Whether each row is in the copy, up to the last that is.
    is_selected: Vec<bool>,
    is_complete: bool,
    has_predictions: Vec<bool>,
    role_counts: RoleCounts,
    excluded_roles: BTreeSet<RoleKey>,
    has_explicit_roles: bool,
    messages: MessageSpill,
    predictions: PredictionSpill,
    /// The cells of an added `turn` column, in file order.
    turn_numbers: Option<Vec<u32>>,
}

impl Export {
    /// Prepares to label a corpus.
    ///
    /// The copy goes to `output`, in the format of its extension, or else to stdout as CSV.
    /// `labels` are spelt as they will be written. Like the corpus's own files, the `protected`
    /// ones, and the files inside protected directories, are never overwritten.
    ///
    /// A user's file keeps its columns, and with a suffix only that split's rows. Any other corpus
    /// gets the columns `conversation,speaker,text,label`, with its text in `options.typography`,
    /// and without a suffix it means its test split.
    pub fn open(
        store: &ResourceStore,
        spec: &CorpusSpec,
        options: &LoadOptions,
        output: Option<&Path>,
        labels: &[String],
        protected: &[&Path],
    ) -> Result<Self> {
        Self::open_with(store, spec, options, output, labels, protected, plan_copy)
    }

    fn open_with(
        store: &ResourceStore,
        spec: &CorpusSpec,
        options: &LoadOptions,
        output: Option<&Path>,
        labels: &[String],
        protected: &[&Path],
        plan_copy: impl FnOnce(&Reader, &ColumnMapping, &[String], Format) -> Result<TableCopy>,
    ) -> Result<Self> {
        spec.check()?;
        let corpus_files = store.list_files(spec);
        let mut protected = protected.to_vec();
        protected.extend(corpus_files.iter().map(|file| file.as_path()));
        let destination = Destination::new(output, &protected)?.restrict_access_to(spec.path());
        let source = ExportSource::open(store, spec, options)?;
        let (reader, mapping) = (source.reader, source.mapping);
        let mut table_copy = plan_copy(&reader, &mapping, labels, destination.format)?;
        let mut spill_writer =
            MessageSpillWriter::new(spec.is_in_memory()).context(TEMP_FILE_ERROR)?;
        let mut is_selected = Vec::new();
        let mut role_counts = RoleCounts::default();
        if !source.is_user_file {
            role_counts.merge_speakers();
        }
        let (conversation_index, scan_notes) =
            scan(&reader, &mapping, &source.filter, |message| {
                table_copy
                    .register_row(message.record)
                    .with_context(|| reader.input().format_location(message.record.line))?;
                is_selected.resize(message.row_index, false);
                is_selected.push(true);
                let mut turn = message.to_turn();
                options.role_map.apply(&mut turn);
                role_counts.add_turn(&turn);
                spill_writer
                    .push(message.get_conversation_id(), turn)
                    .context(TEMP_FILE_ERROR)
            })?;
        let mut notes = Vec::new();
        if source.is_user_file {
            notes.push(mapping.describe(&reader.input().name));
            notes.extend(mapping.assumptions().iter().cloned().chain(scan_notes));
        }
        notes.extend(source.notes);
        Ok(Self {
            has_predictions: vec![false; conversation_index.conversation_count()],
            role_counts: role_counts.finish(conversation_index.conversation_count()),
            excluded_roles: BTreeSet::new(),
            has_explicit_roles: mapping.is_explicit(ColumnRole::Role)
                || !options.role_map.is_empty(),
            is_complete: source.filter == RowFilter::default(),
            messages: spill_writer.finish().context(TEMP_FILE_ERROR)?,
            predictions: PredictionSpill::new(labels.len(), spec.is_in_memory())
                .context(TEMP_FILE_ERROR)?,
            labels: labels.to_vec(),
            turn_numbers: None,
            hash: source.hash,
            reader,
            mapping,
            destination,
            table_copy,
            notes,
            conversation_index,
            is_selected,
        })
    }

    /// The column mapping, then the assumptions made.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The input's name in errors.
    pub fn origin(&self) -> &str {
        &self.reader.input().origin
    }

    /// The roles of the messages to label.
    pub fn role_counts(&self) -> &RoleCounts {
        &self.role_counts
    }

    /// Whether the user named the role column or mapped a role.
    pub fn has_explicit_roles(&self) -> bool {
        self.has_explicit_roles
    }

    /// Makes later calls of [`set_predictions`](Self::set_predictions) leave the added cells of
    /// these roles' messages empty.
    pub fn exclude_roles(&mut self, roles: BTreeSet<RoleKey>) {
        self.excluded_roles = roles;
    }

    /// Whether the role of `turn` gets no prediction.
    pub fn is_role_excluded(&self, turn: &Turn) -> bool {
        (self.excluded_roles).contains(&self.role_counts.find_key(turn))
    }

    /// The number of messages to label.
    pub fn message_count(&self) -> usize {
        self.conversation_index.message_count()
    }

    /// The number of conversations to label.
    pub fn conversation_count(&self) -> usize {
        self.conversation_index.conversation_count()
    }

    /// A conversation with its turns in spoken order, their text not normalised, and no labels.
    pub fn read_conversation(&self, index: usize) -> Result<Conversation> {
        let messages = self
            .messages
            .read_conversation(self.get_message_indices(index)?);
        let mut conversation = messages.context(TEMP_FILE_ERROR)?;
        let mut speakers = SpeakerSpellings::default();
        for turn in &mut conversation.turns {
            speakers.unify_spelling(turn);
        }
        Ok(conversation)
    }

    /// Stores a conversation's predictions. `predicted` has a label index per turn, and
    /// `probabilities` has the shape `[turns, labels]`.
    pub fn set_predictions(
        &mut self,
        index: usize,
        predicted: &[usize],
        probabilities: &[f32],
    ) -> Result<()> {
        let (turns, labels) = (self.get_message_indices(index)?.len(), self.labels.len());
        ensure!(
            predicted.len() == turns
                && probabilities.len() == turns * labels
                && predicted.iter().all(|&label| label < labels),
            "the predictions for conversation {index} do not fit its {turns} turns and {labels} labels"
        );
        ensure!(
            probabilities.iter().all(|value| value.is_finite()),
            "a probability for conversation {index} is not a number, so the model is invalid; train it again"
        );
        let mut predicted = Vec::from_iter(predicted.iter().copied().map(Some));
        if !self.excluded_roles.is_empty() {
            for (label, turn) in predicted
                .iter_mut()
                .zip(self.read_conversation(index)?.turns)
            {
                if self.is_role_excluded(&turn) {
                    *label = None;
                }
            }
        }
        let messages = self.conversation_index.get_messages(index);
        self.predictions
            .write(messages, &predicted, probabilities)
            .context(TEMP_FILE_ERROR)?;
        self.has_predictions[index] = true;
        Ok(())
    }

    /// Writes the copy, atomically if it is a file. A closed stdout is not an error.
    pub fn finish(self) -> Result<()> {
        self.check_predictions()?;
        self.check_unchanged()?;
        self.destination.write(|output| {
            let mut predictions =
                PredictionCells::new(&self.predictions, &self.is_selected, &self.labels)?;
            let mut turn_numbers = self.turn_numbers.iter().flatten();
            let mut next_cells = || {
                let mut cells = predictions.next()?;
                if let Some(cells) = &mut cells {
                    let number = turn_numbers.next().map(u32::to_string);
                    cells.extend(number.map(|number| Cell::new(number, CellKind::Number)));
                }
                Ok(cells)
            };
            let result = self.table_copy.write(
                output,
                &self.reader,
                &|record| get_conversation_id(record, &self.mapping),
                &mut next_cells,
                self.is_complete,
            );
            self.check_unchanged().and(result)
        })
    }

    fn check_predictions(&self) -> Result<()> {
        let missing = self.has_predictions.iter().filter(|&&set| !set).count();
        ensure!(
            missing == 0,
            "{missing} conversations have no predictions yet"
        );
        Ok(())
    }

    fn get_message_indices(&self, index: usize) -> Result<&[u32]> {
        let count = self.conversation_count();
        ensure!(
            index < count,
            "there is no conversation {index} among {count}"
        );
        Ok(self.conversation_index.get_messages(index))
    }

    fn check_unchanged(&self) -> Result<()> {
        let input = self.reader.input();
        ensure!(
            input.compute_hash()? == self.hash,
            "{} changed while it was being labelled; run the command again",
            input.origin
        );
        Ok(())
    }
}
