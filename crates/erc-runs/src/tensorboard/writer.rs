//! Appends the scalars of one attempt at a run to an event file.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::encoding::Event;

/// TensorBoard reads the files with `tfevents` in their names, in lexicographic order. The suffix
/// is the number of the attempt, since the clocks of two hosts may differ.
const FILE_PREFIX: &str = "events.out.tfevents.";
const FLUSH_INTERVAL: Duration = Duration::from_secs(2);

/// Writes scalars for TensorBoard. No result depends on them, so an I/O error only logs a warning
/// and disables the writer.
pub struct EventWriter {
    directory: PathBuf,
    file: Option<File>,
    /// Whole records, so that a killed process leaves no partial one.
    buffer: Vec<u8>,
    last_flush: Instant,
}

impl EventWriter {
    /// Starts a new file in `directory`, for an attempt that resumes after `step_count` steps.
    /// It supersedes what earlier attempts wrote for any later step.
    pub fn create(directory: &Path, step_count: usize) -> Self {
        let mut writer = Self {
            directory: directory.to_owned(),
            file: None,
            buffer: Vec::new(),
            last_flush: Instant::now(),
        };
        match create_next_file(directory, step_count > 0) {
            Ok(file) => writer.file = Some(file),
            Err(error) => writer.disable(&error),
        }
        writer.append_event(Event::from_file_version());
        writer.append_event(Event::from_session_start(step_count + 1));
        writer.flush();
        writer
    }

    /// Records the tagged `scalars` at `step`, which is counted from 1.
    pub fn add_scalars(&mut self, step: usize, scalars: &[(&str, f64)]) {
        self.append_event(Event::from_scalars(step, scalars));
        if self.last_flush.elapsed() >= FLUSH_INTERVAL {
            self.flush();
        }
    }

    /// Writes the buffered events to the file.
    pub fn flush(&mut self) {
        if let Some(file) = &mut self.file
            && let Err(error) = file.write_all(&self.buffer)
        {
            self.disable(&error);
        }
        self.buffer.clear();
        self.last_flush = Instant::now();
    }

    fn append_event(&mut self, event: Event) {
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
        event.append_record(now.as_secs_f64(), &mut self.buffer);
    }

    fn disable(&mut self, error: &io::Error) {
        let directory = self.directory.display();
        tracing::warn!(
            "cannot write TensorBoard events in {directory}: {error}; training continues without them"
        );
        self.file = None;
    }
}

/// The last losses of a run that diverges are still buffered when it fails.
impl Drop for EventWriter {
    fn drop(&mut self) {
        self.flush();
    }
}

/// Unless `is_resumed`, it also removes the files of earlier attempts.
fn create_next_file(directory: &Path, is_resumed: bool) -> io::Result<File> {
    fs::create_dir_all(directory)?;
    let mut last_attempt = 0;
    for entry in fs::read_dir(directory)? {
        let name = entry?.file_name();
        let suffix = name
            .to_str()
            .and_then(|name| name.strip_prefix(FILE_PREFIX));
        if let Some(attempt) = suffix.and_then(|suffix| suffix.parse::<u32>().ok()) {
            last_attempt = last_attempt.max(u64::from(attempt));
            if !is_resumed {
                fs::remove_file(directory.join(name))?;
            }
        }
    }
    File::create_new(directory.join(format!("{FILE_PREFIX}{:06}", last_attempt + 1)))
}
