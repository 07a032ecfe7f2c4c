//! Each variant's primary score, with an error bar.

use erc_metrics::Metric;
use erc_metrics::statistics::Interval;

use super::axis::Axis;
use super::drawing::{
    Align, BLUE, Drawing, GREY, LIGHT_GREY, LineStyle, Plot, Point, VERMILION, estimate_width,
};
use super::rows::{MAX_NAME_LENGTH, PlotRows, format_row_name};
use crate::analysis::Analysis;
use crate::format::elide_middle;
use crate::outside::describe_outside_rows;
use crate::row::Row;
use crate::table::caveats::{
    describe_groups, describe_never_predicted, describe_protocols, describe_single_seeds,
};
use crate::table::{describe_search, format_group_mark, format_stars};

const WIDTH: f64 = 250.0;
/// Where the name of a published system starts, to the right of the score and its marks.
const SYSTEM_LEFT: f64 = WIDTH + 68.0;
const LINE_HEIGHT: f64 = 17.0;
/// Between the last row and the axis.
const PADDING: f64 = 4.0;
/// With more seeds than this, the dots overlap too much to be read.
const MAX_SEED_DOTS: usize = 30;

pub(super) fn draw_scores(analysis: &Analysis<'_>, plotted: &PlotRows<'_>) -> Plot {
    let (metric, rows) = (analysis.primary_metric, &plotted.rows);
    let style = analysis.style;
    let has_intervals = rows.iter().any(|row| row.sample.is_some());
    let get_interval = |row: &&Row<'_>| {
        if has_intervals {
            row.get_interval(metric)
        } else {
            compute_std_interval(row, metric)
        }
    };
    let bars: Vec<_> = rows.iter().map(get_interval).collect();
    let list_seed_scores = |row: &Row<'_>| -> Vec<f64> {
        let runs = row.runs.iter();
        runs.map(|run| run.evaluation.scores[metric]).collect()
    };
    let values = (rows.iter().flat_map(|row| list_seed_scores(row)))
        .chain(rows.iter().filter_map(|row| row.get_published(metric)))
        .chain(bars.iter().flatten().flat_map(|bar| [bar.low, bar.high]));
    let values = values.map(|value| style.scale_score(value));
    let axis = Axis::from_values(values, WIDTH, 7, style.scale_score(0.001));
    let get_x = |score| axis.get_offset(style.scale_score(score));

    let mut drawing = Drawing::default();
    let height = rows.len() as f64 * LINE_HEIGHT + PADDING;
    for (x, text) in axis.list_ticks() {
        drawing.add_line(&[(x, 0.0), (x, height)], LIGHT_GREY, 0.5);
        drawing.add_text((x, height + 9.0), Align::Middle, &text);
    }
    drawing.add_line(&[(0.0, height), (WIDTH, height)], GREY, 0.7);
    let title = format!(
        "{} on {}{}",
        style.format_metric(metric),
        plotted.get_split_name(),
        style.get_unit_suffix()
    );
    drawing.add_text((WIDTH / 2.0, height + 23.0), Align::Middle, &title);

    let mut legend = vec![Marker::Mean];
    let baseline = analysis.results.tables.baseline.as_ref();
    let baselines: Vec<_> = rows
        .iter()
        .filter(|row| Some(&row.variant.name) == baseline)
        .collect();
    if let [row] = baselines[..]
        && let Some(mean) = row.mean
    {
        // The line skips the rows that are not comparable with the baseline.
        let mut top = 0.0;
        for span in rows.chunk_by(|a, b| a.get_group(metric) == b.get_group(metric)) {
            let bottom = top + span.len() as f64 * LINE_HEIGHT;
            if span[0].get_group(metric) == row.get_group(metric) {
                draw_dashed_line(&mut drawing, get_x(mean[metric]), top, bottom + PADDING);
            }
            top = bottom;
        }
        legend.push(Marker::Baseline);
    }

    for (line, (row, bar)) in rows.iter().zip(bars).enumerate() {
        let y = (line as f64 + 0.5) * LINE_HEIGHT;
        drawing.add_text((-8.0, y), Align::End, &format_row_name(row));
        if let Some(Interval { low, high }) = bar {
            draw_error_bar(&mut drawing, get_x(low), get_x(high), y);
            legend.push(if has_intervals {
                Marker::Interval
            } else {
                Marker::Deviation
            });
        }
        if (2..=MAX_SEED_DOTS).contains(&row.runs.len()) {
            for score in list_seed_scores(row) {
                Marker::Seed.draw(&mut drawing, (get_x(score), y + 5.5));
            }
            legend.push(Marker::Seed);
        }
        if let Some(published) = row.get_published(metric) {
            Marker::Published.draw(&mut drawing, (get_x(published), y));
            legend.push(Marker::Published);
            if let Some(system) = row
                .get_published_system()
                .filter(|&system| system != row.variant.name)
            {
                Marker::Published.draw(&mut drawing, (SYSTEM_LEFT, y));
                drawing.add_text(
                    (SYSTEM_LEFT + 8.0, y),
                    Align::Start,
                    &elide_middle(style.get_display_name(system), MAX_NAME_LENGTH),
                );
            }
        }
        if let Some(mean) = row.mean {
            Marker::Mean.draw(&mut drawing, (get_x(mean[metric]), y));
            let score = style.format_score(mean[metric])
                + format_stars(row, metric)
                + &format_group_mark(row.get_marked_group(metric));
            drawing.add_text((WIDTH + 8.0, y), Align::Start, &score);
        }
    }
    legend.sort();
    legend.dedup();
    draw_legend(&mut drawing, &legend);
    if has_intervals && rows.iter().any(|row| row.runs.len() == 1) {
        drawing.add_footnote(
            WIDTH / 2.0,
            "With one seed, an interval covers test conversations alone.",
        );
    }
    let notes = (describe_single_seeds(rows, metric).into_iter())
        .chain(describe_protocols(analysis, rows))
        .chain(describe_groups(analysis, rows, &[metric]))
        .chain(describe_outside_rows(rows))
        .chain(describe_never_predicted(rows))
        .chain(describe_search(analysis));
    notes.for_each(|note| drawing.add_footnote(WIDTH / 2.0, &note));
    plotted.finish(drawing, WIDTH / 2.0, &title)
}

