//! Verified, atomic downloads.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ureq::Body;
use ureq::http::{Method, Response};

use super::http::{Request, get_header, redact_credentials};
use super::hub_format::check_hub_file;
use super::partial::PartialFile;
use super::retry::{Backoff, Truncated, is_transient};
use crate::files::file_name;

/// The largest file that the toolkit downloads is under 3 GB.
const MAX_DOWNLOAD_BYTES: u64 = 64 << 30;

/// The progress of a download. It is reported first with no bytes, then as they arrive, and last
/// with `is_finished` set, whether or not it succeeded.
#[derive(Clone, Copy, Debug)]
pub struct DownloadProgress<'a> {
    /// The name of the file.
    pub file_name: &'a str,
    /// The bytes received so far.
    pub received_bytes: u64,
    /// The size of the file, if the server declares it.
    pub total_bytes: Option<u64>,
    /// Whether this is the last report on this file.
    pub is_finished: bool,
}

/// The check that a download must pass before it is renamed to its target.
#[derive(Clone, Copy)]
pub enum Verification<'a> {
    /// A pinned SHA-256, in hexadecimal.
    Sha256(&'a str),
    /// The SHA-256 in the hub's response headers, which large files have, and the format that
    /// the file's extension implies.
    Hub {
        /// Whether the URL names a commit. Otherwise the file may change, so it is never resumed.
        is_immutable: bool,
    },
    /// A function that validates the downloaded file.
    Contents(fn(&Path) -> Result<()>),
}

/// A file to download.
pub struct Download<'a> {
    /// The source URL.
    pub url: &'a str,
    /// The destination path.
    pub target: &'a Path,
    /// The check to apply.
    pub verification: Verification<'a>,
    /// Sent to the scheme, host and port of `url`, and to no other.
    pub token: Option<&'a str>,
}

/// The root cause when a file is missing and the [`Downloader`] is offline.
#[derive(Debug, thiserror::Error)]
#[error("{url} cannot be downloaded in offline mode")]
pub struct NotDownloaded {
    pub(super) url: String,
}

