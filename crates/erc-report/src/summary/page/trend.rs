//! The share of conversations at risk in each period, as a column chart.
//!
//! Horizontal positions are percentages and the SVG has no `viewBox`, so the chart fits any width
//! while its text keeps its size.

use std::collections::BTreeMap;
use std::iter::successors;

use chrono::NaiveDate;

use super::markup::{format_count, format_quantity, format_risk, format_share, render_section};
use crate::summary::conversations::Summary;
use crate::summary::groups::Totals;
use crate::summary::period::Period;

const MAX_COLUMN_COUNT: usize = 120;
/// The number of columns that have text, on a wide and on a narrow screen.
const MAX_WIDE_LABEL_COUNT: usize = 13;
const MAX_NARROW_LABEL_COUNT: usize = 6;
/// Vertical positions, in pixels.
const PLOT_TOP: f64 = 20.0;
const PLOT_BOTTOM: f64 = 150.0;
const CHART_HEIGHT: f64 = PLOT_BOTTOM + 38.0;

/// The first and the last day on which a conversation started.
pub(super) fn find_date_range(summary: &Summary) -> Option<(NaiveDate, NaiveDate)> {
    let dates = summary
        .conversations
        .iter()
        .filter_map(|chat| Some(chat.start?.date()));
    dates.clone().min().zip(dates.max())
}

/// Returns `None` if there are no dates. Without `period`, their range selects one.
pub(super) fn render_trend(
    summary: &Summary,
    period: Option<Period>,
    overall: &Totals,
) -> Option<String> {
    let (first_date, last_date) = find_date_range(summary)?;
    let period = period.unwrap_or(match (last_date - first_date).num_days() {
        ..21 => Period::Day,
        21..182 => Period::Week,
        _ => Period::Month,
    });
    let mut totals = BTreeMap::<NaiveDate, Totals>::new();
    for chat in &summary.conversations {
        if let Some(start) = chat.start {
            totals
                .entry(period.find_start(start.date()))
                .or_default()
                .add(chat);
        }
    }
    let name = period.name();
    let mut introduction = format!(
        "The share of each {name}’s conversations that are at risk. The dashed line is the overall share, {}.",
        format_share(overall.compute_share_at_risk())
    );
    let starts = successors(Some(period.find_start(first_date)), |&start| {
        Some(period.find_next(start))
    });
    let starts = Vec::from_iter(
        starts
            .take_while(|&start| start <= last_date)
            .take(MAX_COLUMN_COUNT + 1),
    );
    if starts.len() <= MAX_COLUMN_COUNT {
        for start in starts {
            totals.entry(start).or_default();
        }
    } else {
        while totals.len() > MAX_COLUMN_COUNT {
            totals.pop_first();
        }
        let shown = format_quantity(totals.len(), name);
        introduction += &format!(" The chart has only the latest {shown} with a conversation.");
    }
    let chart = render_chart(&totals, period, overall);
    Some(render_section(
        "trend",
        &format!("At risk by {name}"),
        &introduction,
        &chart,
    ))
}

fn render_chart(columns: &BTreeMap<NaiveDate, Totals>, period: Period, overall: &Totals) -> String {
    let shares = columns
        .values()
        .chain([overall])
        .filter_map(Totals::compute_share_at_risk);
    let max_share = (shares.fold(0.1, f64::max) * 10.0).ceil() / 10.0;
    let compute_y = |share: Option<f64>| {
        PLOT_BOTTOM - (PLOT_BOTTOM - PLOT_TOP) * share.unwrap_or_default() / max_share
    };
    let render_rule = |class: &str, share: Option<f64>| {
        let y = compute_y(share);
        format!("<line class=\"{class}\" x2=\"100%\" y1=\"{y:.1}\" y2=\"{y:.1}\"/>\n")
    };
    let mut elements =
        render_rule("axis", None) + &render_rule("mean", overall.compute_share_at_risk());
    let slot_width = 100.0 / columns.len() as f64;
    let width = (slot_width * 0.7).min(9.0);
    let wide_step = columns.len().div_ceil(MAX_WIDE_LABEL_COUNT);
    let narrow_step = columns
        .len()
        .div_ceil(MAX_NARROW_LABEL_COUNT)
        .next_multiple_of(wide_step);
    for (index, (start, totals)) in columns.iter().enumerate() {
        let (centre, share) = (
            (index as f64 + 0.5) * slot_width,
            totals.compute_share_at_risk(),
        );
        let (left, top) = (centre - width / 2.0, compute_y(share));
        elements += &format!(
            "<rect class=\"negative\" x=\"{left:.2}%\" y=\"{top:.1}\" width=\"{width:.2}%\" height=\"{:.1}\" rx=\"2\">\
             <title>{}: {} of {} at risk, mean risk {}</title></rect>\n",
            PLOT_BOTTOM - top,
            period.format_key(*start),
            format_count(totals.at_risk_count),
            format_count(totals.rated_count),
            format_risk(totals.compute_mean_risk()),
        );
        if index % wide_step != 0 {
            continue;
        }
        let date = start.format(if period == Period::Month {
            "%b %Y"
        } else {
            "%-d %b"
        });
        let visibility = if index % narrow_step == 0 {
            ""
        } else {
            " wide-only"
        };
        for (class, y, text) in [
            ("value", top - 6.0, format_share(share)),
            ("date", PLOT_BOTTOM + 17.0, date.to_string()),
            (
                "count",
                PLOT_BOTTOM + 33.0,
                format_quantity(totals.rated_count, "chat"),
            ),
        ] {
            elements += &format!(
                "<text class=\"{class}{visibility}\" x=\"{centre:.2}%\" y=\"{y:.1}\">{text}</text>\n"
            );
        }
    }
    format!("<svg class=\"chart\" height=\"{CHART_HEIGHT}\">\n{elements}</svg>\n")
}
