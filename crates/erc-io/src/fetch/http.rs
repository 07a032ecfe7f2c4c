//! One HTTP request and its redirects.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use ureq::http::{Method, Response, StatusCode, Uri};
use ureq::tls::{RootCerts, TlsConfig};
use ureq::{Agent, Body};

const MAX_REDIRECTS: usize = 10;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// An HTTP error status, typed so that callers can retry or suggest a remedy.
#[derive(Debug, thiserror::Error)]
#[error("the server returned {status}")]
pub(super) struct HttpStatusError {
    pub status: StatusCode,
    /// The delay that the server asks for before the next request.
    pub retry_after: Option<Duration>,
}

pub(super) struct Request<'a> {
    pub method: Method,
    pub url: &'a str,
    /// Sent to the scheme, host and port of `url`, and to no other.
    pub token: Option<&'a str>,
    /// The value of the `Range` header.
    pub range: Option<String>,
    pub read_timeout: Duration,
}

impl Request<'_> {
    /// Returns the successful response and the SHA-256 that the original host declared. Redirects are
    /// followed here because the hub puts its metadata on the redirect.
    pub fn send(&self) -> Result<(Response<Body>, Option<String>)> {
        let original_uri: Uri = self.url.parse().context("the URL is not valid")?;
        let mut uri = original_uri.clone();
        let mut declared_hash = None;
        for _ in 0..=MAX_REDIRECTS {
            let is_original_host = uri.scheme() == original_uri.scheme()
                && uri.authority() == original_uri.authority();
            let response = self.send_to(&uri, self.token.filter(|_| is_original_host))?;
            let status = response.status();
            // A storage host's own ETag can look like a SHA-256 without being one.
            if is_original_host && declared_hash.is_none() {
                declared_hash = get_sha256_header(&response, "x-linked-etag").or_else(|| {
                    get_sha256_header(&response, "etag").filter(|_| status.is_success())
                });
            }
            let is_complete = status == 200
                || (status == 206 && self.range.is_some())
                || (status.is_redirection()
                    && self.method == Method::HEAD
                    && get_commit_header(&response).is_some());
            match get_header(&response, "location") {
                _ if is_complete => return Ok((response, declared_hash)),
                Some(location) if status.is_redirection() => {
                    uri = resolve_redirect(&uri, location)?
                }
                _ => bail!(HttpStatusError {
                    status,
                    retry_after: parse_retry_after(&response)
                }),
            }
        }
        bail!("the server redirected more than {MAX_REDIRECTS} times")
    }

    fn send_to(&self, uri: &Uri, token: Option<&str>) -> Result<Response<Body>> {
        let mut request = ureq::http::Request::builder().method(&self.method).uri(uri);
        if let Some(token) = token {
            request = request.header("authorization", format!("Bearer {token}"));
        }
        if let Some(range) = &self.range {
            request = request.header("range", range);
        }
        let request = request
            .body(())
            .context("the token has a character that HTTP forbids")?;
        Ok(build_agent(uri, self.read_timeout).run(request)?)
    }
}

/// The HTTP status that caused `error`, if one did.
pub(super) fn get_error_status(error: &anyhow::Error) -> Option<u16> {
    Some(error.downcast_ref::<HttpStatusError>()?.status.as_u16())
}

/// The commit that the hub resolved the request's revision to.
pub(super) fn get_commit_header(response: &Response<Body>) -> Option<&str> {
    get_header(response, "x-repo-commit")
}

/// Reads `Retry-After: SECONDS`, or the hub's `RateLimit: "api";r=0;t=SECONDS`.
fn parse_retry_after(response: &Response<Body>) -> Option<Duration> {
    let get_reset_seconds = || {
        let limit = get_header(response, "ratelimit").filter(|_| response.status() == 429)?;
        limit
            .split(';')
            .find_map(|field| field.trim().strip_prefix("t="))
    };
    let seconds = get_header(response, "retry-after").or_else(get_reset_seconds)?;
    seconds.trim().parse().ok().map(Duration::from_secs)
}

pub(super) fn get_header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

fn get_sha256_header(response: &Response<Body>, name: &str) -> Option<String> {
    let tag = get_header(response, name)?
        .trim_start_matches("W/")
        .trim_matches('"');
    (tag.len() == 64 && tag.bytes().all(|byte| byte.is_ascii_hexdigit()))
        .then(|| tag.to_lowercase())
}

fn resolve_redirect(from: &Uri, location: &str) -> Result<Uri> {
    let scheme = from.scheme_str().unwrap_or_default();
    let authority = from.authority().map_or("", |authority| authority.as_str());
    let url = if location.starts_with("http://") || location.starts_with("https://") {
        location.to_owned()
    } else if location.starts_with("//") {
        format!("{scheme}:{location}")
    } else if location.starts_with('/') {
        format!("{scheme}://{authority}{location}")
    } else {
        let (directory, _) = from.path().rsplit_once('/').unwrap_or_default();
        format!("{scheme}://{authority}{directory}/{location}")
    };
    let to: Uri = url
        .parse()
        .context("the server redirected to an invalid URL")?;
    ensure!(
        scheme != "https" || to.scheme_str() == Some("https"),
        "the server redirected from HTTPS to HTTP"
    );
    Ok(to)
}

fn build_agent(uri: &Uri, read_timeout: Duration) -> Agent {
    #[allow(
        deprecated,
        reason = "ring lacks only post-quantum key exchange, and builds far faster than aws-lc"
    )]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(provider)
        .build();
    let mut config = Agent::config_builder()
        .tls_config(tls)
        .user_agent(concat!("erc/", env!("CARGO_PKG_VERSION")))
        .http_status_as_error(false)
        .max_redirects(0)
        .timeout_resolve(Some(CONNECT_TIMEOUT.min(read_timeout)))
        .timeout_connect(Some(CONNECT_TIMEOUT.min(read_timeout)))
        .timeout_per_read(Some(read_timeout));
    // The proxy variables apply by default, but a proxy cannot reach this machine's loopback.
    if matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]")) {
        config = config.proxy(None);
    }
    config.build().new_agent()
}

/// Removes `user:password@` from a URL, for error messages.
pub(super) fn redact_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://") else {
        return url.to_owned();
    };
    format!("{scheme}://{}", rest.rsplit('@').next().unwrap_or(rest))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::assert_fails;

    #[test]
    fn redirects_resolve_and_never_drop_tls() {
        let from = Uri::from_static("https://a.test/x/y?q");
        for (location, to) in [
            ("https://b.test/z", "https://b.test/z"),
            ("//b.test/z", "https://b.test/z"),
            ("/z?r", "https://a.test/z?r"),
            ("z", "https://a.test/x/z"),
        ] {
            assert_eq!(resolve_redirect(&from, location).unwrap(), to);
        }
        assert_fails(resolve_redirect(&from, "http://a.test/z"), "HTTPS to HTTP");
    }

    #[test]
    fn errors_redact_credentials() {
        assert_eq!(
            redact_credentials("https://me:pw@a.test/x"),
            "https://a.test/x"
        );
    }
}
