//! One episode per step, for a model with a prototype head.

use anyhow::Result;
use erc_models::LabelledBatch;

use super::batches::BatchSampler;
use crate::config::Config;
use crate::data::{
    LabelWeights, SplitSampler, TRAIN, TokenisedData, check_classes, list_turn_classes,
};

pub(super) struct EpisodicBatches<'a> {
    pub(super) data: &'a TokenisedData<'a>,
    pub(super) sampler: SplitSampler<'a>,
    pub(super) config: &'a Config,
    pub(super) label_weights: LabelWeights,
}

impl BatchSampler for EpisodicBatches<'_> {
    fn steps_per_epoch(&self) -> usize {
        self.config.episodes.train
    }

    fn draw_batch(&mut self, step: usize) -> Result<LabelledBatch> {
        let episode = self.sampler.draw_episode(step)?;
        check_classes(&episode)?;
        let (split, classes) = (&self.data.inputs.splits[TRAIN], episode.classes);
        let indices = [&episode.support[..], &episode.query].concat();
        let gold = Vec::from_iter(list_turn_classes(split, &indices, &classes));
        let support_turn_count = list_turn_classes(split, &episode.support, &classes).count();
        let to_trained_index = |&label: &usize| {
            let index = self.data.inputs.held_out.find_trained_index(label);
            index.expect("the training split has no held-out label")
        };
        let classes = Vec::from_iter(classes.iter().map(to_trained_index));
        // The sampler favours rare labels, so the corpus's label counts would overcorrect.
        let query_labels =
            (gold[support_turn_count..].iter().flatten()).map(|&class| classes[class]);
        Ok(LabelledBatch {
            batch: self.data.tokens[TRAIN].build_batch(&indices, || None),
            label_weights: self.label_weights.compute_weights(query_labels),
            label_smoothing: self.config.train.label_smoothing,
            gold,
            support_turn_count,
            classes,
            lost_interjection: Vec::new(),
        })
    }
}
