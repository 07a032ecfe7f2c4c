//! The temporary files and directories that a signal handler removes, since a signal runs no destructor.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

static PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn lock_paths() -> MutexGuard<'static, Vec<PathBuf>> {
    PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Registers a path with [`remove_registered_paths`] until it is dropped. Dropping removes no file.
pub(crate) struct CleanupGuard(PathBuf);

impl CleanupGuard {
    /// Registers the file or directory at `path`.
    pub fn register(path: &Path) -> Self {
        lock_paths().push(path.to_owned());
        Self(path.to_owned())
    }

    /// Unregisters the path, and delays [`remove_registered_paths`] until `commit` has returned.
    /// `commit` must not create or drop a guard.
    pub fn unregister_and_commit<T>(self, commit: impl FnOnce() -> T) -> T {
        let mut paths = lock_paths();
        paths.retain(|path| *path != self.0);
        commit()
    }
}

impl Drop for CleanupGuard {
    fn drop(&mut self) {
        lock_paths().retain(|path| *path != self.0);
    }
}

/// Removes every registered path, and calls `terminate`. Until that returns, a thread that creates
/// or drops a guard blocks, so it cannot report the missing files as an error.
pub fn remove_registered_paths(terminate: impl FnOnce()) {
    let paths = lock_paths();
    for path in paths.iter() {
        _ = fs::remove_file(path).or_else(|_| fs::remove_dir_all(path));
    }
    terminate();
}
