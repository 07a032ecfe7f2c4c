//! The [`Labeller`]: its state, how it is opened and saved, and the encoding that fitting and labelling share.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use erc_data::{
    Conversation, ResourceStore, RoleCounts, RoleKey, Turn, Typography, normalise_text,
};
use erc_models::{Compute, HeadConfig, Segments, Transitions};

use super::encoder::ConversationEncoder;
use super::options::LabellerOptions;
use super::saving::{ModelOrigin, SaveOptions};
use super::sentences::split_messages;
use super::style::prepend_styles;
use super::training_history::read_required_roles;
use crate::embeddings::{EmbeddingFiles, TurnVectors};
use crate::labels::LabelSet;
use crate::model_directory::{Classifier, SavedModel};
use crate::tokens::{RoleSource, StageSelector};

/// A trained or frozen encoder, and the classifier that turns its vectors into labels.
pub struct Labeller {
    pub(super) encoder: ConversationEncoder,
    pub(super) labels: LabelSet,
    pub(super) classifier: Option<Classifier>,
    normalises_text: bool,
    pub(super) role_source: RoleSource,
    pub(super) support_duplicate_keys: HashSet<String>,
    pub(super) is_causal: bool,
    /// The roles of the support set or of the saved model, unless they are ignored.
    pub(super) roles: Option<RoleCounts>,
    /// `None` for a model in memory.
    origin: Option<ModelOrigin>,
}

impl Labeller {
    /// Loads the model in `directory` on the CPU.
    pub fn load(directory: impl Into<PathBuf>) -> Result<Self> {
        let options = LabellerOptions {
            model_directory: Some(directory.into()),
            ..LabellerOptions::default()
        };
        Self::open(&options, &ResourceStore::from_env())
    }

    /// Loads the encoder that `options` names, and downloads missing files into `store`.
    pub fn open(options: &LabellerOptions, store: &ResourceStore) -> Result<Self> {
        let (mut saved, files);
        if let Some(directory) = &options.model_directory {
            saved = SavedModel::read(directory)?;
            let encoder = options.encoder.as_ref();
            files = EmbeddingFiles::locate_for_saved_model(directory, &saved.card, encoder, store)?;
        } else {
            saved = SavedModel::new(options.read_card()?, None);
            files = EmbeddingFiles::locate(&saved.card.model, store)?;
        }
        let mut compute = options.open_compute(&mut saved.card, &files)?;
        let architecture = saved.card.model.to_architecture();
        for warning in architecture.verify_attention(&mut compute) {
            tracing::warn!("{warning}");
        }
        let normalises_text = saved.card.typography == Typography::Normalised;
        Ok(Self {
            normalises_text,
            is_causal: options.causal || saved.card.is_causal(),
            origin: Some(ModelOrigin::new(options, &files, compute)),
            ..Self::from_saved(saved, &files, compute, None)?
        })
    }

    /// A labeller for a model in memory, which reads each text as it is given. A frozen encoder
    /// stores its vectors in `cache_directory`, if there is one.
    pub fn from_saved(
        saved: SavedModel,
        files: &EmbeddingFiles,
        compute: Compute,
        cache_directory: Option<PathBuf>,
    ) -> Result<Self> {
        let (card, weights) = (saved.card, saved.weights);
        let is_linear = matches!(card.model.head, HeadConfig::Linear(_));
        Ok(Self {
            labels: card.to_output_label_set(),
            is_causal: card.is_causal(),
            roles: read_required_roles(&card),
            origin: None,
            role_source: if card.ignores_roles() {
                RoleSource::Ignored
            } else if card.reads_roles {
                RoleSource::Turn
            } else {
                RoleSource::LegacySpeaker
            },
            encoder: ConversationEncoder::open(card, weights, files, compute, cache_directory)?,
            classifier: saved.classifier.or(is_linear.then_some(Classifier::Linear)),
            normalises_text: false,
            support_duplicate_keys: HashSet::new(),
        })
    }

    /// Gives a `precomputed` model in memory the vectors of the conversations that it will read.
    pub fn set_turn_vectors(&mut self, vectors: TurnVectors) {
        self.encoder.reader.set_turn_vectors(vectors);
    }

    /// The labels, as the support file or the training corpus spells them.
    pub fn labels(&self) -> &[String] {
        &self.labels.spellings
    }

    /// The indices of the labels that are no emotion.
    pub fn background(&self) -> &[usize] {
        &self.labels.background
    }

    /// Whether it cannot label until it has been fitted to a support set.
    pub fn needs_support(&self) -> bool {
        self.classifier.is_none()
    }

