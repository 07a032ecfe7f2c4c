//! Local storage of corpora, word vectors and models.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use erc_io::fetch::{Download, DownloadProgress, Downloader, HubModel, HubSettings, Verification};

/// Loads corpora, and downloads what is missing.
#[derive(Clone)]
pub struct ResourceStore {
    root: PathBuf,
    cache: PathBuf,
    downloader: Downloader,
    hub: HubSettings,
    /// Replaces every host of corpora and vectors, in tests.
    mirror: Option<String>,
}

impl ResourceStore {
    /// Opens the store at `ERC_DATA`, or else at `erc/data` in the user's cache directory.
    pub fn from_env() -> Self {
        let root = env::var_os("ERC_DATA").filter(|root| !root.is_empty());
        Self::new(root.map_or_else(|| get_user_cache().join("data"), PathBuf::from))
    }

    /// Opens the store at `root`. Hub files follow the `HF_*` variables, and go in the
    /// user's cache directory, since `root` may be shared and read-only.
    pub fn new(root: impl Into<PathBuf>) -> Self {
        Self {
            root: root.into(),
            cache: get_user_cache(),
            downloader: Downloader::default(),
            hub: HubSettings::from_env(get_user_cache().join("hub")),
            mirror: None,
        }
    }

    /// When offline, no connection is opened, and a missing file is an error that says where it goes.
    #[must_use]
    pub fn offline(mut self, offline: bool) -> Self {
        self.downloader.offline = offline;
        self
    }

    /// Calls `callback` as each download proceeds.
    #[must_use]
    pub fn on_progress(
        mut self,
        callback: impl Fn(DownloadProgress<'_>) + Send + Sync + 'static,
    ) -> Self {
        self.downloader.on_progress = Some(Arc::new(callback));
        self
    }

    /// The directory of named corpora and fastText vectors.
    pub fn data_directory(&self) -> &Path {
        &self.root
    }

    /// The user's own cache directory.
    pub fn cache_directory(&self) -> &Path {
        &self.cache
    }

    /// Replaces the hub settings that were read from the environment.
    #[must_use]
    pub fn with_hub(mut self, hub: HubSettings) -> Self {
        self.hub = hub;
        self
    }

    /// Selects the commit of a Hugging Face model from which `file_names` are fetched.
    ///
    /// `name` is `OWNER/MODEL` or `OWNER/MODEL@REVISION`.
    pub fn resolve_hub_model<'a>(
        &'a self,
        name: &'a str,
        file_names: &'a [&'a str],
    ) -> Result<HubModel<'a>> {
        HubModel::resolve(&self.hub, &self.downloader, name, file_names)
    }

    /// A store under `root` that downloads corpora and vectors from `url` only.
    #[cfg(test)]
    pub(crate) fn with_mirror(root: &Path, url: &str) -> Self {
        Self {
            mirror: Some(url.to_owned()),
            ..Self::new(root)
        }
    }

    /// Downloads the file `name` from `host` to `target`, unless it is there.
    pub(crate) fn fetch(
        &self,
        host: &str,
        name: &str,
        target: &Path,
        verification: Verification,
    ) -> Result<()> {
        self.downloader.fetch(&Download {
            url: &format!("{}/{name}", self.mirror.as_deref().unwrap_or(host)),
            target,
            verification,
            token: None,
        })
    }
}

/// Without a home directory, as in some containers, the cache is in the working directory.
fn get_user_cache() -> PathBuf {
    dirs::cache_dir()
        .unwrap_or_else(|| ".cache".into())
        .join("erc")
}