/// Receives the progress of each download.
pub type ProgressCallback = Arc<dyn Fn(DownloadProgress<'_>) + Send + Sync>;

/// An HTTP client that follows the proxy variables and the system's certificate store.
#[derive(Clone)]
pub struct Downloader {
    /// If set, a missing file is a [`NotDownloaded`] error.
    pub offline: bool,
    /// Called as each download proceeds.
    pub on_progress: Option<ProgressCallback>,
    /// The delay before the first retry. It doubles with each further retry.
    pub retry_delay: Duration,
    /// How long a connection may stay without data.
    pub read_timeout: Duration,
}

impl Default for Downloader {
    fn default() -> Self {
        Self {
            offline: false,
            on_progress: None,
            retry_delay: Duration::from_secs(1),
            // Long, because a caching proxy may download the whole file before it responds.
            read_timeout: Duration::from_secs(300),
        }
    }
}

impl Downloader {
    /// Downloads `download.target` unless it exists, in which case nothing is opened or written.
    /// Transient failures are retried, and an interrupted download is resumed, in a later call too.
    pub fn fetch(&self, download: &Download) -> Result<()> {
        if download.target.is_file() {
            return Ok(());
        }
        let url = redact_credentials(download.url);
        if self.offline {
            bail!(NotDownloaded { url });
        }
        self.fetch_missing(download)
            .with_context(|| format!("cannot download {url}"))
    }

    fn fetch_missing(&self, download: &Download) -> Result<()> {
        let name = file_name(download.target);
        let directory = download.target.parent().unwrap_or(Path::new("."));
        let describe_unwritable = || format!("cannot write to {}", directory.display());
        fs::create_dir_all(directory).with_context(describe_unwritable)?;

        // The lock only avoids a duplicate download. On cluster file systems without locks, each
        // process writes its own partial file and renames it.
        let lock = File::create(directory.join(format!(".{name}.lock")))
            .with_context(describe_unwritable)?;
        lock.lock().ok();
        if download.target.is_file() {
            return Ok(());
        }

        let mut partial = PartialFile::create_resumed(download.target)?;
        let initial_length = partial.get_length()?;
        let result = match self.receive_with_retries(download, &mut partial) {
            Ok(()) => partial.persist(download.target),
            Err(error) => {
                if is_transient(&error)
                    && partial
                        .get_length()
                        .is_ok_and(|length| length > initial_length)
                {
                    partial.keep();
                }
                Err(error)
            }
        };
        // Without a lock, another process may have finished first and removed this partial file.
        result.or_else(|error| download.target.is_file().then_some(()).ok_or(error))
    }

    /// Completes and verifies `partial`.
    fn receive_with_retries(&self, download: &Download, partial: &mut PartialFile) -> Result<()> {
        let mut backoff = Backoff::new(self.retry_delay);
        let mut max_length = partial.get_length()?;
        let mut can_resume = !matches!(
            download.verification,
            Verification::Hub {
                is_immutable: false
            }
        );
        loop {
            if !can_resume {
                partial.clear()?;
            }
            let is_resumed = partial.get_length()? > 0;
            let result = self.receive_remainder(download, partial);
            let error =
                match result.and_then(|hash| verify_file(download, partial.get_path(), hash)) {
                    Ok(()) => return Ok(()),
                    Err(error) => error,
                };
            // The earlier bytes may be the cause: an error page, or another version of the file.
            if is_resumed && !is_transient(&error) {
                can_resume = false;
                continue;
            }
            if partial.get_length()? > max_length {
                max_length = partial.get_length()?;
                backoff = Backoff::new(self.retry_delay);
            }
            backoff.wait_or_fail(error, &file_name(download.target))?;
        }
    }

    /// Appends the missing bytes to `partial`, and returns the SHA-256 that the server declared.
    fn receive_remainder(
        &self,
        download: &Download,
        partial: &mut PartialFile,
    ) -> Result<Option<String>> {
        let offset = partial.get_length()?;
        let request = Request {
            method: Method::GET,
            url: download.url,
            token: download.token,
            range: (offset > 0).then(|| format!("bytes={offset}-")),
            read_timeout: self.read_timeout,
        };
        let (response, declared_hash) = request.send()?;
        let total_bytes = if response.status() == 206 {
            parse_total_bytes(&response, offset)?
        } else {
            partial.clear()?;
            response.body().content_length()
        };
        self.receive_body(
            response.into_body(),
            total_bytes,
            partial,
            &file_name(download.target),
        )?;
        Ok(declared_hash)
    }

    fn receive_body(
        &self,
        body: Body,
        total_bytes: Option<u64>,
        partial: &mut PartialFile,
        name: &str,
    ) -> Result<()> {
        let report_progress = |received_bytes, is_finished| {
            if let Some(callback) = &self.on_progress {
                callback(DownloadProgress {
                    file_name: name,
                    received_bytes,
                    total_bytes,
                    is_finished,
                });
            }
        };
        let mut reader = body.into_reader();
        let mut buffer = vec![0; 1 << 17];
        let mut received_bytes = partial.get_length()?;
        let mut copy = || loop {
            report_progress(received_bytes, false);
            ensure!(
                total_bytes.unwrap_or(0).max(received_bytes) <= MAX_DOWNLOAD_BYTES,
                "it is larger than the limit of {} GiB",
                MAX_DOWNLOAD_BYTES >> 30
            );
            let length = reader
                .read(&mut buffer)
                .context(Truncated { received_bytes })?;
            if length == 0 {
                ensure!(
                    total_bytes.is_none_or(|total_bytes| total_bytes == received_bytes),
                    Truncated { received_bytes }
                );
                return Ok(());
            }
            (partial.get_file().write_all(&buffer[..length]))
                .context("cannot write it; is the disk full?")?;
            received_bytes += length as u64;
        };
        let result = copy();
        report_progress(received_bytes, true);
        result
    }
}

/// The file's size from `Content-Range: bytes OFFSET-LAST/SIZE`, where it may be `*`.
fn parse_total_bytes(response: &Response<Body>, offset: u64) -> Result<Option<u64>> {
    let range = get_header(response, "content-range").unwrap_or_default();
    ensure!(
        range.starts_with(&format!("bytes {offset}-")),
        "the server returned the range `{range}`, expected one from byte {offset}"
    );
    Ok(range.rsplit('/').next().and_then(|size| size.parse().ok()))
}

fn verify_file(download: &Download, path: &Path, declared_hash: Option<String>) -> Result<()> {
    let expected = match download.verification {
        Verification::Sha256(pinned) => Some(pinned),
        Verification::Hub { .. } => {
            check_hub_file(path, &file_name(download.target))?;
            declared_hash.as_deref()
        }
        Verification::Contents(verify) => {
            return verify(path).context("the download is corrupt; try again");
        }
    };
    if let Some(expected) = expected {
        let hash = crate::hash_file(path)?;
        ensure!(
            hash == expected,
            "the download has the SHA-256 {hash}, expected {expected}; try again"
        );
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::sync::Mutex;

    use super::*;
    use crate::testing::{Server, assert_fails, build_response, write};

    /// The SHA-256 of "abc", from the standard's own examples.
    const ABC_SHA256: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

    fn fetch(downloader: &Downloader, server: &Server, directory: &Path) -> Result<()> {
        let downloader = Downloader {
            retry_delay: Duration::ZERO,
            ..downloader.clone()
        };
        downloader.fetch(&Download {
            url: &format!("{}/file", server.url),
            target: &directory.join("file"),
            verification: Verification::Sha256(ABC_SHA256),
            token: None,
        })
    }

    fn list_files(directory: &Path) -> Vec<String> {
        let names = fs::read_dir(directory)
            .unwrap()
            .map(|entry| file_name(&entry.unwrap().path()));
        names.filter(|name| name != ".file.lock").collect()
    }

    #[test]
    fn reports_progress_and_leaves_only_the_file() {
        let server = Server::start(|_| build_response(200, "", b"abc"));
        let directory = tempfile::tempdir().unwrap();
        write(&directory.path().join(".file.killed.part"), "a");
        let reports = Arc::new(Mutex::new(Vec::new()));
        let log = Arc::clone(&reports);
        let callback: ProgressCallback = Arc::new(move |p| {
            log.lock()
                .unwrap()
                .push((p.received_bytes, p.total_bytes, p.is_finished))
        });
        let downloader = Downloader {
            on_progress: Some(callback),
            ..Downloader::default()
        };
        fetch(&downloader, &server, directory.path()).unwrap();

        let hash = crate::hash_file(directory.path().join("file")).unwrap();
        assert_eq!(hash, ABC_SHA256);
        assert_eq!(list_files(directory.path()), ["file"]);
        let reports = reports.lock().unwrap();
        assert_eq!(reports.first(), Some(&(0, Some(3), false)));
        assert_eq!(reports.last(), Some(&(3, Some(3), true)));
    }

    #[test]
    fn a_failed_download_leaves_only_resumable_bytes() {
        let raw = |rest: &str| format!("HTTP/1.1 200 OK\r\n{rest}").into_bytes();
        for (reply, expected) in [
            (build_response(200, "", b"abd"), "SHA-256"),
            (raw("content-length: 9\r\n\r\nabc"), "truncated"),
            (
                raw("transfer-encoding: chunked\r\n\r\n9\r\nabc"),
                "truncated",
            ),
            (raw("content-length: 99999999999999\r\n\r\n"), "limit"),
            (build_response(503, "", b"abc"), "503"),
            (
                build_response(302, "location: file\r\n", b""),
                "redirected more than",
            ),
            (Vec::new(), "cannot download"),
        ] {
            let server = Server::start(move |_| reply.clone());
            let directory = tempfile::tempdir().unwrap();
            assert_fails(
                fetch(&Downloader::default(), &server, directory.path()),
                expected,
            );
            let names = list_files(directory.path());
            assert!(
                names.iter().all(|name| name.ends_with(".part")),
                "{expected}"
            );
            assert_eq!(
                names.len(),
                usize::from(expected == "truncated"),
                "{expected}"
            );
        }
    }

    #[test]
    fn offline_opens_no_connection() {
        let server = Server::start(|_| build_response(200, "", b"abc"));
        let directory = tempfile::tempdir().unwrap();
        let offline = Downloader {
            offline: true,
            ..Downloader::default()
        };
        assert_fails(fetch(&offline, &server, directory.path()), "offline");
        assert!(server.requests().is_empty());
    }

    #[test]
    fn simultaneous_fetches_download_once() {
        let server = Server::start(|_| {
            std::thread::sleep(Duration::from_millis(100));
            build_response(200, "", b"abc")
        });
        let directory = tempfile::tempdir().unwrap();
        std::thread::scope(|scope| {
            for _ in 0..4 {
                scope.spawn(|| fetch(&Downloader::default(), &server, directory.path()).unwrap());
            }
        });
        assert_eq!(server.requests().len(), 1);
    }
}
