//! Formats the cross-validation scores of a support set.

use erc_metrics::statistics::{Interval, Jackknife, RunSample};
use erc_metrics::{ConfusionMatrix, Metric, Scores};

use crate::format::align_columns;

/// A label with fewer turns than this has an unreliable score.
const MIN_RELIABLE_SUPPORT: u64 = 5;

/// A support set's scores, cross-validated by conversation.
pub struct CrossValidationReport<'a> {
    /// The labels' names.
    pub labels: &'a [String],
    /// The indices of the background labels.
    pub background: &'a [usize],
    /// For each label, the emotion whose built-in knowledge it has.
    pub emotions: &'a [Option<&'a str>],
    /// The gold and the predicted label of each turn of each conversation.
    pub held_out: &'a [Vec<(usize, usize)>],
    /// The number of those conversations that the encoder was trained on.
    pub trained_count: usize,
}

impl CrossValidationReport<'_> {
    /// The scores with their intervals, then each label's count and score.
    pub fn to_text(&self) -> String {
        let (label_count, mut confusion) =
            (self.labels.len(), ConfusionMatrix::new(self.labels.len()));
        self.held_out
            .iter()
            .flatten()
            .for_each(|&(gold, predicted)| confusion.add(gold, predicted));
        let scores = Scores::new(&confusion, self.background);
        let to_entry = |&(gold, predicted): &_| (gold, predicted, 1);
        let entries = self
            .held_out
            .iter()
            .map(|turns| turns.iter().map(to_entry).collect());
        let jackknife = Jackknife::new(&Vec::from_iter(entries), label_count, self.background);
        let sample = jackknife.and_then(|jackknife| RunSample::new(&[(scores, jackknife)]));
        let build_score_line = |metric: Metric| {
            let interval = sample.as_ref().map(|sample| {
                sample
                    .estimate_mean(metric)
                    .compute_interval()
                    .clamp_to_range(metric)
            });
            let format_interval =
                |Interval { low, high }| format!("95% interval {low:.2} to {high:.2}");
            vec![
                metric.to_string(),
                format!("{:.3}", scores[metric]),
                interval.map(format_interval).unwrap_or_default(),
                match self.trained_count {
                    0 => String::new(),
                    count => {
                        format!("too high: the model was trained on {count} of these conversations")
                    }
                },
            ]
        };

        let mut lines = vec![["label", "messages", "f1", ""].map(String::from).to_vec()];
        for (label, name) in self.labels.iter().enumerate() {
            let class = confusion.compute_class_scores(label);
            let notes = [
                self.background
                    .contains(&label)
                    .then(|| "background".to_owned()),
                self.emotions[label].map(|emotion| format!("with built-in knowledge of {emotion}")),
                (class.support < MIN_RELIABLE_SUPPORT).then(|| "too few to judge".to_owned()),
            ];
            let notes: Vec<_> = notes.into_iter().flatten().collect();
            lines.push(vec![
                name.clone(),
                class.support.to_string(),
                format!("{:.2}", class.f1),
                notes.join("; "),
            ]);
        }
        format!(
            "Cross-validated by conversation, on the support's {} conversations:\n{}{}\
             Expect lower scores on chats with fewer emotions than the support has.",
            self.held_out.len(),
            align_columns(&[Metric::EmotionMicroF1, Metric::MacroF1].map(build_score_line)),
            align_columns(&lines)
        )
    }
}
