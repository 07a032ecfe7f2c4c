//! Encoders, heads and the CRF for emotion recognition in conversation.
//!
//! Every model is one [`Model`], put together from the parts that an [`Architecture`] names. It
//! reads flat [`Batch`]es of token ids, and knows nothing of corpora or training loops.
//!
//! ```
//! use erc_models::{Architecture, Batch, Compute, EncoderSource, Labels, Mode, Model, Precision, TokenTable};
//!
//! let (source, labels) = (EncoderSource::Table { width: 2 }, Labels { count: 7, background: &[4] });
//! let protoseq = Model::new(&Architecture::default(), &source, labels, Compute::cpu(Precision::Auto), 1)?;
//!
//! let mut batch = Batch::with_table(Some(&TokenTable::new(&[0.0, 1.0, 1.0, 0.0, 0.5, 0.5], 2)));
//! batch.push([vec![0, 1, 2], vec![2]]);
//! assert_eq!(protoseq.encode(&batch, Mode::Evaluate).output.size(), [2, 300]);
//! # anyhow::Ok(())
//! ```

mod adam;
mod backbone;
mod batch;
mod context;
mod crf;
pub mod diagnostics;
mod head;
mod layers;
mod logistic;
mod model;
mod objective;
pub mod settings;
mod token_table;
mod utterance;
mod weights;

pub use adam::Adam;
pub use backbone::{Adapter, Dimensions, PretrainedModel, WeightFile};
pub use batch::{Batch, LabelledBatch, Labels};
pub use context::{
    BiGruConfig, BiLstmConfig, COMMONSENSE_RELATIONS, CestaConfig, ContextConfig, CosmicConfig,
    DialogueRnnConfig,
};
pub use crf::Transitions;
pub use erc_kernels::ops::{Neighbour, Prototypes};
pub use erc_kernels::{Compute, Mode, Precision, Segments, StepSettings, download};
pub use head::{Contrastive, HeadConfig, Intensity, LinearConfig, PrototypesConfig};
pub use logistic::{
    EmotionHead, EmotionPrior, Example, LabelKind, Logistic, LogisticConfig, Speaker,
};
pub use model::{Architecture, Encoded, Model};
pub use objective::Forward;
pub use settings::InvalidSetting;
pub use token_table::TokenTable;
pub use utterance::{
    AttentionAxis, AverageConfig, CnnConfig, CompmConfig, EncoderSource, FrozenConfig,
    FrozenEncoder, KetConfig, LoraConfig, Pooling, PrecomputedConfig, PretrainedConfig,
    TransformerConfig, UtteranceConfig, WordBiLstmConfig,
};
pub use weights::{Snapshot, Weights};
