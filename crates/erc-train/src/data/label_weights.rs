//! Each label's weight in the cross-entropy: `train.class_weights` × `train.background_weight`.

use anyhow::{Context, Result, ensure};
use erc_data::canonicalise_label;
use erc_infer::labels::LabelSet;

use crate::config::{ClassWeights, TrainConfig};

pub(crate) struct LabelWeights {
    /// By label index. These factors do not depend on the data.
    factors: Vec<f32>,
    is_balanced: bool,
}

impl LabelWeights {
    /// Fails if `config` names a label that is not in `labels`, which are those of the model.
    pub(crate) fn new(config: &TrainConfig, labels: &LabelSet) -> Result<Self> {
        let mut named = vec![None; labels.names.len()];
        if let ClassWeights::ByLabel(weights) = &config.class_weights {
            for (spelling, &weight) in weights {
                let name = canonicalise_label(spelling);
                let index = name.and_then(|name| labels.names.binary_search(&name).ok());
                let index = index.with_context(|| {
                    let names = labels.names.join(", ");
                    format!("`train.class_weights` names `{spelling}`, but the trained labels are {names}")
                })?;
                ensure!(
                    named[index].replace(weight).is_none(),
                    "`train.class_weights` has two spellings of `{}`: remove one",
                    labels.names[index]
                );
            }
        }
        let mut factors = Vec::from_iter(named.into_iter().map(|weight| weight.unwrap_or(1.0)));
        for (label, factor) in factors.iter_mut().enumerate() {
            if labels.background.contains(&label) {
                *factor *= config.background_weight;
            }
        }
        ensure!(
            factors.iter().any(|&factor| factor > 0.0),
            "`train.class_weights` gives every label the weight 0: raise at least one"
        );
        Ok(Self {
            factors,
            is_balanced: config.class_weights == ClassWeights::Balanced,
        })
    }

    /// The weights for scored turns that have `gold_labels`. Balancing is scikit-learn's
    /// `turn_count / (label_count × count)` over the labels that occur, and 1 for the others.
    pub(crate) fn compute_weights(&self, gold_labels: impl Iterator<Item = usize>) -> Vec<f32> {
        let mut weights = self.factors.clone();
        if self.is_balanced {
            let mut counts = vec![0_usize; weights.len()];
            gold_labels.for_each(|label| counts[label] += 1);
            let label_count = counts.iter().filter(|&&count| count > 0).count();
            let mean_count = counts.iter().sum::<usize>() as f32 / label_count as f32;
            for (weight, count) in weights.iter_mut().zip(counts) {
                if count > 0 {
                    *weight *= mean_count / count as f32;
                }
            }
        }
        weights
    }
}
