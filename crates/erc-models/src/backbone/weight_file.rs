//! Where a pretrained model's weights come from: usually a `model.safetensors` file, or its shards.

use std::fs::File;
use std::hash::BuildHasher;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use erc_kernels::{Compute, Precision, read_tensor};
use safetensors::Dtype;
use safetensors::tensor::{Metadata, TensorInfo};
use tch::{Kind, Tensor};

use crate::weights::Builder;

pub(super) const WORD_EMBEDDINGS: &str = "embeddings.word_embeddings.weight";
pub(super) const MODERNBERT_WORD_EMBEDDINGS: &str = "embeddings.tok_embeddings.weight";
pub(super) const LLAMA_WORD_EMBEDDINGS: &str = "embed_tokens.weight";
/// The format's own limit.
const MAX_INDEX_BYTES: u64 = 100_000_000;

#[derive(Clone)]
pub(crate) enum WeightSource {
    File(Arc<WeightFile>),
    Zeros,
    Random,
}

impl WeightSource {
    pub(super) fn contains(&self, name: &str) -> bool {
        matches!(self, Self::File(file) if file.find_tensor(name).is_ok())
    }

    /// A weight in `f32`, which must have the shape that the model's configuration implies.
    pub(super) fn read_weight(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        self.read_rows(name, shape, None)
    }

    /// As [`WeightSource::read_weight`], cut down to `rows` if they are given.
    pub(super) fn read_rows(
        &self,
        name: &str,
        shape: &[usize],
        rows: Option<&[usize]>,
    ) -> Result<Tensor> {
        let values = match self {
            Self::File(file) => return file.read_rows(name, shape, rows),
            Self::Zeros => Tensor::f_zeros(convert_to_i64(shape), tch::kind::FLOAT_CPU)?,
            Self::Random => {
                let seed = foldhash::fast::FixedState::default().hash_one(name);
                let values =
                    Builder::new(Compute::cpu(Precision::Fp32), seed).draw_uniform(shape, 0.2);
                values + f64::from(name.to_lowercase().ends_with("norm.weight"))
            }
        };
        let rows = rows.map(|rows| Tensor::from_slice(&convert_to_i64(rows)));
        Ok(rows.map_or(values.shallow_clone(), |rows| values.index_select(0, &rows)))
    }
}

fn convert_to_i64(values: &[usize]) -> Vec<i64> {
    values.iter().map(|&value| value as i64).collect()
}

/// One safetensors file.
struct Shard {
    path: PathBuf,
    file: File,
    index: Metadata,
    /// Where the values begin, after the index.
    start: usize,
}

impl Shard {
    fn open(path: &Path) -> Result<Self> {
        let (mut file, mut length) = (File::open(path)?, [0; size_of::<u64>()]);
        file.read_exact(&mut length)?;
        let (length, mut json) = (u64::from_le_bytes(length), Vec::new());
        ensure!(length <= MAX_INDEX_BYTES, "it is not a safetensors file");
        (&file).take(length).read_to_end(&mut json)?;
        let index: Metadata = serde_json::from_slice(&json)?;
        let start = size_of::<u64>() + length as usize;
        let (actual, expected) = (
            file.metadata()?.len(),
            start.saturating_add(index.data_len()),
        );
        ensure!(
            actual == expected as u64,
            "it has {actual} bytes, expected {expected}: download or copy it again"
        );
        Ok(Self {
            path: path.to_owned(),
            file,
            index,
            start,
        })
    }
}

/// A model's weights, of which only those asked for ever enter memory.
pub struct WeightFile {
    shards: Vec<Shard>,
    /// The file or its shards, as errors name them.
    description: String,
    /// The prefix of the encoder's names, such as `roberta.`.
    prefix: String,
    word_embeddings_name: &'static str,
}

/// Splits the name of the word embeddings into its prefix, such as `roberta.`, and the family's own name.
fn find_word_embeddings(names: &[String]) -> Result<(String, &'static str)> {
    let find_prefix = |suffix| {
        let prefixes = names.iter().filter_map(|name| name.strip_suffix(suffix));
        Some((prefixes.min()?.to_owned(), suffix))
    };
    let suffixes = [
        WORD_EMBEDDINGS,
        MODERNBERT_WORD_EMBEDDINGS,
        LLAMA_WORD_EMBEDDINGS,
    ];
    suffixes.into_iter().find_map(find_prefix).with_context(|| {
        format!(
            "it has none of `{}`: use a model of the BERT or RoBERTa family, ModernBERT or Llama",
            suffixes.join("`, `")
        )
    })
}

