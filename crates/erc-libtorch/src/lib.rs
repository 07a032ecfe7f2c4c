//! Support for the build scripts of the crates that link libtorch.
//!
//! This crate depends on nothing, so its own build script checks libtorch's version before
//! torch-sys spends minutes on a compilation that cannot succeed.
//!
//! ```
//! let error = erc_libtorch::check_version("/missing".as_ref()).unwrap_err();
//! assert_eq!(error.to_string(), "LIBTORCH is /missing, which has no libtorch headers");
//! ```

mod version;

use std::path::PathBuf;

pub use version::{VERSION, VersionError, check_version};

/// Sets the rpath of the calling package's binaries and tests, and returns libtorch's library
/// directory. The package must depend on torch-sys.
pub fn emit_rpath() -> PathBuf {
    let libraries =
        std::env::var("DEP_TCH_LIBTORCH_LIB").expect("torch-sys reports libtorch's directory");
    // Search order: the layout of `cargo xtask dist`, then the build-time location.
    for directory in ["$ORIGIN/../lib/erc", &libraries] {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{directory}");
    }
    libraries.into()
}
