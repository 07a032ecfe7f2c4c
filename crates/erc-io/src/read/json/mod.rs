//! JSON and JSON Lines, as a stream of documents.

mod indexed;
mod parse;
mod split;

use std::io::{BufRead, BufReader};

use anyhow::{Context, Result};
use encoding_rs::Encoding;

pub(crate) use self::parse::parse_json;
use self::split::{Framing, Splitter};
use super::input::Input;
use super::nested::{DocumentSource, DocumentVisitor};
use crate::encoding;
use crate::format::Format;

#[derive(Debug)]
pub(crate) struct JsonFile {
    encoding: &'static Encoding,
    framing: Framing,
    /// Whether the file is one object that [`indexed::split_records`] divides.
    is_indexed: bool,
    /// Whether documents share lines, and are therefore located by their number.
    pub is_numbered: bool,
}

impl JsonFile {
    /// Detects the encoding and the framing.
    pub(super) fn open(input: &Input) -> Result<Self> {
        let mut file = Self {
            encoding: encoding::detect_encoding(input.open_reader()?, &input.origin)
                .with_context(|| input.describe_read_error())?,
            framing: Framing::Array,
            is_indexed: false,
            is_numbered: false,
        };
        let mut splitter = file.create_splitter(input)?;
        let mut record = Vec::new();
        let mut count_records = |splitter: &mut Splitter<_>, limit: usize| {
            let (mut count, mut previous_line, mut shares_lines) = (0, 0, false);
            let mut next = Vec::new();
            while count < limit && splitter.read_record(&mut next)? {
                std::mem::swap(&mut record, &mut next);
                shares_lines |= previous_line == splitter.record_line;
                (count, previous_line) = (count + 1, splitter.record_line);
            }
            anyhow::Ok((count, shares_lines, splitter.peek_token()?.is_none()))
        };
        if splitter
            .peek_token()
            .with_context(|| input.describe_read_error())?
            == Some(b'[')
        {
            let (_, shares_lines, is_whole_file) = count_records(&mut splitter, usize::MAX)
                .with_context(|| input.format_location(splitter.record_line))?;
            if is_whole_file {
                file.is_numbered = shares_lines;
                return Ok(file);
            }
        }
        let limit;
        (file.framing, limit) = match input.format {
            Format::JsonLines => (Framing::Lines, 2),
            _ => (Framing::Values, usize::MAX),
        };
        let mut splitter = file.create_splitter(input)?;
        let (count, shares_lines, _) = count_records(&mut splitter, limit)
            .with_context(|| input.format_location(splitter.record_line))?;
        file.is_indexed = count == 1
            && str::from_utf8(&record).is_ok_and(|text| {
                parse_json(text).is_ok_and(|root| indexed::split_records(&root).is_some())
            });
        file.is_numbered = shares_lines || file.is_indexed;
        Ok(file)
    }

    /// Whether the documents are items of one top-level value.
    pub fn is_collection(&self) -> bool {
        self.framing == Framing::Array || self.is_indexed
    }

    fn create_splitter(&self, input: &Input) -> Result<Splitter<impl BufRead + use<>>> {
        let decoder = encoding::create_decoder(input.open_reader()?, self.encoding);
        Ok(Splitter::new(
            BufReader::with_capacity(1 << 16, decoder),
            self.framing,
        ))
    }
}

impl DocumentSource for JsonFile {
    fn for_each_document(&self, input: &Input, visit: DocumentVisitor) -> Result<()> {
        let (mut splitter, mut record) = (self.create_splitter(input)?, Vec::new());
        for number in 1.. {
            let has_record = splitter.read_record(&mut record);
            let line = if self.is_numbered {
                number
            } else {
                splitter.record_line
            };
            let location = || input.format_location(line);
            if !has_record.with_context(location)? {
                break;
            }
            let text = encoding::validate_text(&record).with_context(location)?;
            // Joining files leaves a byte-order mark in front of each.
            let text = text.trim_start_matches('\u{feff}').trim();
            if text.is_empty() {
                continue;
            }
            let document = parse_json(text).with_context(location)?;
            if self.is_indexed {
                let records = indexed::split_records(&document).into_iter().flatten();
                for (number, text) in (1..).zip(records) {
                    let document =
                        parse_json(&text).with_context(|| input.format_location(number))?;
                    if visit(number, &document)?.is_break() {
                        break;
                    }
                }
            } else if visit(line, &document)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}
