//! The command-line options that modify an experiment file.

use anyhow::Result;
use erc_runs::PRIVATE_TABLE_KEY;

use super::tree::{Node, Origin};

const USAGE: &str = "write one KEY=VALUE, such as train.max_epochs=3";

/// The changes that the command line makes to an experiment file.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The variants to run; all of them if empty.
    pub only: Vec<String>,
    /// `KEY=VALUE` assignments, which override the file and any earlier assignments.
    pub set: Vec<String>,
    /// Whether runs score only their validation data, and read no test set.
    pub dev_only: bool,
    /// Whether the trainer pins its precision, so that scores are comparable between machines.
    pub pin_precision: bool,
}

/// Parses `KEY=VALUE` as a layer of settings. A value that is not TOML is a string.
pub(super) fn parse_assignment(argument: &str) -> Result<Node> {
    let table_name = PRIVATE_TABLE_KEY.rsplit('.').next().unwrap_or_default();
    let origin = Origin::Set(match argument.split_once(table_name) {
        Some((prefix, _)) => format!("{prefix}{table_name}...").into(),
        None => argument.into(),
    });
    let parts = argument
        .split_once('=')
        .map(|(key, value)| (key.trim(), value.trim()));
    let (key, value) = parts
        .filter(|(key, value)| !key.is_empty() && !value.is_empty())
        .ok_or_else(|| origin.create_error(USAGE))?;
    // A malformed list, table or quoted string must not be accepted as a bare string.
    let is_toml = value.starts_with(['[', '{', '"', '\''])
        || value
            .parse::<toml::Value>()
            .is_ok_and(|value| !value.is_datetime());
    let value = if is_toml {
        value.to_owned()
    } else {
        toml::Value::from(value).to_string()
    };
    let layer = Node::parse(&format!("{key} = {value}"), &|_| origin.clone())?;
    // A `#` can comment out the assignment, and a newline can add a second key.
    match layer.as_table() {
        Some(table) if table.len() == 1 => Ok(layer),
        _ => Err(origin.create_error(USAGE)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_parse_as_toml_or_as_strings() {
        for (argument, expected) in [
            ("a.b=3", "a.b = 3"),
            ("a = 1e-3", "a = 0.001"),
            ("a=false", "a = false"),
            ("a=[1, 2]", "a = [1, 2]"),
            ("a={ kind = 'x' }", "a.kind = 'x'"),
            ("a=\"3\"", "a = '3'"),
            ("a=fasttext:en", "a = 'fasttext:en'"),
            ("a=2024-01-01", "a = '2024-01-01'"),
            (r"a=../my data\x=1 #2.vec", r"a = '../my data\x=1 #2.vec'"),
        ] {
            let expected = toml::Value::Table(expected.parse().unwrap());
            assert_eq!(
                parse_assignment(argument).unwrap().to_toml(),
                expected,
                "{argument}"
            );
        }
    }

    #[test]
    fn malformed_arguments_are_quoted_in_the_error() {
        let malformed_keys = ["a", "=1", "a b=1", "#a=1"];
        let malformed_values = ["a=", "a=[1,", "a={kind=x}", "a=nan", "a=[]\nb=1"];
        for argument in malformed_keys.into_iter().chain(malformed_values) {
            let error = parse_assignment(argument).unwrap_err().to_string();
            assert!(error.starts_with(&format!("--set {argument}: ")), "{error}");
        }
    }
}
