//! Reads a row's emotion from `label`, or else from `predicted` and the `p_LABEL` columns.

use std::collections::{BTreeSet, HashMap};

use anyhow::{Context, Result, bail, ensure};
use erc_io::find_columns;
use erc_io::read::Reader;

use crate::chats::mapping::{ColumnMapping, ColumnRole};
use crate::chats::printed_list::join_items;
use crate::chats::scan::Message;
use crate::{LabelMap, format_label, parse_label};

pub(super) const PREDICTED: &str = "predicted";
/// A spreadsheet or a database may change the case and the separator.
const PROBABILITY_PREFIXES: [&str; 4] = ["p_", "P_", "p ", "P "];
/// More distinct values than this are ids or free text.
const MAX_LABEL_COUNT: usize = 1000;

/// A turn's emotion. Labels are indices into a [`LabelVocabulary`].
#[derive(Clone, Copy, Debug)]
pub struct TurnEmotion<'a> {
    /// The gold label, or else the predicted one.
    pub label: usize,
    /// The probability of each label. A label without probabilities has the probability 1.
    pub probabilities: &'a [(usize, f32)],
}

/// The labels of a table, after `--map`.
#[derive(Debug, Default)]
pub struct LabelVocabulary {
    /// The canonical labels, in order of first appearance.
    pub labels: Vec<String>,
    /// The first spelling of each.
    pub spellings: Vec<String>,
    /// The labels that have a probability column, which come first.
    pub probability_label_count: usize,
}

pub(super) struct EmotionColumns<'a> {
    label_map: &'a LabelMap,
    names: Vec<String>,
    gold_column: Option<usize>,
    predicted_column: Option<usize>,
    /// Pairs of a column and its label.
    probability_columns: Vec<(usize, usize)>,
    vocabulary: LabelVocabulary,
    /// The label of each distinct cell, so that a cell is canonicalised only once.
    labels_by_cell: HashMap<String, Option<usize>>,
    /// The labels whose spelling comes from the header, until a cell spells them.
    header_spelt_labels: BTreeSet<usize>,
    /// The canonical labels before `--map`.
    original_labels: BTreeSet<String>,
    /// Those of the latest row.
    probabilities: Vec<(usize, f32)>,
}

impl<'a> EmotionColumns<'a> {
    pub fn new(reader: &Reader, mapping: &ColumnMapping, label_map: &'a LabelMap) -> Result<Self> {
        let names = reader.header().names();
        let predicted_column = match find_columns(PREDICTED, &names)[..] {
            [] => None,
            [column] => Some(column),
            _ => bail!("two columns are named `{PREDICTED}`; rename one"),
        };
        let mut columns = Self {
            label_map,
            names: names.clone(),
            gold_column: mapping.column(ColumnRole::Label),
            predicted_column,
            probability_columns: Vec::new(),
            vocabulary: LabelVocabulary::default(),
            labels_by_cell: HashMap::new(),
            header_spelt_labels: BTreeSet::new(),
            original_labels: BTreeSet::new(),
            probabilities: Vec::new(),
        };
        let Some(predicted_column) = predicted_column else {
            return Ok(columns);
        };
        let mut candidates =
            Vec::from_iter(names.iter().enumerate().filter_map(|(column, name)| {
                let mut prefixes = PROBABILITY_PREFIXES.iter();
                Some((
                    column,
                    prefixes.find_map(|prefix| name.strip_prefix(prefix))?,
                ))
            }));
        // `predict` writes them last, so an earlier `p_id` is the user's own column.
        if candidates
            .last()
            .is_some_and(|last| last.0 > predicted_column)
        {
            candidates.retain(|&(column, _)| column > predicted_column);
        }
        for (column, label) in candidates {
            let label = columns.register_label(label)?;
            columns
                .probability_columns
                .extend(label.map(|label| (column, label)));
        }
        let label_count = columns.vocabulary.labels.len();
        columns.vocabulary.probability_label_count = label_count;
        columns.header_spelt_labels.extend(0..label_count);
        columns.labels_by_cell.clear();
        Ok(columns)
    }

