//! The kinds of artifact, and their spans in a text.

use std::ops::Range;
use std::str::FromStr;

use anyhow::{Context, Error, Result};
use serde::{Deserialize, Serialize};

/// A kind of artifact of scripted speech.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Artifact {
    /// A stutter, or a repeated word or name: "wh-what", "Ann, Ann!".
    Repetition,
    /// An exclamation that punctuation separates from its sentence: "Wow!", "Oh God, ...".
    Interjection,
    /// A hesitation: "uh", "um".
    Filler,
}

impl Artifact {
    /// Every kind.
    pub const ALL: [Self; 3] = [Self::Repetition, Self::Interjection, Self::Filler];

    /// The name in settings and tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Repetition => "repetition",
            Self::Interjection => "interjection",
            Self::Filler => "filler",
        }
    }
}

impl FromStr for Artifact {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|kind| kind.name() == name);
        found.with_context(|| format!("expected one of {}", Self::ALL.map(Self::name).join(", ")))
    }
}

/// One artifact in a text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// The kind of artifact.
    pub kind: Artifact,
    /// The byte range from its first word to its last. It excludes a repetition's last copy.
    pub range: Range<usize>,
}
