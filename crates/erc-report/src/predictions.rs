//! Reads the labels and the predictions of a file for `erc score`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use erc_data::{Columns, PredictionTable, find_label_column, is_background, parse_label};
use erc_io::read::Row;
use erc_runs::{Evaluation, Outcome, PredictionSource};
use tracing::warn;

/// How often each label was predicted for a turn. Rows with equal cells share it.
pub(crate) type LabelCounts = Rc<[(String, u32)]>;

/// A table of predictions, with its cells parsed.
pub(crate) struct PredictionFile {
    pub path: PathBuf,
    pub source: PredictionTable,
    /// The gold label of each row, or the reason why no column has them.
    pub labels: Result<Vec<Option<Rc<str>>>>,
    /// `None` for a row whose role got no prediction.
    pub predicted: Vec<Option<LabelCounts>>,
    /// The labels that the model is known to have.
    pub model_labels: BTreeSet<String>,
    /// Whether conversations are cited by their position in the split, and not by id.
    pub cites_positions: bool,
    /// The outcome of the run that wrote the file.
    pub outcome: Option<Outcome>,
}

impl PredictionFile {
    /// `nested_columns` are dotted names, which nested data has only if the reader is asked for them.
    pub fn read(
        path: &Path,
        label_column: Option<&str>,
        nested_columns: &[&str],
        mapping: &Columns,
    ) -> Result<Self> {
        let mut source = PredictionTable::read(path, nested_columns, mapping)?;
        let (table, header) = (&source.table, source.table.header());
        let probability_columns =
            Vec::from_iter((0..header.len()).filter(|&column| header[column].starts_with("p_")));
        let mut model_labels = BTreeSet::new();
        for &column in &probability_columns {
            let label = parse_label(&header[column]["p_".len()..]);
            model_labels.extend(label.ok().flatten());
        }

        let labels = match find_label_column(table, label_column) {
            Ok(column) => Ok(parse_column(&source, column, |cell| {
                Ok(parse_label(cell)?.map(Rc::from))
            })?),
            Err(error) => Err(anyhow!(
                "{}: {error}; name the column of gold labels with --label, or their corpus with --gold",
                source.origin
            )),
        };
        let mut has_counts = false;
        let predicted = parse_column(&source, source.predicted_column, |cell| {
            let counts = parse_prediction(cell)?;
            if is_json_object(cell) {
                has_counts = true;
                model_labels.extend(counts.iter().map(|(label, _)| label.clone()));
            }
            Ok(LabelCounts::from(counts))
        })?;
        model_labels.remove(Evaluation::UNKNOWN_LABEL);
        // `erc predict` leaves all its cells empty for a role that the support set does not label.
        let is_unpredicted = |row: &Row| {
            let mut columns = probability_columns.iter().chain([&source.predicted_column]);
            !probability_columns.is_empty() && columns.all(|&column| row.get(column).is_empty())
        };
        let rows = table.rows().iter().zip(predicted);
        let predicted =
            Vec::from_iter(rows.map(|(row, counts)| (!is_unpredicted(row)).then_some(counts)));

        let position_column = table
            .find_column(PredictionSource::POSITION_KEY)
            .filter(|_| has_counts);
        source.columns.conversation = position_column.or(source.columns.conversation);
        Ok(Self {
            path: path.to_owned(),
            source,
            labels,
            predicted,
            model_labels,
            cites_positions: position_column.is_some(),
            outcome: has_counts.then(|| find_outcome(path)).flatten(),
        })
    }

    pub fn rows(&self) -> &[Row] {
        self.source.table.rows()
    }
}

/// Parses the cell of each row in `column`, and each distinct cell only once.
fn parse_column<T: Clone>(
    source: &PredictionTable,
    column: usize,
    mut parse_cell: impl FnMut(&str) -> Result<T>,
) -> Result<Vec<T>> {
    let (mut cache, mut values) = (HashMap::new(), Vec::new());
    for row in source.table.rows() {
        let cell = row.get(column);
        if !cache.contains_key(cell) {
            cache.insert(
                cell,
                parse_cell(cell).with_context(|| source.format_location(row))?,
            );
        }
        values.push(cache[cell].clone());
    }
    Ok(values)
}

/// Whether the canonical `label` is a default background label, or is in `background`.
pub fn is_background_among(label: &str, background: Option<&[String]>) -> bool {
    is_background(label) || background.into_iter().flatten().any(|other| other == label)
}

/// The quote distinguishes an object from a label such as `{:`.
fn is_json_object(cell: &str) -> bool {
    cell.strip_prefix('{')
        .is_some_and(|rest| rest.trim_start().starts_with(['"', '}']))
}

/// Reads one label, or a run's JSON object of counts by label.
fn parse_prediction(cell: &str) -> Result<Vec<(String, u32)>> {
    let unknown = Evaluation::UNKNOWN_LABEL;
    if !is_json_object(cell) {
        // A language model's answer may be empty, or too long for a label.
        let label = parse_label(cell).ok().flatten();
        return Ok(vec![(label.unwrap_or_else(|| unknown.to_owned()), 1)]);
    }
    // serde's error would quote the cell, which may be private text.
    let describe_malformed =
        || r#"`predicted` must be a label, or counts by label such as {"joy": 3}"#;
    let counts: BTreeMap<String, u32> = serde_json::from_str(cell)
        .ok()
        .with_context(describe_malformed)?;
    let canonicalise = |(label, count): (String, u32)| {
        if label == unknown {
            return Ok((label, count));
        }
        Ok((
            parse_label(&label)?.with_context(describe_malformed)?,
            count,
        ))
    };
    counts.into_iter().map(canonicalise).collect()
}

/// The outcome of the run that wrote `predictions_file`. The file can be scored without it.
fn find_outcome(predictions_file: &Path) -> Option<Outcome> {
    let path = predictions_file.canonicalize().ok()?;
    let outcome = Outcome::read_from(path.parent()?)
        .and_then(|outcome| outcome.context("no record.json or scores.json is beside the file"));
    outcome
        .inspect_err(|error| {
            warn!("the run's background labels and episodes are unknown: {error:#}")
        })
        .ok()
}
