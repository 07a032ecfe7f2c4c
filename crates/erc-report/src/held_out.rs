//! A row's micro-F1 over the labels of `data.held_out`.

use erc_metrics::statistics::{Interval, RunSample};
use erc_metrics::{Metric, Scores};

use crate::row::Row;
use crate::run::Run;
use crate::significance::compute_jackknife;

/// With every other label as background, this metric is the micro-F1 over a subset of the labels.
pub(crate) const SUBSET_METRIC: Metric = Metric::EmotionMicroF1;

/// The scores of one row on a subset of its labels.
pub(crate) struct HeldOutScore<'a> {
    pub row: &'a Row<'a>,
    pub labels: Vec<&'a str>,
    /// One item per run, which is read at [`SUBSET_METRIC`].
    pub seeds: Vec<Scores>,
    /// Present if the row's own scores were resampled.
    pub sample: Option<RunSample>,
}

impl<'a> HeldOutScore<'a> {
    /// Returns `None` if no scored turn of `row` has one of `labels`.
    pub fn new(row: &'a Row<'a>, labels: Vec<&'a str>) -> Option<Self> {
        let has_turns = |label: &&str| {
            (row.compute_label_scores(label)).is_some_and(|class| class.mean.support > 0)
        };
        if !labels.iter().any(has_turns) {
            return None;
        }
        let list_others = |run: &Run<'_>| {
            let names = run.record.outcome.labels.iter().enumerate();
            let others = names.filter(|(_, name)| !labels.contains(&name.as_str()));
            Vec::from_iter(others.map(|(index, _)| index))
        };
        let score_run = |run: &Run<'_>| Scores::new(&run.evaluation.confusion, &list_others(run));
        let resample_run = |run| Some((score_run(run), compute_jackknife(run, &list_others(run))?));
        let sample = row.sample.as_ref().and_then(|_| {
            RunSample::new(
                &row.runs
                    .iter()
                    .map(resample_run)
                    .collect::<Option<Vec<_>>>()?,
            )
        });
        Some(Self {
            row,
            seeds: row.runs.iter().map(score_run).collect(),
            labels,
            sample,
        })
    }

    /// The mean over seeds.
    pub fn compute_mean(&self) -> f64 {
        Scores::compute_mean(&self.seeds)[SUBSET_METRIC]
    }

    /// The 95% interval of that mean.
    pub fn compute_interval(&self) -> Option<Interval> {
        let estimate = self.sample.as_ref()?.estimate_mean(SUBSET_METRIC);
        Some(estimate.compute_interval().clamp_to_range(SUBSET_METRIC))
    }
}
