//! How users name a corpus: `dailydialog`, `dailydialog:unseen`, `chats.csv:test`.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Error, Result, anyhow, ensure};
use erc_io::{file_name, find_closest};
use serde::{Deserialize, Serialize};

use crate::memory_table::MemoryTable;

const NAMES: [(&str, Source); 10] = [
    ("dailydialog", Source::DailyDialog),
    ("meld", Source::Meld),
    ("mmeld-fr", Source::MmeldFr),
    ("sample-en", Source::SampleEn),
    ("sample-fr", Source::SampleFr),
    ("emotion-mix", Source::EmotionMix),
    ("emorynlp", Source::EmoryNlp),
    ("iemocap", Source::Iemocap),
    ("maia-pt", Source::MaiaPt),
    ("goemotions", Source::GoEmotions),
];

const SUFFIXES: [(&str, Subset); 6] = [
    ("train", Subset::Split(Split::Train)),
    ("dev", Subset::Split(Split::Dev)),
    ("validation", Subset::Split(Split::Dev)),
    ("valid", Subset::Split(Split::Dev)),
    ("test", Subset::Split(Split::Test)),
    ("unseen", Subset::Unseen),
];

/// A split of a corpus.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Split {
    /// The training set.
    Train,
    /// The validation set, for selecting epochs and settings.
    Dev,
    /// The test set, whose scores are reported.
    Test,
}

impl Split {
    /// Every split, in the usual order.
    pub const ALL: [Self; 3] = [Self::Train, Self::Dev, Self::Test];

    /// Reads a split as files spell it.
    pub fn from_name(name: &str) -> Option<Self> {
        match name.trim().to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "dev" | "development" | "val" | "valid" | "validation" => Some(Self::Dev),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Train => "train",
            Self::Dev => "dev",
            Self::Test => "test",
        }
    }
}

impl fmt::Display for Split {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// The split requested from a loader.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SplitRequest {
    pub split: Split,
    /// Whether a suffix named the split. If not, a file without splits is read in full.
    pub is_explicit: bool,
}

/// The error for a split that does not exist, as distinct from one that cannot be read.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct SplitNotFound(pub String);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Source {
    DailyDialog,
    Meld,
    MmeldFr,
    SampleEn,
    SampleFr,
    EmotionMix,
    EmoryNlp,
    Iemocap,
    MaiaPt,
    GoEmotions,
    Path(PathBuf),
    Memory(MemoryTable),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Subset {
    Split(Split),
    Unseen,
}

impl Subset {
    /// The split that it is, or is drawn from.
    pub fn split(self) -> Split {
        match self {
            Self::Split(split) => split,
            Self::Unseen => Split::Test,
        }
    }
}

/// A corpus name or a path, perhaps followed by `:train`, `:dev`, `:test` or `:unseen`.
///
/// Parsing touches no file, so a misspelt name is reported by [`check`](Self::check) or on loading.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CorpusSpec {
    pub(crate) source: Source,
    /// With its spelling, which tables repeat.
    suffix: Option<(&'static str, Subset)>,
}

impl CorpusSpec {
    pub(crate) fn from_source(source: Source) -> Self {
        Self {
            source,
            suffix: None,
        }
    }

    /// Resolves a relative path against `directory`. A corpus name is unchanged.
    pub fn resolve_path(&self, directory: &Path) -> Self {
        let Source::Path(path) = &self.source else {
            return self.clone();
        };
        let path = erc_io::resolve_path(directory, path);
        Self {
            source: Source::Path(std::path::absolute(&path).unwrap_or(path)),
            suffix: self.suffix,
        }
    }

    /// Formats the spec with only a path's file name, so that records are machine-independent.
    pub fn to_portable_string(&self) -> String {
        let mut spec = self.clone();
        if let Source::Path(path) = &mut spec.source {
            *path = file_name(path).into();
        }
        spec.to_string()
    }

    /// The file or directory that it names, unless it is a corpus's name.
    pub fn path(&self) -> Option<&Path> {
        match &self.source {
            Source::Path(path) => Some(path),
            _ => None,
        }
    }

    /// Whether its suffix is `:unseen`.
    pub fn is_unseen(&self) -> bool {
        self.subset() == Some(Subset::Unseen)
    }

    /// The same corpus without a suffix.
    pub fn without_suffix(&self) -> Self {
        Self::from_source(self.source.clone())
    }

    /// The same corpus with the suffix of `split`. Loading it splits a user's file that has no
    /// split column, whereas a spec without a suffix reads all of that file.
    pub fn with_split(&self, split: Split) -> Self {
        Self {
            source: self.source.clone(),
            suffix: Some((split.name(), Subset::Split(split))),
        }
    }

