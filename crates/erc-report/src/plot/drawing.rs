//! A drawing of primitives, which SVG and PDF both render. Its bounds grow with its elements.
//! Lengths are in points, and y points down.

use unicode_width::UnicodeWidthChar;

use crate::format::sanitise_text;

/// Red, green and blue.
pub(super) type Colour = [u8; 3];
pub(super) type Point = (f64, f64);

/// From the palette of Okabe and Ito, which is distinguishable with any colour blindness.
pub(super) const BLUE: Colour = [0x00, 0x72, 0xb2];
pub(super) const VERMILION: Colour = [0xd5, 0x5e, 0x00];
pub(super) const GREY: Colour = [0x66; 3];
pub(super) const LIGHT_GREY: Colour = [0xe2; 3];
pub(super) const BLACK: Colour = [0x00; 3];
pub(super) const WHITE: Colour = [0xff; 3];

pub(super) const FONT_SIZE: f64 = 9.0;
/// From a text's point down to its baseline.
pub(super) const BASELINE_OFFSET: f64 = FONT_SIZE * 0.35;
/// The lengths of a dash and of a gap.
pub(super) const DASH_PATTERN: [f32; 2] = [3.0, 2.0];
pub(super) const TRANSLUCENT_OPACITY: f32 = 0.75;
const MARGIN: f64 = 5.0;
const FOOTNOTE_WIDTH: f64 = 400.0;

/// The alignment of a text to its point, which is always at half the cap height.
#[derive(Clone, Copy)]
pub(super) enum Align {
    Start,
    Middle,
    End,
    /// Reads upwards, centred.
    Upright,
    /// Rises at 45° and ends at the point.
    Slanted,
}

impl Align {
    /// The fraction of the text's width that precedes its point.
    pub fn get_anchor_fraction(self) -> f64 {
        match self {
            Self::Start => 0.0,
            Self::Middle | Self::Upright => 0.5,
            Self::End | Self::Slanted => 1.0,
        }
    }

