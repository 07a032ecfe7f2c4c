//! Size limits of tables, and a memory budget for readers. `docs/formats.md` lists the limits.

use anyhow::{Result, ensure};

/// Applies to a table's file, and to the decompressed text of all its cells.
pub(crate) const MAX_TABLE_BYTES: u64 = 8 << 30;
pub(crate) const MAX_ROWS: usize = 20_000_000;
pub(crate) const MAX_COLUMNS: usize = 1 << 14;
/// Empty cells count: a sparse table costs as much to read as a full one.
pub(crate) const MAX_CELLS: u64 = 1_000_000_000;
/// A row of delimited text, or a line of JSON, which may hold a whole conversation.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// Twice what a spreadsheet's cell can hold.
pub(crate) const MAX_CELL_BYTES: usize = 1 << 16;
/// The number of title rows allowed above the header.
pub(crate) const MAX_TITLE_ROWS: usize = 50;

/// The decompressed size of all zip entries of a workbook.
pub(crate) const MAX_WORKBOOK_BYTES: u64 = 2 << 30;
/// The entries other than sheets, such as shared strings, which are held in memory.
pub(crate) const MAX_WORKBOOK_SHARED_BYTES: u64 = 256 << 20;
/// The XML tags in `styles.xml`, where a 3-byte tag can take hundreds of bytes in memory.
pub(crate) const MAX_WORKBOOK_STYLE_TAGS: usize = 2_000_000;
pub(crate) const MAX_WORKBOOK_PARTS: usize = 10_000;
pub(crate) const MAX_MERGED_RANGES: usize = 5_000_000;
pub(crate) const MAX_SHEET_CELLS: u64 = 100_000_000;
/// Excel's own limit, header included.
pub(crate) const MAX_SHEET_ROWS: usize = 1 << 20;
/// Excel's own limit, in UTF-16 code units.
pub(crate) const MAX_SHEET_CELL_LENGTH: usize = 32_767;

/// The smallest [`MemoryBudget`], lowered so that tests reach it quickly.
pub(crate) const MIN_BUDGET_BYTES: u64 = if cfg!(test) { 16 << 20 } else { 1 << 30 };

/// The memory left for data retained from one file, which may decompress far beyond its size.
pub struct MemoryBudget {
    remaining_bytes: u64,
    min_bytes: u64,
}

impl MemoryBudget {
    const FILE_SIZE_FACTOR: u64 = 16;
    /// The cost of a row or a map entry, excluding its text.
    const ITEM_OVERHEAD_BYTES: u64 = 192;

    /// A budget of 16 times `file_size`, and at least `min_bytes`.
    pub fn new(file_size: u64, min_bytes: u64) -> Self {
        let scaled_size = file_size.saturating_mul(Self::FILE_SIZE_FACTOR);
        Self {
            remaining_bytes: scaled_size.max(min_bytes),
            min_bytes,
        }
    }

    /// Deducts one item with `byte_count` bytes of text.
    pub fn reserve(&mut self, byte_count: usize) -> Result<()> {
        let cost = byte_count as u64 + Self::ITEM_OVERHEAD_BYTES;
        ensure!(
            cost <= self.remaining_bytes,
            "the contents take more memory than the limit of {} MiB, or {} times the file's size; \
             split the file, or save it without compression",
            self.min_bytes >> 20,
            Self::FILE_SIZE_FACTOR
        );
        self.remaining_bytes -= cost;
        Ok(())
    }
}
