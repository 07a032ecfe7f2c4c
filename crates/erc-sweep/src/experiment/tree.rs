//! TOML values with their source locations, and the rules for merging them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Result, anyhow, bail};
use serde::Deserialize;
use toml::Spanned;
use toml::de::{DeTable, DeValue, ValueDeserializer};

use super::spelling::is_typo;

/// The key that selects the enum variant of a table.
pub(super) const KIND: &str = "kind";
/// Trees are walked recursively, and a dotted key is copied for each value below it.
const MAX_DEPTH: usize = 64;
const MAX_KEY_BYTES: usize = 1024;

/// The source location of a value.
#[derive(Clone, Debug)]
pub(super) enum Origin {
    File {
        path: Rc<Path>,
        line: usize,
    },
    /// The argument of a `--set`.
    Set(Rc<str>),
}

impl Origin {
    pub fn create_error(&self, message: impl Display) -> anyhow::Error {
        anyhow!("{self}: {message}")
    }

    pub fn line(&self) -> Option<usize> {
        match self {
            Self::File { line, .. } => Some(*line),
            Self::Set(_) => None,
        }
    }

    /// Returns the directory that a relative path at this location is resolved against.
    pub fn get_base_directory(&self) -> PathBuf {
        let directory = match self {
            Self::File { path, .. } => Path::new(".").join(path.parent().unwrap_or(path)),
            Self::Set(_) => PathBuf::from("."),
        };
        std::path::absolute(&directory).unwrap_or(directory)
    }
}

impl Display for Origin {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File { path, line } => write!(formatter, "{}, line {line}", path.display()),
            Self::Set(argument) => write!(formatter, "--set {argument}"),
        }
    }
}

pub(super) type Table = BTreeMap<String, Node>;

#[derive(Clone, Debug)]
pub(super) struct Node {
    pub origin: Origin,
    pub value: Value,
}

#[derive(Clone, Debug)]
pub(super) enum Value {
    Scalar(toml::Value),
    Array(Vec<Node>),
    Table(Table),
}

impl Node {
    /// Parses a TOML document. `get_origin` maps a byte offset in `text` to its location.
    pub fn parse(text: &str, get_origin: &dyn Fn(usize) -> Origin) -> Result<Self> {
        let root = DeTable::parse(text).map_err(|error| {
            let offset = error.span().map_or(0, |span| span.start);
            get_origin(offset).create_error(format!("not valid TOML: {}", error.message()))
        })?;
        let root = Spanned::new(0..0, DeValue::Table(root.into_inner()));
        Self::from_parsed(root, "", get_origin(0), get_origin)
    }

    /// `path` has a dot for each enclosing level, and the enclosing keys. The dots in a quoted key
    /// count too, since a grid expands them into tables.
    fn from_parsed(
        parsed: Spanned<DeValue<'_>>,
        path: &str,
        origin: Origin,
        get_origin: &dyn Fn(usize) -> Origin,
    ) -> Result<Self> {
        if path.len() > MAX_KEY_BYTES || path.matches('.').count() > MAX_DEPTH {
            bail!("{origin}: the key is nested too deeply or is too long; remove it");
        }
        let span = parsed.span();
        let value = match parsed.into_inner() {
            DeValue::Table(table) => {
                let entries = table.into_iter().map(|(key, value)| {
                    let path = format!("{path}.{}", key.get_ref());
                    let origin = get_origin(key.span().start);
                    let node = Self::from_parsed(value, &path, origin, get_origin)?;
                    Ok((key.into_inner().into_owned(), node))
                });
                Value::Table(entries.collect::<Result<_>>()?)
            }
            DeValue::Array(array) => {
                let items = array.into_iter().map(|item| {
                    let origin = get_origin(item.span().start);
                    Self::from_parsed(item, &format!("{path}."), origin, get_origin)
                });
                Value::Array(items.collect::<Result<_>>()?)
            }
            scalar => {
                let scalar =
                    toml::Value::deserialize(ValueDeserializer::from(Spanned::new(span, scalar)))
                        .map_err(|error| origin.create_error(error.message()))?;
                if scalar.as_float().is_some_and(|number| !number.is_finite()) {
                    return Err(origin.create_error("a number must be finite"));
                }
                Value::Scalar(scalar)
            }
        };
        Ok(Self { origin, value })
    }

    pub fn create_error(&self, message: impl Display) -> anyhow::Error {
        self.origin.create_error(message)
    }

