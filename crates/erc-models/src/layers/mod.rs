//! Layers with weights, shared by utterance encoders, context encoders and heads.

mod bilstm;
mod dense;
mod linear;
mod lora;
mod packed;
mod recurrent;
mod stock_rnn;
mod transformer;

pub(crate) use bilstm::BiLstm;
pub(crate) use dense::Dense;
pub(crate) use linear::Linear;
pub(crate) use lora::LORA_SUFFIXES;
pub(crate) use packed::Packed;
pub(crate) use recurrent::{BiGru, Gru, GruCell, GruSteps, Lstm, stack_layers};
pub(crate) use transformer::{
    Activation, TransformerLayer, TransformerSettings, compute_sinusoids, plan_sinusoids,
};
