//! A model directory's `classifier.json`: one conversation's vectors → its label scores.

use std::path::Path;

use anyhow::Result;
use erc_models::{Logistic, Prototypes, Speaker};
use serde::{Deserialize, Serialize};

use super::files::{CLASSIFIER_FILE, read_json, write_json};

/// The score of a label that has no turn in the support set.
const ABSENT_LABEL_SCORE: f32 = -1e4;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub(crate) enum Classifier {
    /// The model's linear head has scored the labels already.
    Linear,
    Prototypes {
        /// The label of each prototype.
        classes: Vec<usize>,
        prototypes: Prototypes,
    },
    Logistic(Logistic),
}

impl Classifier {
    pub(crate) fn write(&self, directory: &Path) -> Result<()> {
        write_json(
            &directory.join(CLASSIFIER_FILE),
            &serde_json::to_string(self)?,
        )
    }

    /// Returns `None` if the model in `directory` has no classifier.
    pub(super) fn read(directory: &Path) -> Result<Option<Self>> {
        let path = Some(directory.join(CLASSIFIER_FILE)).filter(|path| path.exists());
        let parse_json = |json: &str| Ok(serde_json::from_str(json)?);
        path.map(|path| read_json(&path, parse_json)).transpose()
    }

    /// Whether it scores `label_count` labels from vectors of `width`. A stored one may not.
    pub(crate) fn has_shape(&self, label_count: usize, width: usize) -> bool {
        match self {
            Self::Linear => width == label_count,
            Self::Prototypes {
                classes,
                prototypes,
            } => {
                prototypes.has_shape(classes.len(), width)
                    && classes.iter().max().is_some_and(|&max| max < label_count)
            }
            Self::Logistic(regression) => regression.has_shape(label_count, width),
        }
    }

    /// `[turns, width]` → `[turns, label_count]`
    pub(crate) fn compute_emissions(
        &self,
        vectors: &[f32],
        speakers: &[Speaker],
        label_count: usize,
        is_causal: bool,
    ) -> Vec<f32> {
        match self {
            Self::Linear => vectors.to_vec(),
            Self::Logistic(regression) => {
                regression.compute_emissions(vectors, speakers, is_causal)
            }
            Self::Prototypes {
                classes,
                prototypes,
            } => {
                let mut emissions = vec![ABSENT_LABEL_SCORE; speakers.len() * label_count];
                let scores = prototypes.compute_emissions(vectors);
                let rows = emissions.chunks_mut(label_count);
                for (row, scores) in rows.zip(scores.chunks(classes.len())) {
                    for (&label, &score) in classes.iter().zip(scores) {
                        row[label] = score;
                    }
                }
                emissions
            }
        }
    }
}
