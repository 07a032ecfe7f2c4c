//! Scores and predictions on a run's validation and test splits.

mod episodic;
mod out_of_fold;
mod outcome;
mod outside;
mod predictions;

pub(crate) use self::out_of_fold::{FoldRun, pool_folds};
pub(crate) use self::outcome::{evaluate_labeller, evaluate_model, evaluate_splits};
pub(crate) use self::outside::{OutsidePredictions, hash_prediction_files};
