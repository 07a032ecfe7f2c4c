//! The polars frames that are exported as CSV and Parquet.

use anyhow::Result;
use erc_metrics::Metric;
use polars::prelude::DataFrame;

use crate::analysis::Analysis;
use crate::columns::{FrameBuilder, LIST_SEPARATOR};
use crate::held_out::HeldOutScore;
use crate::row::{Comparison, Difference, Row, Test};

/// One line of a frame: a row, and one of its runs, metrics, labels or topics.
type Line<'a, Part> = (&'a Row<'a>, Part);

fn list_lines<'a, Parts: IntoIterator>(
    analysis: &'a Analysis<'a>,
    parts: impl Fn(&'a Row<'a>) -> Parts,
) -> Vec<Line<'a, Parts::Item>> {
    let list_row_lines = |row| parts(row).into_iter().map(move |part| (row, part));
    analysis.rows.iter().flat_map(list_row_lines).collect()
}

/// The columns that every table starts with.
fn add_key_columns<'a, 'b, Part>(
    analysis: &Analysis<'_>,
    lines: &'a [Line<'b, Part>],
) -> FrameBuilder<'a, Line<'b, Part>> {
    let columns = FrameBuilder::new(lines)
        .add_text("variant", |(row, _)| &row.variant.name)
        .add_text("test_set", |(row, _)| {
            row.get_test_set().unwrap_or_default()
        });
    let keys = analysis.list_grid_keys().into_iter().enumerate();
    keys.fold(columns, |columns, (index, key)| {
        columns.add_text(key, |(row, _)| {
            let entry = row.variant.grid.get(index);
            entry.map_or("", |(_, value)| value)
        })
    })
}

/// One line per run and test set.
pub(crate) fn build_runs(analysis: &Analysis<'_>) -> Result<DataFrame> {
    // The test columns stay empty for a row that has only validation scores.
    let lines = list_lines(analysis, |row| {
        let runs = row.runs.iter();
        runs.map(|run| (run, row.test_index.map(|_| run.evaluation)))
    });
    add_key_columns(analysis, &lines)
        .add_count("seed", |(_, (run, _))| Some(run.record.seed))
        .add_metrics("*", |&(_, (_, test)), metric| Some(test?.scores[metric]))
        .add_metrics("*_episode_std", |&(_, (_, test)), metric| {
            Some(test?.episodes.as_ref()?.std[metric])
        })
        .add_metrics("dev_*", |(_, (run, _)), metric| {
            Some(run.record.outcome.get_dev()?.scores[metric])
        })
        .add_list("background", |(_, (run, _))| {
            run.record.outcome.background.clone()
        })
        .add_count("episodes", |&(_, (_, test))| {
            Some(test?.episodes.as_ref()?.count as u64)
        })
        .add_count("epochs", |(_, (run, _))| {
            Some(run.record.outcome.training.curve.len() as u64)
        })
        .add_count("best_epoch", |(_, (run, _))| {
            Some(run.record.outcome.training.best_epoch as u64)
        })
        .add_count("steps", |(_, (run, _))| {
            Some(run.record.outcome.training.step_count as u64)
        })
        .add_number("train_utterances_per_s", |(_, (run, _))| {
            let training = &run.record.outcome.training;
            compute_rate(training.utterance_count, training.seconds)
        })
        .add_number("test_utterances_per_s", |&(_, (_, test))| {
            compute_rate(test?.utterance_count, test?.seconds)
        })
        .add_number("train_seconds", |(_, (run, _))| {
            Some(run.record.outcome.training.seconds)
        })
        .add_number("test_seconds", |&(_, (_, test))| Some(test?.seconds))
        .add_number("seconds", |(_, (run, _))| Some(run.record.seconds))
        .add_text("device", |(_, (run, _))| &run.record.device)
        .add_count("threads", |(_, (run, _))| {
            Some(run.record.thread_count as u64)
        })
        .add_text("slurm_job", |(_, (run, _))| {
            run.record.slurm_job.as_deref().unwrap_or_default()
        })
        .add_text("precision", |(_, (run, _))| &run.record.outcome.precision)
        .add_text("commit", |(_, (run, _))| &run.record.commit)
        .add_flag("stale", |(_, (run, _))| run.is_stale)
        .add_text("run", |(_, (run, _))| &run.record.id)
        .build()
}

