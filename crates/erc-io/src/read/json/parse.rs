//! Parses one JSON value. Unlike serde_json, it accepts Python's `NaN` and `Infinity`, and keeps the
//! source text of every value.

use std::borrow::Cow;

use anyhow::{Result, anyhow, ensure};
use serde::de::IgnoredAny;

use crate::read::nested::{Fields, Node, Value};
use crate::record::{Cell, CellKind};

const MAX_DEPTH: usize = 128;
/// Bounds the memory of a tree, in which a value takes about 100 bytes.
const MAX_VALUES: usize = 10_000_000;

pub(crate) fn parse_json(text: &str) -> Result<Node<'_>> {
    let mut parser = Parser {
        text,
        offset: 0,
        value_count: 0,
    };
    let node = parser.parse_value(0)?;
    match parser.peek_token() {
        None => Ok(node),
        Some(_) => Err(parser.create_syntax_error()),
    }
}

struct Parser<'a> {
    text: &'a str,
    offset: usize,
    value_count: usize,
}

impl<'a> Parser<'a> {
    fn parse_value(&mut self, depth: usize) -> Result<Node<'a>> {
        self.value_count += 1;
        ensure!(
            depth <= MAX_DEPTH,
            "values are nested deeper than the limit of {MAX_DEPTH} levels"
        );
        ensure!(
            self.value_count <= MAX_VALUES,
            "one record has more than the limit of {MAX_VALUES} values; save the conversations as a \
             top-level array, or as JSON Lines"
        );
        let (token, start) = (self.peek_token(), self.offset);
        let value = match token {
            Some(b'{') => {
                let mut fields = Fields::new();
                self.parse_sequence(b'}', |parser| {
                    let key = parser
                        .parse_string()?
                        .ok_or_else(|| parser.create_syntax_error())?;
                    parser.expect_token(b':')?;
                    fields.insert(key, parser.parse_value(depth + 1)?);
                    Ok(())
                })?;
                Value::Object(Box::new(fields))
            }
            Some(b'[') => {
                let mut items = Vec::new();
                self.parse_sequence(b']', |parser| {
                    items.push(parser.parse_value(depth + 1)?);
                    Ok(())
                })?;
                Value::List(items)
            }
            Some(b'"') => self
                .parse_string()?
                .map_or(Value::InvalidString, |text| Value::Scalar(Cell::text(text))),
            _ => Value::Scalar(self.parse_literal()?),
        };
        let source = &self.text[start..self.offset];
        Ok(Node { value, source })
    }

    fn parse_sequence(
        &mut self,
        closer: u8,
        mut parse_item: impl FnMut(&mut Self) -> Result<()>,
    ) -> Result<()> {
        self.offset += 1;
        if self.peek_token() != Some(closer) {
            parse_item(self)?;
            while self.peek_token() == Some(b',') {
                self.offset += 1;
                parse_item(self)?;
            }
        }
        self.expect_token(closer)
    }

    /// Returns `None` for a string with an unpaired surrogate.
    fn parse_string(&mut self) -> Result<Option<Cow<'a, str>>> {
        self.expect_token(b'"')?;
        let (start, mut has_escapes) = (self.offset, false);
        loop {
            match self.text.as_bytes().get(self.offset) {
                Some(b'"') => break,
                Some(b'\\') => (has_escapes, self.offset) = (true, self.offset + 2),
                Some(b' '..) => self.offset += 1,
                _ => return Err(self.create_syntax_error()),
            }
        }
        self.offset += 1;
        if !has_escapes {
            return Ok(Some(self.text[start..self.offset - 1].into()));
        }
        let quoted = &self.text[start - 1..self.offset];
        match serde_json::from_str::<String>(quoted) {
            Ok(text) => Ok(Some(text.into())),
            Err(_) => self.check_syntax(quoted).map(|()| None),
        }
    }

    fn parse_literal(&mut self) -> Result<Cell> {
        let rest = &self.text[self.offset..];
        let is_delimiter = |c: char| !c.is_ascii_alphanumeric() && !matches!(c, '+' | '-' | '.');
        let literal = &rest[..rest.find(is_delimiter).unwrap_or(rest.len())];
        let cell = match literal {
            "null" | "NaN" => Cell::default(),
            "true" | "false" => Cell::new(literal, CellKind::Boolean),
            "Infinity" | "-Infinity" => Cell::text(literal),
            _ => self
                .check_syntax(literal)
                .map(|()| Cell::new(literal, CellKind::Number))?,
        };
        self.offset += literal.len();
        Ok(cell)
    }

    fn check_syntax(&self, json: &str) -> Result<()> {
        // serde's own message can quote the text.
        let result = serde_json::from_str::<IgnoredAny>(json);
        result.map(drop).map_err(|_| self.create_syntax_error())
    }

    fn peek_token(&mut self) -> Option<u8> {
        let bytes = self.text.as_bytes();
        while matches!(bytes.get(self.offset), Some(b' ' | b'\t' | b'\r' | b'\n')) {
            self.offset += 1;
        }
        bytes.get(self.offset).copied()
    }

    fn expect_token(&mut self, expected: u8) -> Result<()> {
        if self.peek_token() != Some(expected) {
            return Err(self.create_syntax_error());
        }
        self.offset += 1;
        Ok(())
    }

    fn create_syntax_error(&self) -> anyhow::Error {
        let before = &self.text.as_bytes()[..self.offset.min(self.text.len())];
        let position = match memchr::memchr_iter(b'\n', before).count() {
            0 => format!("byte {}", before.len() + 1),
            line_count => format!("line {}", line_count + 1),
        };
        anyhow!(
            "not a JSON object or array, or truncated, at {position} of the record that starts here; \
             correct it, or export the file again"
        )
    }
}
