//! The plots of a corpus's inspection, each with its file stem.

use std::collections::BTreeMap;

use super::drawing::{Align, BLUE, Drawing, Plot};
use super::heat_map::HeatMap;
use super::rows::MAX_NAME_LENGTH;
use crate::format::elide_middle;

const BAR_LENGTH: f64 = 220.0;
const BAR_PITCH: f64 = 15.0;

/// Plots the number of turns with each label, in descending order.
pub(crate) fn draw_label_counts(counts: &BTreeMap<String, usize>) -> Option<(String, Plot)> {
    let (max_count, title) = (*counts.values().max()? as f64, "Messages by label");
    let mut labels = Vec::from_iter(counts);
    labels.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    let mut drawing = Drawing::default();
    for (row, (label, &count)) in labels.into_iter().enumerate() {
        let y = row as f64 * BAR_PITCH;
        let length = (count as f64 / max_count * BAR_LENGTH).max(1.0);
        drawing.add_text((-5.0, y), Align::End, &elide_middle(label, MAX_NAME_LENGTH));
        drawing.add_rectangle((0.0, y - 5.0), (length, 10.0), BLUE);
        drawing.add_text((length + 4.0, y), Align::Start, &count.to_string());
    }
    drawing.add_text((BAR_LENGTH / 2.0, -BAR_PITCH - 3.0), Align::Middle, title);
    Some(("balance".to_owned(), drawing.finish(title)))
}

/// Pearson's r by emotion and level of satisfaction.
pub(crate) fn draw_correlations(
    r: &BTreeMap<String, BTreeMap<erc_data::Rating, Option<f64>>>,
) -> Option<(String, Plot)> {
    let levels: Vec<String> = r.values().next()?.keys().map(ToString::to_string).collect();
    let values: Vec<Vec<_>> = r
        .values()
        .map(|by_level| by_level.values().copied().collect())
        .collect();
    let map = HeatMap {
        title: "Pearson's r".to_owned(),
        rows: r.keys().cloned().collect(),
        columns: levels.iter().map(String::as_str).collect(),
        axis_titles: Some(("emotion present", "satisfaction")),
        is_percent: false,
    };
    let (drawing, _) = map.draw(|row, column| values[row][column])?;
    Some(("correlations".to_owned(), drawing.finish(&map.title)))
}
