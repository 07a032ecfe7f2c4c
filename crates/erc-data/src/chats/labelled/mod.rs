//! Streams a table of chats that has labels or predictions, and may have no text.

mod emotions;
mod header;
mod start_times;

use anyhow::{Context, Result, bail};
use erc_io::read::{Input, Reader};
use erc_io::{find_columns, fold_name};

use self::emotions::EmotionColumns;
pub use self::emotions::{LabelVocabulary, TurnEmotion};
use self::header::open_reader;
use self::start_times::StartTimeCollector;
pub use self::start_times::StartTimes;
use super::html::strip_html;
use super::mapping::{ColumnMapping, ColumnRole};
use super::scan::{ConversationIndex, Message, RowFilter, scan};
use crate::corpus_csv::format_csv;
use crate::limits::create_budget;
use crate::loading::get_user_file;
use crate::spec::Subset;
use crate::{CorpusSpec, LoadOptions, ResourceStore, Role, Split, Turn, normalise_text};

/// The folded names of a column that holds a conversation's agent. Earlier names win.
const AGENT_ALIASES: &str = "agent agentname assignee assigneename assignedto assignedagent \
    operator operatorname operateur conseiller agentid assigneeid";

/// What to read besides the labels, the roles and the order.
#[derive(Clone, Debug, Default)]
pub struct LabelledOptions {
    /// The column of dates. By default it is the order column, or one with a recognised name.
    pub time_column: Option<String>,
    /// Whether [`LabelledChats::read_texts`] will be called.
    pub requires_text: bool,
    /// Other columns that the caller reads. Nested data has a dotted column only if it is named.
    pub extra_columns: Vec<String>,
}

/// An output of `erc predict`, or any table of chats with labels.
pub struct LabelledChats {
    reader: Reader,
    mapping: ColumnMapping,
    filter: RowFilter,
    load_options: LoadOptions,
    options: LabelledOptions,
    is_user_file: bool,
}

/// One row of [`LabelledChats`].
pub struct LabelledMessage<'a> {
    /// The role of its writer, after `--role`.
    pub role: Option<Role>,
    /// The conversation's agent, if this row names one: in an agent column, or as its writer.
    pub agent: Option<&'a str>,
    /// Its label or prediction, if it has either.
    pub emotion: Option<TurnEmotion<'a>>,
    /// The labels that have occurred so far.
    pub vocabulary: &'a LabelVocabulary,
    message: &'a Message<'a>,
}

impl LabelledMessage<'_> {
    /// Its index among all rows of the table.
    pub fn row_index(&self) -> usize {
        self.message.row_index
    }

    /// The trimmed cell of a column that [`LabelledChats::find_column`] returned.
    pub fn get_cell(&self, column: usize) -> &str {
        self.message.record.get(column)
    }
}

/// What is known once every row has been read.
pub struct LabelledIndex {
    /// The id of each conversation, in order of first appearance.
    pub conversation_ids: Vec<String>,
    /// When each conversation started, if the table has dates.
    pub start_times: Option<StartTimes>,
    /// The labels that [`TurnEmotion`] indexes.
    pub vocabulary: LabelVocabulary,
    /// The column mapping, then the assumptions made.
    pub notes: Vec<String>,
    conversations: ConversationIndex,
}

impl LabelledIndex {
    /// A conversation's messages in spoken order, as indices into the sequence of visited ones.
    pub fn get_messages(&self, conversation: usize) -> &[u32] {
        self.conversations.get_messages(conversation)
    }
}

impl LabelledChats {
    /// Finds the header and maps the columns. A named corpus without a suffix means its test split.
    pub fn open(
        store: &ResourceStore,
        spec: &CorpusSpec,
        load_options: &LoadOptions,
        options: LabelledOptions,
    ) -> Result<Self> {
        spec.check()?;
        let user_file = get_user_file(&spec.source);
        let mut load_options = load_options.clone();
        let reader = match user_file {
            Some(path) => open_reader(path, &load_options, &options)?,
            None => {
                // Labels and roles are renamed once, as the rows are read.
                let corpus_options = LoadOptions {
                    read_options: load_options.read_options.clone(),
                    ..LoadOptions::default()
                };
                let corpus = store.load_with(spec, Split::Test, &corpus_options)?;
                let input = Input::from_text(&spec.to_portable_string(), format_csv(&corpus)?);
                load_options.columns = Default::default();
                Reader::open(input, &load_options.columns)?
            }
        };
        use ColumnRole::{Conversation, Label, Order, Speaker, Text};
        let mut roles = vec![Conversation, Speaker, Label, Order, ColumnRole::Split];
        roles.extend(options.requires_text.then_some(Text));
        let mapping = ColumnMapping::new(&reader, &load_options.columns, &roles)?;
        let split = match spec.subset().filter(|_| user_file.is_some()) {
            None => None,
            Some(Subset::Split(split)) if mapping.column(ColumnRole::Split).is_some() => {
                Some(split)
            }
            Some(_) => bail!(
                "{spec}: only :train, :dev or :test can follow the path, and only if the file has \
                 a `split` column; remove the suffix"
            ),
        };
        Ok(Self {
            reader,
            mapping,
            filter: RowFilter { split, ids: None },
            load_options,
            options,
            is_user_file: user_file.is_some(),
        })
    }