    pub fn vocabulary(&self) -> &LabelVocabulary {
        &self.vocabulary
    }

    /// Returns the row's label, which [`get_emotion`](Self::get_emotion) completes.
    pub fn read(&mut self, message: &Message) -> Result<Option<usize>> {
        self.probabilities.clear();
        let mut label = self.read_label(message, self.gold_column)?;
        if label.is_none() {
            label = self.read_label(message, self.predicted_column)?;
            if label.is_some_and(|label| label < self.vocabulary.probability_label_count) {
                self.read_probabilities(message)?;
            }
        }
        if self.probabilities.is_empty() {
            self.probabilities.extend(label.map(|label| (label, 1.0)));
        }
        Ok(label)
    }

    pub fn get_emotion(&self, label: usize) -> TurnEmotion<'_> {
        TurnEmotion {
            label,
            probabilities: &self.probabilities,
        }
    }

    pub fn finish(self, notes: &mut Vec<String>) -> LabelVocabulary {
        let unused = self.label_map.list_renamed();
        let unused = unused.filter(|label| !self.original_labels.contains(*label));
        notes.extend(unused.map(|label| format!("--map names `{label}`, which no turn has")));
        self.vocabulary
    }

    fn read_label(&mut self, message: &Message, column: Option<usize>) -> Result<Option<usize>> {
        let Some(column) = column else {
            return Ok(None);
        };
        self.register_label(&join_items(message.record.get(column)))
            .with_context(|| format!("the `{}` cell is invalid", self.names[column]))
    }

    fn register_label(&mut self, cell: &str) -> Result<Option<usize>> {
        if let Some(&label) = self.labels_by_cell.get(cell) {
            return Ok(label);
        }
        ensure!(
            self.labels_by_cell.len() < MAX_LABEL_COUNT,
            "there are more than the limit of {MAX_LABEL_COUNT} distinct labels; name the column \
             of emotions with `--column label=NAME`"
        );
        let index = parse_label(cell)?.and_then(|original| {
            let label = self.label_map.rename(&original);
            let spelling = self.label_map.get_new_spelling(&original).unwrap_or(cell);
            self.original_labels.insert(original);
            let (label, vocabulary) = (label?, &mut self.vocabulary);
            let index = vocabulary.labels.iter().position(|other| *other == label);
            if let Some(index) = index.filter(|index| self.header_spelt_labels.remove(index)) {
                vocabulary.spellings[index] = format_label(spelling);
            }
            Some(index.unwrap_or_else(|| {
                vocabulary.labels.push(label);
                vocabulary.spellings.push(format_label(spelling));
                vocabulary.labels.len() - 1
            }))
        });
        self.labels_by_cell.insert(cell.to_owned(), index);
        Ok(index)
    }

    fn read_probabilities(&mut self, message: &Message) -> Result<()> {
        let is_empty = |&(column, _): &(usize, usize)| message.record.get(column).is_empty();
        if self.probability_columns.iter().all(is_empty) {
            return Ok(());
        }
        for &(column, label) in &self.probability_columns {
            let probability = parse_probability(message.record.get(column)).with_context(|| {
                format!(
                    "the `{}` cell is not a probability from 0 to 1; correct it, or rename the \
                     column if `erc predict` did not write it",
                    self.names[column]
                )
            })?;
            self.probabilities.push((label, probability));
        }
        Ok(())
    }
}

/// A spreadsheet may save a probability with a decimal comma, or as a percentage.
fn parse_probability(cell: &str) -> Option<f32> {
    let (number, scale) = cell
        .strip_suffix('%')
        .map_or((cell, 1.0), |number| (number.trim_end(), 100.0));
    let number = number.parse().or_else(|_| number.replace(',', ".").parse());
    let probability = number.map(|number: f32| number / scale).ok()?;
    (0.0..=1.0).contains(&probability).then_some(probability)
}
