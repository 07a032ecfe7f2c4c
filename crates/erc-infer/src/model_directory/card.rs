//! A model directory's `model.json`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use erc_data::{
    Columns, ConversationHashes, LoadOptions, RoleProfile, SplitConfig, StoredReadSettings,
    Typography,
};
use erc_io::checksum::{compare_checksums, compute_file_checksum};
use erc_models::{HeadConfig, Precision};
use serde::{Deserialize, Serialize};

use super::files::{CARD_FILE, WEIGHTS_FILE, describe_unreadable, read_json};
use super::fitted::{FittedSettings, check_labels};
use crate::config::ModelConfig;
use crate::labels::LabelSet;
use crate::sequence::{MAX_PADDED_TURNS, SequenceOptions};
use crate::tokens::RoleSource;

const FORMAT_VERSION: u32 = 1;
/// The format of a card with `fitted`, which earlier versions would ignore.
const FITTED_FORMAT_VERSION: u32 = 2;

/// A model's settings and labels. It holds no vocabulary: the tokenizer and any frozen vectors are
/// read from their source for each input.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct ModelCard {
    format: u32,
    /// Its paths are reduced to file names.
    pub(crate) model: ModelConfig,
    labels: Vec<String>,
    #[serde(default)]
    spellings: Option<Vec<String>>,
    background: Vec<usize>,
    /// These three say how the training file was loaded and split.
    pub(crate) typography: Typography,
    #[serde(default)]
    pub(crate) columns: Columns,
    #[serde(default)]
    pub(crate) split: SplitConfig,
    #[serde(default, skip_serializing_if = "StoredReadSettings::is_empty")]
    pub(crate) read_settings: StoredReadSettings,
    /// The roles of its training turns. Earlier versions wrote none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub roles: Option<RoleProfile>,
    /// The conversations that it was trained on, where they are known.
    #[serde(default, skip_serializing_if = "ConversationHashes::is_empty")]
    pub trained_conversations: ConversationHashes,
    /// The number format of its test predictions.
    #[serde(default)]
    pub precision: Precision,
    pub(crate) embeddings_hash: String,
    #[serde(rename = "framing")]
    pub(crate) sequence_options: SequenceOptions,
    /// False in the models that were saved before turns had roles.
    #[serde(default)]
    pub(crate) reads_roles: bool,
    /// What `train.tune_prior` adds to each label's score.
    #[serde(default)]
    pub(crate) offsets: Vec<f32>,
    /// The checksum of the weights file. Earlier versions wrote none.
    #[serde(default)]
    pub(super) weights_crc32: Option<String>,
    /// Present in a model that a labeller saved.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fitted: Option<FittedSettings>,
}

impl ModelCard {
    /// The card of a model that was trained on a corpus loaded with `load_options`.
    pub fn new(
        model: &ModelConfig,
        labels: &LabelSet,
        load_options: LoadOptions,
        sequence_options: SequenceOptions,
        precision: Precision,
        embeddings_hash: String,
    ) -> Self {
        Self {
            format: FORMAT_VERSION,
            model: model.to_portable(),
            labels: labels.names.clone(),
            spellings: Some(labels.spellings.clone()),
            background: labels.background.clone(),
            read_settings: load_options.to_stored_settings(),
            roles: None,
            trained_conversations: ConversationHashes::default(),
            typography: load_options.typography,
            columns: load_options.columns,
            split: load_options.split_config,
            precision,
            embeddings_hash,
            sequence_options,
            reads_roles: true,
            offsets: Vec::new(),
            weights_crc32: None,
            fitted: None,
        }
    }