/// One line per variant, grid cell and test set.
pub(crate) fn build_summary(analysis: &Analysis<'_>) -> Result<DataFrame> {
    let lines = list_lines(analysis, |_| [()]);
    let mut columns = add_key_columns(analysis, &lines)
        .add_count("seeds", |(row, _)| Some(row.runs.len() as u64))
        .add_metrics("*", |(row, _), metric| {
            Some(row.test_index.and(row.mean)?[metric])
        })
        .add_metrics("*_seed_std", |(row, _), metric| {
            Some(row.test_index.and(row.seed_std)?[metric])
        })
        .add_metrics("*_episode_std", |(row, _), metric| {
            Some(row.test_index.and(row.episode_std)?[metric])
        })
        .add_metrics("*_ci_low", |(row, _), metric| {
            Some(row.get_interval(metric)?.low)
        })
        .add_metrics("*_ci_high", |(row, _), metric| {
            Some(row.get_interval(metric)?.high)
        })
        .add_list("ci_over", |(row, _)| match (&row.sample, row.runs.len()) {
            (None, _) => vec![],
            (_, 1) => vec!["conversations"],
            _ => vec!["conversations", "seeds"],
        })
        .add_metrics("dev_*", |(row, _), metric| Some(row.dev_mean?[metric]))
        .add_metrics("dev_*_seed_std", |(row, _), metric| {
            Some(row.dev_seed_std?[metric])
        })
        .add_metrics("published_*", |(row, _), metric| row.get_published(metric))
        .add_list("background", |(row, _)| row.list_background())
        .add_list("precision", |(row, _)| row.list_precisions())
        .add_list("commit", |(row, _)| row.list_commits())
        .add_flag("stale", |(row, _)| row.is_stale())
        .add_list("missing_seeds", |(row, _)| row.list_missing_seeds())
        .add_list("failures", |(row, _)| {
            let failures = row.variant.failures.iter();
            failures
                .map(|(seed, cause)| format!("{seed}: {}", cause.replace(LIST_SEPARATOR, ",")))
                .collect()
        });
    if analysis.rows.iter().any(Row::is_outside) {
        columns = (columns.add_flag("outside", |(row, _)| row.is_outside()))
            .add_count("unknown_predictions", |(row, _)| Some(row.count_unknown()));
    }
    if analysis.results.tables.best_by.is_some() {
        columns = columns.add_flag("chosen", |(row, _)| row.selection.is_shown);
    }
    if (analysis.rows.iter()).any(|row| !row.list_held_out().is_empty()) {
        columns = add_held_out_columns(columns);
    }
    columns
        .add_text("published_system", |(row, _)| {
            row.get_published_system().unwrap_or_default()
        })
        .add_list("never_predicted", |(row, _)| {
            let labels = row.list_never_predicted().into_iter();
            labels.map(|(label, _)| label).collect()
        })
        .add_metrics("*_group", |(row, _), metric| {
            Some(row.get_group(metric)? as u64)
        })
        .build()
}

fn add_held_out_columns<'a, 'b>(
    columns: FrameBuilder<'a, Line<'b, ()>>,
) -> FrameBuilder<'a, Line<'b, ()>> {
    let compute_score = |row: &'b Row<'b>| HeldOutScore::new(row, row.list_held_out());
    columns
        .add_list("held_out", |(row, _)| row.list_held_out())
        .add_number("held_out_micro_f1", |&(row, _)| {
            Some(compute_score(row)?.compute_mean())
        })
        .add_number("held_out_micro_f1_ci_low", |&(row, _)| {
            Some(compute_score(row)?.compute_interval()?.low)
        })
        .add_number("held_out_micro_f1_ci_high", |&(row, _)| {
            Some(compute_score(row)?.compute_interval()?.high)
        })
}

