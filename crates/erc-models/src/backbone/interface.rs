//! What a family of pretrained encoders implements.

use anyhow::Result;
use erc_kernels::{Pass, Ragged, Staged, Staging};
use tch::Tensor;

use super::loader::Loader;

/// The sizes of a pretrained model.
#[derive(Clone, Copy, Debug)]
pub struct Dimensions {
    /// One more than the highest token id.
    pub vocabulary_size: usize,
    /// Of the word embeddings and of every layer's output.
    pub width: usize,
    /// The number of transformer layers.
    pub layer_count: usize,
    /// The number of values in one layer's matrices.
    pub weights_per_layer: usize,
    /// The most tokens that a sequence may have, special ones included.
    pub max_token_count: usize,
    /// Whether a token attends to no later one, so that only the last token reads a whole text.
    pub is_causal: bool,
    /// The token to put before each text, if the tokenizer adds no special token itself.
    pub start_token: Option<u32>,
    /// Whether int8 leaves its vectors almost unchanged. A pre-norm model's outliers amplify the rounding.
    pub tolerates_int8: bool,
    pub(crate) word_embeddings_name: &'static str,
}

/// A family's `config.json`.
pub(crate) trait BackboneConfig: Send + Sync {
    fn get_dimensions(&self) -> Dimensions;

    /// Loads the lowest `layer_count` layers, and all else but the word embeddings.
    fn load(&self, loader: &mut Loader<'_>, layer_count: usize) -> Result<Box<dyn Backbone>>;
}

/// Which hidden states a pass gives.
#[derive(Clone, Copy)]
pub(crate) struct Readout<'a> {
    /// Counted from 1.
    pub(crate) layers: &'a [usize],
    /// The only rows that the last layer need compute.
    pub(crate) last_rows: Option<Staged>,
}

/// `[tokens, width]` word vectors → the `f32` hidden states of each layer of the [`Readout`].
pub(crate) type PlannedStates<'a> = Box<dyn FnOnce(&Tensor, &mut Pass) -> Vec<Tensor> + 'a>;

/// A pretrained encoder without its word embeddings, which are trained or read in different ways.
pub(crate) trait Backbone {
    fn plan<'a>(
        &'a self,
        sequences: &Ragged,
        readout: Readout<'a>,
        staging: &mut Staging,
    ) -> PlannedStates<'a>;
}
