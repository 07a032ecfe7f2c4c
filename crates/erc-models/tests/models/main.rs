//! Whole models against independent truth. One test binary, since each takes seconds to link.

mod causal;
mod compm;
mod cross_entropy;
mod emotion_prior;
mod episode;
mod frozen;
mod int8;
mod pretrained;
mod properties;
mod pytorch;
mod turn_attention;
