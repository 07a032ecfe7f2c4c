//! Utterance encoders: the tokens of each utterance → one vector.

mod average;
mod bilstm;
mod cnn;
mod compm;
mod config;
mod frozen;
mod interface;
mod ket;
mod lookup;
mod precomputed;
mod pretrained;
mod transformer;
mod windows;
mod word_cache;

pub use self::average::AverageConfig;
pub use self::bilstm::WordBiLstmConfig;
pub use self::cnn::CnnConfig;
pub use self::compm::CompmConfig;
pub use self::config::UtteranceConfig;
pub use self::frozen::{FrozenConfig, FrozenEncoder};
pub use self::interface::EncoderSource;
pub(crate) use self::interface::UtteranceEncoder;
pub use self::ket::KetConfig;
pub use self::precomputed::PrecomputedConfig;
pub use self::pretrained::{LoraConfig, Pooling, PretrainedConfig};
pub use self::transformer::{AttentionAxis, TransformerConfig};
