//! The files behind an [`Embeddings`].

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use erc_data::{ResourceStore, WordVectors};
use erc_io::checksum::{compute_checksum, compute_file_checksum};
use erc_io::fetch::WeightPaths;
use erc_models::{Adapter, EmotionHead, HeadConfig, PretrainedModel, UtteranceConfig, WeightFile};
use sha2::{Digest, Sha256};

use super::adapters::{
    BUILTIN_BASE_MODEL, find_adapter_copies, find_emotion_head, get_builtin_adapter, read_adapter,
    write_adapter_copies,
};
use crate::config::{Embeddings, KnowledgeConfig, ModelConfig};
use crate::model_directory::{
    ADAPTERS_DIRECTORY, CARD_FILE, EMBEDDINGS_DIRECTORY, ModelCard, WEIGHTS_FILE,
};

const HUB_CONFIG_FILE: &str = "config.json";
const HUB_TOKENIZER_FILE: &str = "tokenizer.json";
const HUB_WEIGHTS_FILE: &str = "model.safetensors";
/// The names of KET's files in a model directory's copy.
const GRAPH_FILE: &str = "graph";
const AFFECT_FILE: &str = "affect";
const VECTORS_DIRECTORY: &str = "vectors";

/// The paths of static token vectors.
#[derive(Clone, Debug, PartialEq)]
pub enum VectorFiles {
    /// A file of word vectors.
    Words(PathBuf),
    /// A pretrained model's tokenizer and token table.
    Subwords {
        tokenizer: PathBuf,
        weights: WeightPaths,
        hub_commit: Option<String>,
    },
}

/// The paths of everything that a model reads beside its own weights.
#[derive(Clone, Debug, PartialEq)]
pub enum EmbeddingFiles {
    /// Static vectors.
    Vectors(VectorFiles),
    /// A pretrained model with its layers.
    Pretrained(PretrainedFiles),
    /// Static vectors with a concept graph, and optionally an affect lexicon.
    Concepts(ConceptFiles),
    /// A Parquet file with a vector per turn.
    Precomputed(PathBuf),
}

#[derive(Clone, Debug, PartialEq)]
pub struct PretrainedFiles {
    config: PathBuf,
    pub(super) tokenizer: PathBuf,
    /// A saved fine-tuned model has its own.
    weights: Option<WeightPaths>,
    /// Merged into the weights, in this order.
    adapters: Vec<Adapter>,
    hub_commit: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ConceptFiles {
    pub(super) vectors: VectorFiles,
    pub(super) graph: PathBuf,
    pub(super) affect: Option<PathBuf>,
}

impl VectorFiles {
    fn list_paths(&self) -> Vec<&PathBuf> {
        match self {
            Self::Words(path) => vec![path],
            Self::Subwords {
                tokenizer, weights, ..
            } => Vec::from_iter([tokenizer].into_iter().chain(weights.list_paths())),
        }
    }

