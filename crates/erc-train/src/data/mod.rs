//! A run's data: its corpora, labels, episodes and tokens.

mod cache;
mod combination;
mod episodes;
mod folds;
mod held_out;
mod inputs;
mod label_alignment;
mod label_weights;
mod labels;
mod leak_removal;
mod member;
mod memo;
mod precomputed;
mod split;
mod stripping;
mod tokenised;

pub(crate) use self::cache::InputCache;
pub(crate) use self::episodes::{
    EvaluationEpisodes, SplitSampler, check_classes, list_turn_classes,
};
pub(crate) use self::inputs::{DEV, Inputs, TRAIN};
pub(crate) use self::label_weights::LabelWeights;
pub(crate) use self::precomputed::load_turn_vectors;
pub(crate) use self::split::DataSplit;
pub(crate) use self::stripping::Stripper;
pub(crate) use self::tokenised::TokenisedData;