/// One line per row and metric that is comparable with the baseline.
pub(crate) fn build_comparisons(analysis: &Analysis<'_>) -> Result<DataFrame> {
    let lines = list_lines(analysis, |row| {
        let comparison = row.comparison.as_ref();
        let build_part = move |metric| Some((metric, comparison?, row.get_difference(metric)?));
        Metric::ALL.into_iter().filter_map(build_part)
    });
    let read_test = |get_field: fn(&Test) -> f64| {
        move |(_, (.., difference)): &Line<'_, (Metric, &Comparison, &Difference)>| {
            difference.test.as_ref().map(get_field)
        }
    };
    add_key_columns(analysis, &lines)
        .add_text("baseline", |(_, (_, comparison, _))| &comparison.baseline)
        .add_text("metric", |(_, (metric, ..))| metric.name())
        .add_count("seeds", |(row, _)| Some(row.runs.len() as u64))
        .add_count("baseline_seeds", |(_, (_, comparison, _))| {
            Some(comparison.baseline_seeds as u64)
        })
        .add_number("difference", |(_, (.., difference))| Some(difference.value))
        .add_number(
            "ci_low",
            read_test(|test| test.difference.compute_interval().low),
        )
        .add_number(
            "ci_high",
            read_test(|test| test.difference.compute_interval().high),
        )
        .add_number(
            "standard_error",
            read_test(|test| test.difference.standard_error),
        )
        .add_number(
            "degrees_of_freedom",
            read_test(|test| test.difference.degrees_of_freedom),
        )
        .add_number("p", read_test(|test| test.difference.compute_p_value()))
        .add_number("p_holm", read_test(|test| test.p_holm))
        .build()
}

/// One line per row and label, with means over seeds.
pub(crate) fn build_per_class(analysis: &Analysis<'_>) -> Result<DataFrame> {
    let lines = list_lines(analysis, |row| {
        let background = row.list_background();
        let build_part = move |label| {
            Some((
                label,
                background.contains(&label),
                row.compute_label_scores(label)?,
            ))
        };
        row.list_labels().into_iter().filter_map(build_part)
    });
    add_key_columns(analysis, &lines)
        .add_text("label", |(_, (label, ..))| label)
        .add_count("seeds", |(_, (.., scores))| Some(scores.seed_count as u64))
        .add_number("precision", |(_, (.., scores))| Some(scores.mean.precision))
        .add_number("recall", |(_, (.., scores))| Some(scores.mean.recall))
        .add_number("f1", |(_, (.., scores))| Some(scores.mean.f1))
        .add_number("f1_seed_std", |(_, (.., scores))| scores.f1_seed_std)
        .add_count("support", |(_, (.., scores))| Some(scores.mean.support))
        .add_flag("background", |&(_, (_, is_background, _))| is_background)
        .add_flag("stale", |(row, _)| row.is_stale())
        .add_count("never_predicted_seeds", |(row, (label, ..))| {
            Some(row.count_seeds_never_predicting(label) as u64)
        })
        .build()
}

/// One line per row and topic, with means over seeds.
pub(crate) fn build_per_topic(analysis: &Analysis<'_>) -> Result<DataFrame> {
    let lines = list_lines(analysis, |row| {
        let build_part = |topic| Some((topic, row.compute_topic_scores(topic)?));
        row.list_topics().into_iter().filter_map(build_part)
    });
    add_key_columns(analysis, &lines)
        .add_text("topic", |(_, (topic, _))| topic)
        .add_count("seeds", |(_, (_, scores))| Some(scores.seed_count as u64))
        .add_count("utterances", |(_, (_, scores))| Some(scores.utterances))
        .add_metrics("*", |(_, (_, scores)), metric| Some(scores.mean[metric]))
        .add_metrics("*_seed_std", |(_, (_, scores)), metric| {
            Some(scores.seed_std?[metric])
        })
        .add_flag("stale", |(row, _)| row.is_stale())
        .build()
}

fn compute_rate(utterances: u64, seconds: f64) -> Option<f64> {
    (seconds > 0.0).then(|| utterances as f64 / seconds)
}
