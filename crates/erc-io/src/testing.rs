//! Test helpers: random text, archives and a loopback server.

use std::io::{BufRead, BufReader, Cursor, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use tempfile::TempDir;

/// The same 5,000 random strings of `pieces` on every run.
pub fn generate_texts(pieces: &[&str]) -> impl Iterator<Item = String> {
    let mut rng = ChaCha8Rng::seed_from_u64(7);
    (0..5000).map(move |_| {
        (0..rng.random_range(0..24))
            .map(|_| *pieces.choose(&mut rng).unwrap())
            .collect()
    })
}

/// Asserts that the error, with its causes, mentions `expected`, and returns it.
#[track_caller]
pub fn assert_fails<T: std::fmt::Debug>(result: Result<T>, expected: &str) -> String {
    let message = format!("{:#}", result.expect_err(expected));
    assert!(
        message.contains(expected),
        "`{expected}` is not in: {message}"
    );
    message
}

pub fn build_zip(entries: &[(impl AsRef<str>, impl AsRef<[u8]>)]) -> Vec<u8> {
    let mut writer = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in entries {
        writer
            .start_file(name.as_ref(), zip::write::SimpleFileOptions::default())
            .unwrap();
        writer.write_all(bytes.as_ref()).unwrap();
    }
    writer.finish().unwrap().into_inner()
}

pub fn compress_gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

pub fn write(path: &Path, bytes: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(path, bytes).unwrap();
}

/// An HTTP response. Each of `headers` ends in CRLF.
pub fn build_response(status: u16, headers: &str, body: &[u8]) -> Vec<u8> {
    let head = format!(
        "HTTP/1.1 {status} X\r\n{headers}content-length: {}\r\n\r\n",
        body.len()
    );
    [head.as_bytes(), body].concat()
}

pub struct Server {
    pub url: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Server {
    /// Responds to each request with the bytes that `handler` returns for its path.
    pub fn start(handler: impl Fn(&str) -> Vec<u8> + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let log = Arc::clone(&requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head = lines
                    .take_while(|line| !line.is_empty())
                    .collect::<Vec<_>>()
                    .join("\n");
                let reply = handler(head.split(' ').nth(1).unwrap_or_default());
                log.lock().unwrap().push(head);
                let _ = stream.write_all(&reply);
            }
        });
        Self { url, requests }
    }

    /// The head of each request so far.
    pub fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

/// A file that `tests/fixtures/tables.py` wrote.
pub fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("tests/fixtures")
        .join(name)
}

/// Creates a file in a temporary directory, which is deleted when the `TempDir` is dropped.
pub fn create_temp_file(name: &str, bytes: impl AsRef<[u8]>) -> (TempDir, PathBuf) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    write(&path, bytes);
    (directory, path)
}

/// Calls `read` on a temporary file with `contents`.
pub fn with_temp_file<T>(contents: impl AsRef<[u8]>, read: impl Fn(&Path) -> T) -> T {
    let (_directory, path) = create_temp_file("file", contents);
    read(&path)
}
