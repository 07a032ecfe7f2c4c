//! Refuses label cells that would silently become classes of their own.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use erc_io::read::Input;

use crate::{Corpus, LabelMap};

/// Fails on a cell with several labels, or on a negative sentinel, unless `label_map` names it.
pub(super) fn check_labels(corpus: &Corpus, label_map: &LabelMap, input: &Input) -> Result<()> {
    let mut first_lines = BTreeMap::new();
    for turn in corpus.turns() {
        if let Some(label) = turn.label.as_deref() {
            let line = first_lines.entry(label).or_insert(turn.line);
            *line = turn.line.min(*line);
        }
    }
    let is_negative = |label: &str| label.parse::<f64>().is_ok_and(|number| number < 0.0);
    // Several negative values are a scale, such as -2 to 2.
    let is_scale = first_lines
        .keys()
        .filter(|label| is_negative(label))
        .count()
        > 1;
    let has_several_labels = |label: &str| {
        let parts = label.split([',', ';', '|', '#', '+', '/', '&']);
        let parts = Vec::from_iter(parts.filter(|part| part.contains(char::is_alphanumeric)));
        let is_label = |part: &&str| first_lines.contains_key(part.trim_matches('_'));
        // One name may contain a separator too, as `joy/happiness`, `calm, content` and `1,5` do.
        let is_word = |part: &&str| part.starts_with(char::is_alphabetic) && !part.ends_with('_');
        let is_list = label.contains([',', ';', '|'])
            && (parts.len() > 2 || !label.contains(',') || parts.iter().all(is_word));
        parts.len() > 1 && (is_list || parts.iter().any(is_label))
    };
    let unmapped = first_lines
        .iter()
        .filter(|(label, _)| !label_map.contains(label));
    let invalid = unmapped
        .filter(|(label, _)| has_several_labels(label) || (is_negative(label) && !is_scale));
    let Some((label, &line)) = invalid.min_by_key(|(_, line)| **line) else {
        return Ok(());
    };
    let cause = if is_negative(label) {
        "usually marks an unlabelled turn"
    } else {
        "holds several labels, but a turn has one"
    };
    let label = label.escape_debug();
    bail!(
        "{}: the label `{label}` {cause}; ignore it with `--map='{label}='` or give it one name \
         with `--map='{label}=NAME'`, or map it under [data.labels]",
        input.format_location(line)
    )
}
