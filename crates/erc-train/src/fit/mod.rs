//! From a run's data to a model with its best weights.

mod batches;
mod checkpoint;
mod episodic;
mod events;
mod label_shift;
mod prior;
mod supervised;
mod trained_model;
mod training_loop;

pub(crate) use self::checkpoint::SCORING_VERSION;
pub(crate) use self::trained_model::{TrainedModel, find_narrowest_precision};
