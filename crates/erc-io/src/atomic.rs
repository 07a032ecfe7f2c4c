//! Atomic file replacement: a reader sees either the old contents or the new.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use tempfile::{Builder, NamedTempFile};

use crate::cleanup::CleanupGuard;
use crate::files::file_name;

pub(crate) const PARTIAL_SUFFIX: &str = ".part";

/// Options of [`write_atomically_with`].
#[derive(Clone, Copy, Debug, Default)]
pub struct WriteOptions {
    /// Sets mode 0600. Otherwise a replaced file keeps its mode, and a new one follows the umask.
    pub owner_only: bool,
    /// Skips `fsync`, for a file whose loss in a power failure is harmless.
    pub skip_sync: bool,
}

/// Fails if `path` exists, unless `force` is set. A command calls this before it does any work.
pub fn ensure_replaceable(path: &Path, force: bool) -> Result<()> {
    ensure!(
        force || path.symlink_metadata().is_err(),
        "{} exists and may hold your edits; choose another name, or replace it with --force",
        path.display()
    );
    Ok(())
}

/// Calls [`write_atomically_with`] with the default options to write `contents`.
pub fn write_atomically(path: &Path, contents: &[u8]) -> Result<()> {
    write_atomically_with(path, WriteOptions::default(), |partial| {
        let result = partial.as_file().write_all(contents);
        result.with_context(|| format!("cannot write {}", path.display()))
    })
}

/// Creates the parent directories, passes a temporary file to `write_contents`, and renames it to
/// `path`. `write_contents` may use the file's handle or its path. Its error is returned
/// unchanged, and any error leaves `path` as it was.
pub fn write_atomically_with(
    path: &Path,
    options: WriteOptions,
    write_contents: impl FnOnce(&mut NamedTempFile) -> Result<()>,
) -> Result<()> {
    let describe_error = || format!("cannot write {}", path.display());
    fs::create_dir_all(get_parent(path)).with_context(describe_error)?;
    let mut partial = create_temp_file(path, options.owner_only).with_context(describe_error)?;
    let _cleanup = CleanupGuard::register(partial.path());
    if let (false, Ok(replaced)) = (options.owner_only, fs::metadata(path)) {
        let result = partial.as_file().set_permissions(replaced.permissions());
        result.with_context(describe_error)?;
    }
    write_contents(&mut partial)?;
    if !options.skip_sync {
        partial.as_file().sync_all().with_context(describe_error)?;
    }
    let result = partial.persist(path).map_err(|failure| failure.error);
    result.map(drop).with_context(describe_error)
}

/// Creates `.NAME.RANDOM.part` in the directory of `path`, since a rename cannot cross file
/// systems. Its mode follows the umask, so that a team can share the directory.
pub fn create_partial_file(path: &Path) -> Result<NamedTempFile> {
    let directory = get_parent(path).display();
    create_temp_file(path, false).with_context(|| {
        format!("cannot write to {directory}; create that directory, or choose another")
    })
}

fn create_temp_file(path: &Path, owner_only: bool) -> io::Result<NamedTempFile> {
    let mode = if owner_only { 0o600 } else { 0o666 };
    let mut options = File::options();
    options.read(true).write(true).create_new(true).mode(mode);
    let (prefix, mut builder) = (get_partial_prefix(path), Builder::new());
    builder.prefix(&prefix).suffix(PARTIAL_SUFFIX);
    builder.make_in(get_parent(path), |path| options.open(path))
}

/// Removes the temporary files that killed writers of `path` left behind. The caller must be its
/// only writer. Errors are ignored, since they cost only disk space.
pub fn remove_partial_files(path: &Path) {
    for partial in list_partial_files(path) {
        let _ = fs::remove_file(partial);
    }
}

/// The temporary files of all writers of `path`, running or killed.
pub(crate) fn list_partial_files(path: &Path) -> impl Iterator<Item = std::path::PathBuf> {
    let prefix = get_partial_prefix(path);
    let entries = fs::read_dir(get_parent(path))
        .into_iter()
        .flatten()
        .flatten();
    entries.map(|entry| entry.path()).filter(move |path| {
        let name = file_name(path);
        let random = name
            .strip_prefix(&prefix)
            .and_then(|rest| rest.strip_suffix(PARTIAL_SUFFIX));
        random.is_some_and(|random| !random.contains('.'))
    })
}

pub(crate) fn get_parent(path: &Path) -> &Path {
    let parent = path.parent().filter(|parent| *parent != Path::new(""));
    parent.unwrap_or(Path::new("."))
}

/// Truncates the name, so that the temporary file's name stays within 255 bytes.
fn get_partial_prefix(path: &Path) -> String {
    let name = file_name(path);
    format!(".{}.", &name[..name.floor_char_boundary(200)])
}

#[cfg(unix)]
#[test]
fn replacement_sets_the_mode_and_a_failure_keeps_the_old_file() {
    use std::os::unix::fs::PermissionsExt;

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("new").join("é".repeat(127));
    let get_mode = || path.metadata().unwrap().permissions().mode() & 0o777;
    write_atomically(&path, b"first").unwrap();
    fs::set_permissions(&path, PermissionsExt::from_mode(0o640)).unwrap();
    write_atomically(&path, b"second").unwrap();
    assert_eq!(get_mode(), 0o640);

    let options = WriteOptions {
        owner_only: true,
        skip_sync: true,
    };
    write_atomically_with(&path, options, |file| Ok(fs::write(file, "third")?)).unwrap();
    assert_eq!(get_mode(), 0o600);
    assert!(write_atomically_with(&path, options, |_| anyhow::bail!("failed")).is_err());
    assert_eq!(fs::read(&path).unwrap(), b"third");
    assert_eq!(fs::read_dir(get_parent(&path)).unwrap().count(), 1);
}
