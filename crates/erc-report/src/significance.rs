//! Resamples the shown rows, and tests each one against the baseline.

use std::collections::HashMap;

use erc_metrics::Metric;
use erc_metrics::statistics::{Jackknife, RunSample, apply_holm_correction};
use erc_runs::ConfusionEntry;
use rayon::prelude::*;

use crate::comparability::describe_difference;
use crate::grouping::group_by;
use crate::row::{Comparison, Difference, Row, Test};
use crate::run::Run;

/// Resampling takes about a millisecond per run and test set, so a report stops at this many.
pub(crate) const MAX_RESAMPLED_RUNS: usize = 1000;

/// Sets the sample of each shown row. Above [`MAX_RESAMPLED_RUNS`], only returns `false`.
pub(crate) fn resample_rows(rows: &mut [Row<'_>]) -> bool {
    let rows: Vec<_> = rows.iter_mut().filter(|row| is_tested(row)).collect();
    if rows.iter().map(|row| row.runs.len()).sum::<usize>() > MAX_RESAMPLED_RUNS {
        return false;
    }
    rows.into_par_iter()
        .for_each(|row| row.sample = build_sample(row));
    true
}

fn is_tested(row: &Row<'_>) -> bool {
    row.selection.is_shown && row.test_index.is_some()
}

fn build_sample(row: &Row<'_>) -> Option<RunSample> {
    get_test_hash(row)?;
    let resample_run = |run: &Run<'_>| {
        let background = run.list_background_indices(run.record.outcome.labels.len());
        Some((run.evaluation.scores, compute_jackknife(run, &background)?))
    };
    let runs: Option<Vec<_>> = row.runs.par_iter().map(resample_run).collect();
    RunSample::new(&runs?)
}

pub(crate) fn compute_jackknife(run: &Run<'_>, background: &[usize]) -> Option<Jackknife> {
    let label_count = run.record.outcome.labels.len();
    let to_triple = |entry: ConfusionEntry| (entry.gold, entry.predicted, entry.count);
    let conversations = run
        .evaluation
        .conversations
        .parse_entries(label_count)
        .ok()?;
    let conversations: Vec<Vec<_>> = conversations
        .into_iter()
        .map(|entries| entries.into_iter().map(to_triple).collect())
        .collect();
    Jackknife::new(&conversations, label_count, background)
}

/// The hash of the conversations that all the row's runs were scored on.
fn get_test_hash<'a>(row: &Row<'a>) -> Option<&'a str> {
    let mut hashes = row.runs.iter().map(Run::get_corpus_hash);
    let first = hashes.next()??;
    hashes.all(|hash| hash == Some(first)).then_some(first)
}

/// Compares the shown rows of every other variant with those of the variant `baseline`.
pub(crate) fn compare_with_baseline(rows: &mut [Row<'_>], baseline: &str) {
    let tested = rows.iter_mut().filter(|row| is_tested(row));
    for rows in group_by(tested, |row| row.get_test_set()) {
        let (baselines, mut others): (Vec<_>, Vec<_>) = rows
            .into_iter()
            .partition(|row| row.variant.name == baseline);
        let by_settings: HashMap<_, _> = baselines
            .iter()
            .map(|row| (&row.selection.compared, &**row))
            .collect();
        for row in &mut others {
            let counterpart = match &baselines[..] {
                [only] => Some(&**only),
                _ => by_settings.get(&row.selection.compared).copied(),
            };
            let differences =
                Metric::ALL.map(|metric| (metric, compute_difference(row, counterpart, metric)));
            row.comparison = Some(Comparison {
                baseline: counterpart.map_or_else(|| baseline.to_owned(), Row::format_raw_label),
                baseline_display_label: counterpart.map(Row::format_label),
                baseline_seeds: counterpart.map_or(0, |row| row.runs.len()),
                differences: differences.into(),
            });
        }
        for metric in Metric::ALL {
            adjust_p_values(&mut others, metric);
        }
    }
}

fn compute_difference(
    row: &Row<'_>,
    baseline: Option<&Row<'_>>,
    metric: Metric,
) -> Result<Difference, &'static str> {
    if row.runs.is_empty() {
        return Err("no run has finished");
    }
    let baseline = baseline.filter(|baseline| !baseline.runs.is_empty());
    let baseline = baseline.ok_or("the baseline has no matching run")?;
    let samples = row.sample.as_ref().zip(baseline.sample.as_ref());
    let (sample, baseline_sample) = samples.ok_or("the conversations cannot be resampled")?;
    if row.get_group(metric) != baseline.get_group(metric) {
        return Err(describe_difference(&row.runs, &baseline.runs, metric));
    }
    let difference = sample.estimate_difference(baseline_sample, metric);
    let difference = difference.ok_or("the records hold different numbers of conversations")?;
    let has_seed_variance = |row: &Row<'_>| row.runs.len() > 1 || row.is_fixed();
    Ok(Difference {
        value: difference.value,
        test: (has_seed_variance(row) && has_seed_variance(baseline))
            .then(|| Test::new(difference)),
    })
}

/// Applies Holm's adjustment to the p-values of `rows` for `metric`.
fn adjust_p_values(rows: &mut [&mut Row<'_>], metric: Metric) {
    adjust_tests(rows.iter_mut().filter_map(|row| {
        let difference = row.comparison.as_mut()?.differences.get_mut(&metric)?;
        difference.as_mut().ok()?.test.as_mut()
    }));
}

/// Applies Holm's adjustment to one family of new tests.
pub(crate) fn adjust_tests<'a>(family: impl Iterator<Item = &'a mut Test>) {
    let family = Vec::from_iter(family);
    let adjusted = apply_holm_correction(&Vec::from_iter(family.iter().map(|test| test.p_holm)));
    for (test, adjusted) in family.into_iter().zip(adjusted) {
        test.p_holm = adjusted;
    }
}
