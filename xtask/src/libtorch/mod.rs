//! Resolves the libtorch to build against: an external one, or one from the cache.

mod cache;
mod external;
mod variant;
// Included by path, since that crate does not build until libtorch is provisioned.
#[path = "../../../crates/erc-libtorch/src/version.rs"]
mod version;
mod wheels;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::process;
use cache::Cache;
pub use external::VARIABLE;
pub use variant::CPU_LIBRARIES;
use variant::Variant;

/// The symlink that `.cargo/config.toml` makes the default value of `LIBTORCH`.
const LINK: &str = ".cargo/libtorch";

pub enum Libtorch {
    /// The directory in the user's `LIBTORCH`.
    External(PathBuf),
    /// A directory of the cache, which the workspace's symlink points to.
    Provisioned(PathBuf),
}

impl Libtorch {
    pub fn directory(&self) -> &Path {
        let (Self::External(directory) | Self::Provisioned(directory)) = self;
        directory
    }
}

/// Validates the user's `LIBTORCH` if it is set, and otherwise provisions and links the pinned one.
pub fn resolve_libtorch(root: &Path, cuda: bool) -> Result<Libtorch> {
    let link = root.join(LINK);
    if let Some(directory) = process::read_path_variable(VARIABLE)?.filter(|path| *path != link) {
        external::validate_installation(&directory, cuda)?;
        return Ok(Libtorch::External(directory));
    }
    let cache = Cache::locate()?;
    // Once fetched, the GPU libraries stay in use: a cluster's login node has no GPU of its own.
    let variant = Variant::detect(cuda, cache.contains(Variant::LinuxCuda))?;
    let directory = cache.get_or_populate(variant, |directory, scratch| {
        wheels::install_wheels(variant, directory, scratch)
    })?;
    replace_symlink(&link, &directory).with_context(|| {
        let link = link.display();
        format!("cannot make {link} a symlink to libtorch; if it is a directory, move or remove it")
    })?;
    Ok(Libtorch::Provisioned(directory))
}

/// Replaces `link` atomically, since a build or a run may be reading through it.
fn replace_symlink(link: &Path, directory: &Path) -> std::io::Result<()> {
    if link.read_link().is_ok_and(|target| target == directory) {
        return Ok(());
    }
    let temporary = link.with_extension(std::process::id().to_string());
    symlink(directory, &temporary)?;
    fs::rename(&temporary, link).or_else(|error| fs::remove_file(&temporary).and(Err(error)))
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn link_matches_the_cargo_config() {
        let config = include_str!("../../../.cargo/config.toml");
        assert!(config.contains(&format!("{VARIABLE} = {{ value = \"{LINK}\"")));
    }

    #[test]
    fn replaces_a_symlink_but_never_a_directory() {
        let parent = tempfile::tempdir().unwrap();
        let (link, directory) = (parent.path().join("link"), parent.path().join("directory"));
        fs::create_dir(&directory).unwrap();
        for target in [Path::new("/missing"), &directory, &directory] {
            replace_symlink(&link, target).unwrap();
            assert_eq!(link.read_link().unwrap(), target);
        }
        assert!(replace_symlink(&directory, Path::new("/elsewhere")).is_err());
        assert_eq!(parent.path().read_dir().unwrap().count(), 2);
    }
}