    fn find_copy(directory: &Path) -> Result<Self> {
        let tokenizer = directory.join(HUB_TOKENIZER_FILE);
        if tokenizer.is_file()
            && let Some(weights) = WeightPaths::find_in(directory, HUB_WEIGHTS_FILE)?
        {
            return Ok(Self::Subwords {
                tokenizer,
                weights,
                hub_commit: None,
            });
        }
        // File managers add hidden files.
        let mut entries = fs::read_dir(directory)?.flatten();
        let entry = entries.find(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
        let name = directory.display();
        let entry =
            entry.with_context(|| format!("{name} is empty: copy the model directory again"))?;
        Ok(Self::Words(entry.path()))
    }
}

impl EmbeddingFiles {
    /// Finds the files that `model` reads, and downloads those that are missing.
    pub fn locate(model: &ModelConfig, store: &ResourceStore) -> Result<Self> {
        if let UtteranceConfig::Precomputed(config) = &model.utterance {
            let name = config.path.display();
            ensure!(
                config.path.is_file(),
                "{name} is not a file: `model.utterance.path` takes one Parquet file"
            );
            return Ok(Self::Precomputed(config.path.clone()));
        }
        if model.embeddings == Embeddings::Emotions {
            let mut base = model.clone();
            base.embeddings = Embeddings::Hub(BUILTIN_BASE_MODEL.to_owned());
            return Ok(Self::locate(&base, store)?.with_adapter(get_builtin_adapter()));
        }
        if let Embeddings::Path(directory) = &model.embeddings
            && model.is_pretrained()
            && directory.join(CARD_FILE).is_file()
            && let card = ModelCard::read(directory)?
            && card.model.is_fine_tuned()
            && !card.model.is_fully_fine_tuned()
        {
            card.verify_weights(directory)?;
            let base = Self::locate_for_saved_model(directory, &card, None, store)?;
            return Ok(base.with_adapter(read_adapter(&directory.join(WEIGHTS_FILE))?));
        }
        let file_names: &[&str] = if model.is_pretrained() {
            &[HUB_CONFIG_FILE, HUB_TOKENIZER_FILE, HUB_WEIGHTS_FILE]
        } else {
            &[HUB_TOKENIZER_FILE, HUB_WEIGHTS_FILE]
        };
        let hub_model = match &model.embeddings {
            Embeddings::Hub(name) => Some(store.resolve_hub_model(name, file_names)?),
            _ => None,
        };
        let hub_commit =
            (hub_model.as_ref()).and_then(|model| model.get_commit().map(str::to_owned));
        let locate_file = |name| match (&hub_model, &model.embeddings) {
            (Some(hub_model), _) => hub_model.fetch_file(name),
            (None, Embeddings::Path(directory)) => find_model_file(directory, name),
            _ => unreachable!("fastText has word vectors only"),
        };
        let locate_weights = || {
            let published = match (&hub_model, &model.embeddings) {
                (Some(hub_model), _) => Some(hub_model.fetch_weights(HUB_WEIGHTS_FILE)?),
                (None, Embeddings::Path(directory)) if !directory.join(CARD_FILE).is_file() => {
                    WeightPaths::find_in(directory, HUB_WEIGHTS_FILE)?
                }
                _ => None,
            };
            published.map_or_else(
                || locate_file(HUB_WEIGHTS_FILE).map(WeightPaths::from_file),
                Ok,
            )
        };
        let describe_unusable = || format!("cannot use {}", model.embeddings);
        let vectors = match &model.embeddings {
            Embeddings::FastText(language) => VectorFiles::Words(store.fetch_fasttext(language)?),
            Embeddings::Path(path) if !path.is_dir() => {
                let name = path.display();
                ensure!(
                    path.exists(),
                    "there is no {name}: `model.embeddings` takes `hf:REPOSITORY`, \
                     `fasttext:LANGUAGE`, a `.vec` file or a model directory, such as `erc train` writes"
                );
                ensure!(
                    !model.is_pretrained(),
                    "{name} is a file, and a pretrained encoder needs a model directory"
                );
                VectorFiles::Words(path.clone())
            }
            _ if model.is_pretrained() => {
                // An unsupported architecture is refused before its weights are downloaded.
                let config = locate_file(HUB_CONFIG_FILE)?;
                if hub_model.is_some() {
                    PretrainedModel::open_without_weights(&config)
                        .with_context(describe_unusable)?;
                }
                return Ok(Self::Pretrained(PretrainedFiles {
                    config,
                    tokenizer: locate_file(HUB_TOKENIZER_FILE)?,
                    weights: Some(locate_weights()?),
                    adapters: Vec::new(),
                    hub_commit,
                }));
            }
            _ => {
                // Any architecture with a known token table serves, which only the tensor names show.
                let prefix =
                    (hub_model.as_ref()).and_then(|model| model.preview_file(HUB_WEIGHTS_FILE));
                if let Some(prefix) = prefix {
                    WeightFile::check_prefix(&prefix).with_context(describe_unusable)?;
                }
                VectorFiles::Subwords {
                    tokenizer: locate_file(HUB_TOKENIZER_FILE)?,
                    weights: locate_weights()?,
                    hub_commit,
                }
            }
        };
        if !model.uses_knowledge() {
            return Ok(Self::Vectors(vectors));
        }
        let KnowledgeConfig { graph, affect, .. } = model.knowledge.clone();
        let graph = graph.map_or_else(|| store.fetch_conceptnet(), Ok)?;
        Ok(Self::Concepts(ConceptFiles {
            vectors,
            graph,
            affect,
        }))
    }

    /// The files that the model in `directory` was trained on: those at `replacement`, or else the
    /// directory's own copy, or else those that its `card` names.
    pub(crate) fn locate_for_saved_model(
        directory: &Path,
        card: &ModelCard,
        replacement: Option<&Embeddings>,
        store: &ResourceStore,
    ) -> Result<Self> {
        card.model.check_reads_text()?;
        let (original, copy) = (&card.model.embeddings, directory.join(EMBEDDINGS_DIRECTORY));
        let (files, name) = if replacement.is_none() && copy.is_dir() {
            (Self::find_copy(&copy)?, copy.display().to_string())
        } else {
            let is_lost = |path: &Path| !(path.is_absolute() && path.exists());
            ensure!(
                replacement.is_some()
                    || !matches!(original, Embeddings::Path(path) if is_lost(path)),
                "{} has no copy of {original}: give its path with --encoder",
                directory.display()
            );
            let mut model = card.model.clone();
            model.embeddings = replacement.unwrap_or(original).clone();
            let mut files = Self::locate(&model, store)?;
            let adapters = find_adapter_copies(&directory.join(ADAPTERS_DIRECTORY))?;
            if let (Self::Pretrained(files), [_, ..]) = (&mut files, &adapters[..]) {
                files.adapters = adapters;
            }
            (files, model.embeddings.to_string())
        };
        let is_original = match &card.fitted {
            Some(fitted) => files.compute_checksums()? == fitted.embeddings_crc32,
            None => files.compute_content_hash()? == card.embeddings_hash,
        };
        ensure!(
            is_original,
            "{name} is not the {original} that the model was trained on: copy the model directory \
             again, or name the right one with --encoder"
        );
        Ok(files)
    }

