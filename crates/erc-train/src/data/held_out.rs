//! `data.held_out`: labels that only the test episodes have.
//!
//! They are erased from the training and validation corpora before anything reads a label, and the
//! model is built without them. No later stage therefore has to exclude them.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use erc_episodes::Episode;
use erc_infer::Embeddings;
use erc_infer::labels::LabelSet;
use erc_infer::model_directory::ModelCard;
use erc_models::{Model, Transitions};
use itertools::Itertools;

use super::split::DataSplit;
use crate::config::Config;

/// The labels that are scored, and those of them that the model is trained on.
pub(crate) struct HeldOutLabels {
    /// Without the held-out labels. A model and its card have these.
    pub(crate) trained: LabelSet,
    /// With them. Gold labels, episodes and confusion matrices index these.
    scored: LabelSet,
}

impl HeldOutLabels {
    /// Adds to `labels` any held-out label that the training corpus lacks.
    pub(super) fn new(
        config: &Config,
        labels: &mut LabelSet,
        splits: &[DataSplit],
    ) -> Result<Self> {
        let held_out = &config.data.held_out;
        let mut trained = labels.clone();
        if !held_out.is_empty() {
            let stored = Vec::from_iter(splits.iter().flat_map(|split| split.corpus.labels()));
            let present = stored.iter().filter_map(|name| labels.get_renamed(name));
            let present = BTreeSet::from_iter(present.map(str::to_owned));
            check_names(config, labels, &present)?;
            let names = BTreeSet::from_iter(labels.names.iter().cloned());
            trained = labels.with_names(&names - held_out);
            ensure!(
                trained.names.len() >= 2 && trained.names.len() > trained.background.len(),
                "`data.held_out` leaves only these labels to train on: {}. Training needs two \
                 labels, including an emotion, so hold out fewer",
                trained.names.join(", ")
            );
            *labels = labels.with_names(&names | &(held_out & &present));
        }
        let scored = labels.clone();
        Ok(Self { trained, scored })
    }

    /// The index among the trained labels of the scored `label`; `None` if it is held out.
    pub(crate) fn find_trained_index(&self, label: usize) -> Option<usize> {
        let name = &self.scored.names[label];
        self.trained.names.binary_search(name).ok()
    }

    /// The indices of the held-out labels among the scored ones.
    pub(super) fn list_indices(&self) -> Vec<usize> {
        let is_held_out = |&label: &usize| self.find_trained_index(label).is_none();
        (0..self.scored.names.len()).filter(is_held_out).collect()
    }

    /// Makes each turn of `split` with a held-out label an unlabelled turn.
    pub(super) fn erase_from(&self, split: &mut DataSplit) {
        let indices = self.list_indices();
        if indices.is_empty() {
            return;
        }
        let names = BTreeSet::from_iter(indices.iter().map(|&label| &*self.scored.names[label]));
        for turn in Arc::make_mut(&mut split.corpus).turns_mut() {
            turn.label.take_if(|label| {
                (self.scored.get_renamed(label)).is_some_and(|name| names.contains(name))
            });
        }
    }

    /// The transitions of `model` among the scored labels. A held-out label gets the mean transitions
    /// of the trained emotions, as a new label of `predict --support` does.
    pub(crate) fn expand_transitions(&self, model: &Model) -> Transitions {
        (self.trained).map_transitions(&model.get_transitions(), &self.scored)
    }

    /// Fails unless each held-out label is scored in some episode of `tests`, or there is no test set.
    pub(super) fn check_queried(
        &self,
        tests: &[DataSplit],
        episodes: &[Vec<Episode>],
    ) -> Result<()> {
        for label in self.list_indices() {
            let is_queried_in = |(split, episodes): (&DataSplit, &Vec<Episode>)| {
                (episodes.iter())
                    .filter(|episode| episode.classes.contains(&label))
                    .flat_map(|episode| &episode.query)
                    .any(|&index| split.gold[index].contains(&Some(label)))
            };
            ensure!(
                tests.is_empty() || tests.iter().zip(episodes).any(is_queried_in),
                "no test episode has a query turn of the held-out label `{}`, which needs more \
                 test conversations than `episodes.shots`: lower that, or hold out another label",
                self.scored.names[label]
            );
        }
        Ok(())
    }
}

/// `present` has the labels of every loaded corpus, after `data.labels`.
fn check_names(config: &Config, labels: &LabelSet, present: &BTreeSet<String>) -> Result<()> {
    // A label may occur only in a test set, which a validation-only run does not load.
    let is_validation_only = config.data.resolve_tests().is_empty();
    let background = labels.list_background_names();
    for name in &config.data.held_out {
        ensure!(
            present.contains(name) || is_validation_only,
            "`data.held_out` names `{name}`, but the labels are {}",
            present.iter().join(", ")
        );
        ensure!(
            !background.contains(name),
            "`data.held_out` names `{name}`, a background label, which the emotion scores exclude: \
             hold out an emotion, or change `data.background`"
        );
    }
    Ok(())
}

/// Fails if `model.embeddings` is an encoder that `erc train` fine-tuned on a held-out label.
pub(super) fn check_embeddings(config: &Config) -> Result<()> {
    // Locating the embeddings reports a directory that is no valid model.
    if let Embeddings::Path(directory) = &config.model.embeddings
        && !config.data.held_out.is_empty()
        && let Ok(card) = ModelCard::read(directory)
    {
        let mut seen = card.list_fine_tuning_labels().to_vec();
        seen.retain(|name| config.data.held_out.contains(name));
        ensure!(
            seen.is_empty(),
            "`model.embeddings` was fine-tuned on {}, which `data.held_out` names: fine-tune it \
             with those labels set to `false` in `data.labels`",
            seen.join(", ")
        );
    }
    Ok(())
}