    /// The clockwise rotation around the point.
    pub fn get_degrees(self) -> f64 {
        match self {
            Self::Upright => -90.0,
            Self::Slanted => -45.0,
            _ => 0.0,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum LineStyle {
    Solid,
    Dashed,
    Translucent,
    /// Solid, and back to the first point.
    Closed,
}

pub(super) enum Shape {
    Text {
        point: Point,
        align: Align,
        text: String,
    },
    Line {
        points: Vec<Point>,
        width: f64,
        style: LineStyle,
    },
    Dot {
        centre: Point,
        radius: f64,
    },
    Rectangle {
        corner: Point,
        size: Point,
    },
}

#[derive(Default)]
pub(super) struct Drawing {
    elements: Vec<(Shape, Colour)>,
    /// The bounding box of the elements and the origin.
    min_corner: Point,
    max_corner: Point,
}

/// A finished drawing.
pub(crate) struct Plot {
    pub(super) title: String,
    /// In painting order.
    pub(super) elements: Vec<(Shape, Colour)>,
    /// The top left corner of the page.
    pub(super) corner: Point,
    pub(super) size: Point,
}

impl Drawing {
    pub fn add_text(&mut self, point: Point, align: Align, text: &str) {
        self.add_coloured_text(point, align, text, BLACK);
    }

    pub fn add_coloured_text(&mut self, point: Point, align: Align, text: &str, colour: Colour) {
        let (text, anchor) = (sanitise_text(text), align.get_anchor_fraction());
        let (sin, cos) = align.get_degrees().to_radians().sin_cos();
        for fraction in [-anchor, 1.0 - anchor] {
            let offset = fraction * estimate_width(&text);
            self.extend_bounds(
                (point.0 + offset * cos, point.1 + offset * sin),
                FONT_SIZE * 0.6,
            );
        }
        self.elements
            .push((Shape::Text { point, align, text }, colour));
    }

    pub fn add_line(&mut self, points: &[Point], colour: Colour, width: f64) {
        self.add_styled_line(points, colour, width, LineStyle::Solid);
    }

    pub fn add_styled_line(
        &mut self,
        points: &[Point],
        colour: Colour,
        width: f64,
        style: LineStyle,
    ) {
        for &point in points {
            self.extend_bounds(point, 0.0);
        }
        let points = points.to_vec();
        self.elements.push((
            Shape::Line {
                points,
                width,
                style,
            },
            colour,
        ));
    }

    pub fn add_dot(&mut self, centre: Point, radius: f64, colour: Colour) {
        self.extend_bounds(centre, radius);
        self.elements.push((Shape::Dot { centre, radius }, colour));
    }

    /// A hollow marker, which differs from a dot in black and white too.
    pub fn add_diamond(&mut self, (x, y): Point, colour: Colour) {
        let points = [(x - 3.5, y), (x, y - 3.5), (x + 3.5, y), (x, y + 3.5)];
        self.add_styled_line(&points, colour, 1.2, LineStyle::Closed);
    }

    pub fn add_rectangle(&mut self, corner: Point, size: Point, colour: Colour) {
        self.extend_bounds(corner, 0.0);
        self.extend_bounds((corner.0 + size.0, corner.1 + size.1), 0.0);
        self.elements
            .push((Shape::Rectangle { corner, size }, colour));
    }

    /// The left edge of what is drawn so far.
    pub fn get_left(&self) -> f64 {
        self.min_corner.0
    }

    /// The lower edge of what is drawn so far.
    pub fn get_bottom(&self) -> f64 {
        self.max_corner.1
    }

    /// Adds a note below the elements so far, centred on `x` and wrapped at spaces.
    pub fn add_footnote(&mut self, x: f64, text: &str) {
        let mut gap = 10.0;
        for line in wrap_words(text.split_inclusive(' '), FOOTNOTE_WIDTH) {
            let point = (x, self.get_bottom() + gap);
            self.add_coloured_text(point, Align::Middle, line.trim_end(), GREY);
            gap = 6.0;
        }
    }

    /// Adds the margins. Screen readers and viewers show the `title`.
    pub fn finish(self, title: &str) -> Plot {
        let x = (self.min_corner.0 - MARGIN).floor();
        let y = (self.min_corner.1 - MARGIN).floor();
        let width = (self.max_corner.0 + MARGIN - x).ceil();
        let height = (self.max_corner.1 + MARGIN - y).ceil();
        Plot {
            title: sanitise_text(title),
            elements: self.elements,
            corner: (x, y),
            size: (width, height),
        }
    }

    fn extend_bounds(&mut self, (x, y): Point, radius: f64) {
        self.min_corner = (
            self.min_corner.0.min(x - radius),
            self.min_corner.1.min(y - radius),
        );
        self.max_corner = (
            self.max_corner.0.max(x + radius),
            self.max_corner.1.max(y + radius),
        );
    }
}

/// An upper estimate of the width of `text` in Helvetica, since the viewer of an SVG chooses the font.
pub(super) fn estimate_width(text: &str) -> f64 {
    let get_em_width = |character: char| match character {
        'i' | 'j' | 'l' | 'f' | 't' | 'I' | ' ' | '.' | ',' | ':' | ';' | '\'' => 0.3,
        'r' | '-' | '(' | ')' => 0.36,
        'm' | 'w' | 'M' | 'W' | '%' | '@' | '…' => 1.0,
        _ if character.width() == Some(2) => 1.2,
        _ if character.is_uppercase() => 0.76,
        _ => 0.58,
    };
    text.chars().map(get_em_width).sum::<f64>() * FONT_SIZE
}

/// Joins `words`, which keep their separators, into lines of at most `width`.
pub(super) fn wrap_words(words: impl Iterator<Item = impl AsRef<str>>, width: f64) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    for word in words {
        let word = word.as_ref();
        match lines.last_mut() {
            Some(line) if estimate_width(&format!("{line}{word}")) <= width => *line += word,
            _ => lines.push(word.to_owned()),
        }
    }
    lines
}
