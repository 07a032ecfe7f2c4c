//! Finds the column of each role in a header.

use anyhow::{Context, Result, bail};
use erc_io::read::{HeaderMatcher, Reader, Table};
use erc_io::{Record, eq_ignore_case, find_closest, find_columns, fold_name};

use super::aliases::contains_alias;
use super::columns::{Columns, FILE_ORDER, NO_COLUMN, describe_mapping_syntax};
use crate::canonicalise_label;

/// The role of a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ColumnRole {
    Conversation,
    Speaker,
    Role,
    Text,
    Label,
    Order,
    Split,
    Satisfaction,
    Status,
}

impl ColumnRole {
    pub const ALL: [Self; 9] = [
        Self::Conversation,
        Self::Speaker,
        Self::Role,
        Self::Text,
        Self::Label,
        Self::Order,
        Self::Split,
        Self::Satisfaction,
        Self::Status,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Conversation => "conversation",
            Self::Speaker => "speaker",
            Self::Role => "role",
            Self::Text => "text",
            Self::Label => "label",
            Self::Order => "order",
            Self::Split => "split",
            Self::Satisfaction => "satisfaction",
            Self::Status => "status",
        }
    }

    /// Whether `name` is a known English or French alias of this role.
    pub fn matches_alias(self, name: &str) -> bool {
        let name = fold_name(name);
        let aliases = match self {
            Self::Conversation if is_id_of(CONVERSATION_NOUNS, &name) => return true,
            Self::Conversation => "conversation dialogue dialog chat",
            Self::Speaker => {
                "speaker speakerid speakername author authorname sender sendername from \
                 locuteur interlocuteur auteur expediteur emetteur intervenant"
            }
            Self::Text => {
                "text message utterance content body messagetext texte contenu enonce textedumessage"
            }
            Self::Label => "label emotion emotionlabel etiquette",
            Self::Role => {
                "role authortype authorrole sendertype senderrole speakertype speakerrole \
                 fromtype actortype participanttype participantrole"
            }
            Self::Order => "",
            Self::Split => "split datasplit",
            Self::Satisfaction => "satisfaction",
            Self::Status => "status statut",
        };
        contains_alias(aliases, &name)
    }

    /// Whether `name` denotes this role in a table that has no column with one of its aliases.
    fn matches_fallback(self, name: &str) -> bool {
        let folded = fold_name(name);
        let last_segment = name.rsplit('.').next().unwrap_or(name);
        let is_variant = [name, last_segment].into_iter().any(|name| {
            let is_listed = matches!(self, Self::Speaker | Self::Role | Self::Text | Self::Label);
            let singular = name.strip_suffix(['s', 'S']).filter(|_| is_listed);
            self.matches_alias(name) || singular.is_some_and(|name| self.matches_alias(name))
        });
        is_variant
            || match self {
                Self::Conversation => {
                    contains_alias("ticket", &folded)
                        || is_id_of("ticket case session dossier", &folded)
                }
                Self::Speaker => contains_alias("authorid senderid", &folded),
                Self::Role => contains_alias("usertype userrole", &folded),
                Self::Satisfaction => {
                    contains_alias("csat satisfactionscore satisfactionrating", &folded)
                }
                _ => false,
            }
    }

    /// Whether an invalid column is skipped, and not an error, if it was matched by alias.
    fn is_auxiliary(self) -> bool {
        matches!(self, Self::Satisfaction | Self::Status)
    }

    pub(super) fn is_present(self, columns: &Columns, names: &[String]) -> bool {
        match self.get_explicit_names(columns) {
            [] => names
                .iter()
                .any(|name| self.matches_alias(name) || self.matches_fallback(name)),
            [first, ..] => !find_columns(first, names).is_empty(),
        }
    }

    fn get_explicit_names(self, columns: &Columns) -> &[String] {
        match self {
            Self::Conversation => &columns.conversation,
            Self::Speaker => columns.speaker.as_slice(),
            Self::Role => columns.role.as_slice(),
            Self::Text => columns.text.as_slice(),
            Self::Label => columns.label.as_slice(),
            Self::Order => columns.order.as_slice(),
            Self::Split => columns.split.as_slice(),
            Self::Satisfaction => columns.satisfaction.as_slice(),
            Self::Status => columns.status.as_slice(),
        }
    }
}

const CONVERSATION_NOUNS: &str = "conversation conv dialogue dialog chat thread discussion";

fn is_id_of(nouns: &str, normalised_name: &str) -> bool {
    const ID_PREFIXES: [&str; 6] = ["id", "identifiant", "n", "no", "num", "numero"];
    let is_id_prefix = |start: &str| {
        let stems = ["", "de", "du", "dela"].map(|connector| start.strip_suffix(connector));
        stems
            .iter()
            .flatten()
            .any(|stem| ID_PREFIXES.contains(stem))
    };
    nouns.split(' ').any(|noun| {
        matches!(
            normalised_name.strip_prefix(noun),
            Some("id" | "number" | "no")
        ) || normalised_name.strip_suffix(noun).is_some_and(is_id_prefix)
    })
}

