//! Labels conversations with a saved model, a support set, or both.

mod causal;
mod columns;
mod cross_validation;
mod device;
mod encoder;
mod fitting;
mod label_checks;
mod label_definitions;
mod label_knowledge;
mod labelling;
mod live;
mod options;
mod output;
mod pipeline;
mod prefixes;
mod role_matching;
mod sampling_bias;
mod saving;
mod sentences;
mod style;
mod suggestions;
mod support_files;
mod support_merge;
mod support_set;
mod table_labeller;
mod training_history;

pub use self::columns::{resolve_columns, select_support_columns};
pub use self::label_definitions::{LabelDefinition, parse_label_definitions};
pub use self::options::{DEFAULT_ENCODER, LabellerOptions, ModelInfo};
pub use self::output::{ConversationLabels, FitReport, HeldOutPairs, LabellingSummary, TurnLabel};
pub use self::pipeline::Labeller;
pub use self::saving::SaveOptions;
pub use self::suggestions::MAX_SUGGESTIONS;
pub use self::support_files::SupportFiles;
pub use self::support_set::{BlankLabels, SupportOptions, SupportSet};
pub use self::table_labeller::{TableLabeller, TableOptions, log_truncation};
