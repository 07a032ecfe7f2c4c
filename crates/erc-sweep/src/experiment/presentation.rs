//! Validates the keys of `[tables]` that only change how tables look.

use std::collections::{BTreeSet, HashMap};

use erc_metrics::Metric;
use erc_runs::{InvalidSetting, TableColumn, TableKind, TableSettings, Variant};
use itertools::Itertools;

use super::spelling::suggest_name;

const MAX_DIGITS: usize = 6;
/// In characters. TeX cannot measure a line that is much longer than these.
const MAX_LABEL_LENGTH: usize = 120;
const MAX_CAPTION_LENGTH: usize = 1000;
/// The punctuation that is safe in the argument of `\label` and of `\citep`.
const KEY_PUNCTUATION: &str = ":-_./+";

type Validation = Result<(), InvalidSetting>;

/// The names of an experiment that `[tables]` can refer to.
pub(super) struct KnownNames<'a> {
    /// All of the file's variants, including any that `--set` excluded from `cells`.
    pub variants: &'a [&'a str],
    /// Includes those that a higher layer or `--dev-only` removed.
    pub test_sets: &'a BTreeSet<String>,
    /// The systems of published scores, whether or not their test sets are scored.
    pub systems: Vec<&'a str>,
    pub cells: &'a [Variant],
    /// Whether `--set` changes the cells, so that they may lack a value that the file has a label for.
    pub has_assignments: bool,
}

pub(super) fn validate_presentation(tables: &TableSettings, names: &KnownNames<'_>) -> Validation {
    if let Some(digits) = tables.digits.filter(|&digits| digits > MAX_DIGITS) {
        return reject(
            "digits",
            format!("must be from 0 to {MAX_DIGITS}, not {digits}"),
        );
    }
    if tables.digits == Some(0) && !tables.percent {
        return reject(
            "digits",
            "0 would round every score to 0 or 1; set percent = true too",
        );
    }
    if let Some(caption) = &tables.caption {
        validate_text("caption", caption, MAX_CAPTION_LENGTH)?;
    }
    if let Some(label) = &tables.latex_label {
        validate_latex_key("latex_label", label)?;
    }
    validate_columns(tables, names.cells)?;
    validate_latex_tables(tables)?;
    validate_labels(tables, names)?;
    validate_citations(tables, names)
}

/// Returns `tab:` and `experiment_name`, without the characters that `\label` does not accept.
pub(super) fn build_latex_label(experiment_name: &str) -> String {
    format!(
        "tab:{}",
        experiment_name.replace(|c| !is_key_character(c), "-")
    )
}

fn validate_columns(tables: &TableSettings, cells: &[Variant]) -> Validation {
    let Some(columns) = &tables.columns else {
        return Ok(());
    };
    let is_score = |column: &TableColumn| matches!(column, TableColumn::Score(_));
    if !columns.iter().any(is_score) {
        return reject("columns", "has no metric; add one, such as \"weighted_f1\"");
    }
    for (index, column) in columns.iter().enumerate() {
        let preceding = &columns[..index];
        if *column == TableColumn::Interval {
            if !preceding.last().is_some_and(is_score) {
                return reject(
                    "columns",
                    "`interval` must directly follow its metric; move it",
                );
            }
        } else if preceding.contains(column) {
            return reject(
                "columns",
                format!("has `{}` twice; remove one", column.get_name()),
            );
        }
    }
    if columns.contains(&TableColumn::Grid) && cells.iter().all(|cell| cell.grid.is_empty()) {
        return reject(
            "columns",
            "has `grid`, and the experiment has no [grid]; remove it",
        );
    }
    match tables.metric {
        Some(metric) if !columns.contains(&TableColumn::Score(metric)) => reject(
            "columns",
            format!("lacks `{metric}`, which is `tables.metric`; add it, or change that key"),
        ),
        _ => Ok(()),
    }
}

