//! Returns an export's predictions to the caller, instead of writing a copy.

use anyhow::{Context, Result};
use erc_io::{Format, TEMP_FILE_ERROR};

use super::Export;
use super::columns::plan_copy;
use crate::{CorpusSpec, LoadOptions, ResourceStore};

/// A message's label index and its probability of each label. The index is `None` for an excluded
/// role, whose probabilities are meaningless.
pub type RowPrediction = (Option<usize>, Vec<f32>);

impl Export {
    /// As [`open`](Self::open), for a caller that ends with [`Self::into_predictions`].
    pub fn open_without_output(
        store: &ResourceStore,
        spec: &CorpusSpec,
        options: &LoadOptions,
        labels: &[String],
    ) -> Result<Self> {
        // The plan checks the added columns' names. JSON Lines puts no limit on the cells.
        let plan_json = |reader: &_, mapping: &_, labels: &_, _| {
            plan_copy(reader, mapping, labels, Format::JsonLines)
        };
        Self::open_with(store, spec, options, None, labels, &[], plan_json)
    }

    /// The prediction of each message, in the order of the input's rows.
    pub fn into_predictions(self) -> Result<Vec<RowPrediction>> {
        self.check_predictions()?;
        let mut reader = self.predictions.read().context(TEMP_FILE_ERROR)?;
        let rows = (0..self.message_count()).map(|_| reader.next().context(TEMP_FILE_ERROR));
        rows.collect()
    }
}
