//! A small model of every family, and seeded data for it.

use anyhow::Result;
use erc_kernels::Compute;
use erc_kernels::ops::Neighbour;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;

use crate::backbone::PretrainedModel;
use crate::batch::{Batch, LabelledBatch, Labels};
use crate::head::HeadConfig;
use crate::model::{Architecture, Model};
use crate::token_table::TokenTable;
use crate::utterance::{EncoderSource, UtteranceConfig};

const VOCABULARY_SIZE: u32 = 200;
const TABLE_WIDTH: usize = 24;
const RELATION_WIDTH: usize = 3;
const LABEL_COUNT: usize = 4;
const CONVERSATION_COUNT: usize = 12;
const SUPPORT_COUNT: usize = 4;

/// A small model without dropout, so that every device computes the same function.
pub struct Family {
    /// As the documentation calls it.
    pub name: &'static str,
    /// Its parts.
    pub architecture: Architecture,
    table: TokenTable,
}

/// Together they have every kind of utterance encoder, context encoder and trained head.
pub fn list_families() -> Vec<Family> {
    let entries: Vec<_> = serde_json::from_str(include_str!("families.json")).expect("it is valid");
    let create = |(name, architecture)| Family {
        name,
        architecture,
        table: create_table(),
    };
    entries.into_iter().map(create).collect()
}

fn create_table() -> TokenTable {
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let values = (0..VOCABULARY_SIZE as usize * TABLE_WIDTH).map(|_| rng.random_range(-1.0..1.0));
    let table = TokenTable::new(&Vec::from_iter(values), TABLE_WIDTH);
    let mut draw_neighbour = || Neighbour {
        token: rng.random_range(0..VOCABULARY_SIZE),
        strength: rng.random(),
        affect: rng.random(),
    };
    let neighbours =
        (0..VOCABULARY_SIZE).map(|token| (0..token % 4).map(|_| draw_neighbour()).collect());
    table.with_neighbours(neighbours.collect())
}

pub(super) fn create_pretrained_model() -> Result<PretrainedModel> {
    let config = json!({
        "model_type": "roberta", "vocab_size": VOCABULARY_SIZE, "hidden_size": 64, "num_hidden_layers": 2,
        "num_attention_heads": 2, "intermediate_size": 96, "max_position_embeddings": 66, "type_vocab_size": 1,
        "hidden_dropout_prob": 0, "attention_probs_dropout_prob": 0,
    });
    PretrainedModel::create_random(config)
}

pub(super) fn draw_tokens(rng: &mut ChaCha8Rng) -> Vec<u32> {
    let length = rng.random_range(1..=20);
    (0..length)
        .map(|_| rng.random_range(0..VOCABULARY_SIZE))
        .collect()
}

impl Family {
    /// The model, with the same weights on every device.
    pub fn create_model(&self, compute: Compute) -> Result<Model> {
        let source = match self.architecture.utterance {
            UtteranceConfig::Pretrained(_) | UtteranceConfig::Compm(_) => {
                EncoderSource::Pretrained(create_pretrained_model()?)
            }
            _ if self.architecture.context.reads_commonsense() => EncoderSource::Commonsense {
                width: TABLE_WIDTH,
                relation_width: RELATION_WIDTH,
            },
            _ => EncoderSource::Table { width: TABLE_WIDTH },
        };
        let labels = Labels {
            count: LABEL_COUNT,
            background: &[0],
        };
        Model::new(&self.architecture, &source, labels, compute, 0)
    }

    /// A batch for any tokens below 200.
    pub fn create_empty_batch(&self) -> Batch {
        Batch::with_table(Some(&self.table))
    }

    /// A batch with the support set or the stripped copies that the head needs.
    pub fn draw_batch(&self, seed: u64) -> LabelledBatch {
        let rng = &mut ChaCha8Rng::seed_from_u64(seed);
        let mut labelled = LabelledBatch {
            batch: self.create_empty_batch(),
            classes: (0..LABEL_COUNT).collect(),
            label_weights: (1..=LABEL_COUNT).map(|label| label as f32 / 2.0).collect(),
            ..LabelledBatch::default()
        };
        for conversation in 0..CONVERSATION_COUNT {
            let turns = 0..rng.random_range(1..=7);
            let speakers = Vec::from_iter(turns.clone().map(|_| rng.random_range(0..3)));
            labelled
                .batch
                .push_with_speakers(turns.clone().map(|_| draw_tokens(rng)), &speakers);
            // The first turns give every class a support turn.
            labelled.gold.extend(turns.map(|turn| {
                match turn {
                    0 => Some(conversation % LABEL_COUNT),
                    _ => rng
                        .random_bool(0.9)
                        .then(|| rng.random_range(0..LABEL_COUNT)),
                }
            }));
        }
        match &self.architecture.head {
            HeadConfig::Prototypes(_) => {
                labelled.support_turn_count =
                    labelled.batch.conversations.span(SUPPORT_COUNT).start;
            }
            HeadConfig::Linear(config) if config.needs_stripped_copies() => {
                for original in 0..CONVERSATION_COUNT {
                    let stripped = draw_tokens(rng);
                    labelled
                        .batch
                        .push_stripped_copy(original, |turn| (turn == 1).then_some(&stripped));
                }
                labelled.lost_interjection = labelled.gold.iter().map(|_| rng.random()).collect();
            }
            _ => {}
        }
        labelled
    }
}