    fn with_adapter(mut self, adapter: Adapter) -> Self {
        if let Self::Pretrained(files) = &mut self {
            files.adapters.push(adapter);
        }
        self
    }

    /// The built-in adapter's head, if the vectors of `model` end with that head's input.
    pub(crate) fn find_emotion_head(&self, model: &ModelConfig) -> Option<EmotionHead> {
        let (UtteranceConfig::Frozen(config), HeadConfig::Logistic(_)) =
            (&model.utterance, &model.head)
        else {
            return None;
        };
        let adapter = self.list_adapters().last()?;
        let ends_with_input = |layers: &Vec<usize>| layers.last() == Some(&adapter.count_layers());
        find_emotion_head(adapter).filter(|_| config.layers.as_ref().is_none_or(ends_with_input))
    }

    fn list_adapters(&self) -> &[Adapter] {
        match self {
            Self::Pretrained(files) => &files.adapters,
            _ => &[],
        }
    }

    fn list_paths(&self) -> Vec<&PathBuf> {
        match self {
            Self::Vectors(vectors) => vectors.list_paths(),
            Self::Precomputed(path) => vec![path],
            Self::Pretrained(files) => Vec::from_iter(
                [&files.config, &files.tokenizer]
                    .into_iter()
                    .chain(files.weights.iter().flat_map(WeightPaths::list_paths)),
            ),
            Self::Concepts(files) => {
                let paths = files.vectors.list_paths().into_iter();
                paths.chain([&files.graph]).chain(&files.affect).collect()
            }
        }
    }

    /// The hub commit that the files come from, if it is known.
    pub fn get_hub_commit(&self) -> Option<&str> {
        match self {
            Self::Pretrained(files) => files.hub_commit.as_deref(),
            Self::Precomputed(_) => None,
            Self::Vectors(vectors) | Self::Concepts(ConceptFiles { vectors, .. }) => {
                match vectors {
                    VectorFiles::Subwords { hub_commit, .. } => hub_commit.as_deref(),
                    VectorFiles::Words(_) => None,
                }
            }
        }
    }

    /// Opens the pretrained model, if these are the files of one.
    pub fn open_pretrained(&self) -> Result<Option<PretrainedModel>> {
        let Self::Pretrained(files) = self else {
            return Ok(None);
        };
        let model = match &files.weights {
            Some(weights) => PretrainedModel::open_shards(&files.config, &weights.shards)?,
            None => PretrainedModel::open_without_weights(&files.config)?,
        };
        Ok(Some(model.with_adapters(files.adapters.clone())))
    }

    /// False for a pretrained model whose vectors int8 would distort.
    pub(crate) fn tolerates_int8(&self) -> Result<bool> {
        let Self::Pretrained(files) = self else {
            return Ok(true);
        };
        let model = PretrainedModel::open_without_weights(&files.config)?;
        Ok(model.get_dimensions().tolerates_int8)
    }

    /// The SHA-256 of each file, joined by `+`.
    pub fn compute_content_hash(&self) -> Result<String> {
        // Hashing gigabytes is slow, so a file of the wrong format is rejected first.
        if let Self::Vectors(vectors) | Self::Concepts(ConceptFiles { vectors, .. }) = self
            && let VectorFiles::Words(path) = vectors
        {
            WordVectors::check_first_lines(path)?;
        }
        let hashes = self.list_paths().into_iter().map(erc_io::hash_file);
        let hash_adapter = |adapter: &Adapter| Ok(hex::encode(Sha256::digest(adapter.as_bytes())));
        let hashes = hashes.chain(self.list_adapters().iter().map(hash_adapter));
        Ok(hashes.collect::<Result<Vec<_>>>()?.join("+"))
    }

