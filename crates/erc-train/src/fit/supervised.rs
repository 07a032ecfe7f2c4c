//! Shuffled batches of conversations, for a model with a linear head.

use anyhow::Result;
use erc_models::{Batch, LabelledBatch};
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::batches::BatchSampler;
use crate::config::{AugmentConfig, Config};
use crate::data::{TRAIN, TokenisedData};

pub(super) struct SupervisedBatches<'a> {
    pub(super) data: &'a TokenisedData<'a>,
    pub(super) config: &'a Config,
    pub(super) seed: u64,
    pub(super) label_weights: Vec<f32>,
    /// The latest epoch's index, and its order of conversations.
    pub(super) epoch_order: Option<(usize, Vec<usize>)>,
}

impl SupervisedBatches<'_> {
    /// The conversations of `step`. Each epoch has its own order, and visits each once.
    fn select_conversations(&mut self, step: usize) -> Vec<usize> {
        let (epoch, batch_index) = (step / self.steps_per_epoch(), step % self.steps_per_epoch());
        self.epoch_order
            .take_if(|(cached_epoch, _)| *cached_epoch != epoch);
        let (_, order) = self.epoch_order.get_or_insert_with(|| {
            let mut rng = ChaCha8Rng::seed_from_u64(self.seed);
            rng.set_stream(epoch as u64);
            let mut order = Vec::from_iter(0..self.data.inputs.splits[TRAIN].gold.len());
            order.shuffle(&mut rng);
            (epoch, order)
        });
        let mut batches = order.chunks(self.config.train.batch_size);
        batches.nth(batch_index).unwrap_or_default().to_vec()
    }

    fn build_augmented_batch(&self, indices: &[usize], step: usize) -> Batch {
        let (data, AugmentConfig { strip, insert }) = (self.data, self.config.train.augment);
        let mut rng = ChaCha8Rng::seed_from_u64(!self.seed);
        rng.set_stream(step as u64);
        data.tokens[TRAIN].build_batch(indices, || match rng.random::<f64>() {
            draw if draw < strip => data.stripped.as_ref(),
            draw if draw < strip + insert => data.inserted.as_ref(),
            _ => None,
        })
    }
}

impl BatchSampler for SupervisedBatches<'_> {
    fn steps_per_epoch(&self) -> usize {
        let conversation_count = self.data.inputs.splits[TRAIN].gold.len();
        conversation_count.div_ceil(self.config.train.batch_size)
    }

    fn draw_batch(&mut self, step: usize) -> Result<LabelledBatch> {
        let (data, indices) = (self.data, self.select_conversations(step));
        let (split, stripper) = (&data.inputs.splits[TRAIN], &data.inputs.stripper);
        let mut batch = self.build_augmented_batch(&indices, step);
        let mut lost_interjection = Vec::new();
        if let Some(stripped) = &data.stripped
            && self.config.needs_stripped_copies()
        {
            for (batch_index, &index) in indices.iter().enumerate() {
                let original = data.tokens[TRAIN].get_turns(index);
                let copy = stripped.get_turns(index);
                batch.push_stripped_copy(batch_index, |turn| {
                    (copy[turn] != original[turn]).then_some(&copy[turn])
                });
                let mut flags =
                    stripper.flag_removed_interjections(&split.corpus.conversations[index]);
                flags.resize(original.len(), false);
                lost_interjection.extend(flags);
            }
        }
        let gold = indices.iter().flat_map(|&index| &split.gold[index]);
        Ok(LabelledBatch {
            batch,
            classes: (0..data.inputs.labels.names.len()).collect(),
            gold: gold.copied().collect(),
            support_turn_count: 0,
            label_weights: self.label_weights.clone(),
            label_smoothing: self.config.train.label_smoothing,
            lost_interjection,
        })
    }
}
