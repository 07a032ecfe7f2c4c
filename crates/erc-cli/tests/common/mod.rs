//! Runs the `erc` binary in a temporary directory.

#![allow(dead_code, reason = "each test binary uses only some of the helpers")]

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::de::DeserializeOwned;

/// A working directory for `erc`. Its methods split `arguments` at whitespace.
pub struct Fixture(tempfile::TempDir);

pub struct Output {
    pub stdout: String,
    pub stderr: String,
}

impl Fixture {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn with_file(name: &str, text: &str) -> Self {
        let fixture = Self::new();
        fixture.write(name, text);
        fixture
    }

    pub fn get_path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    pub fn read_json<T: DeserializeOwned>(&self, name: &str) -> T {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    pub fn read_column(&self, name: &str, column: &str) -> Vec<String> {
        parse_column(&self.read(name), column)
    }

    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        let path = self.get_path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    /// Runs offline, with `HOME` as the only environment variable, so with no library path.
    pub fn create_command(&self, arguments: &str) -> Command {
        self.create_wrapped_command("", arguments)
    }

    /// `wrapper` is a command that executes `erc` in turn, such as `prlimit --fsize=0`.
    pub fn create_wrapped_command(&self, wrapper: &str, arguments: &str) -> Command {
        let binary = env!("CARGO_BIN_EXE_erc");
        let mut words = wrapper.split_whitespace().chain([binary, "--offline"]);
        let mut command = Command::new(words.next().unwrap());
        command.args(words).args(arguments.split_whitespace());
        command.env_clear().env("HOME", self.0.path());
        command.current_dir(&self.0);
        command
    }

    #[track_caller]
    pub fn run_ok(&self, arguments: &str) -> Output {
        run_command(&mut self.create_command(arguments), 0)
    }

    #[track_caller]
    pub fn run_err(&self, arguments: &str) -> Output {
        run_command(&mut self.create_command(arguments), 1)
    }

    /// Asserts that the command succeeds, and prints `expected` on standard output.
    #[track_caller]
    pub fn assert_stdout(&self, arguments: &str, expected: &str) {
        assert_contains(&self.run_ok(arguments).stdout, expected);
    }

    /// Asserts that the command succeeds, and prints `expected` on standard error.
    #[track_caller]
    pub fn assert_log(&self, arguments: &str, expected: &str) {
        assert_contains(&self.run_ok(arguments).stderr, expected);
    }

    /// Asserts that the command fails, and prints `expected` on standard error.
    #[track_caller]
    pub fn assert_error(&self, arguments: &str, expected: &str) {
        assert_contains(&self.run_err(arguments).stderr, expected);
    }
}

#[track_caller]
pub fn run_command(command: &mut Command, expected_code: i32) -> Output {
    let output = command.output().unwrap();
    let [stdout, stderr] =
        [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    let code = output.status.code();
    assert_eq!(code, Some(expected_code), "{command:?}: {stderr}");
    Output { stdout, stderr }
}

/// The rows of `csv`, each keyed by column name.
pub fn parse_rows(csv: &str) -> Vec<HashMap<String, String>> {
    let rows = csv::Reader::from_reader(csv.as_bytes()).into_deserialize();
    rows.map(Result::unwrap).collect()
}

pub fn parse_column(csv: &str, name: &str) -> Vec<String> {
    Vec::from_iter(parse_rows(csv).iter().map(|row| row[name].clone()))
}

/// Every file at or below `path`.
pub fn list_files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => Vec::from_iter(entries.flat_map(|entry| list_files(&entry.unwrap().path()))),
        Err(_) => vec![path.to_owned()],
    }
}

#[track_caller]
pub fn assert_contains(text: &str, expected: &str) {
    assert!(text.contains(expected), "no {expected:?} in:\n{text}");
}
