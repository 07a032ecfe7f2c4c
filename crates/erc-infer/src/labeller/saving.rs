//! Saves a labeller as a model directory that names its encoder.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use erc_data::LoadOptions;
use erc_io::ModelStaging;
use erc_models::{Compute, Precision};
use tracing::info;

use super::options::LabellerOptions;
use crate::config::Embeddings;
use crate::embeddings::{BUILTIN_BASE_MODEL, EmbeddingFiles};
use crate::model_directory::{Classifier, EMBEDDINGS_DIRECTORY, ModelCard, SavedModel};

/// A local encoder up to this size is copied, and a larger one is named by its absolute path.
const MAX_COPIED_BYTES: u64 = 32 << 20;

/// How [`Labeller::save`](crate::Labeller::save) writes a model directory.
#[derive(Clone, Debug, Default)]
pub struct SaveOptions {
    /// Whether an existing model directory is replaced.
    pub force: bool,
    /// How later inputs are read. By default, as the labeller's own model says.
    pub load_options: Option<LoadOptions>,
}

impl SaveOptions {
    /// Fails if a labeller that is opened with `source` could not be saved in `directory`.
    pub fn check_target(&self, directory: &Path, source: &LabellerOptions) -> Result<()> {
        self.create_staging(directory, source).map(drop)
    }

    fn create_staging(&self, directory: &Path, source: &LabellerOptions) -> Result<ModelStaging> {
        let is_replaced = |input: &PathBuf| match (input.canonicalize(), directory.canonicalize()) {
            (Ok(input), Ok(directory)) => input.starts_with(directory),
            _ => false,
        };
        ensure!(
            !source.list_paths().iter().any(is_replaced),
            "{} is an input, and is never replaced; name a new directory",
            directory.display()
        );
        ModelStaging::create(directory, self.force)
    }
}

/// What a labeller was opened from.
pub(super) struct ModelOrigin {
    options: LabellerOptions,
    files: EmbeddingFiles,
    precision: Precision,
}

impl ModelOrigin {
    pub(super) fn new(options: &LabellerOptions, files: &EmbeddingFiles, compute: Compute) -> Self {
        Self {
            options: options.clone(),
            files: files.clone(),
            precision: compute.precision(),
        }
    }

    /// Writes `directory` atomically. `card` has the labeller's settings already.
    pub(super) fn write_model(
        &self,
        mut card: ModelCard,
        classifier: &Classifier,
        directory: &Path,
        options: &SaveOptions,
    ) -> Result<()> {
        let staging = options.create_staging(directory, &self.options)?;
        let staged = staging.get_model_directory();
        card.precision = self.precision;
        if let Some(load_options) = &options.load_options {
            card.columns = load_options.columns.clone();
            card.read_settings = load_options.to_stored_settings();
        }
        let reference = self.find_reference(&card)?;
        card.model = card.model.to_portable();
        if let Some(embeddings) = reference {
            if let Embeddings::Path(path) = &embeddings {
                let path = path.display();
                info!(
                    "note: the model reads its encoder from {path}; if that moves, pass --encoder"
                );
            }
            card.model.embeddings = embeddings;
            self.files.copy_adapters_into(&staged)?;
        } else {
            self.files.clone().copy_into(&staged, false)?;
        }
        let fitted = card.fitted.as_mut().expect("the caller sets it");
        if let Some(requested) = self.options.precision {
            fitted.requires_bf16 = requested == Precision::Bf16;
        }
        fitted.embeddings_crc32 = self.files.compute_checksums()?;
        let mut saved = SavedModel {
            card,
            weights: Default::default(),
            classifier: None,
        };
        if let Some(source) = &self.options.model_directory {
            let describe_changed = || format!("{} changed after it was loaded", source.display());
            saved
                .card
                .verify_weights(source)
                .with_context(describe_changed)?;
            saved.weights = SavedModel::read_weights(source)?;
        }
        saved.write(&staged)?;
        classifier.write(&staged)?;
        staging.commit(|_| Ok(()))
    }

    /// The name under which the encoder can be found again, or `None` if it must be copied.
    fn find_reference(&self, card: &ModelCard) -> Result<Option<Embeddings>> {
        let LabellerOptions {
            model_directory,
            encoder,
            ..
        } = &self.options;
        let has_copy = |directory: &PathBuf| directory.join(EMBEDDINGS_DIRECTORY).is_dir();
        let is_self_contained = encoder.is_none() && model_directory.as_ref().is_some_and(has_copy);
        if is_self_contained || card.model.uses_knowledge() {
            return Ok(None);
        }
        let pin_commit = |name: &str| {
            let repository = name.split('@').next().unwrap_or(name);
            let commit = self.files.get_hub_commit();
            Embeddings::Hub(commit.map_or(name.into(), |commit| format!("{repository}@{commit}")))
        };
        Ok(match encoder.as_ref().unwrap_or(&card.model.embeddings) {
            Embeddings::Hub(name) => Some(pin_commit(name)),
            // The adapter's copy outlives a release that retrains it.
            Embeddings::Emotions => Some(pin_commit(BUILTIN_BASE_MODEL)),
            Embeddings::Path(_) if self.files.count_bytes()? <= MAX_COPIED_BYTES => None,
            Embeddings::Path(path) => Some(Embeddings::Path(fs::canonicalize(path)?)),
            embeddings => Some(embeddings.clone()),
        })
    }
}
