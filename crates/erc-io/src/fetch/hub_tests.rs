//! The hub client against mock servers on loopback.

use std::fs;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use anyhow::Result;
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::{Downloader, HubModel, HubSettings, NotDownloaded};
use crate::testing::{Server, assert_fails, build_response, write};

const COMMIT: &str = "1111111111111111111111111111111111111111";
const NEXT_COMMIT: &str = "2222222222222222222222222222222222222222";
const HTML: &[u8] = b"\n<!DOCTYPE html><html>Sign in</html>";

struct Client {
    settings: HubSettings,
    directory: TempDir,
}

impl Client {
    fn new(server: &Server) -> Self {
        let directory = tempfile::tempdir().unwrap();
        let settings = HubSettings {
            endpoint: server.url.clone(),
            token: Some("test-token".to_owned()),
            directory: directory.path().join("erc"),
            client_cache: Some(directory.path().join("client")),
            offline: false,
            read_timeout: None,
        };
        Self {
            settings,
            directory,
        }
    }

    /// Returns the commit and the concatenated contents of the files.
    fn fetch(&self, name: &str, file_names: &[&str]) -> Result<(Option<String>, String)> {
        let downloader = Downloader {
            retry_delay: Duration::ZERO,
            ..Downloader::default()
        };
        let model = HubModel::resolve(&self.settings, &downloader, name, file_names)?;
        let contents = file_names
            .iter()
            .map(|name| Ok(fs::read_to_string(model.fetch_file(name)?)?));
        Ok((
            model.get_commit().map(str::to_owned),
            contents.collect::<Result<_>>()?,
        ))
    }

    fn fetch_text(&self) -> Result<String> {
        Ok(self.fetch("org/model", &["a"])?.1)
    }

    fn fetch_pinned(&self) -> Result<String> {
        Ok(self.fetch(&format!("org/model@{COMMIT}"), &["a"])?.1)
    }

    fn write(&self, path: &str, contents: impl AsRef<[u8]>) {
        write(&self.directory.path().join(path), contents);
    }

    fn populate_client_cache(&self) {
        self.write("client/models--org--model/refs/main", COMMIT);
        self.write(
            &format!("client/models--org--model/snapshots/{COMMIT}/a"),
            "client",
        );
    }
}

/// Sends `replies` in order, and then repeats the last.
fn serve_sequence(replies: Vec<Vec<u8>>) -> Server {
    let last = replies.last().unwrap().clone();
    let replies = Mutex::new(replies.into_iter());
    Server::start(move |_| {
        replies
            .lock()
            .unwrap()
            .next()
            .unwrap_or_else(|| last.clone())
    })
}

fn build_file_response(commit: &str, body: &[u8]) -> Vec<u8> {
    build_response(200, &format!("x-repo-commit: {commit}\r\n"), body)
}

/// The bytes `start..end` of `contents`, in a response that promises all from `start`.
fn build_range_response(contents: &str, start: usize, end: usize) -> Vec<u8> {
    let (length, hash) = (contents.len(), hex::encode(Sha256::digest(contents)));
    let headers = format!(
        "etag: \"{hash}\"\r\ncontent-range: bytes {start}-{}/{length}\r\n",
        length - 1
    );
    let status = if start == 0 { 200 } else { 206 };
    let mut response = build_response(status, &headers, &contents.as_bytes()[start..]);
    response.truncate(response.len() - (length - end));
    response
}

fn list_request_lines(server: &Server) -> Vec<String> {
    Vec::from_iter(
        server
            .requests()
            .iter()
            .map(|head| head.split(" HTTP/").next().unwrap().to_owned()),
    )
}

