//! The command `init`.

use std::path::Path;

use anyhow::{Result, ensure};
use tracing::info;

const TEMPLATE: &str = include_str!("starter.toml");

pub fn run_init(path: &Path, force: bool) -> Result<()> {
    let name = path.display();
    ensure!(
        path.extension()
            .is_some_and(|extension| extension == "toml"),
        "{name} is not a valid name for an experiment: end it in .toml"
    );
    erc_io::ensure_replaceable(path, force)?;
    erc_io::write_atomically(&std::path::absolute(path)?, TEMPLATE.as_bytes())?;
    info!("wrote {name}; run `erc sweep` on it");
    Ok(())
}
