//! The low-rank adapters of a pretrained model, and their copies in a model directory.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use erc_models::{Adapter, EmotionHead, download};

/// The hub model that the built-in adapter was trained on.
pub(crate) const BUILTIN_BASE_MODEL: &str =
    "sentence-transformers/paraphrase-multilingual-mpnet-base-v2";

/// The adapter that `experiments/emotion_adapter.toml` trains.
pub(super) fn get_builtin_adapter() -> Adapter {
    static BYTES: &[u8] = include_bytes!("../../adapter/emotions.safetensors");
    Adapter::new(BYTES).expect("the built-in adapter is a safetensors file")
}

/// The head that the built-in adapter was trained with, whose rows follow [`erc_data::Emotion::ALL`].
/// `None` for any other adapter.
pub(super) fn find_emotion_head(adapter: &Adapter) -> Option<EmotionHead> {
    let read_values = |name| adapter.read_tensor(name).map(|tensor| download(&tensor));
    let head = EmotionHead {
        weights: read_values("head.classifier.weight")?,
        biases: read_values("head.classifier.bias")?,
    };
    (*adapter == get_builtin_adapter()).then_some(head)
}

pub(super) fn read_adapter(path: &Path) -> Result<Adapter> {
    let read_file = || Adapter::new(fs::read(path)?);
    read_file().with_context(|| format!("cannot read the adapter {}", path.display()))
}

fn list_copy_paths(directory: &Path) -> impl Iterator<Item = PathBuf> {
    (1..).map(|number| directory.join(format!("adapter-{number}.safetensors")))
}

pub(super) fn write_adapter_copies(adapters: &[Adapter], directory: &Path) -> Result<()> {
    let mut copies = adapters.iter().zip(list_copy_paths(directory));
    copies.try_for_each(|(adapter, path)| erc_io::write_atomically(&path, adapter.as_bytes()))
}

pub(super) fn find_adapter_copies(directory: &Path) -> Result<Vec<Adapter>> {
    let paths = list_copy_paths(directory).take_while(|path| path.is_file());
    paths.map(|path| read_adapter(&path)).collect()
}
