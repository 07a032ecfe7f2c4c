//! The user's assignment of columns to roles.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_with::{As, OneOrMany, Same};

/// As the name of the `order` column, keeps the file's order.
pub(super) const FILE_ORDER: &str = "file";

/// As the name of a column that the file lacks, states that no column has the role.
pub(super) const NO_COLUMN: &str = "none";

/// Explicit column names. The other roles are recognised by their aliases.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Columns {
    /// The columns that together identify a conversation. Files give one name or a list.
    #[serde(deserialize_with = "parse_names")]
    pub conversation: Vec<String>,
    /// Who wrote the message.
    pub speaker: Option<String>,
    /// The writer's side of the chat, such as customer or agent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<String>,
    /// The message.
    pub text: Option<String>,
    /// Its emotion.
    pub label: Option<String>,
    /// A number or a time that orders the messages of a conversation, or `file` for the row order.
    pub order: Option<String>,
    /// `train`, `dev` or `test`.
    pub split: Option<String>,
    /// The conversation's satisfaction, on any numeric scale.
    pub satisfaction: Option<String>,
    /// How the conversation ended.
    pub status: Option<String>,
}

fn parse_names<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<String>, D::Error> {
    As::<OneOrMany<Same>>::deserialize(input)
        .map_err(|_| de::Error::custom("expected a column's name or a list of names"))
}

impl Columns {
    /// Parses `ROLE=NAME` assignments, or returns `None` if there are none.
    pub fn parse(assignments: &[String]) -> Result<Option<Self>> {
        let mut columns = Self::default();
        (assignments.iter()).try_for_each(|assignment| columns.set(assignment))?;
        Ok((!assignments.is_empty()).then_some(columns))
    }

    /// Applies one `ROLE=NAME`. Repeating `conversation` adds a column to the key.
    pub fn set(&mut self, assignment: &str) -> Result<()> {
        let (role, name) = assignment.split_once('=').unwrap_or((assignment, ""));
        let (role, name) = (role.trim(), name.trim());
        ensure!(
            !name.is_empty(),
            "`{assignment}` names no column; write ROLE=NAME, such as text=Message"
        );
        let field = match role.to_lowercase().as_str() {
            "conversation" => {
                self.conversation.push(name.to_owned());
                return Ok(());
            }
            "speaker" => &mut self.speaker,
            "role" => &mut self.role,
            "text" => &mut self.text,
            "label" => &mut self.label,
            "order" => &mut self.order,
            "split" => &mut self.split,
            "satisfaction" => &mut self.satisfaction,
            "status" => &mut self.status,
            _ => bail!(
                "`{role}` is not a role; the roles are conversation, speaker, role, text, label, \
                 order, split, satisfaction and status"
            ),
        };
        *field = Some(name.to_owned());
        Ok(())
    }
}

/// The two ways to map a role, for remedies.
pub(super) fn describe_mapping_syntax(role: &str) -> String {
    format!("`--column {role}=NAME`, or `{role} = \"NAME\"` under [data.columns]")
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::testing::{assert_fails, parse_columns};

    #[test]
    fn flags_and_config_files_are_equivalent() {
        for (flags, file) in [
            (
                &["conversation=id", "Text = a=b"][..],
                json!({"conversation": "id", "text": "a=b"}),
            ),
            (
                &["conversation=a", "conversation=b"],
                json!({"conversation": ["a", "b"]}),
            ),
        ] {
            assert_eq!(parse_columns(flags), from_value(file).unwrap());
        }
        assert!(from_value::<Columns>(json!({"txet": "a"})).is_err());
        for (flag, expected) in [
            ("text", "ROLE=NAME"),
            ("text=", "ROLE=NAME"),
            ("txet=a", "the roles are"),
        ] {
            assert_fails(Columns::default().set(flag), expected);
        }
    }
}
