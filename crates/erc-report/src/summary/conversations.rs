//! Reduces a stream of labelled messages to a summary of each conversation.

use anyhow::{Context, Result, ensure};
use chrono::NaiveDateTime;
use erc_data::{
    CorpusSpec, LabelVocabulary, LabelledChats, LabelledIndex, LabelledOptions, LoadOptions,
    ResourceStore, Role,
};
use indexmap::IndexMap;

use super::period::Period;
use super::risk::{RISK_THRESHOLD, TurnScores, compute_risk};
use super::valence::{ValenceOptions, Valences};

pub(super) const AGENT: &str = "agent";

/// A value of `--by`, and its meaning.
type NamedGrouping = (String, Grouping);
/// Selects the first, the worst or the final turn.
pub(super) type TurnSelector = fn(&Outcome) -> CustomerTurn;

/// The options of `erc summarise`.
#[derive(Clone, Debug, Default)]
pub struct SummaryOptions {
    /// What to group by: columns, or else `day`, `week`, `month` or `agent`.
    pub by: Vec<String>,
    /// The column of dates, if it is not recognised.
    pub time_column: Option<String>,
    /// The valence of a team's own labels.
    pub valences: ValenceOptions,
    /// Whether a page quotes messages.
    pub with_text: bool,
}

/// The summaries of the conversations of one labelled table.
pub struct Summary {
    pub(super) conversations: Vec<ConversationSummary>,
    pub(super) groupings: Vec<NamedGrouping>,
    pub(super) vocabulary: LabelVocabulary,
    pub(super) valences: Valences,
    pub(super) is_utc: bool,
    /// The number of conversations in which no turn has the customer's role, but others were rated.
    pub(super) roleless_count: usize,
    pub(super) with_text: bool,
    pub(super) chats: LabelledChats,
    notes: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Grouping {
    Period(Period),
    Agent,
    /// An index into [`ConversationSummary::column_values`].
    Column(usize),
}

pub(super) struct ConversationSummary {
    pub id: String,
    pub turn_count: usize,
    pub start: Option<NaiveDateTime>,
    /// Empty if it is unknown.
    pub agent: String,
    pub column_values: Vec<String>,
    /// `None` if no turn of the customer has a label.
    pub outcome: Option<Outcome>,
}

impl ConversationSummary {
    pub fn get_risk(&self) -> Option<f64> {
        self.outcome.as_ref().map(|outcome| outcome.risk)
    }
}

pub(super) struct Outcome {
    /// The customer's labelled turns in spoken order. There is at least one.
    pub turns: Vec<CustomerTurn>,
    /// The latest of those with the lowest valence.
    pub worst_turn: CustomerTurn,
    pub risk: f64,
}

impl Outcome {
    pub fn get_first_turn(&self) -> CustomerTurn {
        self.turns[0]
    }

    pub fn get_final_turn(&self) -> CustomerTurn {
        self.turns[self.turns.len() - 1]
    }

    pub fn is_at_risk(&self) -> bool {
        self.risk >= RISK_THRESHOLD
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) struct CustomerTurn {
    pub label: usize,
    pub row_index: usize,
}

/// What is retained of a message until the order of the turns is known.
struct ScoredMessage {
    role: Option<Role>,
    turn: Option<(CustomerTurn, TurnScores)>,
}

/// A column of strings that stores each distinct one once, ignoring letter case.
#[derive(Default)]
struct InternedColumn {
    spellings: IndexMap<String, String>,
    indices: Vec<Option<u32>>,
}

impl InternedColumn {
    fn push(&mut self, value: &str) {
        let index = (!value.is_empty()).then(|| {
            let entry = self.spellings.entry(value.to_lowercase());
            let index = entry.index();
            entry.or_insert_with(|| value.to_owned());
            index as u32
        });
        self.indices.push(index);
    }

