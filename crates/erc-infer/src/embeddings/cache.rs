//! A frozen encoder's vectors as a token table, with one row for each distinct text, or for each
//! turn of each distinct conversation if the encoder reads across turns.

use std::collections::HashMap;
use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use erc_io::{WriteOptions, write_atomically_with};
use erc_models::{FrozenEncoder, Segments, TokenTable};
use sha2::{Digest, Sha256};

use super::memory_cache::{MemoryCache, Passage, update_hash};
use super::text::{BLANK_TOKEN, EmbeddedTexts, TokenisedText};

const PASSAGES_PER_FILE: usize = 4096;

pub(super) struct EmbeddingCache {
    encoder: FrozenEncoder,
    directory: Option<PathBuf>,
}

impl EmbeddingCache {
    pub(super) fn new(encoder: FrozenEncoder, directory: Option<PathBuf>) -> Self {
        Self { encoder, directory }
    }

    /// Replaces each text with one token, the index of its row. Each of `corpora` is cached
    /// separately, so that its files serve in any combination of corpora. Without a directory, the
    /// vectors go to `memory_cache`.
    pub(super) fn embed_texts(
        &self,
        mut texts: Vec<TokenisedText>,
        corpora: &[Segments],
        memory_cache: &mut MemoryCache,
    ) -> Result<EmbeddedTexts> {
        let width = self.encoder.width();
        let (mut values, mut rows) = (vec![0.0; width], Vec::with_capacity(texts.len()));
        let mut pending = texts.iter().map(|text| match &text.tokens[..] {
            [] => &[BLANK_TOKEN],
            tokens => tokens,
        });
        for conversations in corpora {
            let lengths = if self.encoder.window().is_some() {
                conversations.iter().map(|turns| turns.len()).collect()
            } else {
                vec![1; conversations.total()]
            };
            let (mut distinct, mut first_rows) = (Vec::new(), HashMap::new());
            let mut next_row = values.len() / width;
            for length in lengths {
                let passage: Passage<'_> = pending.by_ref().take(length).collect();
                let first_row = *first_rows.entry(passage).or_insert_with_key(|passage| {
                    distinct.push(passage.clone());
                    next_row += length;
                    next_row - length
                });
                rows.extend(first_row as u32..(first_row + length) as u32);
            }
            match &self.directory {
                None => values.extend(
                    memory_cache.get_or_encode(&distinct, |new| self.encoder.encode_turns(new))?,
                ),
                Some(directory) => self
                    .encode_with_disk_cache(&distinct, directory, &mut values)
                    .with_context(|| format!("cannot cache vectors in {}", directory.display()))?,
            }
        }
        for (text, row) in texts.iter_mut().zip(rows) {
            text.tokens = vec![row];
        }
        Ok((TokenTable::new(&values, width), texts))
    }

    fn encode_with_disk_cache(
        &self,
        passages: &[Passage<'_>],
        directory: &Path,
        output: &mut Vec<f32>,
    ) -> Result<()> {
        // Texts can be recovered from their vectors, so only the owner may read them.
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(directory)?;
        // First the blocks that no other process has locked, so that concurrent runs share the work.
        let mut blocks = Vec::new();
        for block in passages.chunks(PASSAGES_PER_FILE) {
            let (count, total) = (blocks.len() * PASSAGES_PER_FILE, passages.len());
            erc_io::progress::report_progress(format_args!("encoded {count} of {total} texts"));
            let path = directory.join(self.compute_file_name(block)?);
            let lock = File::create(path.with_extension("lock"))?;
            // Files are written atomically, so without `flock` the work is only duplicated.
            let is_busy = matches!(lock.try_lock(), Err(TryLockError::WouldBlock));
            let vectors = (!is_busy).then(|| self.load_block(block, &path));
            blocks.push((block, path, vectors.transpose()?));
        }
        for (block, path, vectors) in blocks {
            let wait_for_block = || {
                let lock = File::create(path.with_extension("lock"))?;
                lock.lock().ok();
                self.load_block(block, &path)
            };
            output.extend(vectors.map_or_else(wait_for_block, Ok)?);
        }
        Ok(())
    }

    fn compute_file_name(&self, block: &[Passage<'_>]) -> Result<String> {
        // A few vectors fingerprint the layers, the precision and this build's arithmetic.
        let probe = self.encoder.encode_turns(&block[..block.len().min(4)])?;
        let mut hasher = Sha256::new_with_prefix(bytemuck::cast_slice(&probe));
        if self.encoder.has_causal_windows() {
            hasher.update("causal");
        }
        for passage in block {
            if let Some(window) = self.encoder.window() {
                hasher.update(bytemuck::cast_slice(&[window, passage.len()]));
            }
            update_hash(&mut hasher, passage);
        }
        Ok(hex::encode(hasher.finalize()))
    }

    /// Reads the file at `path`, or encodes `block` and writes it.
    fn load_block(&self, block: &[Passage<'_>], path: &Path) -> Result<Vec<f32>> {
        let stored = fs::read(path).unwrap_or_default();
        let turn_count: usize = block.iter().map(Vec::len).sum();
        if stored.len() == turn_count * self.encoder.width() * size_of::<f32>() {
            return Ok(bytemuck::pod_collect_to_vec(&stored));
        }
        let values = self.encoder.encode_turns(block)?;
        let options = WriteOptions {
            owner_only: true,
            ..WriteOptions::default()
        };
        write_atomically_with(path, options, |file| {
            Ok(file.write_all(bytemuck::cast_slice(&values))?)
        })?;
        Ok(values)
    }
}
