//! Chooses the plots of an experiment and their file names.

mod axis;
mod breakdowns;
mod corpus;
mod curves;
mod drawing;
mod files;
mod heat_map;
mod pdf;
mod rows;
mod scores;
mod svg;

use std::collections::HashSet;

use crate::analysis::Analysis;
use crate::format::{make_slug, make_unique};
use crate::row::VALIDATION;
use crate::style::Style;
pub(crate) use corpus::{draw_correlations, draw_label_counts};
use drawing::Plot;
pub(crate) use files::render_plots;
use rows::PlotRows;

/// The file name of each plot starts with one of these.
const FILE_PREFIXES: [&str; 5] = [SCORES, LABELS, TOPICS, CONFUSION, CURVES];
const SCORES: &str = "scores-";
const LABELS: &str = "labels-";
const TOPICS: &str = "topics-";
const CONFUSION: &str = "confusion-";
const CURVES: &str = "curves-";

/// Whether [`draw_all`] could lead to a file called `name`.
pub(crate) fn is_plot_name(name: &str) -> bool {
    (name.ends_with(".svg") || name.ends_with(".pdf"))
        && FILE_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// Returns each plot with its file stem, which does not depend on `tables.labels`.
pub(crate) fn draw_all(analysis: &Analysis<'_>) -> Vec<(String, Plot)> {
    let (mut plots, mut used_stems) = (Vec::new(), HashSet::new());
    let mut add_plot = |prefix: &str, subject: &str, plot: Option<Plot>| {
        plots.extend(plot.map(|plot| {
            (
                make_unique(format!("{prefix}{subject}"), &mut used_stems),
                plot,
            )
        }));
    };
    for rows in analysis.group_by_test_set() {
        let Some(plotted) = PlotRows::select(analysis, rows) else {
            continue;
        };
        let test_set = make_slug(plotted.rows[0].get_test_set().unwrap_or(VALIDATION));
        add_plot(
            SCORES,
            &test_set,
            Some(scores::draw_scores(analysis, &plotted)),
        );
        add_plot(
            LABELS,
            &test_set,
            breakdowns::draw_labels(analysis, &plotted),
        );
        add_plot(
            TOPICS,
            &test_set,
            breakdowns::draw_topics(analysis, &plotted),
        );
        for row in &plotted.rows {
            let subject = format!(
                "{test_set}-{}",
                make_slug(&row.format_short_label(Style::default()))
            );
            add_plot(CONFUSION, &subject, breakdowns::draw_confusion(row));
        }
    }
    // Training is the same whatever the test set.
    let first_rows = analysis
        .rows
        .iter()
        .filter(|row| row.test_index.unwrap_or(0) == 0 && !row.is_outside());
    if let Some(plotted) = PlotRows::select(analysis, first_rows.collect()) {
        add_plot(CURVES, "validation", curves::draw_validation(&plotted));
        add_plot(CURVES, "loss", curves::draw_loss(&plotted));
    }
    plots
}
