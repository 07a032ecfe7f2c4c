//! A corpus with the form that its text takes.

use std::fmt;
use std::str::FromStr;

use erc_data::{CorpusSpec, Split, Typography};
use serde::{Deserialize, Serialize};

const RAW: &str = ":raw";
const STRIPPED: &str = ":stripped";

/// A [`CorpusSpec`], optionally followed by `:raw` and then by `:stripped`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CorpusView {
    /// The conversations.
    pub spec: CorpusSpec,
    /// With `:raw`, the text stays as it is stored.
    pub typography: Typography,
    /// With `:stripped`, linguistic artifacts are removed.
    pub stripped: bool,
}

impl TryFrom<String> for CorpusView {
    type Error = anyhow::Error;

    fn try_from(text: String) -> anyhow::Result<Self> {
        let unstripped = text.strip_suffix(STRIPPED);
        let rest = unstripped.unwrap_or(&text);
        let (spec, typography) = match rest.strip_suffix(RAW) {
            Some(spec) => (spec, Typography::Raw),
            None => (rest, Typography::Normalised),
        };
        Ok(Self {
            spec: spec.parse()?,
            typography,
            stripped: unstripped.is_some(),
        })
    }
}

impl FromStr for CorpusView {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> anyhow::Result<Self> {
        text.to_owned().try_into()
    }
}

impl From<CorpusView> for String {
    fn from(view: CorpusView) -> Self {
        view.to_string()
    }
}

impl fmt::Display for CorpusView {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}{}", self.spec, self.format_suffix())
    }
}

impl CorpusView {
    fn format_suffix(&self) -> String {
        let suffixes = [
            (self.typography == Typography::Raw, RAW),
            (self.stripped, STRIPPED),
        ];
        String::from_iter(suffixes.map(|(is_set, suffix)| if is_set { suffix } else { "" }))
    }

    /// The name with any path reduced to its file name.
    pub(crate) fn to_portable(&self) -> String {
        self.spec.to_portable_string() + &self.format_suffix()
    }

    /// The name for notes and errors. It gives `default_split` unless a suffix names one.
    pub(crate) fn format_name(&self, default_split: Split) -> String {
        match self.to_portable() {
            name if *self == self.without_split() => format!("{name} ({default_split})"),
            name => name,
        }
    }

    pub(crate) fn with_split(&self, split: Split) -> Self {
        let spec = self.spec.with_split(split);
        Self { spec, ..*self }
    }

    pub(crate) fn without_split(&self) -> Self {
        let spec = self.spec.without_suffix();
        Self { spec, ..*self }
    }
}
