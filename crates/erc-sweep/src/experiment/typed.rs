//! Deserialises merged settings as a trainer's configuration, and traces an error to its line.

use erc_runs::PRIVATE_TABLE_KEY;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_path_to_error::Segment;

use super::deserializer::DeserializeError;
use super::document::FILE_KEYS;
use super::spelling::{find_nearest, is_typo, suggest_name};
use super::tree::{KIND, Node, Value};

/// The reason that settings are not a valid configuration.
pub(super) struct ConfigError {
    pub error: anyhow::Error,
    /// The path of a missing required key, which a higher layer of settings may still supply.
    pub missing_path: Option<Vec<String>>,
}

/// Deserialises complete settings. Into a table of `settings` that names no kind, it inserts the
/// kind that the table would have if it were omitted.
pub(super) fn deserialize_with_default_kinds<Config: Serialize + DeserializeOwned>(
    settings: &mut Node,
) -> Result<Config, ConfigError> {
    let error = match deserialize_config(settings) {
        Ok(config) => return Ok(config),
        Err(error) => error,
    };
    let (parent, name, path) = match error.missing_path.as_deref() {
        Some([path @ .., key])
            if key == KIND
                && let [parent @ .., name] = path =>
        {
            (parent, name, path)
        }
        _ => return Err(error),
    };
    let mut reduced = settings.clone();
    let table = (reduced.get_table_mut(parent)).and_then(|table| table.remove(name));
    let Some(table) = table.filter(|table| table.get(KIND).is_none()) else {
        return Err(error);
    };
    let defaults = match deserialize_with_default_kinds::<Config>(&mut reduced) {
        Ok(config) => serde_json::to_value(config).unwrap_or_default(),
        Err(other) if other.missing_path.as_deref() == Some(path) => return Err(error),
        Err(other) => return Err(other),
    };
    let kind = path.iter().fold(&defaults, |value, key| &value[key])[KIND].as_str();
    let Some((kind, entries)) = kind.zip(settings.get_table_mut(path)) else {
        return Err(error);
    };
    let (origin, value) = (table.origin, Value::Scalar(kind.into()));
    entries.insert(KIND.to_owned(), Node { origin, value });
    deserialize_with_default_kinds(settings)
}

pub(super) fn deserialize_config<Config: DeserializeOwned>(
    settings: &Node,
) -> Result<Config, ConfigError> {
    serde_path_to_error::deserialize(settings).map_err(|error| {
        let keys = error.path().iter().map_while(|segment| match segment {
            Segment::Map { key } => Some(key.clone()),
            _ => None,
        });
        let (mut path, error) = (Vec::from_iter(keys), error.inner());
        let mut missing_path = None;
        if let DeserializeError::MissingKey(key) = *error {
            let table = settings.find_closest(&path);
            let typo = table.find_misspelt_key(KIND).filter(|_| key == KIND);
            path.push(typo.map_or(key, |(name, _)| name).to_owned());
            missing_path = typo.is_none().then(|| path.clone());
        } else {
            refine_error_path::<Config>(settings, &mut path, error);
        }
        let (node, private_depth) = (
            settings.find_closest(&path),
            PRIVATE_TABLE_KEY.split('.').count(),
        );
        if path
            .iter()
            .take(private_depth)
            .eq(PRIVATE_TABLE_KEY.split('.'))
        {
            path.truncate(private_depth);
        }
        ConfigError {
            error: node.create_error(describe_error(settings, &path, error)),
            missing_path,
        }
    })
}

/// Extends `path` to the key that causes `error`.
///
/// serde buffers a table that is tagged by `kind`, and so loses the path inside it. The faulty key
/// is the one that still causes the same error when its siblings are removed.
fn refine_error_path<Config: DeserializeOwned>(
    root: &Node,
    path: &mut Vec<String>,
    error: &DeserializeError,
) {
    let reproduce_with = |kept_key: &str| {
        let mut root = root.clone();
        (root.get_table_mut(path)?).retain(|key, _| key == KIND || key == kept_key);
        (Config::deserialize(&root).err()? == *error).then_some(root)
    };
    if reproduce_with(KIND).is_some() {
        return;
    }
    let mut entries = root.find_closest(&*path).as_table().into_iter().flatten();
    if let Some((key, root)) = entries.find_map(|(key, _)| Some((key, reproduce_with(key)?))) {
        path.push(key.clone());
        refine_error_path::<Config>(&root, path, error);
    }
}

fn describe_error(settings: &Node, path: &[String], error: &DeserializeError) -> String {
    let (key, parent) = (path.join("."), &path[..path.len().saturating_sub(1)]);
    match error {
        DeserializeError::MissingKey(name) if path.last().is_some_and(|last| last != name) => {
            format!("unknown key `{key}`; did you mean `{name}`?")
        }
        DeserializeError::MissingKey(_) => format!("`{key}` is missing; add it"),
        DeserializeError::UnknownKey(name, _)
            if parent.is_empty() && FILE_KEYS.contains(&&**name) =>
        {
            let location = match name.as_str() {
                "name" | "published" => "under a [[variant]]",
                _ => "at the top",
            };
            format!("`{key}` does not belong here; put it {location} of the file")
        }
        DeserializeError::UnknownKey(name, expected) => {
            let mut valid = expected.to_vec();
            valid.extend(settings.find_closest(parent).get(KIND).map(|_| KIND));
            if parent.is_empty() {
                valid.extend(find_nearest(name, FILE_KEYS).filter(|key| is_typo(name, key)));
            }
            format!("unknown key `{key}`; {}", suggest_name(name, &valid))
        }
        DeserializeError::UnknownVariant(name, valid) => {
            format!("`{key}` cannot be `{name}`; {}", suggest_name(name, valid))
        }
        DeserializeError::InvalidValue(message) => format!("`{key}`: {message}"),
    }
}
