//! Removes the variables that `cargo run` added to xtask's environment.
//!
//! Build scripts watch some of these variables. If inherited, they would make xtask's builds and
//! plain cargo's invalidate each other.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};

const LIBRARY_PATH: &str = if cfg!(target_os = "macos") {
    "DYLD_FALLBACK_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// A command with the environment that xtask's caller had.
pub fn create_clean_command(program: impl AsRef<OsStr>) -> Result<Command> {
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(is_set_by_cargo) {
            command.env_remove(name);
        }
    }
    if let Some(paths) = env::var_os(LIBRARY_PATH) {
        match remove_cargo_paths(&paths, &find_build_directory()?) {
            Some(paths) => command.env(LIBRARY_PATH, paths),
            None => command.env_remove(LIBRARY_PATH),
        };
    }
    Ok(command)
}

/// The directory that cargo built this program in, such as `target/debug`.
pub fn find_build_directory() -> Result<PathBuf> {
    let mut path = env::current_exe().context("cannot locate xtask's own binary")?;
    path.pop();
    Ok(path)
}

/// Settings such as `CARGO_HOME` and `CARGO_TARGET_DIR` come from the caller, and must be kept.
fn is_set_by_cargo(name: &str) -> bool {
    let prefixes = ["CARGO_PKG_", "CARGO_MANIFEST_", "CARGO_BIN_"];
    let names = ["CARGO", "CARGO_CRATE_NAME", "CARGO_PRIMARY_PACKAGE"];
    names.contains(&name) || prefixes.iter().any(|prefix| name.starts_with(prefix))
}

fn remove_cargo_paths(paths: &OsStr, build_directory: &Path) -> Option<OsString> {
    let is_cargo_path = |path: &Path| {
        let resolved = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        resolved.starts_with(build_directory) || path.iter().any(|part| part == "rustlib")
    };
    let kept = env::split_paths(paths).filter(|path| !is_cargo_path(path));
    env::join_paths(kept).ok().filter(|paths| !paths.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_the_callers_settings() {
        for name in ["CARGO", "CARGO_PKG_NAME", "CARGO_MANIFEST_DIR"] {
            assert!(is_set_by_cargo(name), "{name}");
        }
        for name in ["CARGO_HOME", "CARGO_TARGET_DIR", "CARGO_BUILD_JOBS", "PATH"] {
            assert!(!is_set_by_cargo(name), "{name}");
        }
    }

    #[test]
    fn keeps_the_callers_library_paths() {
        let filter = |paths: &[&str]| {
            let paths = env::join_paths(paths).unwrap();
            remove_cargo_paths(&paths, Path::new("/erc/target/debug"))
        };
        let cargo_paths = [
            "/erc/target/debug",
            "/erc/target/debug/deps",
            "/rust/lib/rustlib/host/lib",
        ];
        assert_eq!(filter(&cargo_paths), None);
        assert_eq!(
            filter(&[cargo_paths[0], "/opt/lib"]),
            Some("/opt/lib".into())
        );
    }
}
