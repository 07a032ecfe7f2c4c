//! The episodes of a run's splits.

use anyhow::{Context, Result, ensure};
use erc_episodes::{Episode, EpisodeSampler};
use itertools::Itertools;

use super::inputs::{DEV, Inputs};
use super::split::DataSplit;
use crate::config::EpisodesConfig;

/// Validation and test episodes are the same for every variant, seed and epoch.
const EVALUATION_SEED: u64 = 0;

/// Draws the episodes of one split.
pub(crate) struct SplitSampler<'a> {
    split: &'a DataSplit,
    sampler: EpisodeSampler,
    /// Names the labels that have too few conversations for the configured shape.
    pub(crate) note: Option<String>,
}

impl<'a> SplitSampler<'a> {
    /// Fails if the split cannot give episodes of the configured shape.
    pub(crate) fn new(
        inputs: &'a Inputs,
        split_index: usize,
        config: &EpisodesConfig,
        seed: u64,
    ) -> Result<Self> {
        let (split, names) = (&inputs.splits[split_index], &inputs.labels.names);
        let mut shape = config.get_shape(split.kind);
        let erased = match split_index <= DEV {
            true => inputs.held_out.list_indices(),
            false => Vec::new(),
        };
        if !erased.is_empty() {
            shape.ways = shape.ways.map(|ways| ways.min(names.len() - erased.len()));
        }
        let sampler = EpisodeSampler::new(&split.unpadded_labels, names.len(), shape, seed)
            .with_context(|| describe_failure(split))?;
        let counts = (sampler.find_undersized_classes().iter())
            .filter(|short| !erased.contains(&short.class))
            .map(|short| format!("{} has {}", names[short.class], short.conversation_count))
            .join(", ");
        let note = (!counts.is_empty()).then(|| {
            format!(
                "{}: an episode needs {} conversations per label, but {counts}; \
                 a short label fills its support first and gives fewer queries",
                split.name,
                shape.shots.saturating_add(shape.queries)
            )
        });
        Ok(Self {
            split,
            sampler,
            note,
        })
    }

    pub(crate) fn draw_episode(&self, index: usize) -> Result<Episode> {
        let episode = self.sampler.sample_episode(index as u64);
        let mut episode = episode.with_context(|| describe_failure(self.split))?;
        // Truncation can remove a class's only support turn.
        let support = episode.support.iter().map(|&index| &self.split.gold[index]);
        let has_turn = |&class: &usize| support.clone().any(|gold| gold.contains(&Some(class)));
        episode.classes.retain(has_turn);
        Ok(episode)
    }
}

/// Fails if truncation left `episode` with no class.
pub(crate) fn check_classes(episode: &Episode) -> Result<()> {
    ensure!(
        !episode.classes.is_empty(),
        "`data.pad_turns` truncates every labelled turn of an episode's support set: raise it"
    );
    Ok(())
}

fn describe_failure(split: &DataSplit) -> String {
    format!("cannot draw the `[episodes]` from {}", split.name)
}

/// Every validation and test episode of a run, drawn once before training.
pub(crate) struct EvaluationEpisodes {
    /// By split index, so the first list is empty.
    pub(crate) by_split: Vec<Vec<Episode>>,
    pub(crate) notes: Vec<String>,
}

impl EvaluationEpisodes {
    pub(crate) fn draw(inputs: &Inputs, config: &EpisodesConfig) -> Result<Self> {
        let (mut by_split, mut notes) = (vec![Vec::new()], Vec::new());
        // A fold's test split is labelled whole, with the prototypes of its training split.
        let end_index = inputs
            .folds
            .as_ref()
            .map_or(inputs.splits.len(), |_| DEV + 1);
        for split_index in DEV..end_index {
            let sampler = SplitSampler::new(inputs, split_index, config, EVALUATION_SEED)?;
            let count = match split_index {
                DEV => config.dev,
                _ => config.test,
            };
            let episodes = (0..count).map(|index| sampler.draw_episode(index));
            by_split.push(episodes.try_collect()?);
            notes.extend(sampler.note);
        }
        (inputs.held_out).check_queried(&inputs.splits[DEV + 1..], &by_split[DEV + 1..])?;
        Ok(Self { by_split, notes })
    }
}

/// For each turn of `conversations`, the index of its label in `classes`. Turns of other labels
/// are context only.
pub(crate) fn list_turn_classes<'a>(
    split: &'a DataSplit,
    conversations: &'a [usize],
    classes: &'a [usize],
) -> impl Iterator<Item = Option<usize>> + 'a {
    let labels = conversations.iter().flat_map(|&index| &split.gold[index]);
    labels.map(|label| classes.binary_search(label.as_ref()?).ok())
}
