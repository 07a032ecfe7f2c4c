//! Formats an inspection for a terminal.

use std::collections::BTreeMap;
use std::fmt::Display;

use super::agreement::Agreement;
use super::duplicates::Duplicates;
use super::satisfaction::Correlations;
use super::statistics::{Inspection, Sizes, SplitStatistics};
use crate::format::{align_columns, sanitise_text};

fn build_line<T: Display>(name: &str, cells: impl IntoIterator<Item = T>) -> Vec<String> {
    let cells = cells.into_iter().map(|cell| cell.to_string());
    [name.to_owned()].into_iter().chain(cells).collect()
}

fn format_coefficient(value: Option<f64>) -> String {
    value.map_or("–".to_owned(), |value| format!("{value:.3}"))
}

impl Inspection {
    /// Formats the sizes, labels and problems, followed by the optional sections.
    pub fn to_text(&self) -> String {
        let mut sections = vec![self.format_sizes()];
        sections.extend((!self.total_sizes.labels.is_empty()).then(|| self.format_label_counts()));
        sections.push(self.format_problems());
        sections.extend((!self.overlaps.is_empty()).then(|| self.format_overlaps()));
        sections.extend(format_counts("status", &self.statuses));
        sections.extend(format_counts("satisfaction", &self.satisfaction));
        sections.extend(self.correlations.iter().map(Correlations::to_text));
        sections.extend(self.agreement.iter().map(Agreement::to_text));
        sections.join("\n")
    }

    /// Each split, and their total if there are several.
    fn list_columns(&self) -> impl Iterator<Item = (&str, &Sizes)> {
        let total = (self.splits.len() > 1).then_some(("total", &self.total_sizes));
        self.splits
            .iter()
            .map(|split| (split.split.as_str(), &split.sizes))
            .chain(total)
    }

    fn format_sizes(&self) -> String {
        let header = "conversations,utterances,unlabelled,longest conversation";
        let mut lines = vec![build_line("split", header.split(','))];
        for (name, sizes) in self.list_columns() {
            let counts = [
                sizes.conversations,
                sizes.utterances,
                sizes.unlabelled,
                sizes.longest_conversation,
            ];
            lines.push(build_line(name, counts));
        }
        align_columns(&lines)
    }

    fn format_label_counts(&self) -> String {
        let mut labels = Vec::from_iter(&self.total_sizes.labels);
        labels.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        let labelled = (self.total_sizes.utterances - self.total_sizes.unlabelled) as f64;
        let mut lines = vec![build_line(
            "label",
            self.list_columns()
                .map(|(name, _)| name)
                .chain(["share", ""]),
        )];
        lines.extend(labels.into_iter().map(|(label, &total)| {
            let counts = self
                .list_columns()
                .map(|(_, sizes)| sizes.labels.get(label).unwrap_or(&0).to_string());
            let note = if self.background.contains(label) {
                "background"
            } else {
                ""
            };
            let share = format!("{:.1}%", 100.0 * total as f64 / labelled);
            build_line(label, counts.chain([share, note.to_owned()]))
        }));
        align_columns(&lines)
    }

    fn format_overlaps(&self) -> String {
        let mut lines = vec![build_line("copies", ["conversations", "utterances"])];
        for overlap in &self.overlaps {
            let (split, corpus) = (&overlap.split, sanitise_text(&overlap.corpus));
            let name = format!("{split} in {corpus} ({})", overlap.corpus_split);
            lines.push(build_line(
                &name,
                [overlap.conversations, overlap.utterances],
            ));
        }
        align_columns(&lines)
    }

    fn format_problems(&self) -> String {
        let format_first_line = |duplicates: &Duplicates| {
            duplicates
                .first_line
                .map(|line| format!(", the first at line {line}"))
                .unwrap_or_default()
        };
        let describe_misspelling = |[a, b]: &[String; 2]| {
            sanitise_text(&format!(
                "The labels `{a}` and `{b}` may be one label misspelt."
            ))
        };
        let mut problems: Vec<String> =
            self.alike_labels.iter().map(describe_misspelling).collect();
        for SplitStatistics {
            split, duplicates, ..
        } in &self.splits
        {
            if duplicates.conversations == 0 {
                continue;
            }
            problems.push(format!(
                "Duplicates in {split}: {} conversations repeat an earlier one{}.",
                duplicates.conversations,
                format_first_line(duplicates)
            ));
        }
        for leak in self
            .leaks
            .iter()
            .filter(|leak| leak.duplicates.conversations + leak.long_messages > 0)
        {
            problems.push(format!(
                "Leak from {} into {}: {} conversations{}, and {} long messages.",
                leak.from,
                leak.split,
                leak.duplicates.conversations,
                format_first_line(&leak.duplicates),
                leak.long_messages
            ));
        }
        if problems.is_empty() {
            problems.push("No misspelt labels, duplicates or leaks.".to_owned());
        }
        for SplitStatistics {
            split, sizes, rare, ..
        } in self.splits.iter().filter(|split| !split.rare.is_empty())
        {
            let counted = rare.iter().map(|label| {
                let count = sizes.conversations_by_label.get(label).unwrap_or(&0);
                format!("{label} ({count})")
            });
            problems.push(format!(
                "Too rare in {split} for training episodes of {} conversations a label: {}.",
                self.per_episode,
                sanitise_text(&counted.collect::<Vec<_>>().join(", "))
            ));
        }
        problems.join("\n") + "\n"
    }
}

fn format_counts<T: Display>(name: &str, counts: &BTreeMap<T, usize>) -> Option<String> {
    (!counts.is_empty()).then(|| {
        align_columns(&[
            build_line(name, counts.keys()),
            build_line("conversations", counts.values()),
        ])
    })
}

impl Correlations {
    fn to_text(&self) -> String {
        let levels = self.r.values().take(1).flat_map(BTreeMap::keys);
        let mut lines = vec![build_line("satisfaction", levels)];
        lines.extend(
            self.r.iter().map(|(emotion, r)| {
                build_line(emotion, r.values().copied().map(format_coefficient))
            }),
        );
        let whose = if self.visitors_only {
            "the visitor's"
        } else {
            "anyone's"
        };
        let level = if self.is_binned {
            "a quintile (by its lower bound)"
        } else {
            "a level"
        };
        format!(
            "Pearson's r between an emotion in {whose} turns and {level} of satisfaction, over {} conversations\n{}",
            self.conversations,
            align_columns(&lines)
        )
    }
}

impl Agreement {
    fn to_text(&self) -> String {
        let overall = [
            ("all labels", self.kappa),
            ("without background", self.kappa_without_background),
        ];
        let by_label = self
            .kappa_by_label
            .iter()
            .map(|(label, &kappa)| (label.as_str(), kappa));
        let lines = overall
            .into_iter()
            .chain(by_label)
            .map(|(name, kappa)| build_line(name, [format_coefficient(kappa)]));
        let [first, second] = self.columns.each_ref().map(|column| sanitise_text(column));
        format!(
            "Cohen's κ between `{first}` and `{second}`, over {} {}s\n{}",
            self.count,
            self.unit,
            align_columns(&lines.collect::<Vec<_>>())
        )
    }
}
