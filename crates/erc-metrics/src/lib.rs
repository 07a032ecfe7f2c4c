//! Classification metrics that equal scikit-learn's with `zero_division=0`.
//!
//! Count predictions in a [`ConfusionMatrix`], then compute one score or all [`Scores`].
//!
//! ```
//! use erc_metrics::{Average, ConfusionMatrix, Metric, Scores};
//!
//! let (neutral, joy, anger) = (0, 1, 2);
//! let mut confusion = ConfusionMatrix::new(3);
//! confusion.add(neutral, neutral);
//! confusion.add(neutral, neutral);
//! confusion.add(joy, joy);
//! confusion.add(anger, joy);
//!
//! assert_eq!(confusion.compute_class_scores(joy).precision, 0.5);
//! assert_eq!(confusion.compute_f1(Average::Micro, &[joy, anger]), 0.5);
//!
//! let scores = Scores::new(&confusion, &[neutral]);
//! assert_eq!(scores[Metric::Accuracy], 0.75);
//! assert_eq!(scores[Metric::EmotionMicroF1], 0.5);
//! ```

mod confusion;
mod f1;
mod mcc;
mod metric;
mod ratio;
mod scores;
pub mod statistics;

pub use confusion::ConfusionMatrix;
pub use f1::{Average, ClassScores};
pub use metric::Metric;
pub use scores::Scores;
