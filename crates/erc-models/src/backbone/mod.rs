//! Pretrained encoders. Each family is one file, which reads its `config.json` and names its weights.
//! It configures the layers of `post_norm` or `pre_norm`, which implement `Backbone`.

mod adapter;
mod bert;
mod config_fields;
mod distilbert;
mod interface;
mod llama;
mod loader;
mod modernbert;
mod mpnet;
mod post_norm;
mod pre_norm;
mod pretrained_model;
mod rotary;
mod weight_file;

pub use adapter::Adapter;
pub use interface::Dimensions;
pub(crate) use interface::{Backbone, Readout};
pub use pretrained_model::PretrainedModel;
pub use weight_file::WeightFile;
