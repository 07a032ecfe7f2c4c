//! Validates an external libtorch, which the user selects with `LIBTORCH`.

use std::path::Path;

use anyhow::{Result, anyhow, ensure};

use super::version::{VERSION, check_version};

/// The environment variable through which torch-sys finds libtorch.
pub const VARIABLE: &str = "LIBTORCH";

pub const EXTERNAL_HINT: &str = "To supply your own, set LIBTORCH to the directory that contains its \
    `include` and `lib`: an unpacked libtorch archive, or the `torch` directory of a Python installation";

pub fn validate_installation(directory: &Path, cuda: bool) -> Result<()> {
    let setting = format!("{VARIABLE} is {}", directory.display());
    let remedy = format!("Unset it, and xtask provisions libtorch {VERSION}. {EXTERNAL_HINT}");
    check_version(directory).map_err(|error| anyhow!("{error}. {remedy}"))?;

    ensure!(
        !cuda || directory.join("lib/libtorch_cuda.so").exists(),
        "--cuda was given, but {setting}, which has no GPU libraries. {remedy}"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn cuda_flag_requires_gpu_libraries() {
        let directory = tempfile::tempdir().unwrap();
        let headers = directory.path().join("include/torch/headeronly");
        fs::create_dir_all(&headers).unwrap();
        let parts = std::iter::zip(["MAJOR", "MINOR", "PATCH"], VERSION.split('.'));
        let lines = parts.map(|(part, number)| format!("#define TORCH_VERSION_{part} {number}\n"));
        fs::write(headers.join("version.h"), String::from_iter(lines)).unwrap();
        validate_installation(directory.path(), false).unwrap();
        let error = validate_installation(directory.path(), true).unwrap_err();
        assert!(error.to_string().contains("no GPU libraries"), "{error}");
    }
}
