//! The text files of CoMPM's repository (Lee and Lee 2022). Each line is a speaker, a text and a
//! label, separated by tabs and never quoted. Blank lines separate conversations.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result};
use itertools::Itertools;

use crate::file_source::read_text;
use crate::limits::check_turn_count;
use crate::spec::SplitRequest;
use crate::split_files::SplitFiles;
use crate::{Conversation, Corpus, Split, Turn, normalise_text};

/// The longest line of either corpus has under 1 kB.
const MAX_DETECTION_BYTES: u64 = 1 << 14;

/// A corpus in this format.
pub(crate) struct CompmCorpus {
    pub files: SplitFiles,
    /// Each label as the files spell it, with its canonical name.
    pub labels: &'static [(&'static str, &'static str)],
}

impl CompmCorpus {
    /// Whether `path` is one of its files or their directory. A table of the same name is not.
    pub fn matches_path(&self, path: &Path) -> bool {
        let starts_with_turn = || {
            let file = File::open(path).ok()?.take(MAX_DETECTION_BYTES);
            let mut lines = BufReader::new(file).split(b'\n').map_while(Result::ok);
            let line = lines.find(|line| !line.trim_ascii().is_empty())?;
            self.parse_turn(&String::from_utf8_lossy(&line), 1)
        };
        let has_split_name = self.files.parse_split_from_path(path).is_some();
        self.files.exist_in(path)
            || has_split_name && path.is_file() && starts_with_turn().is_some()
    }

    /// Loads a split from a directory, or a single file whole.
    pub fn load_path(&self, path: &Path, request: SplitRequest) -> Result<Corpus> {
        let file = self.files.select_file(path, request)?;
        let split = self.files.parse_split_from_path(&file);
        self.read_file(&file, split.unwrap_or(request.split))
    }

    /// The files have no ids, so a conversation's id is `split` and its number from 1.
    pub fn read_file(&self, path: &Path, split: Split) -> Result<Corpus> {
        let (text, mut corpus) = (read_text(path)?, Corpus::default());
        let blocks = ((1..).zip(text.lines())).chunk_by(|(_, line)| line.trim().is_empty());
        for (_, lines) in blocks.into_iter().filter(|(is_blank, _)| !is_blank) {
            let mut turns = Vec::new();
            for (number, line) in lines {
                let format_location = || format!("{}, line {number}", path.display());
                check_turn_count(turns.len() + 1).with_context(format_location)?;
                turns.push(self.parse_turn(line, number).with_context(|| {
                    format!(
                        "{}: expected a speaker, a text and one of the labels {}, separated by tabs",
                        format_location(),
                        self.labels.iter().map(|(spelling, _)| spelling).join(", ")
                    )
                })?);
            }
            corpus.conversations.push(Conversation {
                id: format!("{split}-{}", corpus.conversations.len() + 1),
                turns,
                ..Conversation::default()
            });
        }
        corpus.ensure_not_empty(path)
    }

    /// The text may contain tabs.
    fn parse_turn(&self, line: &str, line_number: usize) -> Option<Turn> {
        let (speaker, rest) = line.trim_end().split_once('\t')?;
        let (text, label) = rest.rsplit_once('\t')?;
        let (_, name) = (self.labels.iter())
            .find(|(spelling, _)| spelling.eq_ignore_ascii_case(label.trim()))?;
        Some(Turn {
            speaker: normalise_text(speaker),
            text: text.trim().to_owned(),
            label: Some((*name).to_owned()),
            line: line_number,
            ..Turn::default()
        })
    }
}
