//! Runs cargo on the workspace.

use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};

use crate::libtorch::{self, Libtorch};
use crate::{corpora, environment, process};

/// A workspace that is ready to build.
pub struct Workspace {
    root: PathBuf,
    libtorch: Libtorch,
}

impl Workspace {
    /// Checks for a C++ compiler, then resolves libtorch.
    pub fn prepare(root: &Path, cuda: bool) -> Result<Self> {
        ensure!(
            has_cpp_compiler(),
            "the libtorch bindings need a C++ compiler, and `c++` does not run: install one \
             (`apt install g++`, `dnf install gcc-c++` or `xcode-select --install`), or set CXX"
        );
        Ok(Self {
            root: root.to_owned(),
            libtorch: libtorch::resolve_libtorch(root, cuda)?,
        })
    }

    pub fn libtorch_directory(&self) -> &Path {
        self.libtorch.directory()
    }

    /// Builds `erc` and returns its path.
    pub fn build_erc(&self) -> Result<PathBuf> {
        process::run_command(self.create_build_command()?.args(["--bin", "erc"]))?;
        let release = environment::find_build_directory()?.with_file_name("release");
        Ok(release.join("erc"))
    }

    /// A release build that shares its dependencies with the tests. The caller adds its targets.
    pub fn create_build_command(&self) -> Result<Command> {
        // `--examples` makes cargo choose features as it does for tests, dev-dependencies included.
        // Without it, `test` would build torch-sys a second time.
        let mut command = self.create_cargo_command("build")?;
        command.args(["--release", "--examples"]);
        Ok(command)
    }

    /// A cargo command on every crate. A subset would resolve other features and rebuild.
    pub fn create_cargo_command(&self, subcommand: &str) -> Result<Command> {
        let cargo = env::var_os("CARGO").unwrap_or_else(|| "cargo".into());
        let mut command = self.create_command(cargo)?;
        command.args([subcommand, "--workspace"]);
        Ok(command)
    }

    /// A command that runs in the workspace's root, where cargo finds its configuration.
    pub fn create_command(&self, program: impl AsRef<OsStr>) -> Result<Command> {
        let mut command = environment::create_clean_command(program)?;
        command.current_dir(&self.root);
        for name in ["CARGO_TARGET_DIR", corpora::VARIABLE] {
            if let Some(path) = process::read_path_variable(name)? {
                command.env(name, path);
            }
        }
        match &self.libtorch {
            Libtorch::External(directory) => command.env(libtorch::VARIABLE, directory),
            Libtorch::Provisioned(_) => command.env_remove(libtorch::VARIABLE),
        };
        Ok(command)
    }
}

fn has_cpp_compiler() -> bool {
    // CXX may contain a wrapper and flags, so only the build can validate it.
    env::var_os("CXX").is_some() || process::is_successful(Command::new("c++").arg("--version"))
}