    pub fn new_table(origin: Origin) -> Self {
        let value = Value::Table(Table::new());
        Self { origin, value }
    }

    pub fn as_table(&self) -> Option<&Table> {
        match &self.value {
            Value::Table(table) => Some(table),
            _ => None,
        }
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        match &self.value {
            Value::Array(items) => Some(items),
            _ => None,
        }
    }

    pub fn as_scalar(&self) -> Option<&toml::Value> {
        match &self.value {
            Value::Scalar(scalar) => Some(scalar),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        self.as_scalar()?.as_str()
    }

    pub fn as_number_in(&self, range: RangeInclusive<f64>) -> Option<f64> {
        let number = self.as_scalar()?.clone().try_into().ok();
        number.filter(|number| range.contains(number))
    }

    /// Returns an entry of this table whose key may be a typo of `key`.
    pub fn find_misspelt_key(&self, key: &str) -> Option<(&String, &Self)> {
        self.as_table()?.iter().find(|(name, _)| is_typo(name, key))
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        self.as_table()?.get(key)
    }

    /// Returns the node at a dotted key.
    pub fn get_dotted(&self, key: &str) -> Option<&Self> {
        key.split('.').try_fold(self, Self::get)
    }

    pub fn get_table_mut(&mut self, path: &[String]) -> Option<&mut Table> {
        let Value::Table(table) = &mut self.value else {
            return None;
        };
        match path.split_first() {
            None => Some(table),
            Some((key, rest)) => table.get_mut(key)?.get_table_mut(rest),
        }
    }

    /// Returns settings that contain only this node, at a dotted key.
    pub fn nest_under(&self, key: &str) -> Self {
        key.rsplit('.').fold(self.clone(), |node, name| Self {
            origin: node.origin.clone(),
            value: Value::Table([(name.to_owned(), node)].into()),
        })
    }

    /// Returns the values below this table, by dotted key. A table at one of `leaf_keys` is a leaf.
    pub fn collect_leaves(&self, leaf_keys: &[&str]) -> Vec<(String, &Self)> {
        let mut leaves = Vec::new();
        let mut tables = vec![(String::new(), self)];
        while let Some((prefix, table)) = tables.pop() {
            for (name, node) in table.as_table().into_iter().flatten() {
                let key = format!("{prefix}{name}");
                if node.as_table().is_some() && !leaf_keys.contains(&key.as_str()) {
                    tables.push((key + ".", node));
                } else {
                    leaves.push((key, node));
                }
            }
        }
        leaves
    }

    pub fn remove(&mut self, key: &str) -> Option<Self> {
        self.get_table_mut(&[])?.remove(key)
    }

    /// Returns the node at `path`, or its deepest existing ancestor.
    pub fn find_closest(&self, path: impl IntoIterator<Item = impl AsRef<str>>) -> &Self {
        let mut node = self;
        for key in path {
            match node.get(key.as_ref()) {
                Some(child) => node = child,
                None => break,
            }
        }
        node
    }

    /// Overrides this node with `upper`. Tables merge key by key, unless they name different kinds.
    pub fn merge(&mut self, upper: &Self) {
        let kinds = self.get(KIND).zip(upper.get(KIND));
        let kinds_differ = kinds.is_some_and(|(old, new)| old.as_scalar() != new.as_scalar());
        match (&mut self.value, &upper.value) {
            (Value::Table(table), Value::Table(upper)) if !kinds_differ => {
                for (key, node) in upper {
                    (table.entry(key.clone()))
                        .and_modify(|old| old.merge(node))
                        .or_insert_with(|| node.clone());
                }
            }
            _ => *self = upper.clone(),
        }
    }

    pub fn to_toml(&self) -> toml::Value {
        match &self.value {
            Value::Scalar(scalar) => scalar.clone(),
            Value::Array(items) => toml::Value::Array(items.iter().map(Self::to_toml).collect()),
            Value::Table(table) => {
                let entries = (table.iter()).map(|(key, node)| (key.clone(), node.to_toml()));
                toml::Value::Table(entries.collect())
            }
        }
    }

    /// Returns every string below this node, in the order of the keys.
    pub fn collect_strings(&self) -> Vec<&str> {
        match &self.value {
            Value::Scalar(scalar) => scalar.as_str().into_iter().collect(),
            Value::Array(items) => items.iter().flat_map(Self::collect_strings).collect(),
            Value::Table(table) => table.values().flat_map(Self::collect_strings).collect(),
        }
    }
}
