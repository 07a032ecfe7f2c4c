//! A user's own conversations: a table with a message on each row.

mod aliases;
mod columns;
mod html;
mod ids;
mod inferred_order;
mod label_check;
pub(crate) mod labelled;
mod mapping;
mod messages;
mod order;
mod outcome;
pub(crate) mod predictions;
mod printed_list;
mod scan;
mod splitting;
#[cfg(test)]
mod structure_tests;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, bail, ensure};
pub use columns::Columns;
use erc_io::find_columns;
use erc_io::read::{Input, Reader};
pub(crate) use html::{parse_tag, strip_html};
pub(crate) use inferred_order::list_order_columns;
pub use mapping::find_label_column;
pub(crate) use mapping::{ColumnMapping, ColumnRole};
use outcome::OutcomeCollector;
pub use outcome::canonicalise_status;
pub(crate) use scan::{ConversationIndex, RowFilter, SpeakerSpellings, get_conversation_id, scan};
pub use splitting::{Folds, SplitConfig};

use crate::limits::create_budget;
use crate::spec::SplitRequest;
use crate::{
    Conversation, ConversationHashes, Corpus, LabelMap, Split, canonicalise_label, normalise_text,
};

/// The column in which `erc suggest` ranks the messages to label, from 1.
pub const SUGGESTED_COLUMN: &str = "suggested";

/// A table of chats whose columns are mapped.
pub(crate) struct Chats {
    reader: Reader,
    columns: Columns,
    has_split_column: bool,
    /// Whether `erc suggest` wrote it, so that all its rows are meant unless a split is named.
    has_suggestions: bool,
    /// Whether the notes say which columns were used.
    notes_mapping: bool,
}

/// Pairs of a conversation's index and its value in the column `SplitConfig::by`.
type GroupKeys = Vec<(usize, String)>;

impl Chats {
    pub fn open(input: Input, columns: &Columns) -> Result<Self> {
        let reader = Reader::open(input, columns)?;
        let mapping = ColumnMapping::new(&reader, columns, &ColumnRole::ALL)?;
        let has_split_column = mapping.column(ColumnRole::Split).is_some();
        let has_column = |name| mapping.find_row_column(name).is_some();
        let has_suggestions = has_column(SUGGESTED_COLUMN) && has_column("predicted");
        Ok(Self {
            reader,
            columns: columns.clone(),
            has_split_column,
            has_suggestions,
            notes_mapping: true,
        })
    }

    /// A built-in sample, whose columns are known.
    pub fn open_sample(name: &str, text: &str) -> Result<Self> {
        let chats = Self::open(Input::from_text(name, text), &Columns::default())?;
        Ok(Self {
            notes_mapping: false,
            ..chats
        })
    }

    /// Whether a column assigns the rows to splits.
    pub fn has_split_column(&self) -> bool {
        self.has_split_column
    }

    /// Fails if a label of the loaded `corpus` is ambiguous, and `label_map` does not name it.
    pub fn check_labels(&self, corpus: &Corpus, label_map: &LabelMap) -> Result<()> {
        label_check::check_labels(corpus, label_map, self.reader.input())
    }

    pub fn load(&self, request: SplitRequest, split_config: &SplitConfig) -> Result<Corpus> {
        if self.has_split_column && (request.is_explicit || !self.has_suggestions) {
            let filter = RowFilter {
                split: Some(request.split),
                ids: None,
            };
            let (mut corpus, _) = self.read(&filter, None)?;
            if *split_config != SplitConfig::default() {
                let file = &self.reader.input().name;
                corpus.notes.push(format!(
                    "{file} has a split column, so [data.split] does not apply to it"
                ));
            }
            Ok(corpus)
        } else if request.is_explicit {
            self.load_generated_split(request.split, split_config)
        } else {
            self.read(&RowFilter::default(), None)
                .map(|(corpus, _)| corpus)
        }
    }

    /// Removes the `trained` conversations from `corpus`, a dev or test split, if it was generated.
    pub fn remove_trained(
        &self,
        corpus: &mut Corpus,
        trained: &ConversationHashes,
        split_config: &SplitConfig,
    ) -> Result<()> {
        let Input { origin, name, .. } = self.reader.input();
        if !self.has_split_column
            && let count @ 1.. = trained.remove_from(corpus)
        {
            ensure!(
                !corpus.conversations.is_empty(),
                "{origin}: the model was trained on every conversation of this split; remove the \
                 suffix to label them anyway, or name another file"
            );
            corpus.notes.push(format!(
                "{}, which puts {count} conversations that the model was trained on in this split; \
                 they are left out",
                split_config.describe(name)
            ));
        }
        Ok(())
    }

