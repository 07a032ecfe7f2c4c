//! The embedded font: the glyphs of DejaVu Sans Condensed that one plot uses.

use std::sync::LazyLock;

use anyhow::{Result, anyhow};
use erc_runs::compute_short_hash;
use indexmap::IndexSet;
use pdf_writer::types::{CidFontType, FontFlags, SystemInfo, UnicodeCmap};
use pdf_writer::{Name, Pdf, Rect, Ref, Str};
use subsetter::GlyphRemapper;
use ttf_parser::{Face, GlyphId};

use super::stream::{write_font_stream, write_stream};

/// Its widths are close to those of Helvetica, which the layout assumes.
static FACE: LazyLock<Face<'static>> = LazyLock::new(|| {
    Face::parse(dejavu::sans_condensed::regular(), 0).expect("the bundled font is valid")
});
const FONT_NAME: &str = "DejaVuSansCondensed";
/// The width of a vertical stem, in thousandths of an em. PDF requires it, and the font lacks it.
const STEM_WIDTH: f32 = 80.0;
const IDENTITY: SystemInfo<'_> = SystemInfo {
    registry: Str(b"Adobe"),
    ordering: Str(b"Identity"),
    supplement: 0,
};

/// The characters of a plot. A character's code is its index plus one, and not its glyph, so text
/// extraction is exact even where the font has only a replacement glyph.
#[derive(Default)]
pub(super) struct FontSubset(IndexSet<char>);

pub(in crate::plot) fn has_glyph(character: char) -> bool {
    FACE.glyph_index(character).is_some()
}

fn find_glyph(character: char) -> GlyphId {
    let glyph = FACE.glyph_index(character);
    (glyph.or_else(|| FACE.glyph_index(char::REPLACEMENT_CHARACTER))).unwrap_or_default()
}

/// Converts font units to thousandths of an em, the unit of PDF.
fn convert_units(units: impl Into<f32>) -> f32 {
    (units.into() * 1000.0 / f32::from(FACE.units_per_em())).round()
}

fn get_advance(character: char) -> f32 {
    convert_units(FACE.glyph_hor_advance(find_glyph(character)).unwrap_or(0))
}

impl FontSubset {
    /// Returns the two-byte codes of `text`, and its width in ems.
    pub fn encode_text(&mut self, text: &str) -> (Vec<u8>, f64) {
        let encode_character = |character| {
            let (index, _) = self.0.insert_full(character);
            u16::try_from(index + 1).unwrap_or(0).to_be_bytes()
        };
        let codes = text.chars().flat_map(encode_character).collect();
        (
            codes,
            f64::from(text.chars().map(get_advance).sum::<f32>()) / 1000.0,
        )
    }

    /// Writes the font's objects with ids from `next_id`, and returns the id of its dictionary.
    pub fn write_objects(&self, pdf: &mut Pdf, next_id: &mut Ref) -> Result<Ref> {
        let [
            font_id,
            cid_font_id,
            descriptor_id,
            file_id,
            glyph_map_id,
            unicode_id,
        ] = [(); 6].map(|()| next_id.bump());
        let (mut glyphs, mut glyph_map) = (GlyphRemapper::new(), vec![0, 0]);
        let mut unicode_map = UnicodeCmap::new(Name(b"Custom"), IDENTITY);
        for (&character, code) in self.0.iter().zip(1..=u16::MAX) {
            glyph_map.extend(glyphs.remap(find_glyph(character).0).to_be_bytes());
            unicode_map.pair(code, character);
        }
        let file = subsetter::subset(FACE.raw_face().data, 0, &glyphs)
            .map_err(|error| anyhow!("cannot subset the font {FONT_NAME}: {error}"))?;
        write_font_stream(pdf, file_id, &file)?;
        write_stream(pdf, glyph_map_id, &glyph_map)?;
        write_stream(pdf, unicode_id, &unicode_map.finish())?;

        let name = format!("{}+{FONT_NAME}", self.compute_tag());
        let name = Name(name.as_bytes());
        pdf.type0_font(font_id)
            .base_font(name)
            .encoding_predefined(Name(b"Identity-H"))
            .descendant_font(cid_font_id)
            .to_unicode(unicode_id);
        pdf.cid_font(cid_font_id)
            .subtype(CidFontType::Type2)
            .base_font(name)
            .system_info(IDENTITY)
            .font_descriptor(descriptor_id)
            .cid_to_gid_map_stream(glyph_map_id)
            .widths()
            .consecutive(1, self.0.iter().copied().map(get_advance));
        let bounds = FACE.global_bounding_box();
        let [left, bottom, right, top] =
            [bounds.x_min, bounds.y_min, bounds.x_max, bounds.y_max].map(convert_units);
        pdf.font_descriptor(descriptor_id)
            .name(name)
            .flags(FontFlags::SYMBOLIC)
            .bbox(Rect::new(left, bottom, right, top))
            .italic_angle(0.0)
            .ascent(convert_units(FACE.ascender()))
            .descent(convert_units(FACE.descender()))
            .cap_height(convert_units(
                FACE.capital_height().unwrap_or(FACE.ascender()),
            ))
            .stem_v(STEM_WIDTH)
            .font_file2(file_id);
        Ok(font_id)
    }

    /// Six capital letters, which must differ between the subsets that one paper includes.
    fn compute_tag(&self) -> String {
        let hash = compute_short_hash(String::from_iter(&self.0).into());
        let digits = hash.chars().filter_map(|digit| digit.to_digit(16));
        digits
            .take(6)
            .map(|digit| char::from(b'A' + digit as u8))
            .collect()
    }
}