    /// The last non-empty value among `messages`.
    fn find_last(&self, messages: &[u32]) -> String {
        let mut messages = messages.iter().rev();
        let index = messages.find_map(|&message| self.indices[message as usize]);
        index.map_or_else(String::new, |index| self.spellings[index as usize].clone())
    }
}

impl Summary {
    /// Reads `spec` in one pass, and retains no message text.
    pub fn read(
        store: &ResourceStore,
        spec: &CorpusSpec,
        load_options: &LoadOptions,
        options: &SummaryOptions,
    ) -> Result<Self> {
        let mut valences = Valences::new(&options.valences)?;
        let labelled_options = LabelledOptions {
            time_column: options.time_column.clone(),
            requires_text: options.with_text,
            extra_columns: options.by.clone(),
        };
        let chats = LabelledChats::open(store, spec, load_options, labelled_options)?;
        let origin = &chats.input().origin;
        let (groupings, group_columns) = resolve_groupings(&chats, &options.by)?;
        let is_period = |(_, grouping): &(_, Grouping)| matches!(grouping, Grouping::Period(_));

        let (mut messages, mut agents) = (Vec::new(), InternedColumn::default());
        let mut values = Vec::from_iter(group_columns.iter().map(|_| InternedColumn::default()));
        let mut index = chats.read(groupings.iter().any(is_period), |message| {
            valences.update(message.vocabulary);
            let turn = message.emotion.map(|emotion| {
                let turn = CustomerTurn {
                    label: emotion.label,
                    row_index: message.row_index(),
                };
                let distribution = (emotion.probabilities.iter())
                    .map(|&(label, probability)| (valences.get(label), probability));
                (turn, TurnScores::new(distribution))
            });
            let role = message.role;
            messages.push(ScoredMessage { role, turn });
            agents.push(message.agent.unwrap_or_default());
            for (values, &column) in values.iter_mut().zip(&group_columns) {
                values.push(message.get_cell(column));
            }
        })?;

        let (mut conversations, mut roleless_count) = (Vec::new(), 0);
        for (number, id) in std::mem::take(&mut index.conversation_ids)
            .into_iter()
            .enumerate()
        {
            let indices = index.get_messages(number);
            let turns = indices.iter().map(|&message| &messages[message as usize]);
            let mut roles = turns.clone().map(|turn| turn.role);
            let customer_role = roles.find(|&role| role == Some(Role::Visitor)).flatten();
            let turns = turns.filter(|turn| turn.role == customer_role);
            let outcome = compute_outcome(turns.filter_map(|message| message.turn), &valences);
            roleless_count += usize::from(customer_role.is_none() && outcome.is_some());
            conversations.push(ConversationSummary {
                id,
                turn_count: indices.len(),
                start: index
                    .start_times
                    .as_ref()
                    .and_then(|start| start.times[number]),
                agent: agents.find_last(indices),
                column_values: values
                    .iter()
                    .map(|column| column.find_last(indices))
                    .collect(),
                outcome,
            });
        }
        check_labels(&conversations, &index, &valences).with_context(|| origin.clone())?;
        ensure!(
            !agents.spellings.is_empty()
                || groupings
                    .iter()
                    .all(|(_, grouping)| *grouping != Grouping::Agent),
            "{origin} names no agent: it needs an `agent` column, or a role column beside the \
             speakers' names. Otherwise pass the column of agents to --by"
        );
        let mut summary = Self {
            conversations,
            groupings,
            is_utc: index.start_times.is_some_and(|start| start.is_utc),
            roleless_count,
            with_text: options.with_text,
            notes: index.notes,
            vocabulary: index.vocabulary,
            valences,
            chats,
        };
        summary.add_notes();
        Ok(summary)
    }

    /// The column mapping, then the assumptions made.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    pub(super) fn get_spelling(&self, label: usize) -> &str {
        &self.vocabulary.spellings[label]
    }

