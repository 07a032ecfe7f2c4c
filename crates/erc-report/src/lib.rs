//! Tables and plots from run records.
//!
//! A [`Report`] turns an experiment's [`Results`](erc_runs::Results) into polars frames, written
//! as CSV and Parquet, and into text, Markdown, LaTeX, SVG and PDF.
//! A [`Scorecard`] scores one list of predictions, and a [`ScoreReport`] compares files of them.
//! An [`Inspection`] describes a corpus.
//! A [`Summary`] rates each conversation of a labelled table. Nothing here reads a model.
//!
//! ```
//! use erc_report::{PredictionCounts, Report, Scorecard};
//! use erc_runs::{Results, VariantResults};
//!
//! let pairs = [("joy", "joy"), ("anger", "joy"), ("neutral", "neutral"), ("joy", "joy")];
//! let mut counts = PredictionCounts::default();
//! for (gold, predicted) in pairs {
//!     counts.add_row(Some(gold.to_owned()), vec![(predicted.to_owned(), 1)]);
//! }
//! let scorecard = Scorecard::new(counts, |label| label == "neutral")?;
//! assert_eq!(scorecard.to_json()["accuracy"], 0.75);
//!
//! // `Results::load` collects these from a sweep's output directory.
//! let variant = VariantResults {
//!     name: "ProtoSeq".into(),
//!     test_sets: vec!["dailydialog".into()],
//!     missing_seeds: vec![1, 2],
//!     ..Default::default()
//! };
//! let results = Results { variants: vec![variant], ..Default::default() };
//! assert!(Report::new(&results).to_text().contains("Seeds missing: ProtoSeq (1, 2)."));
//! # anyhow::Ok(())
//! ```

mod analysis;
mod best_cells;
mod check;
mod columns;
mod comparability;
mod cross_validation;
mod encoding;
mod format;
mod frames;
mod grouping;
mod held_out;
mod inspection;
mod join;
mod latex;
mod markdown;
mod outcome;
mod output;
mod outside;
mod plot;
mod predictions;
mod report;
mod row;
mod run;
mod scorecard;
mod scoring;
mod selection;
mod significance;
mod style;
mod summary;
mod table;
mod text;

pub use best_cells::select_best_cells;
pub use check::{Baseline, BaselineComparison};
pub use cross_validation::CrossValidationReport;
pub use format::align_columns;
pub use inspection::{Agreement, Inspection, Overlap};
pub use join::join_predictions;
pub use outcome::format_outcome;
pub use output::ensure_plots_replaceable;
pub use predictions::is_background_among;
pub use report::Report;
pub use scorecard::{PredictionCounts, Scorecard};
pub use scoring::{GoldCorpus, ScoreOptions, ScoreReport};
pub use summary::{Summary, SummaryOptions, SummaryOutput, ValenceOptions};
