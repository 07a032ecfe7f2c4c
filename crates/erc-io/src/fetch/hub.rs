//! Files of models on the Hugging Face hub.

use std::fs;
use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ureq::http::Method;

use super::download::{Download, Downloader, NotDownloaded, Verification};
use super::http::{Request, get_commit_header, get_error_status, redact_credentials};
use super::hub_cache::{ModelCache, is_commit};
use super::hub_format::is_usable_file;
use super::hub_settings::HubSettings;
use super::retry::Backoff;
use super::shards::{WeightPaths, get_index_name};

const DEFAULT_REVISION: &str = "main";
/// The timeout of a request whose failure the official client's cache makes up for.
const OPTIONAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const PREVIEW_BYTES: u64 = 256 << 10;

/// One commit of a model on the hub.
///
/// A branch or tag stays at the commit of its first complete download, so that the inputs of
/// stored runs do not change, and cached files never need a connection.
pub struct HubModel<'a> {
    settings: &'a HubSettings,
    downloader: Downloader,
    cache: ModelCache,
    repository: &'a str,
    revision: Option<&'a str>,
    file_names: &'a [&'a str],
    commit: Option<String>,
}

impl<'a> HubModel<'a> {
    /// Selects the commit of `name`, which is `OWNER/MODEL` or `OWNER/MODEL@REVISION`.
    /// `file_names` are all the files that the caller will fetch.
    pub fn resolve(
        settings: &'a HubSettings,
        downloader: &Downloader,
        name: &'a str,
        file_names: &'a [&'a str],
    ) -> Result<Self> {
        let (repository, revision) = match name.split_once('@') {
            Some((repository, revision)) => (repository, Some(revision)),
            None => (name, None),
        };
        ensure!(
            is_safe_path(repository)
                && repository.matches('/').count() <= 1
                && !repository.contains("--"),
            "`{repository}` is not a model name; write it as on the hub, such as \
             `sentence-transformers/all-MiniLM-L6-v2`"
        );
        ensure!(
            revision.is_none_or(is_safe_path),
            "`{name}` has no valid revision; after `@`, write a branch, a tag or a commit"
        );
        file_names
            .iter()
            .try_for_each(|name| check_file_name(name))?;
        let mut model = Self {
            settings,
            downloader: Downloader {
                offline: downloader.offline || settings.offline,
                read_timeout: settings.read_timeout.unwrap_or(downloader.read_timeout),
                ..downloader.clone()
            },
            cache: ModelCache::new(settings, repository),
            repository,
            revision,
            file_names,
            commit: None,
        };
        model.commit = model.select_commit()?;
        Ok(model)
    }

    /// `None` for files that were cached without a commit, and for a mirror that reports none.
    pub fn get_commit(&self) -> Option<&str> {
        self.commit.as_deref()
    }

    /// Returns the path of `file_name`, and downloads it if no cache has it.
    pub fn fetch_file(&self, file_name: &str) -> Result<PathBuf> {
        check_file_name(file_name)?;
        let commit = self.get_commit();
        let path = (self.cache.find_file(commit, file_name))
            .map_or_else(|| self.download_file(file_name), Ok)?;
        if let Some(commit) = commit
            && self.has_all_files(Some(commit))
        {
            self.cache.pin_commit(self.get_revision(), commit);
        }
        Ok(path)
    }

    /// As [`Self::fetch_file`] for the safetensors file `file_name`, or its shards if the model has those instead.
    pub fn fetch_weights(&self, file_name: &str) -> Result<WeightPaths> {
        let index_name = get_index_name(file_name);
        let is_cached = |name| self.cache.find_file(self.get_commit(), name).is_some();
        let is_not_found = |error: &anyhow::Error| get_error_status(error) == Some(404);
        let index = if !is_cached(file_name) && is_cached(&index_name) {
            self.fetch_file(&index_name)?
        } else {
            match self.fetch_file(file_name) {
                Err(error) if is_not_found(&error) => (self.fetch_file(&index_name))
                    .map_err(|later| if is_not_found(&later) { error } else { later })?,
                single => return single.map(WeightPaths::from_file),
            }
        };
        WeightPaths::from_index(index, |name| self.fetch_file(name))
    }

    /// The first bytes of a file that has to be downloaded. On failure it returns `None`, and leaves
    /// the retries and the error to [`Self::fetch_file`].
    pub fn preview_file(&self, file_name: &str) -> Option<Vec<u8>> {
        check_file_name(file_name).ok()?;
        if self.downloader.offline || self.has_file(self.get_commit(), file_name) {
            return None;
        }
        let url = self.build_url(file_name);
        let request = Request {
            range: Some(format!("bytes=0-{}", PREVIEW_BYTES - 1)),
            ..self.build_request(Method::GET, &url)
        };
        let reader = request.send().ok()?.0.into_body().into_reader();
        let mut prefix = Vec::new();
        reader.take(PREVIEW_BYTES).read_to_end(&mut prefix).ok()?;
        Some(prefix)
    }

    fn select_commit(&self) -> Result<Option<String>> {
        let revision = self.get_revision();
        if is_commit(revision) {
            return Ok(Some(revision.to_owned()));
        }
        if self.revision.is_none() && self.has_all_files(None) {
            return Ok(None);
        }
        let is_complete = |commit: &String| self.has_all_files(Some(commit));
        let fallback = self.cache.read_client_commit(revision).filter(is_complete);
        if let Some(pinned) = self.cache.read_pinned_commit(revision) {
            let is_unavailable = self.downloader.offline && !is_complete(&pinned);
            return Ok(fallback.filter(|_| is_unavailable).or(Some(pinned)));
        }
        let is_missing = |name: &&&str| !self.has_file(None, name);
        let Some(file_name) = self
            .file_names
            .iter()
            .find(is_missing)
            .or(self.file_names.first())
        else {
            bail!("no file of {} is requested", self.repository);
        };
        let commit = match self.request_commit(file_name, fallback.is_some()) {
            Ok(commit) => commit.or(fallback),
            Err(_) if fallback.is_some() => fallback,
            Err(error) => return Err(self.add_remedy(error, file_name)),
        };
        ensure!(
            commit.is_some() || self.revision.is_none(),
            "the server reports no commit for {}@{revision}; check HF_ENDPOINT, or write the full commit after `@`",
            self.repository
        );
        Ok(commit)
    }

    /// Asks the hub for the revision's commit. A request that `is_optional` is not retried.
    fn request_commit(&self, file_name: &str, is_optional: bool) -> Result<Option<String>> {
        let url = self.build_url(file_name);
        if self.downloader.offline {
            bail!(NotDownloaded {
                url: redact_credentials(&url)
            });
        }
        let mut request = self.build_request(Method::HEAD, &url);
        if is_optional {
            request.read_timeout = OPTIONAL_REQUEST_TIMEOUT;
        }
        let mut backoff = Backoff::new(self.downloader.retry_delay);
        loop {
            match request.send() {
                Ok((response, _)) => {
                    let commit = get_commit_header(&response).filter(|commit| is_commit(commit));
                    return Ok(commit.map(str::to_owned));
                }
                // A plain file server may not implement HEAD.
                Err(error) if matches!(get_error_status(&error), Some(405 | 501)) => {
                    return Ok(None);
                }
                Err(error) if is_optional => return Err(error),
                Err(error) => backoff.wait_or_fail(error, file_name).map_err(|error| {
                    error.context(format!("cannot download {}", redact_credentials(&url)))
                })?,
            }
        }
    }

    fn download_file(&self, file_name: &str) -> Result<PathBuf> {
        let target = self.cache.get_target(self.get_commit(), file_name);
        if target.is_file() && !is_usable_file(&target) {
            ensure!(
                !self.downloader.offline && fs::remove_file(&target).is_ok(),
                "{} is unreadable or an HTML page; delete it, and run again with a connection",
                target.display()
            );
        }
        let download = Download {
            url: &self.build_url(file_name),
            target: &target,
            verification: Verification::Hub {
                is_immutable: self.commit.is_some(),
            },
            token: self.settings.token.as_deref(),
        };
        (self.downloader.fetch(&download)).map_err(|error| self.add_remedy(error, file_name))?;
        Ok(target)
    }

    fn get_revision(&self) -> &str {
        self.revision.unwrap_or(DEFAULT_REVISION)
    }

    fn has_all_files(&self, commit: Option<&str>) -> bool {
        (self.file_names.iter()).all(|name| self.has_file(commit, name))
    }

    /// Whether a cache has the file, or all of its shards.
    fn has_file(&self, commit: Option<&str>, file_name: &str) -> bool {
        let find_file = |name: &str| {
            self.cache
                .find_file(commit, name)
                .context("it is not cached")
        };
        let find_shards = |index| WeightPaths::from_index(index, find_file);
        find_file(file_name).is_ok()
            || find_file(&get_index_name(file_name))
                .and_then(find_shards)
                .is_ok()
    }

    fn build_url(&self, file_name: &str) -> String {
        let endpoint = self.settings.endpoint.trim_end_matches('/');
        let revision = self
            .get_commit()
            .unwrap_or(self.get_revision())
            .replace('/', "%2F");
        format!(
            "{endpoint}/{}/resolve/{revision}/{file_name}",
            self.repository
        )
    }

    fn build_request<'b>(&'b self, method: Method, url: &'b str) -> Request<'b> {
        Request {
            method,
            url,
            token: self.settings.token.as_deref(),
            range: None,
            read_timeout: self.downloader.read_timeout,
        }
    }

    fn add_remedy(&self, error: anyhow::Error, file_name: &str) -> anyhow::Error {
        let (repository, revision) = (self.repository, self.get_revision());
        let remedy = match get_error_status(&error) {
            Some(404) => format!(
                "the hub has no model {repository} with a file {file_name} at the revision {revision}; check the name"
            ),
            Some(401 | 403) => format!(
                "the model {repository} does not exist, or is private or gated; check the name, or \
                 give a token that may read it with HF_TOKEN or `hf auth login`"
            ),
            _ => {
                let condition = if self.settings.offline {
                    "without HF_HUB_OFFLINE"
                } else {
                    "with a connection"
                };
                let mut remedy =
                    format!("{file_name} of {repository} is not cached; run again {condition}");
                // The directory of a named revision is unknown until its commit is.
                if self.commit.is_some() || self.revision.is_none() {
                    let target = self.cache.get_target(self.get_commit(), file_name);
                    remedy += &format!(", or put the file at {}", target.display());
                }
                remedy
            }
        };
        error.context(remedy)
    }
}

fn check_file_name(name: &str) -> Result<()> {
    ensure!(
        is_safe_path(name),
        "`{name}` is not the name of a file in a model"
    );
    Ok(())
}

/// Whether `path` is safe both in a URL and as a path inside the cache.
fn is_safe_path(path: &str) -> bool {
    path.split('/').all(|component| {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        (1..=200).contains(&component.len())
            && !component.starts_with('.')
            && component.bytes().all(is_allowed)
    })
}
