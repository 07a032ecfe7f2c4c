//! The cached files of one model. Both caches have `refs/REVISION` and `snapshots/COMMIT/FILE`.

use std::fs;
use std::path::{Path, PathBuf};

use super::hub_format::is_usable_file;
use super::hub_settings::HubSettings;
use crate::atomic::write_atomically;

pub(super) struct ModelCache {
    directory: PathBuf,
    client_directory: Option<PathBuf>,
}

impl ModelCache {
    pub fn new(settings: &HubSettings, repository: &str) -> Self {
        // The hub forbids `--` in names, so no two models share a directory.
        let name = repository.replace('/', "--");
        Self {
            directory: settings.directory.join(&name),
            client_directory: (settings.client_cache.as_ref())
                .map(|cache| cache.join(format!("models--{name}"))),
        }
    }

    /// Where a download goes. Files of an unknown commit are directly in the model's directory.
    pub fn get_target(&self, commit: Option<&str>, file_name: &str) -> PathBuf {
        match commit {
            Some(commit) => get_snapshot_path(&self.directory, commit, file_name),
            None => self.directory.join(file_name),
        }
    }

    pub fn find_file(&self, commit: Option<&str>, file_name: &str) -> Option<PathBuf> {
        let client_path = (self.client_directory.as_ref().zip(commit))
            .map(|(directory, commit)| get_snapshot_path(directory, commit, file_name));
        let mut paths = std::iter::once(self.get_target(commit, file_name)).chain(client_path);
        paths.find(|path| is_usable_file(path))
    }

    pub fn read_pinned_commit(&self, revision: &str) -> Option<String> {
        read_ref(&self.directory, revision)
    }

    pub fn read_client_commit(&self, revision: &str) -> Option<String> {
        read_ref(self.client_directory.as_ref()?, revision)
    }

    /// Keeps an existing pin. An error is ignored: in a read-only cache it only costs a request.
    pub fn pin_commit(&self, revision: &str, commit: &str) {
        if revision != commit && self.read_pinned_commit(revision).is_none() {
            write_atomically(
                &self.directory.join("refs").join(revision),
                commit.as_bytes(),
            )
            .ok();
        }
    }
}

pub(super) fn is_commit(text: &str) -> bool {
    text.len() == 40
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn get_snapshot_path(directory: &Path, commit: &str, file_name: &str) -> PathBuf {
    directory.join("snapshots").join(commit).join(file_name)
}

fn read_ref(directory: &Path, revision: &str) -> Option<String> {
    let text = fs::read_to_string(directory.join("refs").join(revision)).ok()?;
    Some(text.trim().to_owned()).filter(|commit| is_commit(commit))
}