impl WeightFile {
    /// Rejects a file whose first `bytes` hold a complete index without word embeddings.
    pub fn check_prefix(bytes: &[u8]) -> Result<()> {
        let index: Option<Metadata> = bytes.split_first_chunk().and_then(|(length, rest)| {
            serde_json::from_slice(rest.get(..u64::from_le_bytes(*length) as usize)?).ok()
        });
        index.map_or(Ok(()), |index| {
            find_word_embeddings(&index.offset_keys()).map(drop)
        })
    }

    /// Opens the weights of a model of a supported family, which are in the safetensors files `paths`.
    pub fn open(paths: &[PathBuf]) -> Result<Self> {
        let open_shard = |path: &PathBuf| {
            Shard::open(path)
                .with_context(|| format!("cannot read the weights in {}", path.display()))
        };
        let shards = paths.iter().map(open_shard).collect::<Result<Vec<_>>>()?;
        let description = match paths {
            [] => bail!("a model needs a file of weights"),
            [path] => path.display().to_string(),
            [path, ..] => format!("{} with its other shards", path.display()),
        };
        let mut names = Vec::from_iter(shards.iter().flat_map(|shard| shard.index.offset_keys()));
        names.sort_unstable();
        if let Some(pair) = names.windows(2).find(|pair| pair[0] == pair[1]) {
            bail!(
                "{description} has the weight `{}` twice: take all shards from one model",
                pair[0]
            );
        }
        let (prefix, word_embeddings_name) = find_word_embeddings(&names)
            .with_context(|| format!("cannot read the weights in {description}"))?;
        Ok(Self {
            shards,
            description,
            prefix,
            word_embeddings_name,
        })
    }

    /// `[vocabulary, width]`
    pub fn read_word_embeddings(&self) -> Result<Tensor> {
        let name = self.word_embeddings_name;
        let shape = &self.find_tensor(name)?.1.shape;
        ensure!(
            shape.len() == 2,
            "{}: `{name}` is not a matrix",
            self.description
        );
        self.read_rows(name, shape, None)
    }

    fn read_rows(&self, name: &str, shape: &[usize], rows: Option<&[usize]>) -> Result<Tensor> {
        let (shard, stored, kind) = self.find_tensor(name)?;
        let path = shard.path.display();
        ensure!(
            stored.shape == shape,
            "{path}: `{name}` is {:?}, but config.json implies {shape:?}; take both files from one model",
            stored.shape
        );
        let mut size = convert_to_i64(shape);
        size[0] = rows.map_or(size[0], |rows| rows.len() as i64);
        let row_bytes = shape[1..].iter().product::<usize>() * kind.elt_size_in_bytes();
        let offset_of =
            |row: &usize| (shard.start + stored.data_offsets.0 + row * row_bytes) as u64;
        let offsets = Vec::from_iter(rows.unwrap_or(&[0]).iter().map(offset_of));
        let tensor = read_tensor(&shard.file, &offsets, &size, kind)
            .with_context(|| format!("cannot read the weights in {path}"))?;
        Ok(tensor.to_kind(Kind::Float))
    }

    fn find_tensor(&self, name: &str) -> Result<(&Shard, &TensorInfo, Kind)> {
        let (path, name) = (&self.description, format!("{}{name}", self.prefix));
        // The first BERT checkpoints keep TensorFlow's names.
        let old_name = name
            .replace("LayerNorm.weight", "LayerNorm.gamma")
            .replace("LayerNorm.bias", "LayerNorm.beta");
        let found = self.shards.iter().find_map(|shard| {
            let stored = shard.index.info(&name).or(shard.index.info(&old_name));
            Some((shard, stored?))
        });
        let Some((shard, stored)) = found else {
            bail!("{path} lacks the weight `{name}`: download or export the model again");
        };
        let kind = match stored.dtype {
            Dtype::F32 => Kind::Float,
            Dtype::F16 => Kind::Half,
            Dtype::BF16 => Kind::BFloat16,
            other => bail!("{path}: `{name}` holds {other:?}; use a model that is not quantised"),
        };
        Ok((shard, stored, kind))
    }
}
