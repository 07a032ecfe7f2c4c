//! A language's word lists, and the API to find and strip artifacts.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::entries::EntryIndex;
use crate::{Artifact, Span, list_format, repair, rules, words};

const BUILT_IN: [(&str, &str); 2] = [
    ("en", include_str!("../words/en.txt")),
    ("fr", include_str!("../words/fr.txt")),
];

/// Removing one artifact can expose another, as in "I, uh, I". The limit keeps the time linear.
const MAX_PASSES: usize = 16;

/// One language's word lists: the artifacts and their exceptions.
#[derive(Clone, Debug)]
pub struct Lexicon {
    entries: EntryIndex,
}

impl Lexicon {
    /// The lists for `en` or `fr`.
    pub fn built_in(language: &str) -> Result<Self> {
        let found = BUILT_IN.into_iter().find(|&(code, _)| code == language);
        let (_, lists) = found.with_context(|| {
            let codes = BUILT_IN.map(|(code, _)| code).join(" or ");
            format!("there are no word lists for the language `{language}`; choose {codes}")
        })?;
        let mut entries = EntryIndex::default();
        list_format::parse_lists(lists, language, &mut entries)?;
        Ok(Self { entries })
    }

    /// The [built-in](Lexicon::built_in) lists, [extended](Lexicon::extend_from_file) from `files`.
    pub fn with_files(language: &str, files: &[PathBuf]) -> Result<Self> {
        let mut lexicon = Self::built_in(language)?;
        for path in files {
            lexicon.extend_from_file(path)?;
        }
        Ok(lexicon)
    }

    /// Adds the entries of a file. After an error, none of them has been added.
    ///
    /// A heading such as `[filler]`, `[interjection]` or `[keep]` is followed by one word or phrase
    /// on each line, and `#` starts a comment. `docs/artifacts.md` describes every list.
    pub fn extend_from_file(&mut self, path: impl AsRef<Path>) -> Result<()> {
        let mut entries = self.entries.clone();
        list_format::read_file(path.as_ref(), &mut entries)?;
        self.entries = entries;
        Ok(())
    }

    /// All entries, in the file format, independent of order, case, duplicates and comments.
    pub fn to_canonical_text(&self) -> String {
        list_format::format_lists(&self.entries)
    }

    /// The artifacts of a text, in order and without overlap.
    pub fn find_artifacts(&self, text: &str) -> Vec<Span> {
        let words = words::split_words(text);
        let matches = rules::apply_rules(&self.entries, &words).into_iter();
        matches
            .map(|(kind, range)| Span {
                kind,
                range: words[range.start].range.start..words[range.end - 1].range.end,
            })
            .collect()
    }

    /// The text without the artifacts of these kinds, with capitalisation and punctuation repaired.
    ///
    /// A text that would lose all its words is returned unchanged. The result is borrowed exactly
    /// when nothing changed. The function is idempotent.
    pub fn strip_artifacts<'a>(&self, text: &'a str, kinds: &[Artifact]) -> Cow<'a, str> {
        let mut stripped = Cow::Borrowed(text);
        for _ in 0..MAX_PASSES {
            let words = words::split_words(&stripped);
            let mut matches = rules::apply_rules(&self.entries, &words);
            matches.retain(|(kind, _)| kinds.contains(kind));
            if matches.iter().map(|(_, range)| range.len()).sum::<usize>() == words.len() {
                break;
            }
            match repair::remove_matches(&self.entries, &stripped, &words, &matches) {
                Some(shorter) => stripped = Cow::Owned(shorter),
                None => return stripped,
            }
        }
        // Returning partially stripped text would break idempotence.
        Cow::Borrowed(text)
    }
}
