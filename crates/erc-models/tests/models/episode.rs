//! One episode's loss, and comparisons of tensors.

use std::ops::Range;
use std::path::Path;

use erc_models::{
    Architecture, Batch, Compute, EncoderSource, Forward, LabelledBatch, Labels, Model, Precision,
    PretrainedModel, TokenTable,
};
use serde::Deserialize;
use tch::{Kind, Tensor};

#[derive(Clone, Deserialize)]
pub struct Episode {
    pub chats: Vec<Vec<Vec<u32>>>,
    pub speakers: Vec<Vec<usize>>,
    pub gold: Vec<Vec<Option<usize>>>,
    /// How many of the first chats are the support set.
    pub support: usize,
    pub label_weights: Vec<f32>,
    #[serde(skip)]
    pub table: Option<TokenTable>,
}

pub const MODEL_DIRECTORY: &str = "tests/fixtures/checkpoints";
pub const LABELS: Labels<'_> = Labels {
    count: 3,
    background: &[0],
};

pub fn build_model(source: EncoderSource, architecture: &Architecture, compute: Compute) -> Model {
    Model::new(architecture, &source, LABELS, compute, 2).unwrap()
}

pub fn open_pretrained(directory: &Path) -> anyhow::Result<PretrainedModel> {
    let [config, weights] = ["config.json", "model.safetensors"].map(|name| directory.join(name));
    PretrainedModel::open(&config, &weights)
}

pub fn create_batch(chats: &[Vec<Vec<u32>>]) -> Batch {
    let mut batch = Batch::default();
    chats.iter().for_each(|chat| batch.push(chat));
    batch
}

impl Episode {
    pub fn create_batch(&self, chats: Range<usize>) -> Batch {
        let mut batch = Batch::with_table(self.table.as_ref());
        chats.for_each(|chat| batch.push_with_speakers(&self.chats[chat], &self.speakers[chat]));
        batch
    }

    pub fn forward(&self, model: &Model) -> Forward {
        let labelled = LabelledBatch {
            batch: self.create_batch(0..self.chats.len()),
            classes: (0..self.label_weights.len()).collect(),
            gold: self.gold.concat(),
            support_turn_count: self.gold[..self.support].concat().len(),
            label_weights: self.label_weights.clone(),
            label_smoothing: 0.0,
            lost_interjection: Vec::new(),
        };
        model.compute_loss(&labelled, 7)
    }
}

/// The fused kernels, and the path that a GPU takes.
pub fn list_both_paths(precision: Precision) -> [Compute; 2] {
    let compute = Compute::cpu(precision);
    [compute, compute.without_fused_kernels()]
}

/// The distance between two tensors must be within `tolerance` of the expected one's length.
#[track_caller]
pub fn assert_close(actual: &Tensor, expected: &Tensor, tolerance: f64, name: &str) {
    assert_eq!(actual.size(), expected.size(), "{name}");
    let [actual, expected] = [actual, expected].map(|x| x.to_kind(Kind::Double));
    let [error, length] =
        [(actual - &expected).norm(), expected.norm()].map(|x| x.double_value(&[]));
    // Some true gradients are zero: distances ignore the last bias, for one.
    assert!(
        error <= tolerance * length.max(0.01),
        "{name}: off by {error}, of {length}"
    );
}
