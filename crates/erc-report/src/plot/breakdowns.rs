//! Scores by label and by topic, and confusion matrices.

use erc_metrics::{ConfusionMatrix, Metric};
use erc_runs::Evaluation;

use super::drawing::Plot;
use super::heat_map::HeatMap;
use super::rows::{MAX_NAME_LENGTH, PlotRows, format_row_name};
use crate::analysis::Analysis;
use crate::format::elide_middle;
use crate::grouping::deduplicate;
use crate::row::Row;
use crate::table::caveats::describe_groups;
use crate::table::format_group_mark;

pub(super) fn draw_labels(analysis: &Analysis<'_>, plotted: &PlotRows<'_>) -> Option<Plot> {
    let labels = deduplicate(plotted.rows.iter().flat_map(|row| row.list_labels()));
    // Weighted F1 depends on the same turns as the F1 of all labels together.
    draw_by_variant(
        analysis,
        plotted,
        Metric::WeightedF1,
        "F1 per label",
        labels,
        |row, label| {
            let class = row.compute_label_scores(label)?.mean;
            (class.support > 0).then_some(class.f1)
        },
    )
}

pub(super) fn draw_topics(analysis: &Analysis<'_>, plotted: &PlotRows<'_>) -> Option<Plot> {
    let metric = analysis.primary_metric;
    let topics = deduplicate(plotted.rows.iter().flat_map(|row| row.list_topics()));
    let subject = format!("{} per topic", analysis.style.format_metric(metric));
    draw_by_variant(analysis, plotted, metric, &subject, topics, |row, topic| {
        Some(row.compute_topic_scores(topic)?.mean[metric])
    })
}

/// Rows that are not comparable on `metric` are marked.
fn draw_by_variant(
    analysis: &Analysis<'_>,
    plotted: &PlotRows<'_>,
    metric: Metric,
    subject: &str,
    columns: Vec<&str>,
    value: impl Fn(&Row<'_>, &str) -> Option<f64>,
) -> Option<Plot> {
    let map = HeatMap {
        title: format!(
            "{subject} on {}{}",
            plotted.get_split_name(),
            analysis.style.get_unit_suffix()
        ),
        rows: plotted
            .rows
            .iter()
            .map(|row| format_row_name(row) + &format_group_mark(row.get_marked_group(metric)))
            .collect(),
        columns,
        axis_titles: None,
        is_percent: analysis.style.is_percent,
    };
    let (mut drawing, centre_x) =
        map.draw(|row, column| value(plotted.rows[row], map.columns[column]))?;
    for note in describe_groups(analysis, &plotted.rows, &[metric]) {
        drawing.add_footnote(centre_x, &note);
    }
    Some(plotted.finish(drawing, centre_x, &map.title))
}

/// Plots the share of each gold label that received each prediction, over all seeds.
pub(super) fn draw_confusion(row: &Row<'_>) -> Option<Plot> {
    let labels = &row.runs.first()?.record.outcome.labels;
    let mut total = ConfusionMatrix::new(labels.len());
    for run in &row.runs {
        let confusion = &run.evaluation.confusion;
        if run.record.outcome.labels != *labels || confusion.label_count() != labels.len() {
            return None;
        }
        total.merge(confusion);
    }
    let unknown = (total.count_unknown() > 0).then_some(Evaluation::UNKNOWN_LABEL);
    let map = HeatMap {
        title: format!(
            "{} on {}{}",
            format_row_name(row),
            elide_middle(row.get_split_name(), MAX_NAME_LENGTH),
            row.style.get_unit_suffix()
        ),
        rows: labels.clone(),
        columns: labels.iter().map(String::as_str).chain(unknown).collect(),
        axis_titles: Some(("Gold label", "Predicted label (share of the row)")),
        is_percent: row.style.is_percent,
    };
    let (drawing, _) = map.draw(|gold, column| {
        let predicted = labels
            .get(column)
            .map_or(ConfusionMatrix::UNKNOWN, |_| column);
        let support = total.compute_class_scores(gold).support;
        (support > 0).then(|| total.count(gold, predicted) as f64 / support as f64)
    })?;
    Some(drawing.finish(&map.title))
}
