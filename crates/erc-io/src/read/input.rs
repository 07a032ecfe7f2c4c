//! A table's bytes, readable more than once.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use flate2::read::MultiGzDecoder;

use super::container::{self, GZIP_MAGIC};
use super::options::ReadOptions;
use crate::files::file_name;
use crate::format::Format;
use crate::hash::{hash_file, hash_stream};
use crate::limits::MAX_TABLE_BYTES;

/// The source of a table: a file, a pipe, a directory of Parquet parts or text in memory.
#[derive(Debug)]
pub struct Input {
    /// The path, for errors.
    pub origin: String,
    /// The file name without its directory, for notes, which records store.
    pub name: String,
    pub(crate) format: Format,
    /// Whether rows are located by the number of their JSON record, and not by its line.
    pub(crate) has_numbered_records: bool,
    /// In bytes, before decompression.
    pub size: u64,
    /// Set by [`with_options`](Self::with_options).
    pub options: ReadOptions,
    content: Content,
}

#[derive(Debug)]
enum Content {
    File(PathBuf),
    /// A temporary copy of a pipe's contents, or of a decompressed file.
    Spooled(File),
    Text(Arc<[u8]>),
    Parts(Vec<PathBuf>),
}

impl Input {
    /// Opens `path`, in the format of its extension or else of its contents. `-` is standard input,
    /// gzip is decompressed, and a directory is the concatenation of its Parquet files.
    pub fn open(path: &Path) -> Result<Self> {
        let is_stdin = path == Path::new("-");
        let (origin, name) = match is_stdin {
            true => ("standard input".to_owned(), "standard input".to_owned()),
            false => (path.display().to_string(), file_name(path)),
        };
        let (content, format, size) = match !is_stdin && path.is_dir() {
            true => open_directory(path)?,
            false => open_single_file(path, is_stdin, &origin)?,
        };
        check_size(size, &origin)?;
        Ok(Self {
            origin,
            name,
            format,
            has_numbered_records: false,
            size,
            options: ReadOptions::default(),
            content,
        })
    }

    /// Whether `path` is a directory with a Parquet file in it.
    pub fn is_parquet_directory(path: &Path) -> bool {
        container::list_entries(path)
            .is_ok_and(|paths| paths.iter().any(|path| container::is_parquet_file(path)))
    }

    /// Delimited text that is already in memory.
    pub fn from_text(origin: &str, text: impl AsRef<[u8]>) -> Self {
        Self {
            origin: origin.to_owned(),
            name: file_name(Path::new(origin)),
            format: Format::Delimited(b','),
            has_numbered_records: false,
            size: text.as_ref().len() as u64,
            options: ReadOptions::default(),
            content: Content::Text(text.as_ref().into()),
        }
    }

    /// JSON that is already in memory.
    pub fn from_json(origin: &str, json: Arc<[u8]>) -> Self {
        Self {
            format: Format::Json,
            size: json.len() as u64,
            content: Content::Text(json),
            ..Self::from_text(origin, "")
        }
    }

    /// Replaces the options that the readers apply.
    #[must_use]
    pub fn with_options(self, options: ReadOptions) -> Self {
        Self { options, ..self }
    }

    /// Opens a reader at offset 0. An earlier reader must not be used again.
    pub fn open_reader(&self) -> Result<Box<dyn Read>> {
        Ok(match &self.content {
            Content::Text(text) => Box::new(Cursor::new(Arc::clone(text))),
            _ => Box::new(self.open_file()?),
        })
    }

    /// As [`open_reader`](Self::open_reader), for formats that need to seek.
    pub fn open_file(&self) -> Result<File> {
        match &self.content {
            Content::File(path) => File::open(path),
            Content::Spooled(spool) => spool
                .try_clone()
                .and_then(|mut file| file.rewind().map(|()| file)),
            Content::Text(_) | Content::Parts(_) => bail!("{} is not a file", self.origin),
        }
        .with_context(|| self.describe_read_error())
    }