fn validate_latex_tables(tables: &TableSettings) -> Validation {
    let message = match &tables.latex_tables {
        Some(kinds) if kinds.is_empty() => {
            "is empty; list \"scores\", \"comparisons\" or \"pivot\""
        }
        Some(kinds) if !kinds.iter().all_unique() => "has a kind of table twice; remove one",
        Some(kinds) if kinds.contains(&TableKind::Comparisons) && tables.baseline.is_none() => {
            "has `comparisons`, which needs `tables.baseline`; set that key"
        }
        Some(kinds) if kinds.contains(&TableKind::Pivot) && tables.pivot.is_none() => {
            "has `pivot`, which needs `tables.pivot`; set that key"
        }
        _ => return Ok(()),
    };
    reject("latex_tables", message)
}

fn validate_labels(tables: &TableSettings, names: &KnownNames<'_>) -> Validation {
    if tables.labels.is_empty() {
        return Ok(());
    }
    let test_sets = Vec::from_iter(names.test_sets.iter().map(String::as_str));
    let mut valid = BTreeSet::from_iter([names.variants, &test_sets, &names.systems].concat());
    valid.extend(Metric::ALL.map(Metric::name));
    let settings = names.cells.iter().flat_map(|cell| &cell.grid);
    valid.extend(settings.flat_map(|(key, value)| [key.as_str(), value.as_str()]));
    let pivots = tables.pivot.iter();
    for axis in pivots.flat_map(|pivot| [&pivot.rows, &pivot.columns]) {
        valid.insert(axis);
        valid.extend(names.cells.iter().filter_map(|cell| {
            let config = &cell.description.config;
            axis.split('.')
                .fold(config, |value, key| &value[key])
                .as_str()
        }));
    }
    for (name, label) in &tables.labels {
        let key = format!("labels.{name}");
        if !valid.contains(name.as_str()) && !names.has_assignments {
            let suggestion = suggest_name(name, &Vec::from_iter(valid));
            let expected = "a variant, test set, metric, published system, grid key or grid value";
            return reject(&key, format!("`{name}` is not {expected}; {suggestion}"));
        }
        validate_text(&key, label, MAX_LABEL_LENGTH)?;
    }
    for group in [names.variants, &test_sets] {
        let mut names_by_label = HashMap::new();
        for &name in group {
            let label = tables.labels.get(name).map_or(name, String::as_str);
            if let Some(other) = names_by_label.insert(label, name) {
                let message =
                    format!("`{other}` and `{name}` are both shown as `{label}`; change one");
                return reject("labels", message);
            }
        }
    }
    Ok(())
}

fn validate_citations(tables: &TableSettings, names: &KnownNames<'_>) -> Validation {
    let valid = BTreeSet::from_iter([names.variants, &names.systems].concat());
    for (name, citation_keys) in &tables.citations {
        let key = format!("citations.{name}");
        if !valid.contains(name.as_str()) {
            let suggestion = suggest_name(name, &Vec::from_iter(valid));
            let message = format!("`{name}` is not a variant or a published system; {suggestion}");
            return reject(&key, message);
        }
        (citation_keys.split(',')).try_for_each(|part| validate_latex_key(&key, part.trim()))?;
    }
    Ok(())
}

fn validate_text(key: &str, text: &str, max_length: usize) -> Validation {
    if text.trim().is_empty() || text.chars().count() > max_length {
        return reject(
            key,
            format!("must be a text of 1 to {max_length} characters"),
        );
    }
    Ok(())
}

/// LaTeX has no escapes in a key, so an unsafe character is an error.
fn validate_latex_key(key: &str, value: &str) -> Validation {
    validate_text(key, value, MAX_LABEL_LENGTH)?;
    if !value.chars().all(is_key_character) {
        let message = format!(
            "`{value}` is not a LaTeX key; use ASCII letters, digits and `{KEY_PUNCTUATION}`"
        );
        return reject(key, message);
    }
    Ok(())
}

fn is_key_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || KEY_PUNCTUATION.contains(character)
}

fn reject(key: &str, message: impl Into<String>) -> Validation {
    Err(InvalidSetting::new(format!("tables.{key}"), message))
}
