//! The pickles of DialogueRNN (Majumder et al. 2019) and COSMIC (Ghosal et al. 2020). Each is a
//! sequence of dictionaries by dialogue name, and of each split's names. The features are not read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use erc_io::{MemoryBudget, read_file_limited};

use super::schema::{LABELS, NAME_PREFIX, split_off_dev};
use crate::limits::{check_turn_count, create_budget};
use crate::pickle::{ObjectIndex, Pickle};
use crate::{Conversation, Corpus, Split, Turn, normalise_text};

/// COSMIC's four layers of 7,433 vectors of width 1,024 take 122 MB.
const MAX_FILE_BYTES: u64 = 1 << 30;
const REMEDY: &str = "give DialogueRNN's or COSMIC's pickle of IEMOCAP";

/// The names under which the authors publish them.
pub(super) const FILE_NAMES: [&str; 4] = [
    "iemocap_features_roberta.pkl",
    "iemocap.pkl",
    "IEMOCAP_features.pkl",
    "IEMOCAP_features_raw.pkl",
];

/// The items of the root sequence that are read.
struct Layout {
    /// The dictionaries of speakers, labels and texts.
    columns: [ObjectIndex; 3],
    train: ObjectIndex,
    test: ObjectIndex,
    dev: Option<ObjectIndex>,
}

impl Layout {
    fn detect(items: &[ObjectIndex]) -> Option<Self> {
        let (columns, train, test, dev) = match *items {
            // DialogueRNN
            [_, speakers, labels, _, _, _, texts, train, test] => {
                ([speakers, labels, texts], train, test, None)
            }
            // COSMIC, with and without its features
            [speakers, labels, _, _, _, _, texts, train, test, dev]
            | [speakers, labels, texts, train, test, dev] => {
                ([speakers, labels, texts], train, test, Some(dev))
            }
            _ => return None,
        };
        Some(Self {
            columns,
            train,
            test,
            dev,
        })
    }
}

pub(super) fn load_split(path: &Path, split: Split) -> Result<Corpus> {
    let read_split = || parse_split(&read_file_limited(path, MAX_FILE_BYTES)?, split);
    read_split().with_context(|| format!("cannot read {}", path.display()))
}

pub(super) fn parse_split(bytes: &[u8], split: Split) -> Result<Corpus> {
    let pickle = Pickle::parse(bytes)?;
    let layout = (pickle.get_items(pickle.root).and_then(Layout::detect))
        .with_context(|| format!("expected a sequence of 6, 9 or 10 items; {REMEDY}"))?;
    let mut reader = DialogueReader {
        pickle: &pickle,
        budget: create_budget(bytes.len() as u64),
    };
    let names = reader.read_names(match split {
        Split::Train => layout.train,
        Split::Dev => layout.dev.unwrap_or(layout.train),
        Split::Test => layout.test,
    })?;
    let [speakers, labels, texts] = layout.columns.map(|column| reader.read_column(column));
    let columns = [speakers?, labels?, texts?];

    let mut conversations = Vec::new();
    for (number, name) in (1..).zip(names) {
        let lists = columns.each_ref().map(|column| column.get(&name).copied());
        let turns = (reader.read_turns(lists))
            .with_context(|| format!("dialogue {number} of the {split} split, by name"))?;
        conversations.push(Conversation {
            id: name,
            turns,
            ..Conversation::default()
        });
    }
    if split != Split::Test && layout.dev.is_none() {
        return Ok(split_off_dev(conversations, split));
    }
    Ok(Corpus {
        conversations,
        ..Corpus::default()
    })
}

struct DialogueReader<'a> {
    pickle: &'a Pickle<'a>,
    /// A pickle can refer to one long string many times.
    budget: MemoryBudget,
}

impl<'a> DialogueReader<'a> {
    fn read_text(&mut self, index: ObjectIndex, field: &str) -> Result<String> {
        let text = (self.pickle.decode_text(index))
            .with_context(|| format!("a {field} is not a string; {REMEDY}"))?;
        self.budget.reserve(text.len() + size_of::<Turn>())?;
        Ok(text)
    }

    /// The names are sorted, since a Python set has no order.
    fn read_names(&mut self, index: ObjectIndex) -> Result<BTreeSet<String>> {
        let items = (self.pickle.get_items(index))
            .with_context(|| format!("a split is not a list of dialogue names; {REMEDY}"))?;
        let names = items
            .iter()
            .map(|&item| self.read_text(item, "dialogue name"));
        let names: BTreeSet<String> = names.collect::<Result<_>>()?;
        // The same authors publish other corpora in these layouts, with other label indices.
        ensure!(
            names.iter().all(|name| name.starts_with(NAME_PREFIX)),
            "a dialogue name does not start with `{NAME_PREFIX}`; {REMEDY}"
        );
        Ok(names)
    }

    fn read_column(&mut self, index: ObjectIndex) -> Result<BTreeMap<String, &'a [ObjectIndex]>> {
        let pickle = self.pickle;
        let describe_mismatch =
            || format!("the speakers, labels and texts must be dictionaries of lists; {REMEDY}");
        let entries = pickle.get_entries(index).with_context(describe_mismatch)?;
        let read_entry = |&[key, value]: &[ObjectIndex; 2]| {
            let items = pickle.get_items(value).with_context(describe_mismatch)?;
            Ok((self.read_text(key, "dialogue name")?, items))
        };
        entries.iter().map(read_entry).collect()
    }

    fn read_turns(&mut self, lists: [Option<&[ObjectIndex]>; 3]) -> Result<Vec<Turn>> {
        let [Some(speakers), Some(labels), Some(texts)] = lists else {
            bail!("its speakers, labels or texts are missing; {REMEDY}");
        };
        let [speaker_count, label_count, text_count] = [speakers, labels, texts].map(<[_]>::len);
        ensure!(
            text_count > 0 && speaker_count == text_count && label_count == text_count,
            "it has {speaker_count} speakers, {label_count} labels and {text_count} texts; {REMEDY}"
        );
        check_turn_count(text_count)?;
        let read_turn = |index: usize| {
            let label = (self.pickle.get_integer(labels[index]))
                .and_then(|label_index| LABELS.get(usize::try_from(label_index).ok()?));
            let (_, label) = label.with_context(|| {
                let number = index + 1;
                format!("the label of turn {number} is not an integer from 0 to 5; {REMEDY}")
            })?;
            Ok(Turn {
                speaker: normalise_text(&self.read_text(speakers[index], "speaker")?),
                text: self.read_text(texts[index], "text")?.trim().to_owned(),
                label: Some((*label).to_owned()),
                ..Turn::default()
            })
        };
        (0..text_count).map(read_turn).collect()
    }
}
