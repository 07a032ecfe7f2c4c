//! The value of `data.train`: one corpus or a list, each with optional label rules.

use std::collections::BTreeMap;
use std::fmt;

use itertools::Itertools;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Value, json};

use super::view::CorpusView;

/// How a label is mapped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(
    untagged,
    expecting = "a new name for the label, or `false` to ignore it"
)]
pub enum LabelRule {
    /// It takes this name, which other labels may share.
    Rename(String),
    /// With `false`, its turns stay as context only.
    Keep(bool),
}

/// One entry of `data.train`, in its table form.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TrainingCorpus {
    #[serde(rename = "corpus")]
    pub(crate) view: CorpusView,
    /// They apply to every split of this corpus that the run reads, before `data.labels`.
    #[serde(default)]
    pub(crate) labels: BTreeMap<String, LabelRule>,
}

/// The corpora to train on. There is at least one.
#[derive(Clone, Debug, PartialEq)]
pub struct TrainingCorpora(Vec<TrainingCorpus>);

impl TrainingCorpora {
    /// The first corpus, which gives the labels and the default validation and test sets.
    pub fn get_primary(&self) -> &CorpusView {
        &self.0[0].view
    }

    /// Every corpus, in the order of the list.
    pub fn list_views(&self) -> impl Iterator<Item = &CorpusView> {
        self.0.iter().map(|corpus| &corpus.view)
    }

    pub(crate) fn list_views_mut(&mut self) -> impl Iterator<Item = &mut CorpusView> {
        self.0.iter_mut().map(|corpus| &mut corpus.view)
    }

    pub(crate) fn as_slice(&self) -> &[TrainingCorpus] {
        &self.0
    }

    /// Whether any corpus is given by path.
    pub(crate) fn has_path(&self) -> bool {
        self.list_views().any(|view| view.spec.path().is_some())
    }

    /// The shortest form, so that a single corpus without rules is a string in records and hashes.
    pub(crate) fn to_json(&self, format_view: impl Fn(&CorpusView) -> String) -> Value {
        let entries = self.0.iter().map(|TrainingCorpus { view, labels }| {
            if labels.is_empty() {
                json!(format_view(view))
            } else {
                json!({ "corpus": format_view(view), "labels": labels })
            }
        });
        entries.exactly_one().unwrap_or_else(Iterator::collect)
    }
}

impl Serialize for TrainingCorpora {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.to_json(ToString::to_string).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for TrainingCorpora {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(CorporaVisitor)
    }
}

/// Unlike an untagged enum, a visitor keeps the error of the form that was written.
struct CorporaVisitor;

impl<'de> Visitor<'de> for CorporaVisitor {
    type Value = TrainingCorpora;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a corpus, a table with `corpus` and `labels`, or a list of those")
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self::Value, E> {
        let view = text.to_owned().try_into().map_err(E::custom)?;
        let labels = BTreeMap::new();
        Ok(TrainingCorpora(vec![TrainingCorpus { view, labels }]))
    }

    fn visit_map<A: MapAccess<'de>>(self, table: A) -> Result<Self::Value, A::Error> {
        let corpus = TrainingCorpus::deserialize(MapAccessDeserializer::new(table))?;
        Ok(TrainingCorpora(vec![corpus]))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Self::Value, A::Error> {
        let entries = Vec::<TrainingCorpora>::deserialize(SeqAccessDeserializer::new(list))?;
        let corpora = TrainingCorpora(entries.into_iter().flat_map(|entry| entry.0).collect());
        if corpora.0.is_empty() {
            return Err(de::Error::custom("needs at least one corpus"));
        }
        if !corpora.list_views().all_unique() {
            return Err(de::Error::custom("names a corpus twice"));
        }
        Ok(corpora)
    }
}