#[test]
fn all_files_come_from_one_commit_while_the_branch_moves() {
    let server = serve_sequence(vec![
        build_file_response(COMMIT, b""),
        build_file_response(NEXT_COMMIT, b"x"),
    ]);
    let mut client = Client::new(&server);
    client.fetch("org/model@refs/pr/1", &["a"]).unwrap();
    for offline in [false, true] {
        client.settings.offline = offline;
        let actual = client.fetch("org/model@refs/pr/1", &["a", "b"]).unwrap();
        assert_eq!(actual, (Some(COMMIT.to_owned()), "xx".to_owned()));
    }
    let expected = [
        "HEAD /org/model/resolve/refs%2Fpr%2F1/a".to_owned(),
        format!("GET /org/model/resolve/{COMMIT}/a"),
        format!("GET /org/model/resolve/{COMMIT}/b"),
    ];
    assert_eq!(list_request_lines(&server), expected);
}

#[test]
fn an_incomplete_commit_is_not_pinned() {
    let server = serve_sequence(vec![
        build_file_response(COMMIT, b""),
        build_response(404, "", b""),
        build_file_response(NEXT_COMMIT, b"x"),
    ]);
    let client = Client::new(&server);
    assert_fails(client.fetch_text(), "has no model org/model with a file a");
    assert_eq!(
        client.fetch("org/model", &["a"]).unwrap().0.unwrap(),
        NEXT_COMMIT
    );
}

#[test]
fn the_token_is_sent_only_to_the_hub() {
    let unrelated_etag = format!("etag: \"{}\"\r\n", "0".repeat(64));
    let storage = Server::start(move |_| build_response(200, &unrelated_etag, b"weights"));
    let redirect = format!(
        "location: {}/blob\r\nx-repo-commit: {COMMIT}\r\n",
        storage.url
    );
    let hub = Server::start(move |path| match path {
        "/renamed" => build_response(302, &redirect, b""),
        _ => build_response(307, "location: /renamed\r\n", b""),
    });
    let actual = Client::new(&hub)
        .fetch("org/model", &["onnx/w.bin"])
        .unwrap();
    assert_eq!(actual, (Some(COMMIT.to_owned()), "weights".to_owned()));
    let has_token = |head: &String| head.contains("Bearer test-token");
    let find_token_uses = |server: &Server| Vec::from_iter(server.requests().iter().map(has_token));
    assert_eq!(find_token_uses(&hub), [true; 4]);
    assert_eq!(find_token_uses(&storage), [false]);
}

#[test]
fn the_declared_hash_is_verified() {
    let hash = hex::encode(Sha256::digest("good"));
    let hub = Server::start(move |path| {
        let (_, name) = path.rsplit_once('/').unwrap();
        let redirect = format!("location: /blob/{name}\r\nx-linked-etag: \"{hash}\"\r\n");
        match path.split('/').nth(1) {
            Some("linked") => build_response(302, &redirect, b""),
            Some("direct") => {
                build_response(200, &format!("etag: \"{hash}\"\r\n"), name.as_bytes())
            }
            _ => build_response(200, "", name.as_bytes()),
        }
    });
    let client = Client::new(&hub);
    for repository in ["linked", "direct"] {
        client.fetch(repository, &["good"]).unwrap();
        assert_fails(client.fetch(repository, &["bad"]), "SHA-256");
    }
}

#[test]
fn only_transient_errors_are_retried_and_all_include_a_remedy() {
    for (status, expected, request_count) in [
        (404, "has no model org/model with a file a", 1),
        (401, "HF_TOKEN", 1),
        (500, "put the file at", 6),
    ] {
        let server = serve_sequence(vec![build_response(status, "", b"")]);
        assert_fails(Client::new(&server).fetch_text(), expected);
        assert_eq!(server.requests().len(), request_count);
    }
}

#[test]
fn retries_follow_the_delay_that_the_server_asks_for() {
    let server = serve_sequence(vec![
        build_response(429, "ratelimit: \"resolvers\";r=0;t=1\r\n", b""),
        build_file_response(COMMIT, b""),
        Vec::new(),
        build_response(503, "retry-after: 1\r\n", HTML),
        build_file_response(COMMIT, b"x"),
    ]);
    let start = Instant::now();
    assert_eq!(Client::new(&server).fetch_text().unwrap(), "x");
    assert!(start.elapsed() >= Duration::from_secs(2));
}

