//! Finds a file in any nesting of directories and zip archives.

use std::borrow::Cow;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, ensure};
use erc_io::{decode_text, read_file_limited, read_limited};
use zip::ZipArchive;

/// DailyDialog's outer archive has nine.
const MAX_ENTRIES: usize = 10_000;
/// Lower than `MAX_FILE_BYTES`, since a few kilobytes can decompress to this size.
const MAX_ENTRY_BYTES: u64 = 32 << 20;
/// DailyDialog's largest file has 6 MB. Decoding and parsing take several times a file's size.
const MAX_FILE_BYTES: u64 = 128 << 20;
/// Extraction often repeats a directory, as in `ijcnlp_dailydialog/ijcnlp_dailydialog/test/test`.
const MAX_DEPTH: usize = 4;

/// A directory or a zip archive.
#[derive(Clone)]
pub(crate) enum FileSource {
    Directory(PathBuf),
    Archive {
        origin: String,
        zip: ZipArchive<Cursor<Rc<[u8]>>>,
    },
}

pub(crate) struct TextFile {
    /// Where it was found, for errors.
    pub origin: String,
    pub text: String,
}

impl FileSource {
    pub fn open(path: &Path) -> Result<Self> {
        if path.is_dir() {
            return Ok(Self::Directory(path.to_owned()));
        }
        Self::open_archive(path.display().to_string(), read_bytes(path)?)
    }

    /// Returns the source that contains `name`: this one, or a nested one named as one of
    /// `containers`, with or without `.zip`.
    pub fn find_container(&self, name: &str, containers: &[&str]) -> Result<Option<Self>> {
        self.search(name, containers, MAX_DEPTH)
    }

    pub fn read(&self, name: &str) -> Result<TextFile> {
        let origin = self.format_path(name);
        ensure!(
            self.contains(name),
            "{origin} is missing; extract or download the whole archive again"
        );
        let text = decode_text(&self.read_entry(name)?, &origin)?;
        Ok(TextFile { origin, text })
    }

    fn open_archive(origin: String, bytes: Vec<u8>) -> Result<Self> {
        let zip = ZipArchive::new(Cursor::new(bytes.into())).with_context(|| {
            format!("{origin} is corrupt or is no zip archive; delete it or download it again")
        })?;
        ensure!(
            zip.len() <= MAX_ENTRIES,
            "{origin} has more than the limit of {MAX_ENTRIES} members; extract the corpus from it"
        );
        Ok(Self::Archive { origin, zip })
    }

    fn search(&self, name: &str, containers: &[&str], depth: usize) -> Result<Option<Self>> {
        if self.contains(name) {
            return Ok(Some(self.clone()));
        }
        if depth == 0 {
            return Ok(None);
        }
        for container in containers {
            if let Self::Directory(directory) = self
                && directory.join(container).is_dir()
                && let Some(source) = Self::Directory(directory.join(container)).search(
                    name,
                    containers,
                    depth - 1,
                )?
            {
                return Ok(Some(source));
            }
            let zipped = format!("{container}.zip");
            if self.contains(&zipped)
                && let archive =
                    Self::open_archive(self.format_path(&zipped), self.read_entry(&zipped)?)?
                && let Some(source) = archive.search(name, containers, depth - 1)?
            {
                return Ok(Some(source));
            }
        }
        Ok(None)
    }

    fn contains(&self, name: &str) -> bool {
        match self {
            Self::Directory(directory) => directory.join(name).is_file(),
            Self::Archive { zip, .. } => find_entry(zip, name).is_some(),
        }
    }

    fn format_path(&self, name: &str) -> String {
        match self {
            Self::Directory(directory) => directory.join(name).display().to_string(),
            Self::Archive { origin, .. } => format!("{origin}/{name}"),
        }
    }

    fn read_entry(&self, name: &str) -> Result<Vec<u8>> {
        let zip = match self {
            Self::Directory(directory) => return read_bytes(&directory.join(name)),
            Self::Archive { zip, .. } => zip,
        };
        let (path, mut zip) = (find_entry(zip, name), zip.clone());
        let mut extract = || {
            let zipped = zip.by_name(path.as_deref().unwrap_or(name)).ok();
            let zipped = zipped.context("it is corrupt or has a password")?;
            anyhow::Ok(read_limited(zipped, MAX_ENTRY_BYTES)?)
        };
        extract().with_context(|| {
            format!(
                "cannot extract {}; download the archive again",
                self.format_path(name)
            )
        })
    }
}

/// The entry whose path ends in `name`, in any directory of the archive.
fn find_entry<'a>(zip: &'a ZipArchive<Cursor<Rc<[u8]>>>, name: &str) -> Option<Cow<'a, str>> {
    // The choice must not depend on the order in which the archive was packed.
    zip.file_names()
        .flatten()
        .filter(|path| Path::new(&path.replace('\\', "/")).ends_with(name))
        .min()
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    read_file_limited(path, MAX_FILE_BYTES)
        .with_context(|| format!("cannot read {}", path.display()))
}

pub(crate) fn read_text(path: &Path) -> Result<String> {
    decode_text(&read_bytes(path)?, &path.display().to_string())
}
