//! Assembles a libtorch directory from PyTorch's wheels.

use std::path::Path;
use std::process::Command;
use std::{fs, io};

use anyhow::{Context, Result, anyhow, ensure};

use super::external::EXTERNAL_HINT;
use super::variant::Variant;
use super::version::VERSION;
use crate::process;

/// Unzipping runs in Python, which is faster than an unoptimised xtask.
const UNPACK_SCRIPT: &str = include_str!("unpack.py");

/// Populates `directory` with `include`, `lib` and `licenses`, downloading into `scratch`.
pub fn install_wheels(variant: Variant, directory: &Path, scratch: &Path) -> Result<()> {
    require_pip()?;
    let name = variant.name();
    eprintln!("Provisioning libtorch {VERSION} ({name}), once per user");
    download_wheels(variant, scratch).map_err(|error| {
        anyhow!(
            "cannot download libtorch {VERSION}: {error:#}. Check pip's message above, the network \
             and the free space in the cache; Linux needs glibc 2.28 and pip 20.3 or later. {EXTERNAL_HINT}"
        )
    })?;
    let mut unpack = create_python_command();
    unpack.args(["-I", "-c", UNPACK_SCRIPT]);
    process::run_command(unpack.args([scratch, directory]).args(variant.libraries())).context(
        "cannot unpack libtorch; check the message above and the free space in the cache",
    )?;
    if variant == Variant::LinuxCpu {
        add_linker_stubs(directory).context("cannot write to the cache")?;
    }
    Ok(())
}

/// Empty archives for two libraries that torch-sys passes to the linker and a CPU run cannot load.
///
/// The real `libtorch.so` only pulls in `libtorch_cpu` and `libtorch_cuda`. The latter is passed by
/// a torch-sys that was built while the GPU libraries were installed.
fn add_linker_stubs(directory: &Path) -> io::Result<()> {
    for stub in ["libtorch.a", "libtorch_cuda.a"] {
        fs::write(directory.join("lib").join(stub), "!<arch>\n")?;
    }
    Ok(())
}

fn require_pip() -> Result<()> {
    ensure!(
        process::is_successful(create_python_command().arg("--version")),
        "libtorch {VERSION} is downloaded with pip, and `python3` does not run: install Python 3 \
         and pip (`apt install python3-pip` or `dnf install python3-pip`). {EXTERNAL_HINT}"
    );
    ensure!(
        process::is_successful(create_python_command().args(["-m", "pip", "--version"])),
        "libtorch {VERSION} is downloaded with pip, and `python3 -m pip` does not run: install pip \
         (`apt install python3-pip` or `python3 -m ensurepip`). {EXTERNAL_HINT}"
    );
    Ok(())
}

/// Downloading installs nothing, so it also works where the system manages Python's packages.
fn download_wheels(variant: Variant, scratch: &Path) -> Result<()> {
    let mut pip = create_python_command();
    pip.args(["-m", "pip", "download", "--no-deps", "--only-binary=:all:"])
        // The wheels are deleted once unpacked, and a second copy would only fill the disk.
        .args(["--no-cache-dir", "--disable-pip-version-check"])
        // No Python code of the wheel ever runs, so every user can get the same one.
        .args(["--implementation=cp", "--python-version=3.12"])
        .args(["--abi=cp312", "--dest"])
        .arg(scratch)
        .args(variant.requirements())
        // The system's temporary directory is often too small.
        .env("TMPDIR", scratch)
        .env("PIP_REQUIRE_VIRTUALENV", "false")
        .stdout(io::stderr());
    if variant == Variant::AppleCpu {
        // Python itself may be an Intel build.
        pip.arg("--platform=macosx_14_0_arm64");
    }
    process::run_command(&mut pip)
}

fn create_python_command() -> Command {
    Command::new("python3")
}
