//! Formats a [`ScoreReport`] as text and as JSON.

use erc_metrics::Metric;
use erc_metrics::statistics::Interval;
use serde_json::{Value, json};

use super::error_samples::ErrorSample;
use super::estimates::{FileEstimates, MAX_RESAMPLED_LABELS};
use super::report::{Breakdown, ScoreReport};
use crate::format::{
    align_columns, elide_middle, format_list_note, format_precise_score, sanitise_text,
};

const INTERVAL: &str = "95% interval";
/// In characters. JSON has the whole cell.
const MAX_CELL_LENGTH: usize = 80;

impl ScoreReport {
    /// Aligned tables for a terminal. Those of the slices show `slice_metric`.
    pub fn to_text(&self, slice_metric: Metric) -> String {
        let mut lines = Vec::from_iter(
            self.is_comparison()
                .then(|| self.build_header(&["metric"], "score")),
        );
        for metric in Metric::ALL {
            lines.extend(self.build_lines(&[metric.to_string()], &self.estimates, metric));
        }
        let mut sections = vec![align_columns(&lines), self.describe_scores()];
        if let [scorecard] = &self.scorecards[..] {
            sections.extend([
                scorecard.format_class_table(),
                scorecard.format_confusion_table(),
            ]);
        }
        sections.extend(
            self.breakdowns
                .iter()
                .map(|breakdown| self.format_breakdown(breakdown, slice_metric)),
        );
        sections.extend(
            self.errors
                .as_deref()
                .map(|errors| self.format_errors(errors)),
        );
        sections.join("\n")
    }

    /// For one file a flat object, and for several an object with a list of those under `files`.
    /// Either has `slices` and `errors` if they were requested.
    pub fn to_json(&self) -> Value {
        let scorecards = self.scorecards.iter().map(|scorecard| scorecard.to_json());
        let mut files = self.add_estimates(scorecards, &self.estimates);
        let mut object = match self.is_comparison() {
            true => json!({ "files": files }),
            false => files.remove(0),
        };
        let mut slices = Vec::new();
        for breakdown in &self.breakdowns {
            for slice in &breakdown.slices {
                let objects = slice.files.iter().map(|file| {
                    let mut object = json!(file.scores);
                    object["by"] = json!(breakdown.key);
                    object["slice"] = json!(slice.name);
                    object["turns"] = json!(slice.turn_count);
                    object
                });
                slices.extend(self.add_estimates(objects, &slice.files));
            }
        }
        if !slices.is_empty() {
            object["slices"] = json!(slices);
        }
        if let Some(errors) = &self.errors {
            object["errors"] = json!(errors);
        }
        object
    }

    fn is_comparison(&self) -> bool {
        self.file_names.len() > 1
    }

    /// Adds each file's intervals and tests to its object.
    fn add_estimates(
        &self,
        objects: impl Iterator<Item = Value>,
        files: &[FileEstimates],
    ) -> Vec<Value> {
        let mut objects = Vec::from_iter(objects);
        for (index, (object, file)) in objects.iter_mut().zip(files).enumerate() {
            if self.is_comparison() {
                object["file"] = json!(self.file_names[index]);
            }
            for metric in Metric::ALL {
                let mut set_field =
                    |suffix: &str, value: f64| object[format!("{metric}_{suffix}")] = json!(value);
                if let Some(Interval { low, high }) = file.get_interval(metric) {
                    set_field("ci_low", low);
                    set_field("ci_high", high);
                }
                if index > 0 {
                    set_field("difference", file.scores[metric] - files[0].scores[metric]);
                }
                if let Some(test) = file.tests.get(&metric) {
                    let Interval { low, high } = test.difference.compute_interval();
                    set_field("difference_ci_low", low);
                    set_field("difference_ci_high", high);
                    set_field("p", test.difference.compute_p_value());
                    set_field("p_holm", test.p_holm);
                }
            }
        }
        objects
    }

    fn build_header(&self, key_names: &[&str], score_name: &str) -> Vec<String> {
        let names = match self.is_comparison() {
            true => &[
                "file",
                score_name,
                INTERVAL,
                "difference",
                INTERVAL,
                "p",
                "p (Holm)",
            ][..],
            false => &[score_name, INTERVAL],
        };
        Vec::from_iter(key_names.iter().chain(names).map(|&name| name.to_owned()))
    }

