//! Renders a plot as a PDF of one page. It has no date or id, so equal plots give equal bytes.

mod font;
mod stream;

use anyhow::Result;
use pdf_writer::{Content, Name, Pdf, Rect, Ref, Str, TextStr};

use self::font::FontSubset;
pub(super) use self::font::has_glyph;
use self::stream::write_stream;
use super::drawing::{
    Align, BASELINE_OFFSET, Colour, DASH_PATTERN, FONT_SIZE, LineStyle, Plot, Point, Shape,
    TRANSLUCENT_OPACITY, estimate_width,
};

const FONT: Name<'_> = Name(b"F");
const TRANSLUCENT: Name<'_> = Name(b"T");
/// The distance to a control point of a Bézier curve that approximates a quarter of a unit circle.
const CIRCLE_CONTROL_DISTANCE: f64 = 0.5523;

pub(super) fn render_pdf(plot: &Plot) -> Result<Vec<u8>> {
    let ((left, top), (width, height)) = (plot.corner, plot.size);
    let (mut content, mut font) = (Content::new(), FontSubset::default());
    // The y of a PDF points up.
    content.transform([1.0, 0.0, 0.0, -1.0, -left, top + height].map(round_number));
    content.set_font(FONT, FONT_SIZE as f32);
    for (shape, colour) in &plot.elements {
        draw_shape(&mut content, &mut font, shape, *colour);
    }

    let mut pdf = Pdf::new();
    // pdfLaTeX writes version 1.5 by default, and warns if it includes a later one.
    pdf.set_version(1, 4);
    let mut next_id = Ref::new(1);
    let [catalog_id, pages_id, page_id, content_id, info_id] = [(); 5].map(|()| next_id.bump());
    pdf.catalog(catalog_id).pages(pages_id);
    pdf.document_info(info_id).title(TextStr(&plot.title));
    pdf.pages(pages_id).kids([page_id]).count(1);
    write_stream(&mut pdf, content_id, &content.finish())?;
    let font_id = font.write_objects(&mut pdf, &mut next_id)?;
    {
        let mut page = pdf.page(page_id);
        page.parent(pages_id).contents(content_id);
        page.media_box(Rect::new(0.0, 0.0, width as f32, height as f32));
        let mut resources = page.resources();
        resources.fonts().pair(FONT, font_id);
        let mut states = resources.ext_g_states();
        states
            .insert(TRANSLUCENT)
            .dict()
            .pair(Name(b"CA"), TRANSLUCENT_OPACITY);
    }
    Ok(pdf.finish())
}

fn draw_shape(content: &mut Content, font: &mut FontSubset, shape: &Shape, colour: Colour) {
    let [red, green, blue] = colour.map(|channel| round_number(f64::from(channel) / 255.0));
    match shape {
        Shape::Line { .. } => content.set_stroke_rgb(red, green, blue),
        _ => content.set_fill_rgb(red, green, blue),
    };
    match shape {
        Shape::Text { point, align, text } => draw_text(content, font, *point, *align, text),
        Shape::Line {
            points,
            width,
            style,
        } => draw_line(content, points, *width, *style),
        Shape::Dot { centre, radius } => draw_dot(content, *centre, *radius),
        Shape::Rectangle { corner, size } => {
            let [x, y, width, height] = [corner.0, corner.1, size.0, size.1].map(round_number);
            content.rect(x, y, width, height).fill_nonzero();
        }
    }
}

fn draw_text(
    content: &mut Content,
    font: &mut FontSubset,
    (x, y): Point,
    align: Align,
    text: &str,
) {
    let (codes, em_width) = font.encode_text(text);
    // The layout reserved the estimated width, so a wider text is condensed to it.
    let width = (em_width * FONT_SIZE).min(estimate_width(text));
    let scale = if width > 0.0 {
        width / (em_width * FONT_SIZE)
    } else {
        1.0
    };
    let (sin, cos) = align.get_degrees().to_radians().sin_cos();
    let offset = -align.get_anchor_fraction() * width;
    let matrix = [
        scale * cos,
        scale * sin,
        sin,
        -cos,
        x + offset * cos - BASELINE_OFFSET * sin,
        y + offset * sin + BASELINE_OFFSET * cos,
    ];
    content
        .begin_text()
        .set_text_matrix(matrix.map(round_number));
    content.show(Str(&codes)).end_text();
}

fn draw_line(content: &mut Content, points: &[Point], width: f64, style: LineStyle) {
    content.save_state().set_line_width(width as f32);
    match style {
        LineStyle::Dashed => _ = content.set_dash_pattern(DASH_PATTERN, 0.0),
        LineStyle::Translucent => _ = content.set_parameters(TRANSLUCENT),
        LineStyle::Solid | LineStyle::Closed => {}
    }
    for (index, &(x, y)) in points.iter().enumerate() {
        let add_point = if index == 0 {
            Content::move_to
        } else {
            Content::line_to
        };
        add_point(content, round_number(x), round_number(y));
    }
    if style == LineStyle::Closed {
        content.close_path();
    }
    content.stroke().restore_state();
}

fn draw_dot(content: &mut Content, (x, y): Point, radius: f64) {
    let control = CIRCLE_CONTROL_DISTANCE;
    content.move_to(round_number(x + radius), round_number(y));
    // Each curve is the first quarter of the circle, rotated by a multiple of 90°.
    for (cos, sin) in [(1.0, 0.0), (0.0, 1.0), (-1.0, 0.0), (0.0, -1.0)] {
        let [[x1, y1], [x2, y2], [x3, y3]] =
            [(1.0, control), (control, 1.0), (0.0, 1.0)].map(|(u, v)| {
                [
                    x + radius * (u * cos - v * sin),
                    y + radius * (u * sin + v * cos),
                ]
                .map(round_number)
            });
        content.cubic_to(x1, y1, x2, y2, x3, y3);
    }
    content.fill_nonzero();
}

/// Three decimals keep the file small, and hide the last bits of a platform's `sin` and `cos`.
fn round_number(value: f64) -> f32 {
    ((value * 1000.0).round() / 1000.0 + 0.0) as f32
}
