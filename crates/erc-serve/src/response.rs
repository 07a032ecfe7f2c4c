//! The body of a successful reply to `POST /label`.

use indexmap::IndexMap;
use serde::Serialize;

use crate::model::Predictions;

#[derive(Serialize)]
pub(crate) struct LabelResponse<'a> {
    messages: Vec<MessageLabel<'a>>,
}

/// Both fields are null for a role that gets no prediction.
#[derive(Default, Serialize)]
struct MessageLabel<'a> {
    predicted: Option<&'a str>,
    probabilities: Option<IndexMap<&'a str, f64>>,
}

impl<'a> LabelResponse<'a> {
    pub(crate) fn new(labels: &'a [String], predictions: &Predictions) -> Self {
        let rows = predictions.probabilities.chunks(labels.len());
        let messages = rows.zip(&predictions.predicted).map(|(row, label)| {
            let names = labels.iter().map(String::as_str);
            label.map_or_else(MessageLabel::default, |label| MessageLabel {
                predicted: Some(&labels[label]),
                probabilities: Some(names.zip(row.iter().map(round_probability)).collect()),
            })
        });
        Self {
            messages: messages.collect(),
        }
    }
}

/// To the four decimals that `predict` writes.
fn round_probability(&probability: &f32) -> f64 {
    (f64::from(probability) * 1e4).round_ties_even() / 1e4
}
