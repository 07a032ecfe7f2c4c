//! Cohen's κ between two columns of a file.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context, Result, ensure};
use erc_data::{Conversation, canonicalise_status, parse_label};
use erc_io::read::Table;
use erc_metrics::ConfusionMatrix;
use erc_metrics::statistics::compute_cohen_kappa;
use serde::Serialize;

use crate::grouping::count_values;
use crate::scorecard::sort_labels;

/// Inter-annotator agreement. A κ is `None` if chance alone would give full agreement.
#[derive(Serialize)]
pub struct Agreement {
    pub(super) columns: [String; 2],
    /// `message`, or `conversation` for columns that never change within one.
    pub(super) unit: &'static str,
    /// The number of units that both columns label.
    pub(super) count: usize,
    pub(super) kappa: Option<f64>,
    /// Over the units to which neither column gives a background label.
    pub(super) kappa_without_background: Option<f64>,
    /// Each label against all others.
    pub(super) kappa_by_label: BTreeMap<String, Option<f64>>,
}

/// Parses a label. Numbers are normalised, so that `+2`, `2,0` and `2` are equal.
fn parse_value(cell: &str) -> Result<Option<String>> {
    let normalise_number = |label: String| {
        let number = label.replace(',', ".").parse::<f64>().ok();
        let number = number.filter(|number| number.is_finite());
        number.map_or(label, |number| (number + 0.0).to_string())
    };
    Ok(parse_label(cell)?.map(normalise_number))
}

impl Agreement {
    /// Compares two `columns` of the `table` that `conversations` were read from, on their rows.
    pub fn new<'a>(
        table: &Table,
        columns: [&str; 2],
        conversations: impl Iterator<Item = &'a Conversation>,
        is_background: impl Fn(&str) -> bool,
    ) -> Result<Self> {
        let lines = conversations
            .enumerate()
            .flat_map(|(index, chat)| chat.turns.iter().map(move |turn| (turn.line, index)));
        let conversation_by_line: HashMap<usize, usize> = lines.collect();
        let find_column = |name| {
            table
                .find_column(name)
                .with_context(|| format!("there is no column `{name}`"))
        };
        let column_indices = [find_column(columns[0])?, find_column(columns[1])?];
        let (mut by_message, mut by_conversation) =
            (Vec::new(), BTreeMap::<usize, [Option<String>; 2]>::new());
        let mut is_constant = true;
        for row in table.rows() {
            let Some(&index) = conversation_by_line.get(&row.line) else {
                continue;
            };
            let [first, second] = column_indices.map(|column| {
                parse_value(row.get(column)).with_context(|| format!("line {}", row.line))
            });
            let values = [first?, second?];
            let known_values = by_conversation.entry(index).or_default();
            for (known, value) in known_values.iter_mut().zip(&values) {
                is_constant &= value
                    .as_ref()
                    .is_none_or(|value| known.get_or_insert_with(|| value.clone()) == value);
            }
            by_message.push(values);
        }
        let (unit, units) = if is_constant && by_conversation.len() < by_message.len() {
            let normalise_status =
                |value: Option<String>| value.map(|value| canonicalise_status(&value).to_owned());
            let pairs = by_conversation.into_values();
            (
                "conversation",
                pairs.map(|pair| pair.map(normalise_status)).collect(),
            )
        } else {
            ("message", by_message)
        };
        let pairs: Vec<[String; 2]> = units
            .into_iter()
            .filter_map(|[first, second]| Some([first?, second?]))
            .collect();
        let [first, second] = columns;
        ensure!(
            !pairs.is_empty(),
            "no {unit} has both `{first}` and `{second}` filled in"
        );
        let labels = sort_labels(pairs.iter().flatten())
            .with_context(|| format!("`{first}` and `{second}`"))?;

        let counts = count_values(pairs.iter().map(|pair| {
            pair.each_ref()
                .map(|label| labels.partition_point(|other| other < label))
        }));
        // `get_class` maps a label to one of `class_count` classes; `None` excludes the pair.
        let compute_kappa = |class_count: usize, get_class: &dyn Fn(usize) -> Option<usize>| {
            let mut confusion = ConfusionMatrix::new(class_count);
            for (&[first, second], &count) in &counts {
                get_class(first)
                    .zip(get_class(second))
                    .inspect(|&(first, second)| confusion.add_many(first, second, count as u64));
            }
            compute_cohen_kappa(&confusion)
        };
        let compute_label_kappa = |(label, name): (usize, &String)| {
            let kappa = compute_kappa(2, &|other| Some(usize::from(other == label)));
            (name.clone(), kappa)
        };
        Ok(Self {
            columns: columns.map(str::to_owned),
            unit,
            count: pairs.len(),
            kappa: compute_kappa(labels.len(), &Some),
            kappa_without_background: compute_kappa(labels.len(), &|label| {
                (!is_background(&labels[label])).then_some(label)
            }),
            kappa_by_label: labels.iter().enumerate().map(compute_label_kappa).collect(),
        })
    }
}
