//! Renders each plot in every format.

use anyhow::Result;
use rayon::prelude::*;

use super::drawing::{Plot, Shape};
use super::pdf::{has_glyph, render_pdf};
use super::svg::render_svg;
use crate::format::format_list;
use crate::output::OutputFile;

/// Returns an SVG and a PDF file for each of `plots`, which come with their file stems.
pub(crate) fn render_plots(plots: &[(String, Plot)]) -> Result<Vec<OutputFile>> {
    let incomplete = plots.iter().filter(|(_, plot)| lacks_glyph(plot));
    let names = format_list(incomplete.map(|(stem, _)| format!("{stem}.pdf")));
    if !names.is_empty() {
        tracing::warn!(
            "the PDF font has no glyph for some characters, which are drawn as U+FFFD in {names}. \
             The SVG files show them"
        );
    }
    let render_plot = |(stem, plot): &(String, Plot)| {
        let pdf = OutputFile {
            name: format!("{stem}.pdf"),
            contents: Some(render_pdf(plot)?),
        };
        Ok([
            OutputFile::from_text(&format!("{stem}.svg"), render_svg(plot)),
            pdf,
        ])
    };
    let files: Vec<_> = plots.par_iter().map(render_plot).collect::<Result<_>>()?;
    Ok(files.into_iter().flatten().collect())
}

fn lacks_glyph(plot: &Plot) -> bool {
    let mut shapes = plot.elements.iter().map(|(shape, _)| shape);
    shapes.any(|shape| matches!(shape, Shape::Text { text, .. } if !text.chars().all(has_glyph)))
}
