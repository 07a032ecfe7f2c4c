//! One run's scores on a test set or on validation data.

use erc_runs::{Evaluation, Record, SeedResult, VariantResults};

#[derive(Clone, Copy)]
pub(crate) struct Run<'a> {
    pub record: &'a Record,
    /// On the row's test set, or on validation if it has none.
    pub evaluation: &'a Evaluation,
    /// The index of that test set.
    test_index: Option<usize>,
    pub is_stale: bool,
}

impl<'a> Run<'a> {
    /// The variant's runs on the test set with index `test_index`, or on validation.
    pub fn list_runs(variant: &'a VariantResults, test_index: Option<usize>) -> Vec<Self> {
        let create_run = |SeedResult { record, is_stale }: &'a SeedResult| {
            let evaluation = match test_index {
                Some(test_index) => record.outcome.tests.get(test_index)?,
                None => record.outcome.get_dev()?,
            };
            Some(Run {
                record,
                evaluation,
                test_index,
                is_stale: *is_stale,
            })
        };
        variant.runs.iter().filter_map(create_run).collect()
    }

    /// The content hash of the conversations that were scored.
    pub fn get_corpus_hash(&self) -> Option<&'a str> {
        let role = match self.test_index {
            Some(test_index) => &format!("data.test-{}", test_index + 1),
            None => "data.dev",
        };
        self.record.inputs.get(role).map(String::as_str)
    }

    /// The sorted labels of `data.held_out`, which the run's training and validation did not see.
    pub fn list_held_out(&self) -> Vec<&'a str> {
        let labels = self.record.config["data"]["held_out"].as_array();
        (labels.into_iter().flatten())
            .filter_map(|label| label.as_str())
            .collect()
    }

    /// Whether `label` is among the gold labels and never among the predictions.
    pub fn never_predicts(&self, label: &str) -> bool {
        let confusion = &self.evaluation.confusion;
        self.find_label(label).is_some_and(|index| {
            (0..confusion.label_count()).all(|gold| confusion.count(gold, index) == 0)
                && confusion.compute_class_scores(index).support > 0
        })
    }

    /// The index of `label` in the confusion matrix.
    pub fn find_label(&self, label: &str) -> Option<usize> {
        let mut labels = self.record.outcome.labels.iter();
        let index = labels.position(|name| name == label)?;
        (index < self.evaluation.confusion.label_count()).then_some(index)
    }

    /// The indices of the background labels among the first `label_count` labels.
    pub fn list_background_indices(&self, label_count: usize) -> Vec<usize> {
        let outcome = &self.record.outcome;
        let labels = outcome.labels.iter().take(label_count).enumerate();
        let background = labels.filter(|(_, label)| outcome.background.contains(label));
        background.map(|(index, _)| index).collect()
    }
}
