//! A file that has no name until it is complete, so that not even SIGKILL leaves a part of it.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::os::fd::AsRawFd;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rustix::fs::{AtFlags, CWD, linkat};
use tempfile::{Builder, NamedTempFile};

use crate::atomic::{PARTIAL_SUFFIX, get_parent};
use crate::cleanup::CleanupGuard;
use crate::files::file_name;
use crate::permissions::Access;
use crate::process_identity::{format_process_tag, is_tagged_process_alive};

const PARTIAL_PREFIX: &str = ".erc-output-";
/// A writer on another host counts as dead after this long without a write.
const WRITE_TIMEOUT: Duration = Duration::from_secs(3600);

pub(crate) struct AnonymousFile<'a> {
    pub(crate) file: File,
    path: &'a Path,
}

impl<'a> AnonymousFile<'a> {
    /// Creates a file on the file system of `path`, with `O_TMPFILE` where that is supported.
    pub(crate) fn create(path: &'a Path) -> io::Result<Self> {
        remove_abandoned_files(get_parent(path));
        let file = tempfile::tempfile_in(get_parent(path))?;
        Ok(Self { file, path })
    }

    /// Gives the file its name atomically. Unless `replace` is set, an existing file is an error.
    pub(crate) fn persist(self, access: Access, replace: bool) -> io::Result<()> {
        access.apply_to(&self.file)?;
        let descriptor = format!("/proc/self/fd/{}", self.file.as_raw_fd());
        let create_link = |path: &Path| -> io::Result<()> {
            self.file.sync_all()?;
            let flags = AtFlags::SYMLINK_FOLLOW;
            Ok(linkat(CWD, &descriptor, CWD, path, flags)?)
        };
        match create_link(self.path) {
            // A link cannot replace a file.
            Err(error) if error.kind() == ErrorKind::AlreadyExists && replace => {
                match create_partial_entry(self.path, create_link) {
                    Ok((link, _cleanup)) => Ok(link.persist(self.path)?),
                    Err(_) => self.persist_copy(access, replace),
                }
            }
            Err(error) if error.kind() != ErrorKind::AlreadyExists => {
                self.persist_copy(access, replace)
            }
            result => result,
        }
    }

    /// For a file system without `O_TMPFILE`, such as NFS. A named partial file exists only during
    /// this copy.
    fn persist_copy(&self, access: Access, replace: bool) -> io::Result<()> {
        let mut options = File::options();
        options.write(true).create_new(true).mode(0o600);
        let (mut copy, _cleanup) = create_partial_entry(self.path, |path| options.open(path))?;
        let mut source = &self.file;
        source.rewind()?;
        io::copy(&mut source, copy.as_file_mut())?;
        access.apply_to(copy.as_file())?;
        copy.as_file().sync_all()?;
        if replace {
            copy.persist(self.path)?;
        } else {
            copy.persist_noclobber(self.path)?;
        }
        Ok(())
    }
}

/// Calls `create_entry` with an unused name beside `path`, which identifies this process.
fn create_partial_entry<T>(
    path: &Path,
    create_entry: impl FnMut(&Path) -> io::Result<T>,
) -> io::Result<(NamedTempFile<T>, CleanupGuard)> {
    let (prefix, mut builder) = (
        format!("{PARTIAL_PREFIX}{}-", format_process_tag()),
        Builder::new(),
    );
    builder.prefix(&prefix).suffix(PARTIAL_SUFFIX);
    let entry = builder.make_in(get_parent(path), create_entry)?;
    let cleanup = CleanupGuard::register(entry.path());
    Ok((entry, cleanup))
}

/// Removes the partial files of dead processes. Errors are ignored, since a file may be another user's.
fn remove_abandoned_files(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let name = file_name(&entry.path());
        let tag = name
            .strip_prefix(PARTIAL_PREFIX)
            .and_then(|rest| rest.strip_suffix(PARTIAL_SUFFIX));
        let is_recent =
            || Some(entry.metadata().ok()?.modified().ok()?.elapsed().ok()? < WRITE_TIMEOUT);
        if tag.and_then(|tag| is_tagged_process_alive(tag).or_else(is_recent)) == Some(false) {
            _ = fs::remove_file(entry.path());
        }
    }
}

#[test]
fn only_the_partial_files_of_dead_writers_are_removed() {
    let (directory, own_tag) = (tempfile::tempdir().unwrap(), format_process_tag());
    // No process id exceeds 2^22.
    let dead_tag = format!("{}-99999999", own_tag.split('-').next().unwrap());
    for (name, age_hours, is_kept) in [
        (format!(".erc-output-{own_tag}-a.part"), 2, true),
        (format!(".erc-output-{dead_tag}-a.part"), 0, false),
        (".erc-output-otherhost-1-a.part".to_owned(), 0, true),
        (".erc-output-otherhost-1-b.part".to_owned(), 2, false),
        (".download.a.part".to_owned(), 2, true),
    ] {
        let path = directory.path().join(&name);
        let modified = std::time::SystemTime::now() - Duration::from_secs(3600 * age_hours);
        File::create(&path).unwrap().set_modified(modified).unwrap();
        AnonymousFile::create(&directory.path().join("out.csv")).unwrap();
        assert_eq!(path.exists(), is_kept, "{name}");
    }
}

#[test]
fn the_fallback_copies_the_contents_and_replaces_only_on_request() {
    use std::io::Write;

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("out.csv");
    let access = Access::from_metadata(&directory.path().metadata().unwrap());
    for (contents, replace, expected) in [("a", false, "a"), ("b", false, "a"), ("c", true, "c")] {
        let mut output = AnonymousFile::create(&path).unwrap();
        output.file.write_all(contents.as_bytes()).unwrap();
        let result = output.persist_copy(access, replace);
        assert_eq!(result.is_ok(), contents == expected);
        assert_eq!(std::fs::read_to_string(&path).unwrap(), expected);
        assert_eq!(directory.path().read_dir().unwrap().count(), 1);
    }
}
