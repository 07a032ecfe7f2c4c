//! Validation of values that have the right type.

use erc_artifacts::Lexicon;
use erc_infer::sequence::{MAX_PADDED_TURNS, MAX_TOKENS};
use erc_infer::{Embeddings, KnowledgeConfig};
use erc_models::settings::{
    CheckResult, check_not_negative, check_positive, check_range, check_that,
};
use erc_models::{ContextConfig, HeadConfig, Precision, UtteranceConfig};
use itertools::Itertools;

use super::data::DataConfig;
use super::run::Config;
use super::training::{AugmentConfig, EpisodesConfig, TrainConfig};

const MAX_EPISODES: usize = 100_000;

fn check_at_least_one(key: &str, count: usize) -> CheckResult {
    check_that(count > 0, key, "must be at least 1")
}

impl Config {
    pub(crate) fn check(&self) -> CheckResult {
        self.data.check()?;
        self.model.check()?;
        self.episodes.check()?;
        self.train.check()?;
        let has_kinds = !self.artifacts.kinds.is_empty();
        check_that(has_kinds, "artifacts.kinds", "needs at least one kind")?;
        if let Err(error) = Lexicon::built_in(&self.artifacts.language) {
            return check_that(false, "artifacts.language", error.to_string());
        }
        if self.predictions.is_some() {
            return self.check_outside_settings();
        }
        self.check_precomputed()?;
        self.check_that_settings_apply()?;
        self.check_protocols()
    }

    /// A setting that this model would ignore is an error.
    fn check_that_settings_apply(&self) -> CheckResult {
        use UtteranceConfig::{Average, Cnn, Frozen, Precomputed};
        let (train, knowledge) = (&self.train, &self.model.knowledge);
        let defaults = TrainConfig {
            precision: train.precision,
            ..TrainConfig::default()
        };
        let (is_pretrained, is_logistic) = (self.model.is_pretrained(), !self.has_training_loop());
        for (is_valid, key, message) in [
            (
                self.model.uses_knowledge() || *knowledge == KnowledgeConfig::default(),
                "model.knowledge",
                "needs `model.utterance = { kind = \"ket\" }`",
            ),
            (
                knowledge.graph.is_some() || knowledge.language == "en",
                "model.knowledge.language",
                "the default graph is English: set `graph` to ConceptNet's assertions file",
            ),
            (
                !train.tune_prior || matches!(self.model.head, HeadConfig::Linear(_)),
                "train.tune_prior",
                "needs a linear head",
            ),
            (
                train.augment == defaults.augment
                    || !self.is_episodic() && !self.needs_stripped_copies(),
                "train.augment",
                "needs a linear head without `contrastive` or `intensity`, which train on each turn both with and without its artifacts",
            ),
            (
                !self.data.exact_background || self.data.background.is_some(),
                "data.exact_background",
                "needs `data.background`, the list that it makes complete",
            ),
            (
                self.data.unlabelled.is_none() || train.tune_prior && !self.model.crf,
                "data.unlabelled",
                "needs `train.tune_prior = true` and `model.crf = false`",
            ),
            (
                !is_logistic
                    || matches!(
                        self.model.utterance,
                        Frozen(_) | Average(_) | Precomputed(_)
                    ),
                "model.utterance",
                "a logistic head trains no encoder: set `kind = \"frozen\"`, `kind = \"average\"` or `kind = \"precomputed\"`",
            ),
            (
                !is_logistic || self.model.context == ContextConfig::None {},
                "model.context",
                "a logistic head trains no encoder, and reads nearby turns itself: set `kind = \"none\"`",
            ),
            (
                !is_logistic || !self.model.crf,
                "model.crf",
                "a logistic head trains no CRF: set it to `false`",
            ),
            (
                !is_logistic || *train == defaults,
                "train",
                "a logistic head has no training loop, so only `precision` applies: give the rest to other variants",
            ),
            (
                !is_logistic || self.data.pad_turns.is_none(),
                "data.pad_turns",
                "a logistic head learns from real turns alone: remove it",
            ),
            (
                !self.model.crf || train.background_weight == defaults.background_weight,
                "train.background_weight",
                "has no meaning with a CRF, which scores whole paths: set `model.crf = false`",
            ),
            (
                self.is_episodic() || self.episodes == EpisodesConfig::default(),
                "episodes",
                "only a prototype head learns from episodes: give these settings to its variants alone",
            ),
            (
                !self.is_episodic() || train.batch_size == defaults.batch_size,
                "train.batch_size",
                "a prototype head learns from episodes: set their size in `[episodes]`",
            ),
            (
                self.model.is_fully_fine_tuned()
                    || train.pretrained_learning_rate == defaults.pretrained_learning_rate,
                "train.pretrained_learning_rate",
                "needs `model.utterance = { kind = \"pretrained\" }` without `lora`, whose adapters take `train.learning_rate`",
            ),
            (
                train.precision != Precision::Bf16
                    || !matches!(self.model.utterance, Cnn(_) | Average(_)),
                "train.precision",
                "this utterance encoder always computes in fp32: remove the setting",
            ),
            (
                train.precision != Precision::Int8 || matches!(self.model.utterance, Frozen(_)),
                "train.precision",
                "int8 needs `model.utterance = { kind = \"frozen\" }`: use auto, fp32 or bf16",
            ),
            (
                !is_pretrained || self.data.keep_last_tokens.is_none(),
                "data.keep_last_tokens",
                "a pretrained encoder reads a text from its first token: remove it",
            ),
            (
                is_pretrained || self.model.embeddings != Embeddings::Emotions,
                "model.embeddings",
                "`erc:emotions` adapts a model's layers: set `model.utterance.kind` to \"frozen\" or \"pretrained\"",
            ),
            (
                !is_pretrained || !matches!(self.model.embeddings, Embeddings::FastText(_)),
                "model.embeddings",
                "a pretrained encoder needs a whole model: give `hf:REPOSITORY` or a model directory",
            ),
        ] {
            check_that(is_valid, key, message)?;
        }
        Ok(())
    }
}

