//! Bounds the memory of a Parquet batch, which the parquet crate sizes by rows only.

use std::fs::File;
use std::io::{self, BufReader, ErrorKind};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use flate2::read::MultiGzDecoder;
use parquet::basic::{Compression, Type};
use parquet::column::page::Page;
use parquet::errors::Result as ParquetResult;
use parquet::file::metadata::{ColumnChunkMetaData, RowGroupMetaData};
use parquet::file::reader::{ChunkReader, Length};
use parquet::file::serialized_reader::SerializedPageReader;

use crate::files::read_limited;
use crate::panic::catch_panic;
use crate::record::Cell;

/// Replaces the parquet crate's messages, which can quote a cell.
const CORRUPT_FILE_ERROR: &str = "the file is corrupt, truncated or not Parquet, or its compression \
    is none of snappy, zstd and gzip; export it again";
const BATCH_LIMIT_ERROR: &str = "the pages that hold a row decompress to more than the limit of 512 MiB; \
    export the file again with smaller row groups, or with fewer columns";
const MAX_FOOTER_BYTES: u32 = 128 << 20;
const MAX_BATCH_BYTES: u64 = 512 << 20;
const MAX_BATCH_ROWS: u64 = 1024;
/// The size of a decoded value, excluding its text.
const VALUE_BYTES: u64 = 16;

pub(super) fn guard_call<T, E>(call: impl FnOnce() -> Result<T, E>) -> Result<T> {
    catch_panic(call)
        .and_then(Result::ok)
        .context(CORRUPT_FILE_ERROR)
}

pub(super) fn check_footer(file: &File) -> Result<()> {
    let length = guard_call(|| file.get_bytes(file.len().saturating_sub(8), 4))?;
    ensure!(
        u32::from_le_bytes(length[..].try_into()?) <= MAX_FOOTER_BYTES,
        "its footer is larger than the limit of {} MiB, or the file is corrupt, truncated or not \
         Parquet; export it again, with fewer row groups",
        MAX_FOOTER_BYTES >> 20
    );
    Ok(())
}

/// Returns the largest power-of-two row count whose batch fits in `MAX_BATCH_BYTES`.
pub(super) fn choose_batch_size(file: &File, group: &RowGroupMetaData) -> Result<usize> {
    let row_count = group.num_rows().max(1) as u64;
    let measure = |chunk| ColumnCost::measure(file, chunk, row_count);
    let costs: Option<Result<_>> = catch_panic(|| group.columns().iter().map(measure).collect());
    let costs: Vec<ColumnCost> = match costs {
        Some(Ok(costs)) => costs,
        Some(Err(error)) if is_too_large(&error) => bail!(BATCH_LIMIT_ERROR),
        _ => bail!(CORRUPT_FILE_ERROR),
    };
    let fits = |&rows: &u64| {
        let sizes = costs.iter().map(|cost| cost.compute_batch_bytes(rows));
        sizes.fold(0, u64::saturating_add) <= MAX_BATCH_BYTES
    };
    let mut candidates = (0..=MAX_BATCH_ROWS.ilog2()).map(|shift| MAX_BATCH_ROWS >> shift);
    Ok(candidates.find(fits).context(BATCH_LIMIT_ERROR)? as usize)
}

fn is_too_large(error: &anyhow::Error) -> bool {
    let cause = error.root_cause().downcast_ref::<io::Error>();
    cause.is_some_and(|cause| cause.kind() == ErrorKind::FileTooLarge)
}

/// Checks each page header, since the parquet crate allocates whatever size a header declares.
struct PageSizeGuard(File);

impl Length for PageSizeGuard {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl ChunkReader for PageSizeGuard {
    type T = BufReader<File>;

    fn get_read(&self, start: u64) -> ParquetResult<Self::T> {
        // A header starts with the page type and the size. This zigzag varint is at least 512 MiB.
        match self.0.get_bytes(start, 8)?[..] {
            [
                0x15,
                _,
                0x15,
                0x80..=0xff,
                0x80..=0xff,
                0x80..=0xff,
                0x80..=0xff,
                4..=0xff,
            ] => Err(io::Error::from(ErrorKind::FileTooLarge).into()),
            _ => self.0.get_read(start),
        }
    }

    fn get_bytes(&self, start: u64, length: usize) -> ParquetResult<Bytes> {
        self.0.get_bytes(start, length)
    }
}

/// The decoded size of a column chunk, in bytes.
#[derive(Default)]
struct ColumnCost {
    dictionary: u64,
    largest_page: u64,
    all_pages: u64,
    per_row: u64,
}

impl ColumnCost {
    /// Decompresses one page at a time, since the sizes in the footer can be false.
    fn measure(file: &File, chunk: &ColumnChunkMetaData, row_count: u64) -> Result<Self> {
        // The parquet crate's gzip decoder has no output limit, so gzip pages are read raw.
        let is_gzip = matches!(chunk.compression(), Compression::GZIP(_));
        let mut builder = chunk.clone().into_builder();
        if is_gzip {
            builder = builder.set_compression(Compression::UNCOMPRESSED);
        }
        let (mut cost, mut value_count) = (Self::default(), 0);
        let file = Arc::new(PageSizeGuard(file.try_clone()?));
        for page in SerializedPageReader::new(file, &builder.build()?, 0, None)? {
            let page = page?;
            let (mut bytes, page_values) = (page.buffer().clone(), u64::from(page.num_values()));
            if page.is_dictionary_page() && page_values * VALUE_BYTES > MAX_BATCH_BYTES {
                bail!(io::Error::from(ErrorKind::FileTooLarge));
            }
            let (is_compressed, level_bytes) = match page {
                Page::DataPageV2 {
                    is_compressed,
                    def_levels_byte_len,
                    rep_levels_byte_len,
                    ..
                } => (is_compressed, def_levels_byte_len + rep_levels_byte_len),
                _ => (true, 0),
            };
            if is_gzip
                && is_compressed
                && let values @ [_, ..] = &bytes[level_bytes as usize..]
            {
                bytes = read_limited(MultiGzDecoder::new(values), MAX_BATCH_BYTES)?.into();
            }
            let size = bytes.len() as u64;
            if page.is_dictionary_page() {
                cost.dictionary += size + page_values * VALUE_BYTES;
                if chunk.column_type() == Type::BYTE_ARRAY {
                    // Every row may copy the longest entry, into an array and then into a cell.
                    cost.per_row = cost.per_row.max(2 * find_longest_entry(&bytes));
                }
            } else {
                cost.largest_page = cost.largest_page.max(size);
                cost.all_pages += size;
                value_count += page_values;
            }
        }
        let value_size = VALUE_BYTES + chunk.column_descr().type_length().max(0) as u64;
        let row_size = value_count.div_ceil(row_count).saturating_mul(value_size);
        cost.per_row = row_size.saturating_add(cost.per_row + size_of::<Cell>() as u64);
        Ok(cost)
    }

    fn compute_batch_bytes(&self, batch_size: u64) -> u64 {
        let shared = self.dictionary + self.all_pages.min(batch_size * self.largest_page);
        batch_size
            .saturating_mul(self.per_row)
            .saturating_add(shared)
    }
}

/// The longest length in a dictionary page of length-prefixed byte arrays.
fn find_longest_entry(mut page: &[u8]) -> u64 {
    let mut longest = 0;
    while let Some((prefix, rest)) = page.split_first_chunk() {
        let length = rest.len().min(u32::from_le_bytes(*prefix) as usize);
        (page, longest) = (&rest[length..], longest.max(length));
    }
    longest as u64
}
