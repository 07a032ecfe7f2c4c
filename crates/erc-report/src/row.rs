//! One variant, or one grid cell of it, on one test set, summarised over seeds.

use std::collections::HashMap;

use erc_metrics::statistics::{Estimate, Interval, RunSample};
use erc_metrics::{ClassScores, Metric, Scores};
use erc_runs::{OutsideRun, VariantResults, format_label};

use crate::comparability::{Groups, MAIN_GROUP};
use crate::grouping::deduplicate;
use crate::run::Run;
use crate::selection::Selection;
use crate::style::Style;

/// The name of the split of a row without a test set.
pub(crate) const VALIDATION: &str = "validation";

pub(crate) struct Row<'a> {
    pub variant: &'a VariantResults,
    /// The index of the variant's test set. With `None`, the row's scores are those of validation.
    pub test_index: Option<usize>,
    pub selection: Selection,
    pub runs: Vec<Run<'a>>,
    /// `None` without a finished run, like the statistics below.
    pub mean: Option<Scores>,
    /// The sample standard deviation over seeds; `None` for a single one.
    pub seed_std: Option<Scores>,
    /// Each seed's standard deviation over episodes, averaged.
    pub episode_std: Option<Scores>,
    pub dev_mean: Option<Scores>,
    pub dev_seed_std: Option<Scores>,
    pub groups: Option<Groups>,
    /// Present once the runs' conversations are resampled.
    pub sample: Option<RunSample>,
    pub comparison: Option<Comparison>,
    pub style: Style<'a>,
}

impl<'a> Row<'a> {
    pub fn list_rows(variant: &'a VariantResults, selection: &Selection) -> Vec<Self> {
        let create_row = |test_index| Self::new(variant, test_index, selection.clone());
        match variant.test_sets.len() {
            0 => vec![create_row(None)],
            count => (0..count).map(Some).map(create_row).collect(),
        }
    }

    fn new(variant: &'a VariantResults, test_index: Option<usize>, selection: Selection) -> Self {
        let runs = Run::list_runs(variant, test_index);
        let collect_scores = |scores: fn(&Run<'_>) -> Option<Scores>| {
            runs.iter().filter_map(scores).collect::<Vec<_>>()
        };
        let scores = collect_scores(|run| Some(run.evaluation.scores));
        let dev_scores = collect_scores(|run| Some(run.record.outcome.get_dev()?.scores));
        Self {
            variant,
            test_index,
            selection,
            mean: compute_mean(&scores),
            seed_std: Scores::compute_std(&scores),
            episode_std: compute_mean(&collect_scores(|run| {
                Some(run.evaluation.episodes.as_ref()?.std)
            })),
            dev_mean: compute_mean(&dev_scores),
            dev_seed_std: Scores::compute_std(&dev_scores),
            runs,
            groups: None,
            sample: None,
            comparison: None,
            style: Style::default(),
        }
    }

