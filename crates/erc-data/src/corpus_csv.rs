//! Formats a loaded corpus as a table, for the commands that stream tables.

use anyhow::Result;
use erc_io::Cell;
use erc_io::write::write_delimited;

use crate::Corpus;

pub(crate) fn format_csv(corpus: &Corpus) -> Result<Vec<u8>> {
    let mut csv = Vec::new();
    let header = ["conversation", "speaker", "text", "label"].map(Cell::text);
    write_delimited(&mut csv, b',', &header, &mut |write| {
        for conversation in &corpus.conversations {
            for turn in &conversation.turns {
                let label = corpus.get_spelling(turn.label.as_deref().unwrap_or_default());
                write(&[&conversation.id, &turn.speaker, &turn.text, label].map(Cell::text))?;
            }
        }
        Ok(())
    })?;
    Ok(csv)
}
