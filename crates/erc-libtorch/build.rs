//! Rejects a `LIBTORCH` of another version.

#[path = "src/version.rs"]
mod version;

use std::env;

use version::{VERSION, check_version};

fn main() {
    println!("cargo::rerun-if-env-changed=LIBTORCH");
    println!("cargo::rerun-if-env-changed=LIBTORCH_USE_PYTORCH");
    // With LIBTORCH_USE_PYTORCH set, torch-sys queries Python and checks the version itself.
    if env::var_os("LIBTORCH_USE_PYTORCH").is_none()
        && let Some(directory) = env::var_os("LIBTORCH")
        && let Err(error) = check_version(directory.as_ref())
    {
        println!(
            "cargo::error={error}. Run `pip install torch=={VERSION}`, and set LIBTORCH to that \
             package's `torch` directory. In a clone of erc, unset it and run `cargo xtask setup`"
        );
    }
}