    /// Whether the role of `turn` gets no prediction.
    pub fn is_role_excluded(&self, turn: &Turn) -> bool {
        self.roles.as_ref().is_some_and(|roles| {
            let key = roles.find_key(turn);
            let usage = roles.roles().get(&key).filter(|_| key != RoleKey::Missing);
            usage.is_some_and(|usage| usage.labelled_count == 0)
        })
    }

    /// Writes a model directory that gives this labeller's predictions, and holds no text.
    pub fn save(&self, directory: &Path, options: &SaveOptions) -> Result<()> {
        let origin = (self.origin.as_ref()).context("a model in memory cannot be saved")?;
        let mut card = self.encoder.card.clone();
        card.set_fitted(&self.labels, self.role_source, self.is_causal);
        origin.write_model(card, self.get_classifier()?, directory, options)
    }

    /// Labels every turn without its role, until the next fit.
    pub fn ignore_roles(&mut self) {
        self.role_source = RoleSource::Ignored;
        (self.roles, self.encoder.card.roles) = (None, None);
    }

    /// Adds the fitted classifier to the model in `directory`.
    pub fn write_classifier(&self, directory: &Path) -> Result<()> {
        self.get_classifier()?.write(directory)
    }

    pub(super) fn get_classifier(&self) -> Result<&Classifier> {
        self.classifier.as_ref().context("this model has no prototypes of its own: give it examples with --support, or make one with `erc train`")
    }

    /// Fails unless the classifier reads vectors of `width`.
    pub(super) fn get_checked_classifier(&self, width: usize) -> Result<&Classifier> {
        let (classifier, label_count) = (self.get_classifier()?, self.labels.names.len());
        ensure!(
            classifier.has_shape(label_count, width),
            "classifier.json is another model's, since it does not score {label_count} labels from \
             vectors of width {width}: copy the model directory again"
        );
        Ok(classifier)
    }

    /// A trained part of a model expects whole messages.
    pub(super) fn can_split_messages(&self) -> bool {
        let model = &self.encoder.card.model;
        matches!(model.head, HeadConfig::Logistic(_))
            && !model.reads_across_turns()
            && !model.is_precomputed()
    }

    /// With a support set, a logistic regression on a linear head's input replaces that head.
    pub(super) fn choose_stage(&self, has_support: bool) -> StageSelector {
        match self.encoder.card.model.head {
            HeadConfig::Linear(_) if has_support => |encoded| encoded.contextual,
            _ => |encoded| encoded.output,
        }
    }

    /// The model's CRF does not apply to a logistic regression's scores.
    pub(super) fn build_transitions(&self, is_logistic: bool) -> Transitions {
        if is_logistic {
            Transitions::create_uniform(self.labels.names.len())
        } else {
            self.encoder.map_transitions(&self.labels)
        }
    }

    /// Passes each chunk to `on_chunk` with its conversations' `[rows, width]` vectors and the rows of
    /// each turn. A turn has one row, unless `splits_messages` gives each sentence its own, which
    /// then starts with its style features.
    pub(super) fn encode_in_chunks<C: Borrow<Conversation>>(
        &mut self,
        mut pending: impl Iterator<Item = Result<C>>,
        select_stage: StageSelector,
        splits_messages: bool,
        mut on_chunk: impl FnMut(&mut Self, &[Conversation], Vec<Vec<f32>>, Vec<Segments>) -> Result<()>,
    ) -> Result<()> {
        let count_one_row_each = |chat: &Conversation| chat.turns.iter().map(|_| 1).collect();
        loop {
            let mut chunk = self.encoder.take_chunk(&mut pending)?;
            if chunk.is_empty() {
                return Ok(());
            }
            // Normalisation removes the line breaks that delimit quotes and signatures.
            let (mut split, counts): (Vec<_>, Vec<_>) = match splits_messages {
                true => chunk.iter().map(split_messages).unzip(),
                false => (Vec::new(), chunk.iter().map(count_one_row_each).collect()),
            };
            if self.normalises_text {
                let turns = chunk
                    .iter_mut()
                    .chain(&mut split)
                    .flat_map(|chat| &mut chat.turns);
                turns.for_each(|turn| turn.text = normalise_text(&turn.text));
            }
            let texts = if splits_messages { &split } else { &chunk };
            let mut vectors = self.encoder.encode_conversations(texts, select_stage)?;
            if splits_messages {
                prepend_styles(&split, &mut vectors);
            }
            on_chunk(self, &chunk, vectors, counts)?;
        }
    }
}

pub(super) fn build_conversation(
    turns: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>,
) -> Conversation {
    let turns = turns.into_iter().map(|(speaker, text)| Turn {
        speaker: speaker.into(),
        text: text.into(),
        ..Turn::default()
    });
    Conversation {
        turns: turns.collect(),
        ..Conversation::default()
    }
}
