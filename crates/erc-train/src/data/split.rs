//! A corpus with its label indices, in one role of a run.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use erc_data::{Corpus, Split};
use erc_infer::labels::LabelSet;
use erc_runs::PredictionSource;

pub(crate) struct DataSplit {
    pub(crate) kind: Split,
    /// `train`, `dev`, `test-1`, `test-2`, …
    pub(crate) role: String,
    /// For notes and errors, so it has no directory in it.
    pub(crate) name: String,
    pub(crate) corpus: Arc<Corpus>,
    /// Empty for a named corpus, whose conversation ids are public.
    pub(crate) sources: Vec<PredictionSource>,
    /// The label of each turn of each conversation, after padding or truncation.
    pub(crate) gold: Vec<Vec<Option<usize>>>,
    /// The labels of each conversation before that, which decide the episodes.
    pub(super) unpadded_labels: Vec<Vec<usize>>,
}

impl DataSplit {
    /// Fills `gold` and `unpadded_labels`.
    pub(super) fn encode_labels(
        &mut self,
        labels: &LabelSet,
        pad_turns: Option<usize>,
    ) -> Result<()> {
        let (name, gold) = (&self.name, labels.encode_gold(&self.corpus.conversations));
        self.gold = gold.with_context(|| format!("in {name}"))?;
        self.unpadded_labels = drop_unlabelled(&self.gold);
        if let Some(turn_count) = pad_turns {
            let padding = labels.background.first().context(
                "`data.pad_turns` needs a label for the added turns: set `data.background`",
            )?;
            for turns in &mut self.gold {
                turns.resize(turn_count, Some(*padding));
            }
        }
        ensure!(
            self.gold.iter().flatten().any(Option::is_some),
            "{name} has no labelled turn: fill its `label` column"
        );
        Ok(())
    }
}

pub(super) fn drop_unlabelled(gold: &[Vec<Option<usize>>]) -> Vec<Vec<usize>> {
    let list_labels = |turns: &Vec<Option<usize>>| turns.iter().flatten().copied().collect();
    gold.iter().map(list_labels).collect()
}