    /// One line per file, each of which starts with `keys`.
    fn build_lines(
        &self,
        keys: &[String],
        files: &[FileEstimates],
        metric: Metric,
    ) -> Vec<Vec<String>> {
        let build_line = |(index, file): (usize, &FileEstimates)| {
            let mut line = keys.to_vec();
            line.extend(self.is_comparison().then(|| self.file_names[index].clone()));
            line.push(format_precise_score(file.scores[metric]));
            line.push(
                file.get_interval(metric)
                    .map(format_interval)
                    .unwrap_or_default(),
            );
            if index > 0 {
                line.push(format!(
                    "{:+.4}",
                    file.scores[metric] - files[0].scores[metric]
                ));
            }
            if let Some(test) = file.tests.get(&metric) {
                line.push(format_interval(test.difference.compute_interval()));
                line.extend([test.difference.compute_p_value(), test.p_holm].map(format_p_value));
            }
            line
        };
        files.iter().enumerate().map(build_line).collect()
    }

    /// The sentences under the table of metrics.
    fn describe_scores(&self) -> String {
        let has_intervals = self.estimates[0].sample.is_some();
        let mut notes = vec![match (has_intervals, self.has_conversations) {
            (true, true) => "The 95% intervals resample conversations.".to_owned(),
            (true, false) => "The 95% intervals resample rows, as no column has conversation ids. \
                They are too narrow if rows share conversations."
                .to_owned(),
            (false, _) => format!(
                "No intervals or tests: they need two conversations, and at most {MAX_RESAMPLED_LABELS} labels."
            ),
        }];
        if self.is_comparison() && has_intervals {
            notes.push(format!(
                "Two-sided paired tests against {}, with Holm's adjustment over the files. They omit the variance over seeds.",
                self.file_names[0]
            ));
        }
        let files = self.file_names.iter().zip(&self.scorecards);
        let unknown_counts =
            files.filter_map(|(name, scorecard)| match scorecard.count_unknown() {
                0 => None,
                count if self.is_comparison() => Some(format!("{name} ({count})")),
                count => Some(count.to_string()),
            });
        notes.extend(format_list_note(
            "Predictions that are not gold labels, scored as wrong",
            unknown_counts,
        ));
        let notes = notes.iter().map(|note| sanitise_text(note) + "\n");
        self.scorecards[0].describe_rows() + &String::from_iter(notes)
    }

    fn format_breakdown(&self, breakdown: &Breakdown, metric: Metric) -> String {
        let mut lines = vec![self.build_header(&[&breakdown.key, "turns"], metric.name())];
        for slice in &breakdown.slices {
            let keys = [
                elide_middle(&slice.name, MAX_CELL_LENGTH),
                slice.turn_count.to_string(),
            ];
            lines.extend(self.build_lines(&keys, &slice.files, metric));
        }
        let note = match self.is_comparison() {
            true => "Holm's adjustment covers all the tests of this table.\n",
            false => "",
        };
        format!(
            "By {}:\n{}{note}",
            sanitise_text(&breakdown.description),
            align_columns(&lines)
        )
    }

    fn format_errors(&self, errors: &[ErrorSample]) -> String {
        if errors.is_empty() {
            return "No prediction is wrong.\n".to_owned();
        }
        let mut header = Vec::from(["count", "conversation", "turn", "label"].map(String::from));
        match self.is_comparison() {
            true => header.extend_from_slice(&self.file_names),
            false => header.push("predicted".to_owned()),
        }
        if errors.iter().any(|error| !error.text.is_empty()) {
            header.extend(["speaker", "text", "previous_text"].map(String::from));
        }
        let mut lines = vec![header];
        for error in errors {
            let (count, turn) = (error.count.to_string(), error.turn.to_string());
            let cells = [&count, &error.conversation, &turn, &error.label].into_iter();
            let cells = cells.chain(&error.predicted).chain([
                &error.speaker,
                &error.text,
                &error.previous_text,
            ]);
            let cells = cells
                .take(lines[0].len())
                .map(|cell| elide_middle(cell, MAX_CELL_LENGTH));
            lines.push(cells.collect());
        }
        format!(
            "Errors, from the most frequent confusion down:\n{}",
            align_columns(&lines)
        )
    }
}

fn format_interval(Interval { low, high }: Interval) -> String {
    format!(
        "[{}, {}]",
        format_precise_score(low),
        format_precise_score(high)
    )
}

fn format_p_value(p: f64) -> String {
    match p {
        ..0.0001 => "<0.0001".to_owned(),
        _ => format_precise_score(p),
    }
}
