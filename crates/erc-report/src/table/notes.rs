//! The sentences under a table.

use erc_runs::{Outcome, TableColumn, VariantSearch};

use crate::analysis::Analysis;
use crate::format::{elide_middle, format_list, format_list_note};
use crate::grouping::{deduplicate, group_by};
use crate::row::Row;
use crate::significance::MAX_RESAMPLED_RUNS;

use super::caveats::describe_single_seeds;
use super::cell::format_stars;

pub(super) const PUBLISHED_NOTE: &str = "Lines marked (published) are quoted, not measured here.";
pub(super) const STALE_NOTE: &str = "Scores marked (stale) have runs made by another version of the code, or from a file that has changed since.";

/// These limits keep the notes readable however many runs have failed.
const MAX_CAUSES: usize = 3;
const MAX_CAUSE_LENGTH: usize = 240;

/// What a cell of scores holds.
pub(super) fn describe_scores(analysis: &Analysis<'_>) -> String {
    let unit = if analysis.style.is_percent {
        ", in percent"
    } else {
        ""
    };
    format!("Mean ± standard deviation over seeds{unit}.")
}

/// What the intervals and stars mean, and why some are absent.
pub(super) fn describe_significance(analysis: &Analysis<'_>, rows: &[&Row<'_>]) -> Vec<String> {
    let mut notes = Vec::new();
    if rows.iter().all(|row| row.test_index.is_none()) {
        return notes;
    }
    if !analysis.is_resampled {
        return vec![format!(
            "No intervals or tests: the tables hold over {MAX_RESAMPLED_RUNS} test scores. \
             Set tables.best_by, or split the experiment."
        )];
    }
    let finished = rows.iter().filter(|row| !row.runs.is_empty());
    let (resampled, others): (Vec<&&Row<'_>>, Vec<_>) =
        finished.partition(|row| row.sample.is_some());
    let single_seed_count = resampled.iter().filter(|row| row.runs.len() == 1).count();
    let has_intervals = analysis.shows_column(TableColumn::Interval);
    if has_intervals && !resampled.is_empty() {
        let covered = match single_seed_count {
            0 => "test conversations and seeds",
            all if all == resampled.len() => "test conversations alone, as there is one seed",
            _ => "test conversations and seeds; with one seed, conversations alone",
        };
        notes.push(format!("Intervals resample {covered}."));
    }
    notes.extend(format_list_note(
        "No interval, for lack of the same two or more conversations in each record",
        (others.iter().filter(|_| has_intervals)).map(|row| row.format_label()),
    ));
    let has_stars = rows
        .iter()
        .any(|row| !format_stars(row, analysis.primary_metric).is_empty());
    if let Some(baseline) = analysis
        .results
        .tables
        .baseline
        .as_ref()
        .filter(|_| has_stars)
    {
        let baseline = analysis.style.get_display_name(baseline);
        notes.push(format!(
            "Stars mark a difference from {baseline}, at a Holm-adjusted p below \
             0.05 (*), 0.01 (**) or 0.001 (***)."
        ));
    }
    notes.extend(describe_single_seeds(rows, analysis.primary_metric));
    notes
}

/// Names the rows that were adapted to unlabelled text, an input that the others lack.
pub(super) fn describe_unlabelled_text(rows: &[&Row<'_>]) -> Option<String> {
    let adapted = rows.iter().filter_map(|row| {
        let corpus = row.runs.first()?.record.config["data"]["unlabelled"].as_str()?;
        Some(format!("{} ({corpus})", row.format_label()))
    });
    format_list_note("Adapted to unlabelled text", deduplicate(adapted))
}

/// Repeats the runs' notes about validation or test conversations that were trained on.
pub(super) fn describe_leakage(rows: &[&Row<'_>]) -> Vec<String> {
    let runs = rows.iter().flat_map(|row| &row.runs);
    let notes = runs.flat_map(|run| &run.record.outcome.notes);
    let leaks = notes.filter(|note| note.ends_with(Outcome::LEAKAGE_SUFFIX));
    deduplicate(leaks.map(|note| format!("{note}.")))
}

/// Explains how `shown_count` of `row_count` rows were selected.
pub(super) fn describe_selection(
    analysis: &Analysis<'_>,
    shown_count: usize,
    row_count: usize,
) -> Vec<String> {
    let best_by = analysis.results.tables.best_by;
    let choice = best_by.filter(|_| shown_count < row_count).map(|metric| {
        let metric = analysis.style.get_display_name(metric.name());
        format!("Grid cells are chosen by their mean validation {metric}: {shown_count} of {row_count} are shown.")
    });
    describe_search(analysis)
        .into_iter()
        .chain(choice)
        .collect()
}

/// How many cells `--best` selected, and from how many. Variants with equal counts share an item.
pub(crate) fn describe_search(analysis: &Analysis<'_>) -> Option<String> {
    let search = analysis.results.tables.search.as_ref()?;
    let format_counts = |variant: &VariantSearch| {
        let &VariantSearch {
            seed_count,
            cell_count,
            selected_count,
            incomplete_count,
            ..
        } = variant;
        let noun = if seed_count == 1 { "seed" } else { "seeds" };
        let incomplete = match incomplete_count {
            0 => String::new(),
            count => format!(", {count} of them incomplete"),
        };
        format!(
            "{selected_count} of {cell_count} grid cells (searched with {seed_count} {noun}{incomplete})"
        )
    };
    let groups = group_by(&search.variants, |variant| format_counts(variant));
    let items = groups.iter().map(|variants| {
        let names = variants
            .iter()
            .map(|variant| analysis.style.get_display_name(&variant.name));
        let subject = match groups.len() {
            1 if variants.len() == 1 => String::new(),
            1 => " for each variant".to_owned(),
            _ => format!(" for {}", Vec::from_iter(names).join(", ")),
        };
        format_counts(variants[0]) + &subject
    });
    let metric = analysis.style.get_display_name(search.metric.name());
    format_list_note(&format!("Selected by mean validation {metric}"), items)
}

/// Lists the unfinished runs and the causes. Hidden cells count too, as one might have been best.
pub(super) fn describe_missing_runs(analysis: &Analysis<'_>, rows: &[&Row<'_>]) -> Vec<String> {
    let join_seeds = |seeds: Vec<String>| elide_middle(&seeds.join(", "), 40);
    let mut notes = Vec::new();
    let missing = rows
        .iter()
        .filter(|row| !row.variant.missing_seeds.is_empty())
        .map(|row| {
            format!(
                "{} ({})",
                row.format_label(),
                join_seeds(row.list_missing_seeds())
            )
        });
    notes.extend(format_list_note("Seeds missing", missing));

    let failures = rows.iter().flat_map(|&row| {
        let failures = row.variant.failures.iter();
        failures.map(move |(seed, cause)| (row, seed, cause))
    });
    let by_cause = group_by(failures, |&(.., cause)| cause);
    for failures in by_cause.iter().take(MAX_CAUSES) {
        let runs = failures
            .chunk_by(|a, b| std::ptr::eq(a.0, b.0))
            .map(|runs| {
                let seeds = runs.iter().map(|(_, seed, _)| seed.to_string());
                let noun = if runs.len() == 1 { "seed" } else { "seeds" };
                format!(
                    "{}, {noun} {}",
                    runs[0].0.format_label(),
                    join_seeds(seeds.collect())
                )
            });
        let cause = elide_middle(failures[0].2.trim_end_matches('.'), MAX_CAUSE_LENGTH);
        notes.push(format!("Failure of {}: {cause}.", format_list(runs)));
    }
    if by_cause.len() > MAX_CAUSES {
        notes.push("The other causes of failure are in summary.csv.".to_owned());
    }
    notes.extend(format_list_note(
        "Not run",
        analysis.results.not_run.iter().cloned(),
    ));
    notes
}
