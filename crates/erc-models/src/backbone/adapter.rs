//! Trained low-rank adapters, which are merged into a pretrained model's weights as those are read.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use tch::{Kind, Tensor};

use crate::layers::LORA_SUFFIXES;

const REMEDY: &str = "train or copy the adapter again";

/// The `weights.safetensors` of a model that was trained with LoRA.
#[derive(Clone)]
pub struct Adapter(Arc<ParsedFile>);

struct ParsedFile {
    bytes: Cow<'static, [u8]>,
    index: Metadata,
    /// Where the values begin, after the index.
    start: usize,
}

impl fmt::Debug for Adapter {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Adapter({} bytes)", self.as_bytes().len())
    }
}

impl PartialEq for Adapter {
    fn eq(&self, other: &Self) -> bool {
        self.as_bytes() == other.as_bytes()
    }
}

impl Adapter {
    /// Fails unless `bytes` are a safetensors file.
    pub fn new(bytes: impl Into<Cow<'static, [u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        let Ok((index_length, index)) = SafeTensors::read_metadata(&bytes) else {
            bail!("it is truncated, or is not a valid safetensors file: {REMEDY}");
        };
        let start = size_of::<u64>() + index_length;
        Ok(Self(Arc::new(ParsedFile {
            bytes,
            index,
            start,
        })))
    }

    /// The contents of its file.
    pub fn as_bytes(&self) -> &[u8] {
        &self.0.bytes
    }

    /// The `f32` tensor called `name`, if there is one.
    pub fn read_tensor(&self, name: &str) -> Option<Tensor> {
        let stored = self.0.index.info(name)?;
        let size = Vec::from_iter(stored.shape.iter().map(|&size| size as i64));
        let values = &self.0.bytes[self.0.start..][stored.data_offsets.0..stored.data_offsets.1];
        (stored.dtype == Dtype::F32).then(|| Tensor::from_data_size(values, &size, Kind::Float))
    }

    /// How many layers it adapts. A layer's index is the only number in a weight's name.
    pub fn count_layers(&self) -> usize {
        let names = self.0.index.offset_keys().into_iter();
        let names = names.filter(|name| name.ends_with(LORA_SUFFIXES[0]));
        let indices = names.filter_map(|name| name.split('.').find_map(|part| part.parse().ok()));
        indices
            .max()
            .map_or(0, |index: usize| index.saturating_add(1))
    }

    /// Adds the adapter of the dense layer `name`, if it has one, to that layer's `weight`.
    pub(super) fn merge_into(&self, name: &str, weight: &mut Tensor) -> Result<()> {
        let matrices = LORA_SUFFIXES.map(|suffix| self.read_tensor(&format!("{name}.{suffix}")));
        if let [Some(down), Some(up)] = matrices {
            let merged = weight.f_addmm_(&up, &down).ok();
            drop(merged.with_context(|| {
                format!("the adapter of `{name}` is another model's: {REMEDY}")
            })?);
        }
        Ok(())
    }
}
