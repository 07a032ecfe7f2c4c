//! Splits a stream of JSON into records without parsing them.

use std::io::BufRead;

use anyhow::{Result, bail, ensure};

use crate::limits::MAX_LINE_BYTES;

/// A top-level object, or an element of a top-level array.
const MAX_RECORD_BYTES: usize = 256 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Framing {
    /// A record on each line.
    Lines,
    /// Top-level values, each on any number of lines.
    Values,
    /// The elements of one top-level array.
    Array,
}

pub(super) struct Splitter<R> {
    reader: R,
    framing: Framing,
    current_line: usize,
    /// The line on which the latest record starts.
    pub record_line: usize,
    has_started: bool,
}

impl<R: BufRead> Splitter<R> {
    pub fn new(reader: R, framing: Framing) -> Self {
        Self {
            reader,
            framing,
            current_line: 1,
            record_line: 1,
            has_started: false,
        }
    }

    /// Replaces `record` with the next one. Returns `false` after the last.
    pub fn read_record(&mut self, record: &mut Vec<u8>) -> Result<bool> {
        record.clear();
        if self.framing == Framing::Array && !self.read_separator()? || self.peek_token()?.is_none()
        {
            return Ok(false);
        }
        match self.framing {
            Framing::Lines => self.read_line(record)?,
            _ => self.read_value(record)?,
        }
        Ok(true)
    }

    /// Skips whitespace, and returns the next byte.
    pub fn peek_token(&mut self) -> Result<Option<u8>> {
        let mut previous = None;
        loop {
            let token = self.reader.fill_buf()?.first().copied();
            if !token.is_some_and(|byte| byte.is_ascii_whitespace()) {
                self.record_line = self.current_line;
                return Ok(token);
            }
            let ends_line = match (self.framing, token) {
                (Framing::Lines, Some(b'\r')) => true,
                (Framing::Lines, _) if previous == Some(b'\r') => false,
                _ => token == Some(b'\n'),
            };
            self.current_line += usize::from(ends_line);
            previous = token;
            self.reader.consume(1);
        }
    }

    /// Consumes the bracket or comma before an element. Returns `false` at the end of the array.
    fn read_separator(&mut self) -> Result<bool> {
        let expected = if self.has_started { b',' } else { b'[' };
        self.has_started = true;
        let has_separator = self.peek_token()? == Some(expected);
        self.reader.consume(usize::from(has_separator));
        match self.peek_token()? {
            Some(b']') => {
                self.reader.consume(1);
                Ok(false)
            }
            Some(_) if has_separator => Ok(true),
            _ => bail!(
                "the JSON array is truncated, or lacks a comma; correct it, or export the file again"
            ),
        }
    }

    /// Reads up to the next LF or CR, which [`peek_token`](Self::peek_token) consumes and counts.
    fn read_line(&mut self, record: &mut Vec<u8>) -> Result<()> {
        loop {
            let chunk = self.reader.fill_buf()?;
            let length = memchr::memchr2(b'\n', b'\r', chunk).unwrap_or(chunk.len());
            if length == 0 {
                return Ok(());
            }
            record.extend_from_slice(&chunk[..length]);
            self.reader.consume(length);
            ensure!(
                record.len() <= MAX_LINE_BYTES,
                "the line is longer than the limit of {} MiB; put each message or conversation on a \
                 line of its own",
                MAX_LINE_BYTES >> 20
            );
        }
    }

    /// Reads until the brackets balance. The parser reports any invalid syntax.
    fn read_value(&mut self, record: &mut Vec<u8>) -> Result<()> {
        let (mut depth, mut is_in_string, mut is_escaped) = (0_isize, false, false);
        loop {
            let chunk = self.reader.fill_buf()?;
            let last_index = chunk.iter().position(|&byte| {
                self.current_line += usize::from(byte == b'\n');
                match byte {
                    _ if is_escaped => is_escaped = false,
                    b'\\' if is_in_string => is_escaped = true,
                    b'"' => {
                        is_in_string = !is_in_string;
                        return !is_in_string && depth == 0;
                    }
                    _ if is_in_string => return byte == b'\n',
                    b'{' | b'[' => depth += 1,
                    b'}' | b']' => {
                        depth -= 1;
                        return depth <= 0;
                    }
                    b',' | b'\n' => return depth == 0,
                    _ => {}
                }
                false
            });
            let length = last_index.map_or(chunk.len(), |index| index + 1);
            record.extend_from_slice(&chunk[..length]);
            self.reader.consume(length);
            ensure!(
                record.len() <= MAX_RECORD_BYTES,
                "a JSON value is longer than the limit of {} MiB, or is not closed; save the \
                 conversations as a top-level array, or as JSON Lines",
                MAX_RECORD_BYTES >> 20
            );
            if last_index.is_some() || length == 0 {
                return Ok(());
            }
        }
    }
}
