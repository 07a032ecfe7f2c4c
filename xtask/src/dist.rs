//! A relocatable archive: the binary, its CPU libraries, their licences, completions and experiments.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::libtorch::CPU_LIBRARIES;
use crate::workspace::Workspace;
use crate::{environment, process};

/// The binary's rpath, relative to the archive's root. See erc-libtorch.
const LIBRARY_PATH: &str = "lib/erc";
/// Each shell's completion path, if the archive is unpacked into `/usr/local` or `~/.local`.
const COMPLETION_PATHS: [(&str, &str); 3] = [
    ("bash", "share/bash-completion/completions/erc"),
    ("fish", "share/fish/vendor_completions.d/erc.fish"),
    ("zsh", "share/zsh/site-functions/_erc"),
];
const WORKSPACE_PATHS: [&str; 7] = [
    "README.md",
    "CHANGELOG.md",
    "CONTRIBUTING.md",
    "LICENSE-APACHE",
    "LICENSE-MIT",
    "docs",
    "experiments",
];

/// Builds `erc`, packs it into `target/dist`, and returns the archive's path.
pub fn build_archive(workspace: &Workspace, root: &Path) -> Result<PathBuf> {
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "`dist` packs for Linux x86-64 only"
    );
    let libtorch = workspace.libtorch_directory();
    let licences = libtorch.join("licenses");
    ensure!(
        licences.is_dir(),
        "{} has no licences to ship with its libraries: unset LIBTORCH, and xtask provisions a libtorch that includes them",
        libtorch.display()
    );
    let erc = workspace.build_erc()?;

    let name = format!("erc-{}-linux-x86_64", env!("CARGO_PKG_VERSION"));
    let dist = environment::find_build_directory()?.with_file_name("dist");
    let staging = dist.join(&name);
    let write_error = || format!("cannot write to {}", dist.display());
    if staging.exists() {
        fs::remove_dir_all(&staging).with_context(write_error)?;
    }
    let copy = |sources: Vec<PathBuf>, directory: &str| {
        let directory = staging.join(directory);
        fs::create_dir_all(&directory).with_context(write_error)?;
        process::run_command(Command::new("cp").arg("-RL").args(sources).arg(directory))
    };
    copy(vec![erc], "bin")?;
    let to_path = |name| libtorch.join("lib").join(name);
    copy(CPU_LIBRARIES.iter().map(to_path).collect(), LIBRARY_PATH)?;
    copy(vec![licences], LIBRARY_PATH)?;
    copy(WORKSPACE_PATHS.map(|path| root.join(path)).into(), "")?;
    process::run_command(Command::new("strip").arg(staging.join("bin/erc")))?;
    for (shell, path) in COMPLETION_PATHS {
        let path = staging.join(path);
        let script =
            fs::create_dir_all(path.with_file_name("")).and_then(|()| fs::File::create(&path));
        let script = script.with_context(write_error)?;
        let mut command = Command::new(staging.join("bin/erc"));
        process::run_command(command.args(["completions", shell]).stdout(script))?;
    }

    let (partial, archive) = (dist.join("partial"), dist.join(format!("{name}.tar.gz")));
    let mut tar = Command::new("tar");
    tar.args(["--owner=0", "--group=0", "-czf"]).arg(&partial);
    process::run_command(tar.arg("-C").arg(&dist).arg(name))?;
    fs::rename(partial, &archive)
        .and_then(|()| fs::remove_dir_all(staging))
        .with_context(write_error)?;
    Ok(archive)
}
