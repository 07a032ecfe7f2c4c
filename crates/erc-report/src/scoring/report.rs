//! Reads, aligns and scores the files of `erc score`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use erc_data::{Columns, LoadOptions, ResourceStore};

use super::alignment::Alignment;
use super::error_samples::{ErrorSample, select_errors};
use super::estimates::{Estimator, FileEstimates, adjust_family};
use super::options::ScoreOptions;
use super::slices::{ARTIFACT, POSITION, Partition, SHIFT};
use crate::predictions::{PredictionFile, is_background_among};
use crate::scorecard::{PredictionCounts, Scorecard, sort_labels};

/// The scores of one or more files of predictions on the same turns.
pub struct ScoreReport {
    /// These three have one item per file.
    pub(super) file_names: Vec<String>,
    pub(super) scorecards: Vec<Scorecard>,
    pub(super) estimates: Vec<FileEstimates>,
    pub(super) has_conversations: bool,
    pub(super) breakdowns: Vec<Breakdown>,
    pub(super) errors: Option<Vec<ErrorSample>>,
}

/// The scores on each slice of one `--by` key.
pub(super) struct Breakdown {
    pub key: String,
    pub description: String,
    pub slices: Vec<SliceEstimates>,
}

pub(super) struct SliceEstimates {
    pub name: String,
    pub turn_count: usize,
    pub files: Vec<FileEstimates>,
}

impl ScoreReport {
    /// Scores the files at `paths`, and tests each of the others against the first.
    pub fn new(
        paths: &[PathBuf],
        options: &ScoreOptions<'_>,
        store: &ResourceStore,
    ) -> Result<Self> {
        ensure!(!paths.is_empty(), "name at least one file of predictions");
        let keys = options.slice_keys;
        ensure!(
            options.language.is_none() || keys.iter().any(|key| key == ARTIFACT),
            "--language applies only to --by {ARTIFACT}"
        );
        let files = read_files(paths, options)?;
        let needs_order =
            options.error_count.is_some() || keys.iter().any(|key| key == SHIFT || key == POSITION);
        let alignment = match &options.gold {
            Some(gold) => Alignment::from_corpus(&files, gold)?,
            None => Alignment::from_labelled_file(
                &files,
                needs_order.then_some((store, &options.load_options)),
            )?,
        };
        check_scored_turns(&alignment)?;

        let scorecards = build_scorecards(&alignment, options.background.as_deref())?;
        let labels = sort_labels(scorecards.iter().flat_map(|scorecard| &scorecard.labels))?;
        let is_background = |&index: &usize| {
            scorecards
                .iter()
                .any(|card| card.background.contains(&labels[index]))
        };
        let estimator = Estimator {
            alignment: &alignment,
            background: (0..labels.len()).filter(is_background).collect(),
            labels,
        };
        let reported = Vec::from_iter(scorecards.iter().map(|scorecard| scorecard.scores));
        let mut estimates =
            estimator.estimate_files(&Vec::from_iter(0..alignment.turns.len()), Some(&reported));
        adjust_family(estimates.iter_mut());
        let breakdowns = keys
            .iter()
            .map(|key| Breakdown::new(key, &estimator, options));
        Ok(Self {
            file_names: files
                .iter()
                .map(|file| file.source.origin.clone())
                .collect(),
            scorecards,
            estimates,
            has_conversations: alignment.has_conversations,
            breakdowns: breakdowns.collect::<Result<_>>()?,
            errors: options
                .error_count
                .map(|count| select_errors(&estimator, count)),
        })
    }
}

impl Breakdown {
    fn new(key: &str, estimator: &Estimator<'_>, options: &ScoreOptions<'_>) -> Result<Self> {
        let Partition {
            description,
            slices,
        } = Partition::new(key, estimator.alignment, options)?;
        let mut slices =
            Vec::from_iter(
                slices
                    .into_iter()
                    .map(|((_, name), turn_indices)| SliceEstimates {
                        name,
                        turn_count: turn_indices.len(),
                        files: estimator.estimate_files(&turn_indices, None),
                    }),
            );
        adjust_family(slices.iter_mut().flat_map(|slice| &mut slice.files));
        let key = key.to_owned();
        Ok(Self {
            key,
            description,
            slices,
        })
    }
}