    /// The number of files: 1, unless this is a directory.
    #[cfg(feature = "parquet")]
    pub(crate) fn count_parts(&self) -> usize {
        match &self.content {
            Content::Parts(paths) => paths.len(),
            _ => 1,
        }
    }

    /// Opens one of the files, and returns its path for errors.
    #[cfg(feature = "parquet")]
    pub(crate) fn open_part(&self, index: usize) -> Result<(File, String)> {
        let Content::Parts(paths) = &self.content else {
            return Ok((self.open_file()?, self.origin.clone()));
        };
        let origin = paths[index].display().to_string();
        let file = File::open(&paths[index]).with_context(|| format!("cannot read {origin}"))?;
        Ok((file, origin))
    }

    /// The SHA-256 of the current contents, or of the hashes of a directory's parts.
    pub fn compute_hash(&self) -> Result<String> {
        let hash = match &self.content {
            Content::Parts(paths) => {
                let hashes = paths.iter().map(hash_file).collect::<Result<String>>()?;
                hash_stream(hashes.as_bytes())
            }
            _ => hash_stream(self.open_reader()?),
        };
        hash.with_context(|| self.describe_read_error())
    }

    pub(crate) fn describe_read_error(&self) -> String {
        format!("cannot read {}", self.origin)
    }

    /// Formats the path and `line`, for errors.
    pub fn format_location(&self, line: usize) -> String {
        self.format_line(&self.origin, line)
    }

    /// Formats the file name and `line`, for notes.
    pub fn format_note_location(&self, line: usize) -> String {
        self.format_line(&self.name, line)
    }

    fn format_line(&self, file: &str, line: usize) -> String {
        match self.format {
            _ if line == 0 => file.to_owned(),
            _ if self.has_numbered_records => format!("{file}, record {line}"),
            Format::Delimited(_) | Format::JsonLines | Format::Json => {
                format!("{file}, line {line}")
            }
            _ => format!("{file}, row {line}"),
        }
    }
}

fn open_directory(path: &Path) -> Result<(Content, Format, u64)> {
    let (parts, context) = (container::list_parts(path)?, || {
        format!("cannot read {}", path.display())
    });
    let format = Format::from_path(&parts[0])?.with_context(context)?;
    let sizes = parts.iter().map(|part| Ok(part.metadata()?.len()));
    let size = sizes.sum::<io::Result<u64>>().with_context(context)?;
    Ok((Content::Parts(parts), format, size))
}

fn open_single_file(path: &Path, is_stdin: bool, origin: &str) -> Result<(Content, Format, u64)> {
    let format = match container::has_extension(path, "gz") {
        true => Format::from_path(&path.with_extension(""))?,
        false => Format::from_path(path)?,
    };
    let context = || format!("cannot read {origin}");
    let open = || match is_stdin {
        true => Ok((container::spool_stdin()?, true)),
        false => match File::open(path)? {
            file if file.metadata()?.is_file() => anyhow::Ok((file, false)),
            pipe => Ok((container::spool_stream(pipe)?, true)),
        },
    };
    let (mut file, mut is_spooled) = open().with_context(context)?;
    let size = file.metadata().with_context(context)?.len();
    check_size(size, origin)?;
    if container::read_prefix(&file)
        .with_context(context)?
        .starts_with(GZIP_MAGIC)
    {
        let spool = container::spool_stream(MultiGzDecoder::new(file));
        (file, is_spooled) = (
            spool.with_context(|| format!("cannot decompress {origin}"))?,
            true,
        );
        check_size(file.metadata().with_context(context)?.len(), origin)?;
    }
    let format = format.map_or_else(|| container::detect_format(&file, origin), Ok)?;
    let content = match is_spooled {
        true => Content::Spooled(file),
        false => Content::File(path.to_owned()),
    };
    Ok((content, format, size))
}

fn check_size(size: u64, origin: &str) -> Result<()> {
    ensure!(size > 0, "{origin} is empty; export it again");
    ensure!(
        size <= MAX_TABLE_BYTES,
        "{origin} is larger than the limit of {} GiB; split it into several files",
        MAX_TABLE_BYTES >> 30
    );
    Ok(())
}
