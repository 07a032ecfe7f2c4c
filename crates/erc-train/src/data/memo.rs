//! Cached results, since the variants of an experiment mostly share their inputs.

use std::sync::{Mutex, PoisonError};

use anyhow::Result;

/// Keys hold floating-point settings, so they are compared and not hashed.
pub(crate) struct Memo<K, V, const CAPACITY: usize = { usize::MAX }>(Mutex<Vec<(K, V)>>);

impl<K: PartialEq, V: Clone, const CAPACITY: usize> Memo<K, V, CAPACITY> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// A full cache evicts its oldest entry.
    pub(crate) fn get_or_compute(&self, key: K, compute: impl FnOnce() -> Result<V>) -> Result<V> {
        let mut entries = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, value)) = entries.iter().rfind(|(cached, _)| *cached == key) {
            return Ok(value.clone());
        }
        if entries.len() == CAPACITY {
            entries.remove(0);
        }
        let value = compute()?;
        entries.push((key, value.clone()));
        Ok(value)
    }
}