    /// Reads and validates the card of the model in `directory`.
    pub fn read(directory: &Path) -> Result<Self> {
        let path = directory.join(CARD_FILE);
        ensure!(
            path.exists(),
            "{} has no {CARD_FILE}: name a directory that `erc train` or `erc predict --save` wrote",
            directory.display()
        );
        read_json(&path, |json| {
            let json: serde_json::Value = serde_json::from_str(json)?;
            let format = &json["format"];
            ensure!(
                *format == FORMAT_VERSION || *format == FITTED_FORMAT_VERSION,
                "its format is {format}, not {FORMAT_VERSION} or {FITTED_FORMAT_VERSION}; upgrade erc"
            );
            let card = Self::deserialize(&json)?;
            card.check().map(|()| card)
        })
    }

    /// Fails if the weights in `directory` are not those that this card was written with.
    pub(crate) fn verify_weights(&self, directory: &Path) -> Result<()> {
        let (path, Some(expected)) = (directory.join(WEIGHTS_FILE), &self.weights_crc32) else {
            return Ok(());
        };
        compare_checksums(&compute_file_checksum(&path)?, expected)
            .with_context(|| describe_unreadable(&path))
    }

    /// The labels that its pretrained encoder was fine-tuned on; none if it has no such encoder.
    pub fn list_fine_tuning_labels(&self) -> &[String] {
        match self.model.is_fine_tuned() {
            true => &self.labels,
            false => &[],
        }
    }

    pub(crate) fn to_label_set(&self) -> LabelSet {
        LabelSet {
            names: self.labels.clone(),
            spellings: (self.spellings.as_ref().unwrap_or(&self.labels).iter())
                .map(|spelling| erc_data::strip_escape_codes(spelling))
                .collect(),
            background: self.background.clone(),
            ..LabelSet::default()
        }
    }

    /// The labels that the model predicts, which a support set may have replaced.
    pub(crate) fn to_output_label_set(&self) -> LabelSet {
        (self.fitted.as_ref()).map_or_else(|| self.to_label_set(), FittedSettings::to_label_set)
    }

    pub(crate) fn is_causal(&self) -> bool {
        self.model.causal || self.fitted.as_ref().is_some_and(|fitted| fitted.causal)
    }

    pub(crate) fn ignores_roles(&self) -> bool {
        (self.fitted.as_ref()).is_some_and(|fitted| fitted.ignores_roles)
    }

    /// Records the labels and the settings of a labeller that has this model.
    pub(crate) fn set_fitted(&mut self, labels: &LabelSet, roles: RoleSource, is_causal: bool) {
        // A frozen encoder has no labels of its own.
        if self.labels.is_empty() {
            (self.labels, self.background) = (labels.names.clone(), labels.background.clone());
        }
        self.format = FITTED_FORMAT_VERSION;
        self.reads_roles = roles != RoleSource::LegacySpeaker;
        let fitted = self.fitted.get_or_insert_default();
        fitted.set_labels(labels);
        (fitted.ignores_roles, fitted.causal) = (roles == RoleSource::Ignored, is_causal);
    }

    fn check(&self) -> Result<()> {
        if let Err(error) = self.model.check() {
            bail!("`{}` {}", error.key, error.message);
        }
        let (label_count, spellings) = (self.labels.len(), self.spellings.as_ref());
        check_labels(
            &self.labels,
            spellings.unwrap_or(&self.labels),
            &self.background,
        )?;
        if let Some(fitted) = &self.fitted {
            fitted.check().context("in `fitted`")?;
        }
        let expected = match self.model.head {
            HeadConfig::Linear(_) => label_count,
            _ => 0,
        };
        let count = self.offsets.len();
        ensure!(
            count == 0 || count == expected,
            "`offsets` has {count} values, expected {expected}"
        );
        if let Some(offset) = self.offsets.iter().find(|offset| !offset.is_finite()) {
            bail!("`offsets` has the value {offset}, expected a finite number");
        }
        let turn_count = self.sequence_options.pad_turns.unwrap_or(1);
        ensure!(
            (1..=MAX_PADDED_TURNS).contains(&turn_count),
            "`framing.pad_turns` is {turn_count}, expected 1 to {MAX_PADDED_TURNS}"
        );
        Ok(())
    }
}
