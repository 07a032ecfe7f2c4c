//! Compressed stream objects.

use std::io::{self, Write};

use flate2::Compression;
use flate2::write::ZlibEncoder;
use pdf_writer::{Filter, Name, Pdf, Ref};

pub(super) fn write_stream(pdf: &mut Pdf, id: Ref, bytes: &[u8]) -> io::Result<()> {
    pdf.stream(id, &compress_bytes(bytes)?)
        .filter(Filter::FlateDecode);
    Ok(())
}

/// The stream of a TrueType font also states its uncompressed length.
pub(super) fn write_font_stream(pdf: &mut Pdf, id: Ref, bytes: &[u8]) -> io::Result<()> {
    pdf.stream(id, &compress_bytes(bytes)?)
        .filter(Filter::FlateDecode)
        .pair(Name(b"Length1"), bytes.len() as i32);
    Ok(())
}

fn compress_bytes(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(bytes)?;
    encoder.finish()
}
