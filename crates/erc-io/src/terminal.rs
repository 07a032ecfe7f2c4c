//! Keeps the control characters of users' text, such as escape codes, from reaching a terminal.

use std::io::{self, IsTerminal, Write};

/// Replaces each control character by its code, as in `\x1b`. Tabs and line endings are kept.
pub fn escape_controls(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (index, character) in text.char_indices() {
        if !character.is_control()
            || matches!(character, '\n' | '\t')
            || text[index..].starts_with("\r\n")
        {
            escaped.push(character);
        } else {
            escaped += &format!("\\x{:02x}", u32::from(character));
        }
    }
    escaped
}

/// Standard output, with [`escape_controls`] applied only if it is a terminal. Flush it after use.
pub fn open_stdout() -> Box<dyn Write + Send> {
    let output = io::stdout();
    if !output.is_terminal() {
        return Box::new(output);
    }
    let pending = Vec::new();
    Box::new(EscapingWriter { output, pending })
}

/// Escapes whole lines, since a write can end inside a character.
struct EscapingWriter<W> {
    output: W,
    pending: Vec<u8>,
}

impl<W: Write> EscapingWriter<W> {
    fn write_pending(&mut self) -> io::Result<()> {
        let text = escape_controls(&String::from_utf8_lossy(&self.pending));
        self.pending.clear();
        self.output.write_all(text.as_bytes())
    }
}

impl<W: Write> Write for EscapingWriter<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let line_end = memchr::memrchr(b'\n', bytes).map(|index| index + 1);
        let length = line_end.unwrap_or(bytes.len());
        self.pending.extend_from_slice(&bytes[..length]);
        if line_end.is_some() {
            self.write_pending()?;
        }
        Ok(length)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.write_pending()?;
        self.output.flush()
    }
}

#[test]
fn controls_are_escaped_even_when_a_write_splits_a_character() {
    let (output, pending) = (Vec::new(), Vec::new());
    let mut writer = EscapingWriter { output, pending };
    for byte in "é\x1b[2J\t\r\n\u{9b}a\rb\x07".bytes() {
        writer.write_all(&[byte]).unwrap();
    }
    writer.flush().unwrap();
    let expected = "é\\x1b[2J\t\r\n\\x9ba\\x0db\\x07";
    assert_eq!(String::from_utf8(writer.output).unwrap(), expected);
}