    /// Fails, with the nearest valid name, unless this is a known name, `-` or a path that exists.
    pub fn check(&self) -> Result<()> {
        let Source::Path(path) = &self.source else {
            return Ok(());
        };
        if path == Path::new("-") || path.try_exists().unwrap_or(true) {
            return Ok(());
        }
        let text = file_name(path);
        let (name, suffix) = text.rsplit_once(':').unwrap_or((&text, ""));
        let names = NAMES.map(|(name, _)| name);
        let suffixes = SUFFIXES.map(|(suffix, _)| suffix);
        let hint = match (find_closest(suffix, &suffixes), find_closest(name, &names)) {
            (Some(suffix), _) => format!("did you mean the suffix `:{suffix}`?"),
            _ if !suffix.is_empty() => format!("the suffixes are :{}", suffixes.join(", :")),
            (None, Some(name)) => format!("did you mean `{name}`?"),
            (None, None) => format!("give a path or one of the names {}", names.join(", ")),
        };
        Err(anyhow!(
            "{} is neither a corpus name nor a file; {hint}",
            path.display()
        ))
    }

    /// The split that its suffix names or draws from.
    pub fn get_split(&self) -> Option<Split> {
        self.subset().map(Subset::split)
    }

    pub(crate) fn subset(&self) -> Option<Subset> {
        self.suffix.map(|(_, subset)| subset)
    }
}

impl FromStr for CorpusSpec {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let suffixed = text.rsplit_once(':').and_then(|(corpus, end)| {
            let suffix = SUFFIXES.into_iter().find(|&(suffix, _)| suffix == end)?;
            Some((corpus, Some(suffix)))
        });
        let (corpus, suffix) = suffixed.unwrap_or((text, None));
        ensure!(
            !corpus.trim().is_empty(),
            "the corpus is empty; give a path or a name such as `dailydialog`"
        );
        let known = NAMES.into_iter().find(|&(name, _)| name == corpus);
        let source = known.map_or_else(|| Source::Path(corpus.into()), |(_, source)| source);
        Ok(Self { source, suffix })
    }
}

impl fmt::Display for CorpusSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Source::Path(path) = &self.source {
            write!(f, "{}", path.display())?;
        } else if let Source::Memory(table) = &self.source {
            f.write_str(&table.name)?;
        } else if let Some((name, _)) = NAMES.iter().find(|(_, source)| *source == self.source) {
            f.write_str(name)?;
        }
        self.suffix
            .map_or(Ok(()), |(suffix, _)| write!(f, ":{suffix}"))
    }
}

impl TryFrom<String> for CorpusSpec {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<CorpusSpec> for String {
    fn from(spec: CorpusSpec) -> Self {
        spec.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_fails;

    fn parse_spec(text: &str) -> CorpusSpec {
        text.parse().unwrap()
    }

    #[test]
    fn keeps_its_spelling() {
        for (text, base, portable) in [
            ("dailydialog", "dailydialog", "dailydialog"),
            ("sample-en:valid", "sample-en", "sample-en:valid"),
            ("./a/b.csv:unseen", "./a/b.csv", "b.csv:unseen"),
            ("/a/10:30/corpus/", "/a/10:30/corpus/", "corpus"),
        ] {
            let parsed = parse_spec(text);
            assert_eq!(serde_json::to_value(&parsed).unwrap(), text);
            assert_eq!(parsed.without_suffix().to_string(), base);
            assert_eq!(parsed.to_portable_string(), portable);
        }
        assert_fails(":test".parse::<CorpusSpec>(), "empty");
    }

    #[test]
    fn resolve_path_changes_only_relative_paths() {
        for (text, resolved) in [
            ("dailydialog:test", "dailydialog:test"),
            ("./dailydialog:dev", "/lab/dailydialog:dev"),
            ("/data/chats.csv", "/data/chats.csv"),
        ] {
            let actual = parse_spec(text).resolve_path(Path::new("/lab"));
            assert_eq!(actual.to_string(), resolved);
            assert_eq!(actual, parse_spec(resolved));
        }
    }

    #[test]
    fn a_misspelling_gets_the_nearest_name() {
        for (text, hint) in [
            ("DailyDialogue:test", "did you mean `dailydialog`?"),
            ("sample_en", "did you mean `sample-en`?"),
            ("dailydialog:tset", "did you mean the suffix `:test`?"),
            ("dailydialog:all", "the suffixes are :train"),
            ("absent.csv", "dailydialog, meld, mmeld-fr, sample-en"),
        ] {
            assert_fails(
                parse_spec(text).resolve_path(Path::new("lab")).check(),
                hint,
            );
        }
    }
}