    /// The CRC-32 of each file, joined by `+`. It is several times faster than SHA-256.
    pub(crate) fn compute_checksums(&self) -> Result<String> {
        let files = (self.list_paths().into_iter()).map(|path| compute_file_checksum(path));
        let adapters = self.list_adapters().iter();
        let checksums =
            files.chain(adapters.map(|adapter| Ok(compute_checksum(adapter.as_bytes())?)));
        Ok(checksums.collect::<Result<Vec<_>>>()?.join("+"))
    }

    /// The total size of the files, without adapters.
    pub(crate) fn count_bytes(&self) -> Result<u64> {
        let paths = self.list_paths().into_iter();
        paths.map(|path| Ok(fs::metadata(path)?.len())).sum()
    }

    /// Copies only the adapters into `model_directory`.
    pub(crate) fn copy_adapters_into(&self, model_directory: &Path) -> Result<()> {
        write_adapter_copies(
            self.list_adapters(),
            &model_directory.join(ADAPTERS_DIRECTORY),
        )
    }

    /// Copies the files into `model_directory`, and returns the copies. A model that `is_fine_tuned`
    /// has its own weights, so the pretrained ones are skipped.
    pub fn copy_into(mut self, model_directory: &Path, is_fine_tuned: bool) -> Result<Self> {
        if let Self::Pretrained(files) = &mut self
            && is_fine_tuned
        {
            (files.weights, files.adapters) = (None, Vec::new());
        }
        let directory = model_directory.join(EMBEDDINGS_DIRECTORY);
        if let Self::Concepts(files) = self {
            let vector_paths = files.vectors.list_paths();
            copy_files(vector_paths, &directory.join(VECTORS_DIRECTORY))?;
            copy_file(&files.graph, &directory, GRAPH_FILE)?;
            if let Some(path) = &files.affect {
                copy_file(path, &directory, AFFECT_FILE)?;
            }
        } else {
            copy_files(self.list_paths(), &directory)?;
            write_adapter_copies(self.list_adapters(), &directory)?;
        }
        Self::find_copy(&directory)
    }

    /// The files that [`Self::copy_into`] wrote. Only their hash shows whether all are there.
    fn find_copy(directory: &Path) -> Result<Self> {
        let find_file = |name| Some(directory.join(name)).filter(|path| path.is_file());
        Ok(if directory.join(VECTORS_DIRECTORY).is_dir() {
            Self::Concepts(ConceptFiles {
                vectors: VectorFiles::find_copy(&directory.join(VECTORS_DIRECTORY))?,
                graph: directory.join(GRAPH_FILE),
                affect: find_file(AFFECT_FILE),
            })
        } else if let Some(config) = find_file(HUB_CONFIG_FILE)
            && let Some(tokenizer) = find_file(HUB_TOKENIZER_FILE)
        {
            Self::Pretrained(PretrainedFiles {
                config,
                tokenizer,
                weights: WeightPaths::find_in(directory, HUB_WEIGHTS_FILE)?,
                adapters: find_adapter_copies(directory)?,
                hub_commit: None,
            })
        } else {
            Self::Vectors(VectorFiles::find_copy(directory)?)
        })
    }
}

/// `directory` holds a hub model, or a model that `erc train` fine-tuned from one.
fn find_model_file(directory: &Path, hub_name: &str) -> Result<PathBuf> {
    let is_trained = directory.join(CARD_FILE).is_file();
    ensure!(
        !is_trained || ModelCard::read(directory)?.model.is_fully_fine_tuned(),
        "{} has no fine-tuned encoder: name a model with a `pretrained` one, or this model's own embeddings",
        directory.display()
    );
    let path = match hub_name {
        _ if !is_trained => directory.join(hub_name),
        HUB_WEIGHTS_FILE => {
            ModelCard::read(directory)?.verify_weights(directory)?;
            directory.join(WEIGHTS_FILE)
        }
        _ => directory.join(EMBEDDINGS_DIRECTORY).join(hub_name),
    };
    ensure!(
        path.is_file(),
        "{} is missing: a model directory needs it",
        path.display()
    );
    Ok(path)
}

/// Files keep their names, except that a fine-tuned model's weights take the hub's name.
fn copy_files(paths: Vec<&PathBuf>, directory: &Path) -> Result<()> {
    paths.into_iter().try_for_each(|path| {
        let name = path.file_name().filter(|&name| name != WEIGHTS_FILE);
        copy_file(path, directory, name.unwrap_or(HUB_WEIGHTS_FILE.as_ref()))
    })
}

fn copy_file(source: &Path, directory: &Path, name: impl AsRef<Path>) -> Result<()> {
    let copied =
        fs::create_dir_all(directory).and_then(|()| fs::copy(source, directory.join(name)));
    let (source, directory) = (source.display(), directory.display());
    copied.with_context(|| format!("cannot copy {source} into {directory}"))?;
    Ok(())
}