impl HeaderMatcher for Columns {
    fn find_missing(&self, names: &[String]) -> Vec<String> {
        let name = self.text.as_deref().unwrap_or("text");
        Vec::from_iter((!ColumnRole::Text.is_present(self, names)).then(|| name.to_owned()))
    }

    fn count_recognised(&self, names: &[String]) -> usize {
        let is_present = |role: &ColumnRole| role.is_present(self, names);
        ColumnRole::ALL.into_iter().filter(is_present).count()
    }

    fn list_explicit_names(&self) -> Vec<String> {
        let names = ColumnRole::ALL.map(|role| role.get_explicit_names(self));
        names.concat()
    }

    fn describe_remedy(&self) -> String {
        format!(
            "give it a header with that column, or name the column of messages with {}",
            describe_mapping_syntax("text")
        )
    }
}

/// The columns of one file, by role.
#[derive(Debug)]
pub(crate) struct ColumnMapping {
    entries: Vec<MappedColumn>,
    names: Vec<String>,
    assumptions: Vec<String>,
    /// The columns that have a value of their own on each row, by folded name.
    row_columns: Vec<(String, usize)>,
    has_nested_rows: bool,
    /// Whether blank lines divide the conversations.
    has_blocks: bool,
    keeps_file_order: bool,
    /// Set for a published corpus, whose text is read as published.
    pub keeps_markup: bool,
}

#[derive(Debug)]
struct MappedColumn {
    role: ColumnRole,
    column: usize,
    is_explicit: bool,
}

impl ColumnMapping {
    /// Maps `roles`, and ignores the columns of all other roles.
    pub fn new(reader: &Reader, columns: &Columns, roles: &[ColumnRole]) -> Result<Self> {
        let mut mapping = Self::from_header(reader, columns, roles)?;
        mapping.has_blocks = !mapping.has_conversations()
            && mapping.column(ColumnRole::Speaker).is_some()
            && contains_row(reader, |record| record.block > 0);
        mapping.note_assumptions(reader);
        mapping.check_misspelt_names(reader, columns, roles)?;
        mapping.remove_empty_split(reader);
        Ok(mapping)
    }

    /// The part of [`new`](Self::new) that reads no row.
    fn from_header(reader: &Reader, columns: &Columns, roles: &[ColumnRole]) -> Result<Self> {
        let names = reader.header().names();
        let explicit_names = ColumnRole::ALL
            .iter()
            .flat_map(|role| role.get_explicit_names(columns));
        let reserved: Vec<usize> = explicit_names
            .flat_map(|name| find_columns(name, &names))
            .collect();
        let mut mapping = Self {
            entries: Vec::new(),
            row_columns: (0..names.len())
                .filter(|&column| !reader.is_line_column(column))
                .map(|column| (fold_name(&names[column]), column))
                .collect(),
            names,
            assumptions: Vec::new(),
            has_nested_rows: reader.has_nested_rows(),
            has_blocks: false,
            keeps_markup: false,
            keeps_file_order: columns.order.as_deref() == Some(FILE_ORDER),
        };
        // The role belongs to the speaker, so it is always mapped with it.
        let is_requested = |role: &ColumnRole| {
            roles.contains(role)
                || (*role == ColumnRole::Role && roles.contains(&ColumnRole::Speaker))
        };
        for role in ColumnRole::ALL.into_iter().filter(is_requested) {
            let mapped = match role.get_explicit_names(columns) {
                _ if role == ColumnRole::Order && mapping.keeps_file_order => Ok(()),
                [name] if name == NO_COLUMN && find_columns(name, &mapping.names).is_empty() => {
                    Ok(())
                }
                [] if role == ColumnRole::Role => {
                    let speaker = mapping.column(ColumnRole::Speaker);
                    let reserved = reserved
                        .iter()
                        .copied()
                        .filter(|&column| Some(column) != speaker);
                    mapping.map_by_alias(role, &Vec::from_iter(reserved), reader)
                }
                [] => mapping.map_by_alias(role, &reserved, reader),
                names => names
                    .iter()
                    .try_for_each(|name| mapping.map_explicit(role, name)),
            };
            mapped.with_context(|| reader.input().format_location(reader.header().line))?;
        }
        if roles.contains(&ColumnRole::Text) && mapping.column(ColumnRole::Text).is_none() {
            bail!(
                "{} has no column left for the messages; name it with {}",
                reader.input().origin,
                describe_mapping_syntax("text")
            );
        }
        if let (None, Some(role)) = (
            mapping.column(ColumnRole::Speaker),
            mapping.column(ColumnRole::Role),
        ) {
            mapping.insert(ColumnRole::Speaker, role, false);
        }
        Ok(mapping)
    }