    fn load_generated_split(&self, split: Split, split_config: &SplitConfig) -> Result<Corpus> {
        split_config.check()?;
        let Input { origin, name, .. } = self.reader.input();
        let by = split_config
            .by
            .as_ref()
            .map(|by| self.find_group_column(by));
        let (mut corpus, group_keys) = self.read(&RowFilter::default(), by.transpose()?)?;
        let assignment = split_config
            .assign_splits(&corpus.conversations, &group_keys)
            .with_context(|| format!("{origin} has no `split` column, and cannot be split"))?;
        let splits = &assignment.splits;
        let size = |split| splits.iter().filter(|&&other| other == split).count();
        ensure!(
            size(split) > 0,
            "{origin} has no {split} split; set `{split}` under [data.split] above 0"
        );
        let [train, dev, test] = Split::ALL.map(size);
        corpus.notes.push(format!(
            "{}: {train} conversations for train, {dev} for dev and {test} for test, with \
             identical ones kept together",
            split_config.describe(name)
        ));
        if assignment.incomplete_label_count > 0 {
            corpus.notes.push(format!(
                "{name}: {} of {} labels are too rare to be in every part",
                assignment.incomplete_label_count,
                corpus.labels().len()
            ));
        }
        let mut assignments = assignment.splits.iter();
        corpus
            .conversations
            .retain(|_| assignments.next() == Some(&split));
        Ok(corpus)
    }

    fn find_group_column(&self, name: &str) -> Result<usize> {
        match find_columns(name, &self.reader.header().names())[..] {
            [column] => Ok(column),
            _ => bail!(
                "{} has no column named `{name}`, or has two; correct `by` under [data.split]",
                self.reader.input().origin
            ),
        }
    }

    fn read(&self, filter: &RowFilter, by: Option<usize>) -> Result<(Corpus, GroupKeys)> {
        let input = self.reader.input();
        let mut mapping = ColumnMapping::new(&self.reader, &self.columns, &ColumnRole::ALL)?;
        let (mut corpus, mut turns, mut group_keys) =
            (Corpus::default(), Vec::new(), GroupKeys::new());
        let (mut satisfaction, mut status) =
            (OutcomeCollector::satisfaction(), OutcomeCollector::status());
        let (mut speakers, mut budget) = (SpeakerSpellings::default(), create_budget(input.size));
        let rank_column = mapping.find_row_column(SUGGESTED_COLUMN);
        let (conversation_index, mut notes) = scan(&self.reader, &mapping, filter, |message| {
            let location = || input.format_location(message.record.line);
            let retained = ColumnRole::ALL
                .iter()
                .flat_map(|&role| mapping.columns(role));
            let lengths = retained
                .chain(by)
                .map(|column| message.record.get(column).len());
            budget.reserve(lengths.sum()).with_context(location)?;
            if message.conversation == corpus.conversations.len() {
                corpus.conversations.push(Conversation {
                    id: message.get_conversation_id(),
                    ..Conversation::default()
                });
            }
            let mut turn = message.to_turn();
            speakers.unify_spelling(&mut turn);
            turn.label = corpus
                .register_label(&printed_list::join_items(message.get(ColumnRole::Label)))
                .with_context(location)?;
            let rank = rank_column.and_then(|column| message.record.get(column).parse().ok());
            turn.is_suggested = rank.is_some_and(|rank: f64| rank >= 1.0);
            turns.push(turn);
            satisfaction.read(message);
            status.read(message);
            if let Some(cell) = by.map(|column| message.record.get(column))
                && canonicalise_label(cell).is_some()
            {
                group_keys.push((message.conversation, normalise_text(cell).to_lowercase()));
            }
            Ok(())
        })?;
        let satisfaction = satisfaction.finish(input, &mut mapping, &mut notes)?;
        let status = status.finish(input, &mut mapping, &mut notes)?;
        let outcomes = satisfaction.into_iter().zip(status).enumerate();
        for (conversation, (index, outcome)) in corpus.conversations.iter_mut().zip(outcomes) {
            let messages = conversation_index.get_messages(index).iter();
            conversation.turns = messages
                .map(|&index| std::mem::take(&mut turns[index as usize]))
                .collect();
            (conversation.satisfaction, conversation.status) = outcome;
        }
        corpus
            .notes
            .extend(self.notes_mapping.then(|| mapping.describe(&input.name)));
        corpus.notes.extend_from_slice(mapping.assumptions());
        corpus.notes.extend(notes);
        Ok((corpus, group_keys))
    }
}