    /// The table's source.
    pub fn input(&self) -> &Input {
        self.reader.input()
    }

    /// The index of the column `name`, if the table has it.
    pub fn find_column(&self, name: &str) -> Result<Option<usize>> {
        match find_columns(name, &self.reader.header().names())[..] {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            _ => bail!(
                "{} has two columns named `{name}`; rename one",
                self.input().origin
            ),
        }
    }

    /// Visits the rows in file order. Invalid or ambiguous dates, or a table without dates, are an
    /// error if `requires_time`. Otherwise the result has no start times.
    pub fn read(
        &self,
        requires_time: bool,
        mut visit: impl FnMut(&LabelledMessage),
    ) -> Result<LabelledIndex> {
        let (input, mapping) = (self.input(), &self.mapping);
        let mut emotions = EmotionColumns::new(&self.reader, mapping, &self.load_options.label_map)
            .with_context(|| input.format_location(self.reader.header().line))?;
        let mut start_times = StartTimeCollector::new(self, requires_time)?;
        let agent_column = self.find_alias_column(AGENT_ALIASES);
        let (mut conversation_ids, mut budget) = (Vec::new(), create_budget(input.size));
        let (conversations, scan_notes) = scan(&self.reader, mapping, &self.filter, |message| {
            let location = || input.format_location(message.record.line);
            if message.conversation == conversation_ids.len() {
                let id = message.get_conversation_id();
                budget.reserve(id.len()).with_context(location)?;
                conversation_ids.push(id);
            }
            start_times.read(message);
            let mut turn = message.to_turn();
            self.load_options.role_map.apply(&mut turn);
            let role = Role::from_turn(&turn);
            let agent = match agent_column {
                Some(column) => Some(message.record.get(column)),
                None => get_agent_name(&turn, role, message),
            };
            let label = emotions.read(message).with_context(location)?;
            visit(&LabelledMessage {
                role,
                agent: agent.filter(|name| !name.is_empty()),
                emotion: label.map(|label| emotions.get_emotion(label)),
                vocabulary: emotions.vocabulary(),
                message,
            });
            Ok(())
        })?;
        let mut notes = Vec::new();
        if self.is_user_file {
            notes.push(mapping.describe(&input.name));
            notes.extend(mapping.assumptions().iter().cloned().chain(scan_notes));
        }
        Ok(LabelledIndex {
            start_times: start_times.finish(&mut notes)?,
            vocabulary: emotions.finish(&mut notes),
            conversation_ids,
            notes,
            conversations,
        })
    }

    /// Reads the table again, and returns the text of each of `row_indices`, without markup.
    pub fn read_texts(&self, row_indices: &[usize]) -> Result<Vec<String>> {
        let column = self.mapping.column(ColumnRole::Text);
        let column = column.context("the table was opened without `requires_text`")?;
        let (mut texts, mut row_index) = (vec![String::new(); row_indices.len()], 0);
        self.reader.for_each(|record| {
            let requests = texts.iter_mut().zip(row_indices);
            for (text, _) in requests.filter(|(_, index)| **index == row_index) {
                *text = normalise_text(&strip_html(record.get(column)));
            }
            row_index += 1;
            Ok(())
        })?;
        Ok(texts)
    }

    /// The column of the first of the folded `aliases` that has no role, except as the order.
    /// It may belong to a row or to a conversation.
    fn find_alias_column(&self, aliases: &str) -> Option<usize> {
        let roles = ColumnRole::ALL.into_iter();
        let mapped = Vec::from_iter(
            roles
                .filter(|&role| role != ColumnRole::Order)
                .flat_map(|role| self.mapping.columns(role)),
        );
        let names = Vec::from_iter(
            self.reader
                .header()
                .names()
                .iter()
                .map(|name| fold_name(name)),
        );
        aliases.split_whitespace().find_map(|alias| {
            (0..names.len()).find(|column| names[*column] == alias && !mapped.contains(column))
        })
    }
}

/// The speaker of an agent's turn, unless it is only a name of the role. `agent_12` is a person.
fn get_agent_name<'a>(turn: &'a Turn, role: Option<Role>, message: &Message) -> Option<&'a str> {
    let speaker = turn.speaker.as_str();
    let is_role_name = || {
        !speaker.ends_with(|character: char| character.is_ascii_digit())
            && (Role::from_speaker(speaker).is_some()
                || message.get(ColumnRole::Role) == message.get(ColumnRole::Speaker))
    };
    (role == Some(Role::Operator) && !is_role_name()).then_some(speaker)
}