    /// Whether rows are grouped, by ids, by nesting or by blank lines.
    pub(super) fn has_conversations(&self) -> bool {
        self.column(ColumnRole::Conversation).is_some() || self.has_nested_rows || self.has_blocks
    }

    pub(crate) fn has_blocks(&self) -> bool {
        self.has_blocks
    }

    /// Whether a column that is not mapped may order the messages.
    pub(super) fn infers_order(&self) -> bool {
        self.has_conversations()
            && !self.keeps_file_order
            && self.column(ColumnRole::Order).is_none()
    }

    /// The column of the first of the folded `aliases` that has no role, except as the order.
    pub(super) fn find_row_column(&self, aliases: &str) -> Option<usize> {
        let is_free = |column: usize| {
            let mut entries = self.entries.iter();
            entries.all(|entry| entry.column != column || entry.role == ColumnRole::Order)
        };
        aliases.split_whitespace().find_map(|alias| {
            let mut columns = self.row_columns.iter();
            Some(
                columns
                    .find(|(name, column)| name == alias && is_free(*column))?
                    .1,
            )
        })
    }

    /// The columns whose cells must be valid.
    pub(super) fn list_required_columns(&self) -> Vec<usize> {
        let entries = self
            .entries
            .iter()
            .filter(|entry| !entry.role.is_auxiliary());
        entries.map(|entry| entry.column).collect()
    }

    pub fn column(&self, role: ColumnRole) -> Option<usize> {
        self.columns(role).next()
    }

    pub fn columns(&self, role: ColumnRole) -> impl Iterator<Item = usize> {
        self.entries
            .iter()
            .filter(move |entry| entry.role == role)
            .map(|entry| entry.column)
    }

    pub fn is_explicit(&self, role: ColumnRole) -> bool {
        self.entries
            .iter()
            .any(|entry| entry.role == role && entry.is_explicit)
    }

    /// The name of a mapped column. Any other could be a message, in a file without a header.
    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    pub fn remove_role(&mut self, role: ColumnRole) {
        self.entries.retain(|entry| entry.role != role);
    }

    /// The mapping as one line.
    pub fn describe(&self, file: &str) -> String {
        let described = ColumnRole::ALL.into_iter().filter_map(|role| {
            let names: Vec<_> = self
                .columns(role)
                .map(|column| format!("{:?}", self.name(column)))
                .collect();
            let is_speaker =
                role == ColumnRole::Role && self.column(role) == self.column(ColumnRole::Speaker);
            (!names.is_empty() && !is_speaker)
                .then(|| format!("{} = {}", role.name(), names.join(" + ")))
        });
        format!(
            "{file}: columns {}",
            described.collect::<Vec<_>>().join(", ")
        )
    }

    pub fn assumptions(&self) -> &[String] {
        &self.assumptions
    }

    fn insert(&mut self, role: ColumnRole, column: usize, is_explicit: bool) {
        self.entries.push(MappedColumn {
            role,
            column,
            is_explicit,
        });
    }

    fn map_explicit(&mut self, role: ColumnRole, name: &str) -> Result<()> {
        let role_name = role.name();
        match find_columns(name, &self.names)[..] {
            [] => bail!(
                "there is no column named `{name}`; correct the name given with {}",
                describe_mapping_syntax(role_name)
            ),
            [column] => self.insert(role, column, true),
            _ => bail!("two columns are named `{name}`; rename one"),
        }
        Ok(())
    }

    fn map_by_alias(
        &mut self,
        role: ColumnRole,
        reserved: &[usize],
        reader: &Reader,
    ) -> Result<()> {
        let role_name = role.name();
        let find_candidates = |predicate: &dyn Fn(&str) -> bool| -> Vec<usize> {
            (0..self.names.len())
                .filter(|index| !reserved.contains(index) && predicate(&self.names[*index]))
                .collect()
        };
        let mut candidates =
            find_candidates(&|name| role != ColumnRole::Order && eq_ignore_case(name, role_name));
        if candidates.is_empty() {
            candidates = find_candidates(&|name| role.matches_alias(name));
        }
        let is_fallback = candidates.is_empty();
        if is_fallback {
            candidates = find_candidates(&|name| role.matches_fallback(name));
        }
        if candidates.is_empty() && role == ColumnRole::Conversation {
            // Anywhere else, an `id` is more likely the message's.
            candidates = find_candidates(&|name| eq_ignore_case(name, "id"));
            candidates.retain(|&column| reader.is_line_column(column));
        }
        let is_message_column = |column: &usize| !reader.is_line_column(*column);
        if is_fallback
            && role != ColumnRole::Conversation
            && candidates.iter().any(is_message_column)
        {
            // A message's own speaker wins over the `speakers` of its conversation.
            candidates.retain(is_message_column);
        }
        match candidates[..] {
            [] => {}
            [column] => self.insert(role, column, false),
            [first, second, ..] => {
                let ambiguity = format!(
                    "two columns could be the {role_name}, `{}` and `{}`; name one with {}",
                    self.name(first),
                    self.name(second),
                    describe_mapping_syntax(role_name)
                );
                // A command that needs labels fails without them.
                let is_optional = is_fallback && role == ColumnRole::Label;
                if !role.is_auxiliary() && !is_optional {
                    bail!(ambiguity);
                }
                self.assumptions
                    .push(format!("{}: {ambiguity}", reader.input().name));
            }
        }
        Ok(())
    }