fn compute_std_interval(row: &Row<'_>, metric: Metric) -> Option<Interval> {
    let (mean, deviation) = (row.mean?[metric], row.seed_std?[metric]);
    Some(Interval {
        low: mean - deviation,
        high: mean + deviation,
    })
}

fn draw_error_bar(drawing: &mut Drawing, left: f64, right: f64, y: f64) {
    let cap = |x| [(x, y), (x, y - 2.5), (x, y + 2.5), (x, y)];
    drawing.add_line(&[cap(left), cap(right)].concat(), BLUE, 1.0);
}

fn draw_dashed_line(drawing: &mut Drawing, x: f64, top: f64, bottom: f64) {
    drawing.add_styled_line(&[(x, top), (x, bottom)], GREY, 0.7, LineStyle::Dashed);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Marker {
    Mean,
    Interval,
    Deviation,
    Seed,
    Published,
    Baseline,
}

impl Marker {
    fn draw(self, drawing: &mut Drawing, (x, y): Point) {
        match self {
            Self::Mean => drawing.add_dot((x, y), 2.8, BLUE),
            Self::Interval | Self::Deviation => draw_error_bar(drawing, x - 5.0, x + 5.0, y),
            Self::Seed => drawing.add_dot((x, y), 1.1, GREY),
            Self::Published => drawing.add_diamond((x, y), VERMILION),
            Self::Baseline => draw_dashed_line(drawing, x + 2.0, y - 4.0, y + 4.0),
        }
    }

    fn get_legend_text(self) -> &'static str {
        match self {
            Self::Mean => "Mean",
            Self::Interval => "95% interval",
            Self::Deviation => "± 1 s.d. over seeds",
            Self::Seed => "One seed",
            Self::Published => "Published",
            Self::Baseline => "Baseline",
        }
    }
}

fn draw_legend(drawing: &mut Drawing, marks: &[Marker]) {
    let get_width = |mark: &Marker| estimate_width(mark.get_legend_text()) + 24.0;
    let mut x = WIDTH - marks.iter().map(get_width).sum::<f64>();
    // The legend is centred if it fits, and otherwise extends left, above the row names.
    x = x.min(x / 2.0) + 14.0;
    for mark in marks {
        mark.draw(drawing, (x, -11.0));
        drawing.add_text((x + 8.0, -11.0), Align::Start, mark.get_legend_text());
        x += get_width(mark);
    }
}
