//! A serde deserializer for [`Node`]. Unlike toml's, its errors keep their kind and their fields.

use std::fmt::Display;

use serde::de::value::{MapAccessDeserializer, MapDeserializer, SeqDeserializer};
use serde::de::{self, Expected, IntoDeserializer, Unexpected, Visitor};

use super::tree::{Node, Value};

type Names = &'static [&'static str];

#[derive(Debug, PartialEq, thiserror::Error)]
pub(super) enum DeserializeError {
    #[error("`{0}` is missing")]
    MissingKey(&'static str),
    #[error("unknown key `{0}`")]
    UnknownKey(String, Names),
    #[error("unknown value `{0}`")]
    UnknownVariant(String, Names),
    #[error("{0}")]
    InvalidValue(String),
}

impl de::Error for DeserializeError {
    fn custom<T: Display>(message: T) -> Self {
        Self::InvalidValue(message.to_string())
    }

    fn missing_field(key: &'static str) -> Self {
        Self::MissingKey(key)
    }

    fn unknown_field(key: &str, expected: Names) -> Self {
        Self::UnknownKey(key.to_owned(), expected)
    }

    fn unknown_variant(name: &str, expected: Names) -> Self {
        Self::UnknownVariant(name.to_owned(), expected)
    }

    fn invalid_type(actual: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = describe_type(expected);
        Self::InvalidValue(format!("invalid type: {actual}, expected {expected}"))
    }

    fn invalid_value(actual: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let expected = describe_type(expected);
        Self::InvalidValue(format!("invalid value: {actual}, expected {expected}"))
    }
}

/// Rewords a Rust type for a TOML user. serde exposes the expected type only as text.
fn describe_type(expected: &dyn Expected) -> String {
    String::from(match expected.to_string().as_str() {
        "usize" | "u8" | "u16" | "u32" | "u64" => "a whole number, not negative",
        "isize" | "i8" | "i16" | "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        "a boolean" => "true or false",
        "a sequence" => "a list in square brackets",
        name if name.starts_with("struct ") => "a table",
        name if name.starts_with("internally tagged enum") => "a table such as { kind = \"...\" }",
        name => name,
    })
}

impl IntoDeserializer<'_, DeserializeError> for &Node {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> de::Deserializer<'de> for &Node {
    type Error = DeserializeError;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        match &self.value {
            Value::Scalar(toml::Value::Boolean(value)) => visitor.visit_bool(*value),
            Value::Scalar(toml::Value::Integer(value)) => visitor.visit_i64(*value),
            Value::Scalar(toml::Value::Float(value)) => visitor.visit_f64(*value),
            Value::Scalar(toml::Value::String(value)) => visitor.visit_str(value),
            Value::Scalar(datetime) => visitor.visit_string(datetime.to_string()),
            Value::Array(items) => SeqDeserializer::new(items.iter()).deserialize_any(visitor),
            Value::Table(table) => {
                let entries = table.iter().map(|(key, node)| (key.as_str(), node));
                MapDeserializer::new(entries).deserialize_any(visitor)
            }
        }
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        names: Names,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        match &self.value {
            Value::Scalar(toml::Value::String(name)) => {
                visitor.visit_enum(name.as_str().into_deserializer())
            }
            Value::Table(table) if table.len() == 1 => {
                let entries = table.iter().map(|(key, node)| (key.as_str(), node));
                visitor.visit_enum(MapAccessDeserializer::new(MapDeserializer::new(entries)))
            }
            _ => Err(de::Error::unknown_variant(
                &self.to_toml().to_string(),
                names,
            )),
        }
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Self::Error> {
        visitor.visit_some(self)
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        _: &str,
        visitor: V,
    ) -> Result<V::Value, Self::Error> {
        visitor.visit_newtype_struct(self)
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 u8 u16 u32 u64 f32 f64 char str string bytes byte_buf unit unit_struct
        seq tuple tuple_struct map struct identifier ignored_any
    }
}
