//! Locates the files of a published corpus that has one file for each split.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use erc_io::fetch::Verification;
use erc_io::file_name;

use crate::spec::{SplitNotFound, SplitRequest};
use crate::{ResourceStore, Split};

/// How a corpus names its files.
pub(crate) struct SplitFiles {
    /// The corpus's name in errors.
    pub name: &'static str,
    /// Its subdirectory of the data directory.
    pub directory: &'static str,
    /// The prefix and suffix around the split in a file name.
    pub affixes: (&'static str, &'static str),
}

impl SplitFiles {
    pub fn get_split_path(&self, directory: &Path, split: Split) -> PathBuf {
        let (start, end) = self.affixes;
        directory.join(format!("{start}{split}{end}"))
    }

    /// The candidate paths in `directory` and in its subdirectory for this corpus.
    pub fn list_paths(&self, directory: &Path) -> Vec<PathBuf> {
        let directories = [directory, &directory.join(self.directory)];
        let list_splits = |directory| Split::ALL.map(|split| self.get_split_path(directory, split));
        directories.map(list_splits).concat()
    }

    /// Whether `directory` has the file of any split.
    pub fn exist_in(&self, directory: &Path) -> bool {
        (Split::ALL.iter()).any(|&split| self.get_split_path(directory, split).is_file())
    }

    /// The part of the file name between the affixes, in lower case.
    pub fn extract_split_part(&self, path: &Path) -> Option<String> {
        let (start, end) = self.affixes;
        let name = file_name(path).to_lowercase();
        let part = name.strip_prefix(&start.to_lowercase())?.strip_suffix(end);
        part.map(str::to_owned)
    }

    pub fn parse_split_from_path(&self, path: &Path) -> Option<Split> {
        Split::from_name(self.extract_split_part(path)?.rsplit(['_', '-']).next()?)
    }

    /// The file of the requested split if `path` is a directory, and otherwise `path` itself.
    pub fn select_file(&self, path: &Path, request: SplitRequest) -> Result<PathBuf> {
        let (name, SplitRequest { split, is_explicit }) = (self.name, request);
        if path.is_dir() {
            let file = self.get_split_path(path, split);
            ensure!(
                file.is_file(),
                SplitNotFound(format!(
                    "{} does not hold {name}'s {split} split; put {} there",
                    path.display(),
                    file_name(&file)
                ))
            );
            return Ok(file);
        }
        ensure!(
            !is_explicit || self.parse_split_from_path(path) == Some(split),
            SplitNotFound(format!(
                "{} is not {name}'s {split} split; name the directory of all three files, or drop the suffix",
                path.display()
            ))
        );
        Ok(path.to_owned())
    }

    /// The file of `split` in the data directory. If it is missing, it is downloaded from `mirror`
    /// and verified against `sha256`.
    pub fn fetch_split(
        &self,
        store: &ResourceStore,
        split: Split,
        mirror: &str,
        sha256: &'static str,
    ) -> Result<PathBuf> {
        let directory = store.data_directory().join(self.directory);
        let target = self.get_split_path(&directory, split);
        let describe_missing = || {
            let [train, dev, test] =
                Split::ALL.map(|split| file_name(&self.get_split_path(&directory, split)));
            format!(
                "{}'s {split} split is missing; put {train}, {dev} and {test} in {}, or set \
                 ERC_DATA to the directory above theirs",
                self.name,
                directory.display()
            )
        };
        let verification = Verification::Sha256(sha256);
        (store.fetch(mirror, &file_name(&target), &target, verification))
            .with_context(describe_missing)?;
        Ok(target)
    }
}
