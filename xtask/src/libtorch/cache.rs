//! The per-user libtorch cache. Entries are created atomically, so an existing one is complete.

use std::fs::{self, File, TryLockError};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::variant::Variant;
use super::version::VERSION;

pub struct Cache(PathBuf);

impl Cache {
    pub fn locate() -> Result<Self> {
        let xdg = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from);
        let base = xdg
            .filter(|path| path.is_absolute())
            .or_else(|| Some(std::env::home_dir()?.join(".cache")))
            .context("there is no home directory for the libtorch cache: set XDG_CACHE_HOME")?;
        Ok(Self(base.join("erc").join("libtorch")))
    }

    pub fn contains(&self, variant: Variant) -> bool {
        self.get_path(variant).is_dir()
    }

    /// The variant's directory. If it is missing, `populate` gets a staging and a scratch directory.
    pub fn get_or_populate(
        &self,
        variant: Variant,
        populate: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let directory = self.get_path(variant);
        if self.contains(variant) {
            return Ok(directory);
        }
        let lock = self.acquire_lock().with_context(|| {
            let root = self.0.display();
            format!("cannot write to {root}; set XDG_CACHE_HOME to use another directory")
        })?;
        // The lock's previous holder may have populated it.
        if self.contains(variant) {
            return Ok(directory);
        }
        self.populate_entry(variant, lock.is_some(), populate)
    }

    fn populate_entry(
        &self,
        variant: Variant,
        is_locked: bool,
        populate: impl FnOnce(&Path, &Path) -> Result<()>,
    ) -> Result<PathBuf> {
        let directory = self.get_path(variant);
        // Without the lock, other processes may be populating too, so each has its own directory.
        let scratch = if is_locked {
            self.0.join("partial")
        } else {
            self.0
                .join(format!("partial-{:x}", RandomState::new().hash_one(())))
        };
        let staging = scratch.join("libtorch");
        if scratch.exists() {
            remove_directory(&scratch)?;
        }
        fs::create_dir_all(&staging)
            .with_context(|| format!("cannot create {}", staging.display()))?;
        let result = populate(&staging, &scratch).and_then(|()| {
            fs::rename(&staging, &directory)
                .or_else(|error| self.contains(variant).then_some(()).ok_or(error))
                .with_context(|| format!("cannot create {}", directory.display()))
        });
        result.and(remove_directory(&scratch)).map(|()| directory)
    }

    fn get_path(&self, variant: Variant) -> PathBuf {
        self.0.join(format!("{VERSION}-{}", variant.name()))
    }

    /// The lock is released when the file is closed, even if this process is killed. Returns `None`
    /// where `flock` is unsupported, as on Lustre and some NFS mounts.
    fn acquire_lock(&self) -> std::io::Result<Option<File>> {
        fs::create_dir_all(&self.0)?;
        let file = File::create(self.0.join("lock"))?;
        let is_locked = match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                eprintln!("Waiting for another xtask to provision libtorch");
                file.lock().is_ok()
            }
            result => result.is_ok(),
        };
        Ok(is_locked.then_some(file))
    }
}

fn remove_directory(directory: &Path) -> Result<()> {
    fs::remove_dir_all(directory).with_context(|| format!("cannot remove {}", directory.display()))
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicUsize, Ordering};
    use std::thread;
    use std::time::Duration;

    use super::*;

    #[test]
    fn failed_or_killed_population_leaves_no_entry() {
        let parent = tempfile::tempdir().unwrap();
        let cache = Cache(parent.path().to_owned());
        let failed = cache.get_or_populate(Variant::LinuxCpu, |directory, _| {
            fs::write(directory.join("incomplete"), "")?;
            anyhow::bail!("offline")
        });
        assert!(failed.is_err());
        assert!(!cache.contains(Variant::LinuxCpu));

        fs::create_dir_all(parent.path().join("partial/libtorch/stale")).unwrap();
        let directory = cache.get_or_populate(Variant::LinuxCpu, |_, _| Ok(()));
        assert_eq!(directory.unwrap().read_dir().unwrap().count(), 0);
        assert!(!parent.path().join("partial").exists());
    }

    #[test]
    fn overlapping_callers_without_a_lock_share_one_complete_entry() {
        let parent = tempfile::tempdir().unwrap();
        let cache = Cache(parent.path().to_owned());
        let directory = cache.populate_entry(Variant::LinuxCpu, false, |outer, _| {
            fs::write(outer.join("outer"), "")?;
            cache.populate_entry(Variant::LinuxCpu, false, |inner, _| {
                Ok(fs::write(inner.join("inner"), "")?)
            })?;
            assert!(outer.join("outer").exists());
            Ok(())
        });
        assert!(directory.unwrap().join("inner").exists());
        assert_eq!(parent.path().read_dir().unwrap().count(), 1);
    }

    #[test]
    fn concurrent_callers_populate_once() {
        let parent = tempfile::tempdir().unwrap();
        let cache = Cache(parent.path().to_owned());
        let call_count = AtomicUsize::new(0);
        let populate = |directory: &Path, _: &Path| {
            call_count.fetch_add(1, Ordering::Relaxed);
            thread::sleep(Duration::from_millis(50));
            Ok(fs::write(directory.join("complete"), "")?)
        };
        thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| {
                    let directory = cache.get_or_populate(Variant::LinuxCpu, populate).unwrap();
                    assert!(directory.join("complete").exists());
                });
            }
        });
        assert_eq!(call_count.into_inner(), 1);
    }
}