#[test]
fn a_download_resumes_as_long_as_it_advances() {
    let contents = "0123456789";
    let replies = (0..10).map(|start| build_range_response(contents, start, start + 1));
    let server = serve_sequence(replies.collect());
    assert_eq!(Client::new(&server).fetch_pinned().unwrap(), contents);
    assert!(server.requests()[9].contains("range: bytes=9-"));
}

#[test]
fn a_later_call_resumes_a_failed_download() {
    let mut replies = vec![build_range_response("abcdef", 0, 4)];
    replies.extend(vec![build_response(503, "", b""); 5]);
    replies.push(build_range_response("abcdef", 4, 6));
    let server = serve_sequence(replies);
    let client = Client::new(&server);
    assert_fails(client.fetch_pinned(), "503");
    assert_eq!(client.fetch_pinned().unwrap(), "abcdef");
    assert!(server.requests()[6].contains("range: bytes=4-"));
}

#[test]
fn a_download_restarts_if_it_cannot_resume() {
    let complete = build_range_response("abcdef", 0, 6);
    for reply in [
        complete.clone(),
        build_response(416, "", b""),
        build_range_response("abcdef", 1, 6),
        build_range_response("abcdef", 2, 6),
    ] {
        let server = serve_sequence(vec![reply, complete.clone()]);
        let client = Client::new(&server);
        client.write(
            &format!("erc/org--model/snapshots/{COMMIT}/.a.killed.part"),
            "??",
        );
        assert_eq!(client.fetch_pinned().unwrap(), "abcdef");
    }
}

#[test]
fn an_error_page_is_never_cached() {
    for (file_name, page, expected) in [
        ("config.json", HTML, "HTML page"),
        ("config.json", b"Access denied", "not JSON"),
        ("model.safetensors", HTML, "HTML page"),
        (
            "model.safetensors",
            b"Access denied",
            "not a safetensors file",
        ),
    ] {
        let server = serve_sequence(vec![build_file_response(COMMIT, page)]);
        let mut client = Client::new(&server);
        assert_fails(client.fetch("org/model", &[file_name]), expected);
        client.settings.offline = true;
        let result = client.fetch(&format!("org/model@{COMMIT}"), &[file_name]);
        assert!(result.unwrap_err().is::<NotDownloaded>());
    }
}

#[test]
fn a_safetensors_file_may_start_with_an_angle_bracket() {
    let server = serve_sequence(vec![build_file_response(COMMIT, b"<\0\0\0\0\0\0\0{}")]);
    assert!(
        Client::new(&server)
            .fetch("org/model", &["model.safetensors"])
            .is_ok()
    );
}

#[test]
fn an_html_page_that_an_earlier_version_cached_is_replaced() {
    for reply in [
        build_file_response(COMMIT, b"x"),
        build_response(200, "", b"x"),
    ] {
        let client = Client::new(&serve_sequence(vec![reply]));
        client.write("erc/org--model/a", HTML);
        assert_eq!(client.fetch_text().unwrap(), "x");
    }
}

#[test]
fn files_cached_without_a_commit_serve_only_the_default_revision() {
    let server = serve_sequence(vec![build_file_response(COMMIT, b"new")]);
    let mut client = Client::new(&server);
    client.write("erc/org--model/a", "old");
    for offline in [true, false] {
        client.settings.offline = offline;
        assert_eq!(
            client.fetch("org/model", &["a"]).unwrap(),
            (None, "old".to_owned())
        );
    }
    assert!(server.requests().is_empty());
    assert_eq!(client.fetch("org/model@main", &["a"]).unwrap().1, "new");
    assert_eq!(client.fetch("org/model", &["a", "b"]).unwrap().1, "newnew");
}

#[test]
fn the_official_cache_is_used_unless_the_hub_has_a_newer_commit() {
    for (reply, offline, expected, request_count) in [
        (build_file_response(NEXT_COMMIT, b"hub"), true, "client", 0),
        (build_file_response(COMMIT, b"hub"), false, "client", 1),
        (build_response(503, "", b""), false, "client", 1),
        (build_file_response(NEXT_COMMIT, b"hub"), false, "hub", 2),
    ] {
        let server = serve_sequence(vec![reply]);
        let mut client = Client::new(&server);
        client.settings.offline = offline;
        client.populate_client_cache();
        for _ in 0..2 {
            assert_eq!(client.fetch_text().unwrap(), expected);
        }
        assert_eq!(server.requests().len(), request_count);
    }
}

