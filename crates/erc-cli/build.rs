//! Links libtorch, and records the commit that the binary is built from.

use std::path::Path;
use std::process::Command;

/// The workspace's `crates/` directory, relative to this package.
const CRATES_DIRECTORY: &str = "..";

fn main() {
    erc_libtorch::emit_rpath();
    println!("cargo::rerun-if-changed=build.rs");
    println!(
        "cargo::rustc-env=ERC_LIBTORCH_VERSION={}",
        erc_libtorch::VERSION
    );
    println!(
        "cargo::rustc-env=ERC_COMMIT={}",
        get_commit().as_deref().unwrap_or("unknown")
    );
}

fn get_commit() -> Option<String> {
    // A copy unpacked inside someone else's repository has no commit of its own.
    run_git(&["ls-files", "--error-unmatch", "Cargo.toml"])?;
    let hash = run_git(&["rev-parse", "--short=10", "HEAD"])?;

    println!("cargo::rerun-if-changed={CRATES_DIRECTORY}");
    let branch = run_git(&["rev-parse", "--symbolic-full-name", "HEAD"])?;
    for name in ["HEAD", "logs/HEAD", &branch] {
        let path = run_git(&["rev-parse", "--git-path", name])?;
        // Cargo treats a missing file as changed on every build.
        if Path::new(&path).exists() {
            println!("cargo::rerun-if-changed={path}");
        }
    }

    let changes = run_git(&[
        "--no-optional-locks",
        "status",
        "--porcelain",
        "--",
        CRATES_DIRECTORY,
    ])?;
    Some(if changes.is_empty() {
        hash
    } else {
        hash + "-dirty"
    })
}

fn run_git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output
        .status
        .success()
        .then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}
