//! Collects the keys of all documents, and names the columns.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::cells::has_non_text_parts;
use super::node::Node;
use super::shape::{Group, Shape, is_required};
use crate::limits::MAX_LINE_BYTES;
use crate::read::header::HeaderMatcher;
use crate::read::size::{TableSize, check_column_count};

const GROUP_COLUMN: &str = "conversation";

#[derive(Debug)]
pub(super) struct Column {
    pub name: String,
    /// The index of its object in [`Group::parents`], or their count for a message's field.
    pub level: usize,
    pub source: ColumnSource,
    /// Whether the value is a list with an item per message.
    pub is_parallel: bool,
    pub is_text: bool,
}

#[derive(Debug)]
pub(super) enum ColumnSource {
    Key(String),
    /// A field as JSON, where joining its parts drops data.
    Json(String),
    DottedPath(String),
    GroupNumber,
}

#[derive(Default)]
struct KeyUsage {
    has_list: bool,
    has_unaligned_value: bool,
    has_non_text_parts: bool,
}

/// The keys that occur at each level of a shape.
pub(super) struct KeyScanner<'a> {
    shape: &'a Shape,
    matcher: &'a dyn HeaderMatcher,
    /// The key that leads from each level to the next.
    path_keys: Vec<&'a str>,
    levels: Vec<IndexMap<String, KeyUsage>>,
    /// Each explicit dotted name, with the innermost level and the path at which it occurs.
    dotted_names: Vec<(String, Option<(usize, String)>)>,
    size: TableSize,
    column_count: usize,
    key_bytes: usize,
    group_count: usize,
    document_group_count: usize,
    has_shared_documents: bool,
    id_hashes: HashSet<u64>,
    hasher: RandomState,
}

impl<'a> KeyScanner<'a> {
    pub fn new(shape: &'a Shape, matcher: &'a dyn HeaderMatcher) -> Self {
        let path_keys = shape.list_keys();
        let names = matcher.list_explicit_names().into_iter();
        Self {
            shape,
            matcher,
            levels: (0..=path_keys.len()).map(|_| IndexMap::new()).collect(),
            path_keys,
            dotted_names: names
                .filter(|name| name.contains('.'))
                .map(|name| (name, None))
                .collect(),
            size: TableSize::default(),
            column_count: 0,
            key_bytes: 0,
            group_count: 0,
            document_group_count: 0,
            has_shared_documents: false,
            id_hashes: HashSet::new(),
            hasher: RandomState::new(),
        }
    }

    pub fn add_document(&mut self, document: &Node) -> Result<()> {
        self.document_group_count = 0;
        let shape = self.shape;
        shape.for_each_group(document, &mut |group| self.add_group(group))
    }

    fn add_group(&mut self, group: &Group) -> Result<()> {
        for (level, parent) in group.parents.iter().enumerate() {
            let is_innermost = level + 1 == group.parents.len();
            self.add_object(level, parent, is_innermost.then_some(group.messages.len()))?;
        }
        if self.shape.text_list.is_none() {
            for message in group.messages {
                self.add_object(group.parents.len(), message, None)?;
            }
        }
        self.group_count += 1;
        self.document_group_count += 1;
        self.has_shared_documents |= self.document_group_count > 1;
        if let Some(id) = group
            .parents
            .last()
            .and_then(|parent| parent.get("id")?.as_scalar())
        {
            self.id_hashes.insert(self.hasher.hash_one(&id.text));
        }
        self.size.row_count += group.messages.len();
        self.size.cell_count = self.size.row_count as u64 * self.column_count as u64;
        self.size.check()
    }

    /// `message_count` is given for the object whose lists may be parallel to the messages.
    fn add_object(
        &mut self,
        level: usize,
        object: &Node,
        message_count: Option<usize>,
    ) -> Result<()> {
        let path_key = self.path_keys.get(level).copied();
        for (key, value) in object.as_object().into_iter().flatten() {
            if path_key == Some(key) {
                continue;
            }
            let keys = &mut self.levels[level];
            let index = keys.get_index_of(&**key).unwrap_or_else(|| {
                self.column_count += 1;
                self.key_bytes += key.len();
                keys.insert_full(key.to_string(), KeyUsage::default()).0
            });
            let (usage, length) = (&mut keys[index], value.as_list().map(<[_]>::len));
            usage.has_list |= length.is_some();
            usage.has_non_text_parts |= has_non_text_parts(value);
            let is_missing = value.is_null() || length == Some(0);
            let is_aligned = is_missing || length.is_some() && length == message_count;
            if !is_aligned {
                usage.has_unaligned_value = true;
                self.check_unaligned_list(key, length, message_count)?;
            }
        }
        check_column_count(self.column_count)?;
        ensure!(
            self.key_bytes <= MAX_LINE_BYTES,
            "the keys are longer than the limit of {} MiB in all; shorten them",
            MAX_LINE_BYTES >> 20
        );
        for (name, location) in &mut self.dotted_names {
            if location.as_ref().is_none_or(|(found, _)| *found < level) {
                let prefix = self.path_keys[..level].join(".") + ".";
                let path = name.strip_prefix(&prefix).unwrap_or(name);
                if !object.find_all(path).is_empty() {
                    *location = Some((level, path.to_owned()));
                }
            }
        }
        Ok(())
    }

