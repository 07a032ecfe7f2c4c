//! The settings of one run, as an experiment file spells them.

mod check;
mod data;
mod describe;
mod outside;
mod precomputed;
mod protocols;
mod run;
mod training;
mod training_corpora;
mod view;

pub use self::data::DataConfig;
pub use self::run::{ArtifactsConfig, Config};
pub use self::training::{AugmentConfig, ClassWeights, Decay, EpisodesConfig, TrainConfig};
pub use self::training_corpora::{LabelRule, TrainingCorpora};
pub use self::view::CorpusView;
