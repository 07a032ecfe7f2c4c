//! The output of a table writer, which never overwrites an input and is replaced atomically.

use std::fs;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use crate::anonymous_file::AnonymousFile;
use crate::atomic::{create_partial_file, ensure_replaceable};
use crate::format::Format;
use crate::permissions::Access;
use crate::terminal::open_stdout;

/// Without it, Excel reads UTF-8 as the system's own encoding. pandas skips it.
const BYTE_ORDER_MARK: &str = "\u{feff}";

/// A file, or stdout.
#[derive(Debug)]
pub struct Destination {
    /// `None` is stdout.
    file: Option<OutputFile>,
    /// The format of the file's extension, or CSV for stdout.
    pub format: Format,
}

/// An output file of any format.
#[derive(Debug)]
pub struct OutputFile {
    path: PathBuf,
    access: Access,
    /// A file that appears after [`OutputFile::new`] is never replaced.
    existed: bool,
}

impl Destination {
    /// Checks that `path` is writable, and is neither one of `protected` nor inside one.
    pub fn new(path: Option<&Path>, protected: &[&Path]) -> Result<Self> {
        let Some(path) = path else {
            let stdout = Handle::stdout().ok();
            ensure!(
                stdout.is_none() || !protected.iter().any(|input| open_handle(input) == stdout),
                "the output is redirected into an input; choose another file"
            );
            return Ok(Self {
                file: None,
                format: Format::Delimited(b','),
            });
        };
        let displayed_path = path.display();
        let format = Format::from_path(path)?.with_context(|| {
            format!(
                "{displayed_path} has no known extension; end it in .csv, .tsv, .xlsx, .json, .jsonl or .parquet"
            )
        })?;
        Ok(Self {
            file: Some(OutputFile::new(path, protected)?),
            format,
        })
    }

    /// Makes the file no more readable than `source`, whose contents it will copy.
    pub fn restrict_access_to(mut self, source: Option<&Path>) -> Self {
        if let (Some(file), Some(source)) = (&mut self.file, source) {
            file.restrict_access_to(source);
        }
        self
    }

    /// Passes a buffered writer to `write_contents`. A closed stdout is not an error.
    pub fn write(
        &self,
        write_contents: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        let Some(output) = &self.file else {
            let mut stdout = BufWriter::new(open_stdout());
            return match write_contents(&mut stdout).and_then(|()| Ok(stdout.flush()?)) {
                Err(error) if is_broken_pipe(&error) => Ok(()),
                result => result,
            };
        };
        output.write(|writer| {
            if matches!(self.format, Format::Delimited(_)) {
                writer.write_all(BYTE_ORDER_MARK.as_bytes())?;
            }
            write_contents(writer)
        })
    }
}

impl OutputFile {
    /// Checks that `path` is writable, and is neither one of `protected` nor inside one.
    pub fn new(path: &Path, protected: &[&Path]) -> Result<Self> {
        let displayed_path = path.display();
        if path.exists() {
            ensure!(
                path.is_file(),
                "{displayed_path} is not a file; name one, such as labelled.csv"
            );
            ensure!(
                !protected.iter().any(|input| is_or_contains(input, path)),
                "{displayed_path} is an input, and is never overwritten; choose another name for the output"
            );
        }
        // The empty file shows that the directory is writable, and which mode the umask gives.
        let probe_metadata = create_partial_file(path)?.as_file().metadata()?;
        Ok(Self {
            path: path.to_owned(),
            access: Access::from_metadata(&fs::metadata(path).unwrap_or(probe_metadata)),
            existed: path.symlink_metadata().is_ok(),
        })
    }

    /// Makes the file no more readable than `source`.
    pub fn restrict_access_to(&mut self, source: &Path) {
        self.access.restrict_to(source);
    }

    /// Passes a buffered writer to `write_contents`. The file appears only if that succeeds.
    pub fn write(
        &self,
        write_contents: impl FnOnce(&mut (dyn Write + Send)) -> Result<()>,
    ) -> Result<()> {
        let write_file = || {
            let anonymous = AnonymousFile::create(&self.path)?;
            let mut writer = BufWriter::with_capacity(1 << 16, &anonymous.file);
            write_contents(&mut writer)?;
            writer.flush()?;
            drop(writer);
            ensure_replaceable(&self.path, self.existed)?;
            anyhow::Ok(anonymous.persist(self.access, self.existed)?)
        };
        write_file().with_context(|| format!("cannot write {}", self.path.display()))
    }
}

/// Opens regular files only, since opening a pipe could block.
fn open_handle(path: &Path) -> Option<Handle> {
    path.is_file().then(|| Handle::from_path(path))?.ok()
}

fn is_or_contains(input: &Path, output: &Path) -> bool {
    match (input.canonicalize(), output.canonicalize()) {
        (Ok(input), Ok(output)) if output.starts_with(&input) => true,
        _ => open_handle(input).is_some_and(|input| open_handle(output) == Some(input)),
    }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref().map(csv::Error::kind) {
        Some(csv::ErrorKind::Io(cause)) => Some(cause),
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
