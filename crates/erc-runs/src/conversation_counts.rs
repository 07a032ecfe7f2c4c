//! A confusion matrix split by conversation, which is the unit that a paired test resamples.

use std::fmt::Write;

use anyhow::{Result, bail, ensure};
use erc_metrics::ConfusionMatrix;
use serde::{Deserialize, Serialize};

/// Resampling allocates for every conversation, even one without entries.
const MAX_CONVERSATIONS: usize = 10_000_000;

/// One entry of a sparse confusion matrix.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConfusionEntry {
    /// The index of the gold label.
    pub gold: usize,
    /// The index of the predicted label, or [`ConfusionMatrix::UNKNOWN`].
    pub predicted: usize,
    /// The number of turns with this pair of labels.
    pub count: u64,
}

/// A sparse confusion matrix for each conversation, in corpus order.
///
/// It is stored as a string, so that records stay small and load quickly. Every conversation ends
/// in `;`, and each entry is `CELL:COUNT,` with `CELL` = gold × label count + predicted. An
/// unknown prediction has `CELL` = label count² + gold.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct ConversationCounts(String);

fn encode_cell(gold: usize, predicted: usize, label_count: usize) -> usize {
    match predicted {
        ConfusionMatrix::UNKNOWN => label_count * label_count + gold,
        _ => gold * label_count + predicted,
    }
}

impl ConversationCounts {
    /// Appends the entries of one conversation.
    pub fn push(&mut self, entries: impl IntoIterator<Item = ConfusionEntry>, label_count: usize) {
        for entry in entries {
            let cell = encode_cell(entry.gold, entry.predicted, label_count);
            write!(self.0, "{cell}:{},", entry.count).expect("writing to a String cannot fail");
        }
        self.0.push(';');
    }

    /// Whether it holds no conversation.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns the entries of each conversation.
    pub fn parse_entries(&self, label_count: usize) -> Result<Vec<Vec<ConfusionEntry>>> {
        let (mut conversations, mut entries) = (Vec::new(), Vec::new());
        self.visit_cells(label_count, |item| match item {
            Some((cell, count)) => {
                let (gold, predicted) = match cell.checked_sub(label_count * label_count) {
                    Some(gold) => (gold, ConfusionMatrix::UNKNOWN),
                    None => (cell / label_count, cell % label_count),
                };
                entries.push(ConfusionEntry {
                    gold,
                    predicted,
                    count,
                });
            }
            None => conversations.push(std::mem::take(&mut entries)),
        })?;
        Ok(conversations)
    }

    /// Fails unless the counts are empty or sum to `total`.
    pub(crate) fn validate(&self, total: &ConfusionMatrix) -> Result<()> {
        let size = total.label_count();
        let (mut sums, mut conversation_count) = (vec![0_u64; size * (size + 1)], 0);
        self.visit_cells(size, |item| match item {
            Some((cell, count)) => sums[cell] = sums[cell].saturating_add(count),
            None => conversation_count += 1,
        })?;
        ensure!(
            conversation_count <= MAX_CONVERSATIONS,
            "`conversations` has {conversation_count} items, and the limit is {MAX_CONVERSATIONS}"
        );
        let matches_total = |(gold, predicted)| {
            sums[encode_cell(gold, predicted, size)] == total.count(gold, predicted)
        };
        ensure!(
            self.is_empty() || total.list_cells().all(matches_total),
            "the counts in `conversations` do not add up to `confusion`"
        );
        Ok(())
    }

    /// Calls `visit` with each cell and its count, and with `None` after each conversation.
    /// It runs for every record that is loaded, so it makes a single pass over the bytes.
    fn visit_cells(&self, size: usize, mut visit: impl FnMut(Option<(usize, u64)>)) -> Result<()> {
        const MALFORMED: &str = "the counts in `conversations` are malformed";
        ensure!(self.is_empty() || self.0.ends_with(';'), MALFORMED);
        let (mut cell, mut number) = (None::<u64>, None::<u64>);
        for byte in self.0.bytes() {
            match (byte, cell, number) {
                (b'0'..=b'9', ..) => {
                    let tens = number.unwrap_or(0).saturating_mul(10);
                    number = Some(tens.saturating_add((byte - b'0').into()));
                }
                (b':', None, Some(_)) => cell = number.take(),
                (b',', Some(index), Some(count)) if index < (size * (size + 1)) as u64 => {
                    visit(Some((index as usize, count)));
                    (cell, number) = (None, None);
                }
                (b';', None, None) => visit(None),
                _ => bail!(MALFORMED),
            }
        }
        Ok(())
    }
}