impl DataConfig {
    fn check(&self) -> CheckResult {
        let (dev, tests) = (self.resolve_dev(), self.resolve_tests());
        check_that(!tests.is_empty(), "data.test", "needs at least one corpus")?;
        let message = "is internal: name the test sets in `data.test`";
        check_that(
            self.unscored_tests.is_empty(),
            "data.unscored_tests",
            message,
        )?;
        check_that(!dev.is_empty(), "data.dev", "needs at least one corpus")?;
        check_at_least_one("data.subsample", self.subsample.unwrap_or(1))?;
        check_at_least_one("data.shots", self.shots.unwrap_or(1))?;
        check_that(
            self.shots.is_none() || self.subsample.is_none(),
            "data.shots",
            "draws the training set, and so does `data.subsample`: keep one of them",
        )?;
        if let Err(error) = self.split.check() {
            return check_that(false, "data.split", error.to_string());
        }
        let is_unique = tests.iter().all_unique();
        check_that(is_unique, "data.test", "names a corpus twice")?;
        let turn_count = self.pad_turns.unwrap_or(1);
        check_range("data.pad_turns", turn_count, MAX_PADDED_TURNS)?;
        let token_count = self.keep_last_tokens.unwrap_or(1);
        check_range("data.keep_last_tokens", token_count, MAX_TOKENS)
    }
}

impl EpisodesConfig {
    fn check(&self) -> CheckResult {
        let has_enough_ways = self.ways.is_none_or(|ways| ways >= 2);
        check_that(has_enough_ways, "episodes.ways", "must be at least 2")?;
        check_at_least_one("episodes.shots", self.shots)?;
        let message = "must be at least 1: an episode needs a query";
        check_that(self.queries > 0, "episodes.queries", message)?;
        check_at_least_one("episodes.train_shots", self.train_shots.unwrap_or(1))?;
        check_at_least_one("episodes.train_queries", self.train_queries.unwrap_or(1))?;
        check_range("episodes.train", self.train, MAX_EPISODES)?;
        check_range("episodes.dev", self.dev, MAX_EPISODES)?;
        check_range("episodes.test", self.test, MAX_EPISODES)
    }
}

impl TrainConfig {
    fn check(&self) -> CheckResult {
        check_at_least_one("train.max_epochs", self.max_epochs)?;
        check_at_least_one("train.max_steps", self.max_steps.unwrap_or(1))?;
        check_at_least_one("train.patience", self.patience)?;
        check_at_least_one("train.average_steps", self.average_steps.unwrap_or(1))?;
        check_at_least_one("train.batch_size", self.batch_size)?;
        check_positive("train.learning_rate", self.learning_rate)?;
        let pretrained_rate = self.pretrained_learning_rate;
        check_positive("train.pretrained_learning_rate", pretrained_rate)?;
        check_positive("train.clip_norm", self.clip_norm.unwrap_or(1.0))?;
        check_not_negative("train.weight_decay", self.weight_decay)?;
        check_not_negative("train.background_weight", self.background_weight.into())?;
        let AugmentConfig { strip, insert } = self.augment;
        check_that(
            strip >= 0.0 && insert >= 0.0 && strip + insert <= 1.0,
            "train.augment",
            "`strip` and `insert` are probabilities, and must add up to 1 at most",
        )
    }
}
