//! Stages a model directory beside its target, so that it appears atomically.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use tempfile::TempDir;

use crate::atomic::{ensure_replaceable, write_atomically};
use crate::cleanup::CleanupGuard;
use crate::files::file_name;
use crate::lease::{HEARTBEAT_TIMEOUT, Lease};

const STAGING_PREFIX: &str = ".erc-training-";
const MODEL_DIRECTORY: &str = "model";
/// Where a replaced model is moved within the staging directory, to be deleted with it.
const REPLACED_DIRECTORY: &str = "replaced";
/// The entries of a model directory, apart from those that start with `predictions-`.
const MODEL_ENTRIES: [&str; 8] = [
    ".gitignore",
    "adapters",
    "classifier.json",
    "embeddings",
    "model.json",
    "scores.json",
    "tensorboard",
    "weights.safetensors",
];
/// Every model directory has one of these.
const MARKER_FILES: [&str; 2] = ["scores.json", "classifier.json"];

/// A hidden directory, which is deleted unless it is committed.
pub struct ModelStaging {
    target: PathBuf,
    /// Declared before `staging`, since NFS cannot remove a directory that has an open file.
    lease: Lease,
    staging: TempDir,
    cleanup: CleanupGuard,
    force: bool,
}

impl ModelStaging {
    /// Fails if `target` cannot be written, or exists and is neither an empty directory nor, with
    /// `force`, a model directory.
    pub fn create(target: &Path, force: bool) -> Result<Self> {
        check_target(target, force)?;
        let create_staging = || {
            let target = std::path::absolute(target)?;
            let parent = target.parent().unwrap_or(&target);
            fs::create_dir_all(parent)?;
            remove_abandoned_directories(parent);
            let staging = TempDir::with_prefix_in(STAGING_PREFIX, parent)?;
            let cleanup = CleanupGuard::register(staging.path());
            let lease = Lease::try_acquire(staging.path())?.context("the directory is locked")?;
            for directory in [staging.path(), &staging.path().join(MODEL_DIRECTORY)] {
                write_atomically(&directory.join(".gitignore"), b"*\n")?;
            }
            anyhow::Ok(Self {
                target,
                lease,
                staging,
                cleanup,
                force,
            })
        };
        create_staging().with_context(|| format!("cannot write {}", target.display()))
    }

    /// The directory for files that are not part of the model.
    pub fn get_scratch_directory(&self) -> &Path {
        self.staging.path()
    }

    /// The directory that becomes the target.
    pub fn get_model_directory(&self) -> PathBuf {
        self.staging.path().join(MODEL_DIRECTORY)
    }

    /// Calls `finish` on the staged model, and renames it to the target. On failure it is kept.
    pub fn commit(self, finish: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let staged = self.get_model_directory();
        let Self {
            target,
            lease,
            staging,
            cleanup,
            force,
        } = self;
        // From here on the directory holds trained weights, which no other command may remove.
        lease.remove_file();
        let (finished, replaced) = (finish(&staged), staging.path().join(REPLACED_DIRECTORY));
        let move_to_target = |()| {
            if force && target.exists() {
                check_target(&target, force)?;
                fs::rename(&target, replaced)?;
            }
            anyhow::Ok(fs::rename(&staged, &target)?)
        };
        cleanup.unregister_and_commit(|| {
            finished.and_then(move_to_target).with_context(|| {
                // A name conflict or a full disk must not discard the trained weights.
                _ = staging.keep();
                let (target, staged) = (target.display(), staged.display());
                format!("cannot write {target}; the model is in {staged}")
            })
        })
    }
}

/// Removes the staging directories of dead processes. Errors are ignored, since one may be another user's.
fn remove_abandoned_directories(parent: &Path) {
    for entry in fs::read_dir(parent).into_iter().flatten().flatten() {
        let path = entry.path();
        if !file_name(&path).starts_with(STAGING_PREFIX) {
            continue;
        }
        let get_age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if Lease::is_abandoned(&path) {
            _ = fs::remove_dir_all(path);
        } else if get_age().is_some_and(|age| age > HEARTBEAT_TIMEOUT) {
            // On NFS, a signal handler can empty the directory but not remove it.
            _ = fs::remove_dir(path);
        }
    }
}

/// Even with `force`, only the files of a model are deleted, so a mistyped `target` loses nothing.
fn check_target(target: &Path, force: bool) -> Result<()> {
    let Ok(metadata) = target.symlink_metadata() else {
        return Ok(());
    };
    let name = target.display();
    ensure!(
        metadata.is_dir(),
        "{name} exists and is not a directory: name a new directory"
    );
    let is_model = MARKER_FILES.iter().any(|file| target.join(file).is_file());
    for entry in fs::read_dir(target).with_context(|| format!("cannot read {name}"))? {
        ensure_replaceable(target, force)?;
        let entry = file_name(&entry?.path());
        let is_model_entry = MODEL_ENTRIES.contains(&&*entry) || entry.starts_with("predictions-");
        ensure!(
            is_model_entry && is_model,
            "--force replaces only a model that `erc train` or --save wrote, and {name} holds \
             {entry}: move that, or name a new directory"
        );
    }
    Ok(())
}
