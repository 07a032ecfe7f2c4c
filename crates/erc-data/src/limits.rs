//! Size limits of conversations and labels. `docs/formats.md` lists them.

use anyhow::{Result, ensure};
use erc_io::MemoryBudget;

/// In characters. Anything longer is more likely a message in the wrong column.
pub(crate) const MAX_LABEL_LENGTH: usize = 48;
/// A conversation is labelled in one piece.
pub(crate) const MAX_TURNS: usize = 10_000;

pub(crate) fn check_turn_count(turns: usize) -> Result<()> {
    ensure!(
        turns <= MAX_TURNS,
        "a conversation has more than the limit of {MAX_TURNS} messages; split it"
    );
    Ok(())
}

/// The budget for data retained from a file. The minimum is lowered so that tests reach it quickly.
pub(crate) fn create_budget(file_size: u64) -> MemoryBudget {
    MemoryBudget::new(file_size, if cfg!(test) { 16 << 20 } else { 1 << 30 })
}