    /// Refuses a parallel list that has a role, if its items cannot be matched to the texts.
    fn check_unaligned_list(
        &self,
        key: &str,
        length: Option<usize>,
        message_count: Option<usize>,
    ) -> Result<()> {
        if let (Some(texts), Some(length), Some(count)) =
            (&self.shape.text_list, length, message_count)
        {
            let names = [key.to_owned()];
            ensure!(
                self.matcher.count_recognised(&names) == self.matcher.count_recognised(&[]),
                "the list `{key}` has {length} items and `{texts}` has {count}; give it one item per \
                 message, or rename it"
            );
        }
        Ok(())
    }

    pub fn into_columns(self) -> Vec<Column> {
        let mut columns = self.list_key_columns();
        for (name, location) in &self.dotted_names {
            if let Some((level, path)) = location
                && columns.iter().all(|column| column.name != *name)
            {
                columns.push(Column {
                    name: name.clone(),
                    level: *level,
                    source: ColumnSource::DottedPath(path.clone()),
                    is_parallel: self.shape.text_list.is_some(),
                    is_text: is_required(self.matcher, name),
                });
            }
        }
        let others = columns.iter().filter(|column| !column.is_text);
        let mut names = Vec::from_iter(others.map(|column| column.name.clone()));
        let role_count = self.matcher.count_recognised(&names);
        names.push(GROUP_COLUMN.to_owned());
        let lacks_group_column = self.matcher.count_recognised(&names) > role_count;
        // Otherwise the document's number or the `id` tells the conversations apart.
        if self.has_shared_documents
            && self.id_hashes.len() < self.group_count
            && lacks_group_column
        {
            let column = Column {
                name: GROUP_COLUMN.to_owned(),
                level: 0,
                source: ColumnSource::GroupNumber,
                is_parallel: false,
                is_text: false,
            };
            columns.insert(0, column);
        }
        columns
    }

    fn is_message_level(&self, level: usize) -> bool {
        self.shape.text_list.is_none() && level == self.path_keys.len()
    }

    fn list_key_columns(&self) -> Vec<Column> {
        let mut columns = Vec::new();
        for (level, keys) in self.levels.iter().enumerate() {
            for (key, usage) in keys {
                let name = self.name_column(level, key);
                let is_text = usage.has_list && is_required(self.matcher, &name);
                let is_parallel =
                    usage.has_list && !usage.has_unaligned_value && !self.is_message_level(level);
                let json_column = (is_text && usage.has_non_text_parts).then(|| Column {
                    name: format!("{name}.json"),
                    level,
                    source: ColumnSource::Json(key.clone()),
                    is_parallel: false,
                    is_text: false,
                });
                columns.push(Column {
                    name,
                    level,
                    source: ColumnSource::Key(key.clone()),
                    is_parallel,
                    is_text,
                });
                columns.extend(json_column);
            }
        }
        columns
    }

    /// If levels share a key, `id` names the conversation's value and any other the innermost.
    fn name_column(&self, level: usize, key: &str) -> String {
        let has_key = |keys: &IndexMap<String, KeyUsage>| keys.contains_key(key);
        let is_message_id = |level| key == "id" && self.is_message_level(level);
        if is_message_id(level) && self.levels[..level].iter().any(has_key) {
            return "message.id".to_owned();
        }
        let mut inner_levels = level + 1..self.levels.len();
        if !inner_levels.any(|inner| has_key(&self.levels[inner]) && !is_message_id(inner)) {
            return key.to_owned();
        }
        match level {
            0 => format!("line.{key}"),
            _ => format!("{}.{key}", self.path_keys[..level].join(".")),
        }
    }
}
