//! Stores messages and predictions in unnamed, owner-only temporary files, or in memory if
//! the input is.

use std::io::{self, BufReader, BufWriter, Read, Seek, SeekFrom, Write};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::SpooledTempFile;

use crate::{Conversation, Turn};

/// The conversation's id, the line, the speaker, the role and the text.
type StoredMessage = (String, usize, String, String, String);

/// The stored label index of a message without a prediction.
const NO_LABEL: u32 = u32::MAX;

fn create_file(is_in_memory: bool) -> io::Result<SpooledTempFile> {
    let mut file = SpooledTempFile::new(usize::MAX);
    if !is_in_memory {
        file.roll()?;
    }
    Ok(file)
}

pub(super) struct MessageSpillWriter {
    file: BufWriter<SpooledTempFile>,
    offsets: Vec<u64>,
}

impl MessageSpillWriter {
    pub fn new(is_in_memory: bool) -> io::Result<Self> {
        Ok(Self {
            file: BufWriter::with_capacity(1 << 16, create_file(is_in_memory)?),
            offsets: vec![0],
        })
    }

    pub fn push(&mut self, id: String, turn: Turn) -> io::Result<()> {
        let stored: StoredMessage = (id, turn.line, turn.speaker, turn.role, turn.text);
        let bytes = serde_json::to_vec(&stored)?;
        self.offsets
            .push(self.offsets[self.offsets.len() - 1] + bytes.len() as u64);
        self.file.write_all(&bytes)
    }

    pub fn finish(mut self) -> io::Result<MessageSpill> {
        self.offsets.shrink_to_fit();
        Ok(MessageSpill {
            file: Mutex::new(self.file.into_inner()?),
            offsets: self.offsets,
        })
    }
}

#[derive(Debug)]
pub(super) struct MessageSpill {
    file: Mutex<SpooledTempFile>,
    /// Where each message starts, and where the last one ends.
    offsets: Vec<u64>,
}

impl MessageSpill {
    pub fn read_conversation(&self, messages: &[u32]) -> io::Result<Conversation> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = Vec::new();
        for run in group_consecutive(messages) {
            let first = run[0] as usize;
            let (start, end) = (self.offsets[first], self.offsets[first + run.len()]);
            let length = bytes.len();
            bytes.resize(length + (end - start) as usize, 0);
            file.seek(SeekFrom::Start(start))?;
            file.read_exact(&mut bytes[length..])?;
        }
        let mut conversation = Conversation::default();
        for stored in serde_json::Deserializer::from_slice(&bytes).into_iter::<StoredMessage>() {
            let (id, line, speaker, role, text) = stored.map_err(|_| io::ErrorKind::InvalidData)?;
            conversation.id = id;
            conversation.turns.push(Turn {
                speaker,
                role,
                text,
                line,
                ..Turn::default()
            });
        }
        Ok(conversation)
    }
}

/// For each message in file order, its label index and probabilities, 4 bytes each.
#[derive(Debug)]
pub(super) struct PredictionSpill {
    file: Mutex<SpooledTempFile>,
    label_count: usize,
}

impl PredictionSpill {
    pub fn new(label_count: usize, is_in_memory: bool) -> io::Result<Self> {
        Ok(Self {
            file: Mutex::new(create_file(is_in_memory)?),
            label_count,
        })
    }

    pub fn write(
        &mut self,
        messages: &[u32],
        predicted: &[Option<usize>],
        probabilities: &[f32],
    ) -> io::Result<()> {
        let file = self.file.get_mut().unwrap_or_else(PoisonError::into_inner);
        let mut turns = predicted.iter().zip(probabilities.chunks(self.label_count));
        for run in group_consecutive(messages) {
            let mut bytes = Vec::new();
            for (&label, probabilities) in turns.by_ref().take(run.len()) {
                bytes.extend(label.map_or(NO_LABEL, |label| label as u32).to_le_bytes());
                bytes.extend(probabilities.iter().flat_map(|value| value.to_le_bytes()));
            }
            file.seek(SeekFrom::Start(
                u64::from(run[0]) * 4 * (self.label_count as u64 + 1),
            ))?;
            file.write_all(&bytes)?;
        }
        Ok(())
    }

    pub fn read(&self) -> io::Result<PredictionReader<'_>> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.rewind()?;
        Ok(PredictionReader {
            file: BufReader::with_capacity(1 << 16, LockedFile(file)),
            label_count: self.label_count,
        })
    }
}

struct LockedFile<'a>(MutexGuard<'a, SpooledTempFile>);

impl Read for LockedFile<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

pub(super) struct PredictionReader<'a> {
    file: BufReader<LockedFile<'a>>,
    label_count: usize,
}

impl PredictionReader<'_> {
    pub fn next(&mut self) -> io::Result<(Option<usize>, Vec<f32>)> {
        let mut read_word = || {
            let mut bytes = [0; 4];
            self.file.read_exact(&mut bytes).map(|()| bytes)
        };
        let label = u32::from_le_bytes(read_word()?);
        let label = (label != NO_LABEL).then_some(label as usize);
        let probabilities = (0..self.label_count).map(|_| read_word().map(f32::from_le_bytes));
        Ok((label, probabilities.collect::<io::Result<_>>()?))
    }
}

/// Groups consecutive indices, so that each group takes one system call.
fn group_consecutive(messages: &[u32]) -> impl Iterator<Item = &[u32]> {
    messages.chunk_by(|&before, &after| before + 1 == after)
}