    /// Fails if an unused column's name is close to that of a role whose absence changes the result.
    fn check_misspelt_names(
        &mut self,
        reader: &Reader,
        columns: &Columns,
        roles: &[ColumnRole],
    ) -> Result<()> {
        let explicit_names = columns.list_explicit_names();
        for (role, expected_names) in [
            (
                ColumnRole::Conversation,
                &["conversation", "conversationid", "dialogueid"][..],
            ),
            (ColumnRole::Speaker, &["speaker"]),
            (ColumnRole::Split, &["split"]),
            (ColumnRole::Label, &["label"]),
        ] {
            let is_resolved = self.column(role).is_some()
                || !role.get_explicit_names(columns).is_empty()
                || (role == ColumnRole::Conversation && self.has_nested_rows);
            if is_resolved || !roles.contains(&role) {
                continue;
            }
            let is_misspelt = |&(column, name): &(usize, &String)| {
                self.entries.iter().all(|entry| entry.column != column)
                    && find_closest(&fold_name(name), expected_names).is_some()
                    && find_columns(name, &explicit_names).is_empty()
            };
            let Some((_, name)) = self.names.iter().enumerate().find(is_misspelt) else {
                continue;
            };
            let (input, role_name) = (reader.input(), role.name());
            // A command that needs labels fails without them.
            if role != ColumnRole::Label {
                bail!(
                    "{}: the column `{name}` may be a misspelt `{role_name}`; map it with {}, or give \
                     `{NO_COLUMN}` as NAME if no column has that role",
                    input.origin,
                    describe_mapping_syntax(role_name)
                );
            }
            self.assumptions.push(format!(
                "{}: the column `{name}` is ignored; did you mean `{role_name}`?",
                input.name
            ));
        }
        Ok(())
    }

    /// A split column without any value counts as absent.
    fn remove_empty_split(&mut self, reader: &Reader) {
        if let Some(column) = self.column(ColumnRole::Split)
            && !contains_row(reader, |record| {
                canonicalise_label(record.get(column)).is_some()
            })
        {
            self.remove_role(ColumnRole::Split);
        }
    }

    fn note_assumptions(&mut self, reader: &Reader) {
        let file = &reader.input().name;
        if self.has_blocks {
            self.assumptions.push(format!(
                "{file} has no `conversation` column, so blank lines divide the conversations"
            ));
        } else if !self.has_conversations() {
            self.assumptions.push(format!(
                "{file} has no `conversation` column, so each row is a conversation of its own"
            ));
        }
    }
}

/// Reads up to the first row that satisfies `predicate`.
fn contains_row(reader: &Reader, predicate: impl Fn(&Record) -> bool) -> bool {
    let mut is_found = false;
    // An error is the only way to end a pass early. The scan reports those of the file.
    let _ = reader.for_each(|record| {
        is_found = predicate(&record);
        anyhow::ensure!(!is_found);
        Ok(())
    });
    is_found
}

/// The index of the label column: `name` if given, else `label`, else the one with a known alias.
pub fn find_label_column(table: &Table, name: Option<&str>) -> Result<usize> {
    let (header, expected) = (table.header(), name.unwrap_or("label"));
    let mut indices = find_columns(expected, header);
    if indices.is_empty() && name.is_none() {
        indices.extend(
            (0..header.len()).filter(|&index| ColumnRole::Label.matches_alias(&header[index])),
        );
    }
    if indices.is_empty() && name.is_none() {
        let is_label = |&index: &usize| ColumnRole::Label.matches_fallback(&header[index]);
        indices.extend((0..header.len()).filter(is_label));
    }
    match indices[..] {
        [column] => Ok(column),
        [] => bail!("there is no column named `{expected}`"),
        [first, second, ..] => bail!(
            "`{}` and `{}` could both be the labels",
            header[first],
            header[second]
        ),
    }
}
