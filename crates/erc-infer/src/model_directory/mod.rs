//! A trained model on disk.

mod card;
mod classifier;
mod files;
mod fitted;
mod saved;

pub use self::card::ModelCard;
pub(crate) use self::classifier::Classifier;
pub(crate) use self::files::{ADAPTERS_DIRECTORY, CARD_FILE, EMBEDDINGS_DIRECTORY, WEIGHTS_FILE};
pub use self::saved::SavedModel;
