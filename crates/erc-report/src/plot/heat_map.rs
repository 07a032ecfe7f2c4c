//! Heat maps of fractions, in which a higher value has a darker cell.

use super::drawing::{Align, BLACK, Colour, Drawing, WHITE, estimate_width};
use super::rows::MAX_NAME_LENGTH;
use crate::format::elide_middle;

/// More columns than this cannot be read on a page.
const MAX_COLUMNS: usize = 40;
const CELL_HEIGHT: f64 = 18.0;

pub(super) struct HeatMap<'a> {
    pub title: String,
    pub rows: Vec<String>,
    pub columns: Vec<&'a str>,
    /// The titles of the row axis and the column axis.
    pub axis_titles: Option<(&'static str, &'static str)>,
    /// Whether the cells show their fractions as whole percentages.
    pub is_percent: bool,
}

impl HeatMap<'_> {
    /// Returns the drawing and the x of its centre, or `None` for no column or too many.
    pub fn draw(&self, value: impl Fn(usize, usize) -> Option<f64>) -> Option<(Drawing, f64)> {
        // In a large grid, zeros would hide the other numbers and be most of the file.
        let (cell_width, blank_zeros) = match self.columns.len() {
            1..=12 => (34.0, false),
            13..=MAX_COLUMNS => (22.0, true),
            _ => return None,
        };
        let mut drawing = Drawing::default();
        let centre_x = cell_width * self.columns.len() as f64 / 2.0;
        let height = CELL_HEIGHT * self.rows.len() as f64;
        drawing.add_rectangle(
            (0.0, 0.0),
            (2.0 * centre_x - 1.0, height - 1.0),
            compute_colour(0.0),
        );
        for (row, name) in self.rows.iter().enumerate() {
            let y = row as f64 * CELL_HEIGHT;
            let name = elide_middle(name, MAX_NAME_LENGTH);
            drawing.add_text((-5.0, y + CELL_HEIGHT / 2.0), Align::End, &name);
            for column in 0..self.columns.len() {
                let x = column as f64 * cell_width;
                let centre = (x + cell_width / 2.0, y + CELL_HEIGHT / 2.0);
                let Some(value) = value(row, column) else {
                    drawing.add_text(centre, Align::Middle, "–");
                    continue;
                };
                if blank_zeros && value.abs() < 0.005 {
                    continue;
                }
                let size = (cell_width - 1.0, CELL_HEIGHT - 1.0);
                drawing.add_rectangle((x, y), size, compute_colour(value));
                let colour = if value.abs() > 0.62 { WHITE } else { BLACK };
                let text = if self.is_percent {
                    format!("{:.0}", 100.0 * value)
                } else {
                    format!("{value:.2}")
                };
                drawing.add_coloured_text(centre, Align::Middle, &text.replace('-', "−"), colour);
            }
        }
        if let Some((rows, _)) = self.axis_titles {
            drawing.add_text(
                (drawing.get_left() - 6.0, height / 2.0),
                Align::Upright,
                rows,
            );
        }

        let fits_cell = |name: &&str| estimate_width(name) <= cell_width;
        let all_fit = self.columns.iter().all(fits_cell);
        let align = if all_fit {
            Align::Middle
        } else {
            Align::Slanted
        };
        for (column, name) in self.columns.iter().enumerate() {
            let point = ((column as f64 + 0.5) * cell_width, height + 7.0);
            drawing.add_text(point, align, &elide_middle(name, MAX_NAME_LENGTH / 2));
        }
        if let Some((_, columns)) = self.axis_titles {
            drawing.add_text(
                (centre_x, drawing.get_bottom() + 6.0),
                Align::Middle,
                columns,
            );
        }
        drawing.add_text((centre_x, -10.0), Align::Middle, &self.title);
        Some((drawing, centre_x))
    }
}

/// Maps 0 to nearly white and 1 to dark blue: one hue stays legible with colour blindness and in
/// greyscale. A negative `value` swaps the red and blue channels.
fn compute_colour(value: f64) -> Colour {
    const COLOUR_STOPS: [[f64; 3]; 3] = [
        [244.0, 249.0, 254.0],
        [107.0, 174.0, 214.0],
        [8.0, 48.0, 107.0],
    ];
    let (from, to, share) = match value.abs().min(1.0) * 2.0 {
        low @ ..1.0 => (COLOUR_STOPS[0], COLOUR_STOPS[1], low),
        high => (COLOUR_STOPS[1], COLOUR_STOPS[2], high - 1.0),
    };
    let [red, green, blue] = [0, 1, 2].map(|i| (from[i] + (to[i] - from[i]) * share) as u8);
    if value < 0.0 {
        [blue, green, red]
    } else {
        [red, green, blue]
    }
}
