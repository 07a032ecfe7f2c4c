//! Recognises UTF-8 that was decoded as Latin-1 or Windows-1252.

use encoding_rs::WINDOWS_1252;

/// Whether `text` is UTF-8 that was decoded as Latin-1 or Windows-1252 and encoded again.
pub(crate) fn is_double_encoded(text: &str) -> bool {
    // A misdecoded lead byte is in U+00C2..=U+00F4, whose own lead byte is 0xC3.
    if memchr::memchr(0xc3, text.as_bytes()).is_none() {
        return false;
    }
    let is_misdecoded_pair = |(lead, next): (char, char)| {
        ('\u{c2}'..='\u{f4}').contains(&lead) && matches!(encode_char(next), Some(0x80..=0xbf))
    };
    if !text
        .chars()
        .zip(text.chars().skip(1))
        .any(is_misdecoded_pair)
    {
        return false;
    }
    let bytes: Option<Vec<u8>> = text.chars().map(encode_char).collect();
    bytes.is_some_and(|bytes| str::from_utf8(&bytes).is_ok_and(is_evidently_utf8))
}

/// Whether the bytes of `text` are unlikely to be Windows-1252 that is valid UTF-8 by chance.
///
/// Chance matches are an accented letter before punctuation, as in `CAFÉ…` or `AMANHÃ”`.
pub(crate) fn is_evidently_utf8(text: &str) -> bool {
    let previous_chars = std::iter::once(' ').chain(text.chars());
    previous_chars
        .zip(text.chars())
        .any(|(previous, current)| match current {
            '\0'..='\x7f' => false,
            _ if !previous.is_ascii() => true,
            // In Windows-1252, these are `Ã` before `…`, `’`, `”`, a no-break space or `»`.
            'Å' | 'Ò' | 'Ô' | 'à' | 'û' => !previous.is_ascii_uppercase(),
            '\u{80}'..='\u{17f}' | '\u{2000}'..='\u{2bff}' | '\u{feff}' | '\u{1f000}'.. => true,
            _ => false,
        })
}

/// The byte that Latin-1 or Windows-1252 decodes to `character`.
fn encode_char(character: char) -> Option<u8> {
    u8::try_from(character).ok().or_else(|| {
        let mut buffer = [0; 4];
        let (bytes, _, is_unmappable) = WINDOWS_1252.encode(character.encode_utf8(&mut buffer));
        (!is_unmappable).then(|| bytes[0])
    })
}
