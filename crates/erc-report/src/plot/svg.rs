//! Renders a plot as SVG.

use super::drawing::{
    BASELINE_OFFSET, BLACK, Colour, DASH_PATTERN, FONT_SIZE, LineStyle, Plot, Shape,
    TRANSLUCENT_OPACITY,
};

pub(super) fn render_svg(plot: &Plot) -> String {
    let ((x, y), (width, height), title) = (plot.corner, plot.size, escape_text(&plot.title));
    let body: String = (plot.elements.iter())
        .map(|(shape, colour)| format_element(shape, *colour) + "\n")
        .collect();
    format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}pt" height="{height}pt" viewBox="{x} {y} {width} {height}" font-family="Helvetica, Arial, sans-serif" font-size="{FONT_SIZE}" text-anchor="middle">
<title>{title}</title>
<rect x="{x}" y="{y}" width="{width}" height="{height}" fill="white"/>
{body}</svg>
"#
    )
}

fn format_element(shape: &Shape, colour: Colour) -> String {
    let hex = format!("#{:02x}{:02x}{:02x}", colour[0], colour[1], colour[2]);
    match shape {
        Shape::Text {
            point: (x, y),
            align,
            text,
        } => {
            let mut attributes = String::new();
            if colour != BLACK {
                attributes += &format!(r#" fill="{hex}""#);
            }
            attributes += match align.get_anchor_fraction() {
                0.0 => r#" text-anchor="start""#,
                1.0 => r#" text-anchor="end""#,
                _ => "",
            };
            let degrees = align.get_degrees();
            if degrees != 0.0 {
                attributes += &format!(r#" transform="rotate({degrees} {x:.1} {y:.1})""#);
            }
            let (baseline, text) = (y + BASELINE_OFFSET, escape_text(text));
            format!(r#"<text x="{x:.1}" y="{baseline:.1}"{attributes}>{text}</text>"#)
        }
        Shape::Line {
            points,
            width,
            style,
        } => {
            let path =
                Vec::from_iter(points.iter().map(|(x, y)| format!("{x:.1},{y:.1}"))).join(" ");
            let [dash, gap] = DASH_PATTERN;
            let (end, attributes) = match style {
                LineStyle::Solid => ("", String::new()),
                LineStyle::Closed => ("Z", String::new()),
                LineStyle::Dashed => ("", format!(r#" stroke-dasharray="{dash} {gap}""#)),
                LineStyle::Translucent => {
                    ("", format!(r#" stroke-opacity="{TRANSLUCENT_OPACITY}""#))
                }
            };
            format!(
                r#"<path d="M{path}{end}" fill="none" stroke="{hex}" stroke-width="{width}"{attributes}/>"#
            )
        }
        Shape::Dot {
            centre: (x, y),
            radius,
        } => {
            format!(r#"<circle cx="{x:.1}" cy="{y:.1}" r="{radius}" fill="{hex}"/>"#)
        }
        Shape::Rectangle {
            corner: (x, y),
            size: (width, height),
        } => {
            format!(
                r#"<path d="M{x:.0} {y:.0}h{width:.0}v{height:.0}h-{width:.0}z" fill="{hex}"/>"#
            )
        }
    }
}

fn escape_text(text: &str) -> String {
    // XML forbids these two. A drawing has no control characters.
    text.replace(['\u{fffe}', '\u{ffff}'], " ")
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}