#[test]
fn offline_mode_names_the_variable() {
    let server = serve_sequence(vec![Vec::new()]);
    let mut client = Client::new(&server);
    client.settings.offline = true;
    assert!(client.fetch_text().unwrap_err().is::<NotDownloaded>());
    assert_fails(client.fetch_pinned(), "without HF_HUB_OFFLINE");
    assert!(server.requests().is_empty());
}

#[test]
fn a_mirror_without_commits_serves_only_the_default_revision() {
    let client = Client::new(&serve_sequence(vec![build_file_response("../x", b"x")]));
    assert_eq!(
        client.fetch("org/model", &["a"]).unwrap(),
        (None, "x".to_owned())
    );
    assert_fails(client.fetch("org/model@v1", &["a"]), "reports no commit");
}

#[test]
fn path_traversal_is_rejected() {
    let server = serve_sequence(vec![Vec::new()]);
    let client = Client::new(&server);
    for name in [
        "", "..", "../x", "/x", "a/b/c", "a--b", "a\\b", "a?b", "a b",
    ] {
        assert_fails(client.fetch(name, &["f"]), "not a model name");
    }
    for name in ["a/b@", "a/b@../x", "a/b@x@y"] {
        assert_fails(client.fetch(name, &["f"]), "no valid revision");
    }
    for file_name in ["", "../f", "/f", "a//f"] {
        assert_fails(client.fetch("a/b", &[file_name]), "not the name of a file");
    }
    assert!(server.requests().is_empty());
}

#[test]
fn variables_have_the_precedence_of_the_official_client() {
    let home = tempfile::tempdir().unwrap();
    write(&home.path().join(".cache/huggingface/token"), "default\n");
    write(&home.path().join("hf/token"), "home\r\n");
    write(&home.path().join("other"), "path");
    let read_settings = |variables: &str| {
        HubSettings::from_variables("erc".into(), Some(home.path()), |name| {
            let mut pairs = variables.split(' ').filter_map(|pair| pair.split_once('='));
            pairs
                .find(|pair| pair.0 == name)
                .map(|pair| pair.1.to_owned())
        })
    };
    for (variables, cache, token) in [
        ("HF_TOKEN=", ".cache/huggingface/hub", Some("default")),
        ("XDG_CACHE_HOME=~/xdg", "xdg/huggingface/hub", None),
        ("XDG_CACHE_HOME=~/xdg HF_HOME=~/hf", "hf/hub", Some("home")),
        (
            "HF_HOME=~/hf HF_HUB_CACHE=~/c HF_TOKEN_PATH=~/other",
            "c",
            Some("path"),
        ),
        (
            "HUGGINGFACE_HUB_CACHE=~/c HF_TOKEN=variable",
            "c",
            Some("variable"),
        ),
        (
            "HF_HOME=~/hf HF_HUB_DISABLE_IMPLICIT_TOKEN=1",
            "hf/hub",
            None,
        ),
    ] {
        let settings = read_settings(variables);
        assert_eq!(
            settings.client_cache.unwrap().strip_prefix(home.path()),
            Ok(Path::new(cache))
        );
        assert_eq!(settings.token.as_deref(), token, "{variables}");
    }
    for (variables, expected) in [
        ("HF_HUB_OFFLINE=yes", true),
        ("HF_HUB_OFFLINE=0", false),
        ("TRANSFORMERS_OFFLINE=1", true),
    ] {
        assert_eq!(read_settings(variables).offline, expected, "{variables}");
    }
    let timeout = read_settings("HF_HUB_DOWNLOAD_TIMEOUT=7").read_timeout;
    assert_eq!(timeout, Some(Duration::from_secs(7)));
}