fn read_files(paths: &[PathBuf], options: &ScoreOptions<'_>) -> Result<Vec<PredictionFile>> {
    let mut load_options = LoadOptions::default();
    let mut nested_columns = Vec::from_iter(options.label_column);
    if options.gold.is_none() {
        let given = options.load_options.columns.clone();
        load_options.columns = Columns {
            conversation: given.conversation.into_iter().take(1).collect(),
            speaker: given.speaker,
            text: given.text,
            order: given.order,
            ..Columns::default()
        };
        ensure!(
            load_options == options.load_options,
            "the options for reading chats apply only to the file of --gold or --join, except for \
             one --column each for conversation, speaker, text and order"
        );
        nested_columns.extend(options.slice_keys.iter().map(String::as_str));
    }
    nested_columns.retain(|name| name.contains('.'));
    (paths.iter())
        .map(|path| {
            PredictionFile::read(
                path,
                options.label_column,
                &nested_columns,
                &load_options.columns,
            )
        })
        .collect()
}

/// Fails unless every file scores each turn as often as the first does.
fn check_scored_turns(alignment: &Alignment<'_>) -> Result<()> {
    for (file_index, file) in alignment.files.iter().enumerate().skip(1) {
        for turn_index in 0..alignment.turns.len() {
            let [expected, actual] =
                [0, file_index].map(|index| alignment.count_predictions(index, turn_index));
            if let Some(row) = alignment
                .get_row(file_index, turn_index)
                .filter(|_| actual != expected)
            {
                bail!(
                    "{}: the turn has {actual} predictions, and {expected} in {}, so the files are \
                     not scored on the same turns; to score outside predictions on a run's \
                     episodes, set `predictions` in a variant of its experiment",
                    file.source.format_location(row),
                    alignment.files[0].source.origin
                );
            }
        }
    }
    Ok(())
}

/// Without `background`, the background labels are those of the first run, or else the default ones.
fn build_scorecards(
    alignment: &Alignment<'_>,
    background: Option<&[String]>,
) -> Result<Vec<Scorecard>> {
    let files = alignment.files;
    let model_labels = BTreeSet::from_iter(files.iter().flat_map(|file| file.model_labels.clone()));
    let first_outcome = files.iter().find_map(|file| file.outcome.as_ref());
    let is_background = |label: &str| match (background, first_outcome) {
        (None, Some(outcome)) => outcome.background.iter().any(|other| other == label),
        _ => is_background_among(label, background),
    };
    let mut pooled = Vec::new();
    for (file_index, file) in files.iter().enumerate() {
        let mut counts = PredictionCounts::default();
        counts.model_labels.clone_from(&model_labels);
        for (turn_index, turn) in alignment.turns.iter().enumerate() {
            match (turn.label, alignment.get_predicted(file_index, turn_index)) {
                (None, _) => counts.add_row(None, Vec::new()),
                (Some(_), None) => counts.unpredicted_rows += 1,
                (Some(gold), Some(predicted)) => {
                    counts.add_row(Some(gold.to_owned()), predicted.to_vec())
                }
            }
        }
        pooled.push(
            Scorecard::new(counts, is_background).with_context(|| file.source.origin.clone())?,
        );
    }
    let mut averaged = pooled.clone();
    for (scorecard, file) in averaged.iter_mut().zip(files) {
        file.outcome
            .iter()
            .for_each(|outcome| scorecard.use_episode_means(outcome));
    }
    // A mean over episodes is not comparable with a pooled score.
    let are_all_averaged = averaged
        .iter()
        .all(|scorecard| scorecard.episode_count.is_some());
    Ok(if are_all_averaged { averaged } else { pooled })
}
