//! The counts that every score is computed from.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

/// How often each gold label was predicted as each label.
///
/// It is stored as nested arrays, one row per gold label, or with [unknown](Self::UNKNOWN)
/// predictions as an object of `rows` and `unknown`. Methods that take a label panic unless it is
/// below [`label_count`](Self::label_count), or is predicted and unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfusionMatrix {
    label_count: usize,
    /// Row-major, one row per gold label.
    counts: Vec<u64>,
    /// One count per gold label.
    unknown_counts: Vec<u64>,
}

impl ConfusionMatrix {
    /// The predicted label for an answer outside the label set. It is wrong and is no class, as with
    /// scikit-learn's `labels=`.
    pub const UNKNOWN: usize = usize::MAX;

    /// An empty matrix over the labels `0..label_count`.
    pub fn new(label_count: usize) -> Self {
        Self {
            label_count,
            counts: vec![0; label_count * label_count],
            unknown_counts: vec![0; label_count],
        }
    }

    /// Counts one prediction.
    pub fn add(&mut self, gold: usize, predicted: usize) {
        self.add_many(gold, predicted, 1);
    }

    /// Counts `count` identical predictions.
    pub fn add_many(&mut self, gold: usize, predicted: usize, count: u64) {
        *self.get_cell_mut(gold, predicted) += count;
    }

    /// Subtracts `count` predictions that were added earlier.
    pub(crate) fn remove_many(&mut self, gold: usize, predicted: usize, count: u64) {
        *self.get_cell_mut(gold, predicted) -= count;
    }

    /// Adds the counts of `other` element-wise.
    ///
    /// # Panics
    ///
    /// If the two matrices have different label counts.
    pub fn merge(&mut self, other: &Self) {
        assert_eq!(self.label_count, other.label_count, "label counts differ");
        let counts = self.counts.iter_mut().zip(&other.counts);
        let unknown_counts = self.unknown_counts.iter_mut().zip(&other.unknown_counts);
        for (count, other_count) in counts.chain(unknown_counts) {
            *count += other_count;
        }
    }

    /// How often `gold` was predicted as `predicted`.
    pub fn count(&self, gold: usize, predicted: usize) -> u64 {
        match predicted {
            Self::UNKNOWN => self.unknown_counts[gold],
            _ => self.row(gold)[predicted],
        }
    }

    /// The number of [unknown](Self::UNKNOWN) predictions.
    pub fn count_unknown(&self) -> u64 {
        self.unknown_counts.iter().sum()
    }

    /// Every pair of a gold and a predicted label, the unknown one included.
    pub fn list_cells(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let labels = 0..self.label_count;
        let columns = labels.clone().chain([Self::UNKNOWN]);
        labels.flat_map(move |gold| columns.clone().map(move |predicted| (gold, predicted)))
    }

    /// The number of predictions counted.
    pub fn total_count(&self) -> u64 {
        self.counts.iter().sum::<u64>() + self.count_unknown()
    }

    /// The number of labels, including those with a count of zero.
    pub fn label_count(&self) -> usize {
        self.label_count
    }

    pub(crate) fn count_gold(&self, label: usize) -> u64 {
        self.row(label).iter().sum::<u64>() + self.unknown_counts[label]
    }

    pub(crate) fn count_predicted(&self, label: usize) -> u64 {
        (0..self.label_count)
            .map(|gold| self.count(gold, label))
            .sum()
    }

    fn row(&self, gold: usize) -> &[u64] {
        &self.counts[gold * self.label_count..][..self.label_count]
    }

    fn get_cell_mut(&mut self, gold: usize, predicted: usize) -> &mut u64 {
        match predicted {
            Self::UNKNOWN => &mut self.unknown_counts[gold],
            _ => &mut self.counts[gold * self.label_count..][..self.label_count][predicted],
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "the rows of a confusion matrix")]
enum StoredMatrix<Row> {
    Rows(Vec<Row>),
    WithUnknown { rows: Vec<Row>, unknown: Row },
}

impl Serialize for ConfusionMatrix {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rows = Vec::from_iter((0..self.label_count).map(|gold| self.row(gold)));
        let unknown = &self.unknown_counts[..];
        match self.count_unknown() {
            0 => StoredMatrix::Rows(rows),
            _ => StoredMatrix::WithUnknown { rows, unknown },
        }
        .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for ConfusionMatrix {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (unknown_counts, rows) = match StoredMatrix::<Vec<u64>>::deserialize(deserializer)? {
            StoredMatrix::Rows(rows) => (vec![0; rows.len()], rows),
            StoredMatrix::WithUnknown { rows, unknown } => (unknown, rows),
        };
        let label_count = rows.len();
        let is_ragged = |row: &&Vec<u64>| row.len() != label_count;
        if let Some(row) = rows.iter().chain([&unknown_counts]).find(is_ragged) {
            return Err(de::Error::custom(format_args!(
                "a confusion matrix must be square, but a row has {} values, expected {label_count}",
                row.len()
            )));
        }
        Ok(Self {
            label_count,
            counts: rows.concat(),
            unknown_counts,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn serialises_as_one_row_per_gold_label() {
        let mut confusion = ConfusionMatrix::new(2);
        confusion.add(0, 1);
        assert_eq!(serde_json::to_string(&confusion).unwrap(), "[[0,1],[0,0]]");
    }

    #[test]
    fn rejects_a_matrix_that_is_not_square() {
        for json in ["[[1,2]]", "[[1],[2]]", "[[1,2,3],[4]]", "[[]]"] {
            let error = serde_json::from_str::<ConfusionMatrix>(json).unwrap_err();
            assert!(error.to_string().contains("square"), "{json}: {error}");
        }
    }

    #[test]
    #[should_panic(expected = "out of bounds")]
    fn out_of_range_label_panics() {
        ConfusionMatrix::new(2).add(0, 2);
    }

    #[test]
    #[should_panic(expected = "label counts differ")]
    fn merge_requires_equal_label_counts() {
        ConfusionMatrix::new(2).merge(&ConfusionMatrix::new(3));
    }
}