    pub fn get_test_set(&self) -> Option<&'a str> {
        Some(&self.variant.test_sets[self.test_index?])
    }

    /// The display name of the test set, or `validation`.
    pub fn get_split_name(&self) -> &'a str {
        (self.get_test_set()).map_or(VALIDATION, |name| self.style.get_display_name(name))
    }

    /// The variant's display name, with all the values of its grid cell.
    pub fn format_label(&self) -> String {
        self.style
            .format_label(&self.variant.name, &self.variant.grid)
    }

    /// As [`format_label`](Self::format_label), but without `tables.labels`, for CSV and Parquet.
    pub fn format_raw_label(&self) -> String {
        format_label(&self.variant.name, &self.variant.grid)
    }

    /// The variant's name, with the grid values that distinguish it from the other shown cells.
    pub fn format_short_label(&self, style: Style<'_>) -> String {
        let compared = self.selection.compared.iter();
        let distinguishing = compared.filter(|_| self.selection.has_siblings);
        let shorten_key = |(key, value): &(String, String)| {
            let last_part = key.rsplit_once('.').map_or(key.as_str(), |(_, last)| last);
            let key = if style.find_label(key).is_some() {
                key
            } else {
                last_part
            };
            (key.to_owned(), value.clone())
        };
        style.format_label(
            &self.variant.name,
            &Vec::from_iter(distinguishing.map(shorten_key)),
        )
    }

    pub fn get_published(&self, metric: Metric) -> Option<f64> {
        let published = self.variant.published.get(self.get_test_set()?)?;
        published.scores.get(&metric).copied()
    }

    /// The system that obtained the published scores, if there are any: by default the variant.
    pub fn get_published_system(&self) -> Option<&'a str> {
        let published = self.variant.published.get(self.get_test_set()?)?;
        Some(published.system.as_ref().unwrap_or(&self.variant.name))
    }

    /// The row is comparable on `metric` with the rows of its test set that have the same group.
    pub fn get_group(&self, metric: Metric) -> Option<usize> {
        Some(self.groups?.get(metric))
    }

    /// The group, unless it is the main one.
    pub fn get_marked_group(&self, metric: Metric) -> Option<usize> {
        self.get_group(metric).filter(|&group| group != MAIN_GROUP)
    }

    /// The number of seeds that never predict `label`, although the gold has it.
    pub fn count_seeds_never_predicting(&self, label: &str) -> usize {
        self.runs
            .iter()
            .filter(|run| run.never_predicts(label))
            .count()
    }

    /// The gold labels that at least one seed never predicts, each with the number of such seeds.
    pub fn list_never_predicted(&self) -> Vec<(&'a str, usize)> {
        let labels = self.list_labels().into_iter();
        labels
            .map(|label| (label, self.count_seeds_never_predicting(label)))
            .filter(|&(_, seed_count)| seed_count > 0)
            .collect()
    }

    /// The 95% interval of the mean, clamped to the range of `metric`.
    pub fn get_interval(&self, metric: Metric) -> Option<Interval> {
        let estimate = self.sample.as_ref()?.estimate_mean(metric);
        Some(estimate.compute_interval().clamp_to_range(metric))
    }

    /// The difference from the baseline, if the two are comparable on `metric`.
    pub fn get_difference(&self, metric: Metric) -> Option<&Difference> {
        self.comparison.as_ref()?.differences[&metric].as_ref().ok()
    }

    pub fn get_paired_test(&self, metric: Metric) -> Option<&Test> {
        self.get_difference(metric)?.test.as_ref()
    }

    pub fn get_outside_run(&self) -> Option<OutsideRun> {
        self.runs.first()?.record.outcome.outside
    }

    /// Whether the row scores outside predictions.
    pub fn is_outside(&self) -> bool {
        self.get_outside_run().is_some()
    }

    /// Whether the row scores one file of predictions, and so has no variance over seeds.
    pub fn is_fixed(&self) -> bool {
        self.get_outside_run().is_some_and(|run| !run.is_seeded)
    }

    /// The number of predictions outside the label set, over all seeds and episodes.
    pub fn count_unknown(&self) -> u64 {
        let runs = self.runs.iter();
        runs.map(|run| run.evaluation.confusion.count_unknown())
            .sum()
    }

    pub fn is_stale(&self) -> bool {
        self.runs.iter().any(|run| run.is_stale)
    }

    /// The suffix of the row's name or score.
    pub fn get_stale_mark(&self) -> &'static str {
        if self.is_stale() { " (stale)" } else { "" }
    }

    pub fn list_commits(&self) -> Vec<&'a str> {
        self.collect_names(|run| [&run.record.commit])
    }

    pub fn list_precisions(&self) -> Vec<&'a str> {
        self.collect_names(|run| [&run.record.outcome.precision])
    }

    pub fn list_background(&self) -> Vec<&'a str> {
        self.collect_names(|run| &run.record.outcome.background)
    }

    pub fn list_labels(&self) -> Vec<&'a str> {
        self.collect_names(|run| &run.record.outcome.labels)
    }

    pub fn list_held_out(&self) -> Vec<&'a str> {
        self.runs.first().map_or_else(Vec::new, Run::list_held_out)
    }

    pub fn list_topics(&self) -> Vec<&'a str> {
        self.collect_names(|run| run.evaluation.topics.keys())
    }

    fn collect_names<Names>(&self, get_names: impl Fn(Run<'a>) -> Names) -> Vec<&'a str>
    where
        Names: IntoIterator<Item = &'a String>,
    {
        deduplicate(
            self.runs
                .iter()
                .copied()
                .flat_map(get_names)
                .map(String::as_str),
        )
    }

    pub fn list_missing_seeds(&self) -> Vec<String> {
        let seeds = self.variant.missing_seeds.iter();
        seeds.map(u64::to_string).collect()
    }

    /// The scores on one topic, if any run has it.
    pub fn compute_topic_scores(&self, topic: &str) -> Option<TopicScores> {
        let get_scores = |run: &Run<'_>| {
            let confusion = run.evaluation.topics.get(topic)?;
            let background = run.list_background_indices(confusion.label_count());
            Some((Scores::new(confusion, &background), confusion.total_count()))
        };
        let (seeds, turns): (Vec<_>, Vec<_>) = self.runs.iter().filter_map(get_scores).unzip();
        Some(TopicScores {
            seed_count: seeds.len(),
            utterances: *turns.first()?,
            mean: compute_mean(&seeds)?,
            seed_std: Scores::compute_std(&seeds),
        })
    }

    /// The scores of one label, if any run has it.
    pub fn compute_label_scores(&self, label: &str) -> Option<LabelScores> {
        let get_scores = |run: &Run<'_>| {
            Some(
                run.evaluation
                    .confusion
                    .compute_class_scores(run.find_label(label)?),
            )
        };
        let seeds: Vec<_> = self.runs.iter().filter_map(get_scores).collect();
        let count = seeds.len() as f64;
        let mean = |value: fn(&ClassScores) -> f64| seeds.iter().map(value).sum::<f64>() / count;
        let f1 = mean(|class| class.f1);
        let squares: f64 = seeds.iter().map(|class| (class.f1 - f1).powi(2)).sum();
        (!seeds.is_empty()).then(|| LabelScores {
            seed_count: seeds.len(),
            mean: ClassScores {
                precision: mean(|class| class.precision),
                recall: mean(|class| class.recall),
                f1,
                support: mean(|class| class.support as f64).round() as u64,
            },
            f1_seed_std: (seeds.len() > 1).then(|| (squares / (count - 1.0)).sqrt()),
        })
    }
}

