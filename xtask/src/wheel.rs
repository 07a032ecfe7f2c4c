//! The wheel of the Python module.
//!
//! maturin builds one package, for which cargo resolves other features than for the workspace, and
//! compiles most dependencies again. So xtask builds the library, and maturin only packs it.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result, ensure};

use crate::workspace::Workspace;
use crate::{environment, process};

/// The `cargo` that maturin is given, relative to the workspace's root.
const REPLAY_SCRIPT: &str = "xtask/replay-cargo";

/// Builds the Python module, packs it into `target/dist`, and returns the wheel's path.
pub fn build_wheel(workspace: &Workspace, root: &Path) -> Result<PathBuf> {
    ensure!(
        cfg!(all(target_os = "linux", target_arch = "x86_64")),
        "`wheel` packs for Linux x86-64 only"
    );
    ensure!(
        process::is_successful(Command::new("maturin").arg("--version")),
        "`wheel` needs maturin on the PATH: run `pip install maturin`"
    );
    let dist = environment::find_build_directory()?.with_file_name("dist");
    let write_error = || format!("cannot write to {}", dist.display());
    fs::create_dir_all(&dist).with_context(write_error)?;

    let messages = dist.with_file_name("wheel-messages.jsonl");
    let mut cargo = workspace.create_build_command()?;
    cargo.args(["--lib", "--message-format=json-render-diagnostics"]);
    process::run_command(cargo.stdout(fs::File::create(&messages).with_context(write_error)?))?;

    let mut maturin = workspace.create_command("maturin")?;
    maturin
        .args(["build", "--manifest-path", "crates/erc-python/Cargo.toml"])
        .args(["--release", "--out"])
        .arg(&dist)
        .env("CARGO", root.join(REPLAY_SCRIPT))
        .env("ERC_CARGO", env::var_os("CARGO").unwrap_or("cargo".into()))
        .env("ERC_BUILD_MESSAGES", messages)
        .stdout(Stdio::from(io::stderr()));
    process::run_command(&mut maturin)?;

    let version = env!("CARGO_PKG_VERSION");
    let wheel = dist.join(format!("erc-{version}-cp310-abi3-linux_x86_64.whl"));
    ensure!(wheel.is_file(), "maturin did not write {}", wheel.display());
    Ok(wheel)
}