    /// The labels that `select_turn` gives in any conversation, from the lowest valence.
    pub(super) fn list_labels(&self, select_turn: TurnSelector) -> Vec<usize> {
        let mut is_selected = vec![false; self.vocabulary.labels.len()];
        for outcome in self.conversations.iter().flat_map(|chat| &chat.outcome) {
            is_selected[select_turn(outcome).label] = true;
        }
        let mut labels = Vec::from_iter((0..is_selected.len()).filter(|&label| is_selected[label]));
        self.sort_labels(&mut labels);
        labels
    }

    pub(super) fn sort_labels(&self, labels: &mut [usize]) {
        labels.sort_by(|&first, &second| {
            let order = self
                .valences
                .get(first)
                .total_cmp(&self.valences.get(second));
            order.then_with(|| self.vocabulary.labels[first].cmp(&self.vocabulary.labels[second]))
        });
    }

    fn add_notes(&mut self) {
        let total = self.conversations.len();
        self.notes
            .extend(self.valences.describe_unused(&self.vocabulary));
        if let count @ 1.. = self.roleless_count {
            self.notes.push(format!(
                "{count} of {total} conversations have no turn with the customer's role, so every \
                 turn without a known role counts as the customer's; name the customer with \
                 `--role VALUE=customer`"
            ));
        }
        let unrated = self
            .conversations
            .iter()
            .filter(|chat| chat.outcome.is_none());
        if let count @ 1.. = unrated.count() {
            self.notes.push(format!(
                "{count} of {total} conversations have no labelled turn of the customer, and so no risk"
            ));
        }
    }
}

/// Returns the groupings of `names`, and the table's column for each [`Grouping::Column`].
fn resolve_groupings(
    chats: &LabelledChats,
    names: &[String],
) -> Result<(Vec<NamedGrouping>, Vec<usize>)> {
    let (mut groupings, mut columns) = (Vec::<NamedGrouping>::new(), Vec::new());
    for name in names {
        ensure!(
            groupings.iter().all(|(other, _)| other != name),
            "--by names `{name}` twice; remove one"
        );
        let grouping = if let Some(column) = chats.find_column(name)? {
            columns.push(column);
            Grouping::Column(columns.len() - 1)
        } else if name.eq_ignore_ascii_case(AGENT) {
            Grouping::Agent
        } else {
            Grouping::Period(Period::from_name(name).with_context(|| {
                format!(
                    "{} has no column named `{name}`; --by takes a column, day, week, month or agent",
                    chats.input().origin
                )
            })?)
        };
        groupings.push((name.clone(), grouping));
    }
    Ok((groupings, columns))
}

fn compute_outcome(
    scored_turns: impl Iterator<Item = (CustomerTurn, TurnScores)> + Clone,
    valences: &Valences,
) -> Option<Outcome> {
    let turns = Vec::from_iter(scored_turns.clone().map(|(turn, _)| turn));
    let worst_turn = *turns.iter().rev().min_by(|first, second| {
        valences
            .get(first.label)
            .total_cmp(&valences.get(second.label))
    })?;
    Some(Outcome {
        turns,
        worst_turn,
        risk: compute_risk(scored_turns.map(|(_, scores)| scores)),
    })
}

/// Fails unless some conversation has a risk, and every label that a risk uses has a valence.
fn check_labels(
    conversations: &[ConversationSummary],
    index: &LabelledIndex,
    valences: &Valences,
) -> Result<()> {
    let vocabulary = &index.vocabulary;
    let mut outcomes = conversations
        .iter()
        .flat_map(|chat| &chat.outcome)
        .peekable();
    ensure!(
        outcomes.peek().is_some(),
        "no turn of a customer has a label or a prediction; label the file with `erc predict`, or \
         name the customer with `--role VALUE=customer`"
    );
    let mut is_used = vec![false; vocabulary.labels.len()];
    is_used[..vocabulary.probability_label_count].fill(true);
    for turn in outcomes.flat_map(|outcome| &outcome.turns) {
        is_used[turn.label] = true;
    }
    valences.check_known(vocabulary, &is_used)
}