/// A row's scores on one topic, over seeds.
pub(crate) struct TopicScores {
    pub seed_count: usize,
    pub utterances: u64,
    pub mean: Scores,
    pub seed_std: Option<Scores>,
}

/// A row's scores for one label, over seeds.
pub(crate) struct LabelScores {
    pub seed_count: usize,
    pub mean: ClassScores,
    pub f1_seed_std: Option<f64>,
}

fn compute_mean(samples: &[Scores]) -> Option<Scores> {
    (!samples.is_empty()).then(|| Scores::compute_mean(samples))
}

/// A row's comparison with its baseline.
pub(crate) struct Comparison {
    /// The baseline's label.
    pub baseline: String,
    /// The same with `tables.labels`, if the baseline has a matching row.
    pub baseline_display_label: Option<String>,
    pub baseline_seeds: usize,
    /// For each metric the difference, or the reason why there is none.
    pub differences: HashMap<Metric, Result<Difference, &'static str>>,
}

/// A row's mean minus the baseline's.
pub(crate) struct Difference {
    pub value: f64,
    /// `None` if either side has one of its possible seeds, since its variance over seeds is then unknown.
    pub test: Option<Test>,
}

/// The paired test of one metric.
pub(crate) struct Test {
    pub difference: Estimate,
    /// Adjusted over the rows that are tested on this test set and metric.
    pub p_holm: f64,
}

impl Test {
    /// A test whose `p_holm` is not adjusted yet.
    pub fn new(difference: Estimate) -> Self {
        let p_holm = difference.compute_p_value();
        Self { difference, p_holm }
    }
}
