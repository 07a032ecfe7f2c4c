//! IEMOCAP (Busso et al. 2008), from the user's own licensed copy. It is never downloaded.

mod features;
mod release;
mod schema;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::Corpus;
use crate::compm_format::CompmCorpus;
use crate::spec::SplitRequest;
use crate::split_files::SplitFiles;

const COMPM_FORMAT: CompmCorpus = CompmCorpus {
    files: SplitFiles {
        name: "IEMOCAP",
        directory: "iemocap",
        affixes: ("iemocap_", ".txt"),
    },
    labels: &schema::LABELS,
};

/// The form of a copy, with its path.
pub(crate) enum Distribution {
    Release(PathBuf),
    Compm(PathBuf),
    Pickle(PathBuf),
}

impl Distribution {
    /// The copy that `path` is or contains.
    pub fn detect(path: &Path) -> Option<Self> {
        if let Some(root) = release::find_root(path) {
            return Some(Self::Release(root));
        }
        if COMPM_FORMAT.matches_path(path) {
            return Some(Self::Compm(path.to_owned()));
        }
        let is_pickle = (path.extension()).is_some_and(|end| end == "pkl" || end == "pickle");
        let files = features::FILE_NAMES.iter().map(|name| path.join(name));
        (files.chain(is_pickle.then(|| path.to_owned())))
            .find(|file| file.is_file())
            .map(Self::Pickle)
    }

    /// The copy that the name `iemocap` stands for.
    pub fn find_named(data_directory: &Path) -> Result<Self> {
        let directories = [COMPM_FORMAT.files.directory, release::DIRECTORY];
        let directories = directories.map(|name| data_directory.join(name));
        let found = directories.iter().find_map(|path| Self::detect(path));
        found.with_context(|| {
            format!(
                "IEMOCAP needs a licence from its authors (https://sail.usc.edu/iemocap/), so it is \
                 never downloaded; give the path of your copy, or put one of these in {}: the \
                 release's Session1 to Session5, CoMPM's iemocap_train.txt, iemocap_dev.txt and \
                 iemocap_test.txt, or one of {}",
                directories[0].display(),
                features::FILE_NAMES.join(", ")
            )
        })
    }

    pub fn load(&self, request: SplitRequest) -> Result<Corpus> {
        match self {
            Self::Release(root) => release::load_split(root, request.split)?.ensure_not_empty(root),
            Self::Compm(path) => COMPM_FORMAT.load_path(path, request),
            Self::Pickle(path) => features::load_split(path, request.split)?.ensure_not_empty(path),
        }
    }

    /// The files that it may be read from.
    pub fn list_files(&self) -> Vec<PathBuf> {
        match self {
            Self::Release(root) => release::list_files(root),
            Self::Compm(path) if path.is_dir() => COMPM_FORMAT.files.list_paths(path),
            Self::Compm(path) | Self::Pickle(path) => vec![path.clone()],
        }
    }
}
