//! Intervals, paired tests and agreement. This module never affects a run's stored scores.
//!
//! A score varies with the test conversations and with the seed. A [`Jackknife`] resamples one
//! run's conversations, and a [`RunSample`] combines the runs of several seeds. It gives an
//! [`Estimate`] of their mean score, or of its difference from another sample's.
//! [`apply_holm_correction`] adjusts the p-values of several such differences.

mod agreement;
mod bounds;
mod estimate;
mod holm;
mod jackknife;
mod sample;

pub use agreement::{compute_cohen_kappa, compute_pearson_r};
pub use bounds::are_in_range;
pub use estimate::{Estimate, Interval};
pub use holm::apply_holm_correction;
pub use jackknife::Jackknife;
pub use sample::RunSample;
