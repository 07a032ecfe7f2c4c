//! Learning curves: a panel per variant and a line per seed, all on the same axes.

use erc_runs::{Epoch, Training};

use super::axis::Axis;
use super::drawing::{
    Align, BLUE, Drawing, GREY, LIGHT_GREY, LineStyle, Plot, Point, VERMILION, wrap_words,
};
use super::rows::{PlotRows, format_row_name};
use crate::analysis::get_selection_metric;
use crate::format::elide_middle;
use crate::grouping::deduplicate;
use crate::row::Row;

const PANEL_SIZE: Point = (108.0, 76.0);
const GAP: Point = (16.0, 26.0);
const LINE_HEIGHT: f64 = 10.0;
const MAX_WORD_LENGTH: usize = 22;
const PANELS_PER_ROW: usize = 4;
const MAX_SEEDS: usize = 10;
/// A longer curve is subsampled to about this many points, the resolution of a panel.
const MAX_POINTS: usize = 200;

pub(super) fn draw_validation(plotted: &PlotRows<'_>) -> Option<Plot> {
    let style = plotted.rows[0].style;
    let title = match deduplicate(
        plotted
            .rows
            .iter()
            .map(|row| get_selection_metric(row.variant)),
    )[..]
    {
        [Some(metric)] => format!("{} on validation", style.format_metric(metric)),
        _ => "Validation score".to_owned(),
    };
    let title = title + style.get_unit_suffix();
    draw_curves(plotted, &title, |epoch| style.scale_score(epoch.dev_score))
}

pub(super) fn draw_loss(plotted: &PlotRows<'_>) -> Option<Plot> {
    draw_curves(plotted, "Training loss", |epoch| epoch.loss)
}

fn list_trainings<'a>(row: &'a Row<'_>) -> impl Iterator<Item = &'a Training> {
    let runs = row.runs.iter().take(MAX_SEEDS);
    runs.map(|run| &run.record.outcome.training)
}

fn draw_curves(plotted: &PlotRows<'_>, title: &str, value: impl Fn(&Epoch) -> f64) -> Option<Plot> {
    let list_all_trainings = || plotted.rows.iter().flat_map(|row| list_trainings(row));
    let epoch_count = list_all_trainings()
        .map(|training| training.curve.len())
        .max();
    let epoch_count = epoch_count.filter(|&epoch_count| epoch_count > 0)?;
    let x_axis = Axis::from_values([0.0, epoch_count as f64], PANEL_SIZE.0, 5, 1.0);
    let values = list_all_trainings()
        .flat_map(|training| &training.curve)
        .map(&value);
    let y_axis = Axis::from_values(values, PANEL_SIZE.1, 5, 0.001);

    let headings: Vec<_> = plotted.rows.iter().map(|row| wrap_heading(row)).collect();
    let heading_height = headings.iter().map(Vec::len).max()? as f64 * LINE_HEIGHT;

    let mut drawing = Drawing::default();
    for (panel, row) in plotted.rows.iter().enumerate() {
        let left = (panel % PANELS_PER_ROW) as f64 * (PANEL_SIZE.0 + GAP.0);
        let top = (panel / PANELS_PER_ROW) as f64 * (PANEL_SIZE.1 + GAP.1 + heading_height);
        let (right, bottom) = (left + PANEL_SIZE.0, top + PANEL_SIZE.1);
        for (line, text) in headings[panel].iter().rev().enumerate() {
            let point = (
                left + PANEL_SIZE.0 / 2.0,
                top - 8.0 - line as f64 * LINE_HEIGHT,
            );
            drawing.add_text(point, Align::Middle, text.trim_end());
        }
        for (y, text) in y_axis.list_ticks() {
            drawing.add_line(&[(left, bottom - y), (right, bottom - y)], LIGHT_GREY, 0.5);
            if panel % PANELS_PER_ROW == 0 {
                drawing.add_text((left - 4.0, bottom - y), Align::End, &text);
            }
        }
        for (x, text) in x_axis.list_ticks() {
            drawing.add_line(&[(left + x, bottom), (left + x, bottom + 2.0)], GREY, 0.7);
            drawing.add_text((left + x, bottom + 9.0), Align::Middle, &text);
        }
        drawing.add_line(&[(left, top), (left, bottom), (right, bottom)], GREY, 0.7);

        let get_point = |training: &Training, epoch: usize| {
            let value = value(training.curve.get(epoch.checked_sub(1)?)?);
            let point = (
                left + x_axis.get_offset(epoch as f64),
                bottom - y_axis.get_offset(value),
            );
            point.1.is_finite().then_some(point)
        };
        for training in list_trainings(row) {
            let epochs_drawn = (1..=training.curve.len()).step_by(epoch_count.div_ceil(MAX_POINTS));
            let points: Vec<_> = epochs_drawn
                .filter_map(|epoch| get_point(training, epoch))
                .collect();
            if points.len() > 1 {
                drawing.add_styled_line(&points, BLUE, 0.9, LineStyle::Translucent);
            }
        }
        for best_point in
            list_trainings(row).filter_map(|training| get_point(training, training.best_epoch))
        {
            drawing.add_dot(best_point, 1.9, VERMILION);
        }
    }
    let columns = plotted.rows.len().min(PANELS_PER_ROW) as f64;
    let centre_x = (columns * (PANEL_SIZE.0 + GAP.0) - GAP.0) / 2.0;
    let bottom = drawing.get_bottom();
    drawing.add_text(
        (drawing.get_left() - 6.0, (bottom - 14.0) / 2.0),
        Align::Upright,
        title,
    );
    drawing.add_text((centre_x, bottom + 8.0), Align::Middle, "Epoch");
    drawing.add_footnote(
        centre_x,
        "A line per seed; a dot marks the epoch that was kept.",
    );
    Some(plotted.finish(drawing, centre_x, title))
}

/// Wraps the row's name to the width of a panel, since a grid cell's name may be long.
fn wrap_heading(row: &Row<'_>) -> Vec<String> {
    let name = format_row_name(row);
    let words = name.split_inclusive([' ', '-', '_', '/', '=']);
    wrap_words(
        words.map(|word| elide_middle(word, MAX_WORD_LENGTH)),
        PANEL_SIZE.0 + GAP.0,
    )
}
