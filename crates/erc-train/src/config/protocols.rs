//! Parsing and validation of held-out labels, folds, class weights and label smoothing.

use std::collections::BTreeSet;

use anyhow::{Context, ensure};
use erc_data::{SplitConfig, canonicalise_label};
use erc_infer::Embeddings;
use erc_models::settings::{CheckResult, check_not_negative, check_that};
use serde::{Deserialize, Deserializer, de};

use super::run::Config;
use super::training::{ClassWeights, EpisodesConfig};

const MAX_FOLDS: usize = 100;
const CRF_MESSAGE: &str =
    "has no meaning with a CRF, which scores whole paths: set `model.crf = false`";

/// Canonicalises and sorts the names, so that their spelling and order do not change a run's id.
pub(super) fn parse_held_out<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<BTreeSet<String>, D::Error> {
    let parse_name = |name: &String| {
        canonicalise_label(name).ok_or_else(|| {
            de::Error::custom(format!(
                "`{name}` marks an unlabelled turn, expected a label"
            ))
        })
    };
    Vec::deserialize(input)?.iter().map(parse_name).collect()
}

pub(super) fn parse_class_weights<'de, D: Deserializer<'de>>(
    input: D,
) -> Result<ClassWeights, D::Error> {
    ClassWeights::deserialize(input).map_err(|_| {
        de::Error::custom(
            "expected \"balanced\", \"uniform\" or a table of weights by label, such as `{ fear = 3 }`",
        )
    })
}

impl Config {
    pub(super) fn check_protocols(&self) -> CheckResult {
        self.check_held_out()?;
        self.check_folds()?;
        self.check_loss()
    }

    /// Fails if a setting has no meaning for the one model of `erc train`.
    pub(crate) fn check_standalone(&self) -> anyhow::Result<()> {
        ensure!(
            self.data.held_out.is_empty(),
            "`data.held_out` needs test episodes, which only `erc sweep` scores. To train one model \
             without those labels, set them to `false` in `data.labels` instead"
        );
        ensure!(
            self.data.folds.is_none(),
            "`data.folds` trains a model for each fold, which only `erc sweep` does. To train one \
             model, remove the setting"
        );
        Ok(())
    }

    /// One config per fold; none without `data.folds`.
    pub(crate) fn list_fold_configs(&self) -> Vec<Self> {
        let select_fold = |fold_index| {
            let mut config = self.clone();
            config.data.fold_index = Some(fold_index);
            config
        };
        (0..self.data.folds.unwrap_or(0)).map(select_fold).collect()
    }

    /// Splits a `role` such as `fold-2-train` into that fold's config and the role within it.
    /// With `data.folds`, a plain `test` is the whole corpus.
    pub(crate) fn select_fold_of_role(mut self, role: &str) -> anyhow::Result<(Self, &str)> {
        let Some(fold_count) = self.data.folds.filter(|_| !role.starts_with("test")) else {
            return Ok((self, role));
        };
        let parse_role = || {
            let (number, role) = role.strip_prefix("fold-")?.split_once('-')?;
            let fold_index = number.parse::<usize>().ok()?.checked_sub(1)?;
            (fold_index < fold_count).then_some((fold_index, role))
        };
        let (fold_index, role) = parse_role().with_context(|| {
            format!(
                "--split is `{role}`, expected test for the whole corpus, or fold-N-train, \
                 fold-N-dev or fold-N-test with N from 1 to {fold_count}"
            )
        })?;
        self.data.fold_index = Some(fold_index);
        Ok((self, role))
    }

    fn check_folds(&self) -> CheckResult {
        let (data, Some(fold_count)) = (&self.data, self.data.folds) else {
            return Ok(());
        };
        let range_message = format!("must be from 2 to {MAX_FOLDS}");
        check_that(
            (2..=MAX_FOLDS).contains(&fold_count),
            "data.folds",
            range_message,
        )?;
        let unused = "has no effect with `data.folds`, which tests each conversation of `data.train` once: remove it";
        for (is_valid, key, message) in [
            (
                matches!(data.train.as_slice(), [corpus] if corpus.labels.is_empty()),
                "data.train",
                "must be the name of one corpus with `data.folds`: map its labels in `data.labels`",
            ),
            (!data.keep_copies, "data.keep_copies", unused),
            (data.test.is_none(), "data.test", unused),
            (
                !data.folds_whole_corpus() || data.split.test == SplitConfig::default().test,
                "data.split.test",
                unused,
            ),
            (
                self.episodes.test == EpisodesConfig::default().test,
                "episodes.test",
                unused,
            ),
            (
                data.dev.is_none(),
                "data.dev",
                "has no effect with `data.folds`, which validates on the fraction `data.split.dev` of the training folds: remove it",
            ),
            (
                data.split.dev > 0.0,
                "data.split.dev",
                "must be above 0, since each fold needs validation data",
            ),
            (
                data.held_out.is_empty(),
                "data.held_out",
                "needs test episodes, and `data.folds` has none: remove one of the two",
            ),
        ] {
            check_that(is_valid, key, message)?;
        }
        Ok(())
    }

    fn check_held_out(&self) -> CheckResult {
        if self.data.held_out.is_empty() {
            return Ok(());
        }
        check_that(
            self.is_episodic(),
            "data.held_out",
            "needs `model.head = { kind = \"prototypes\" }`, the only head that learns a label from a test episode's support set",
        )?;
        check_that(
            self.model.embeddings != Embeddings::Emotions,
            "model.embeddings",
            "`erc:emotions` was trained on emotion labels, so `data.held_out` cannot hide them: use an `hf:` model",
        )
    }

    fn check_loss(&self) -> CheckResult {
        let (train, has_crf) = (&self.train, self.model.crf);
        let (key, smoothing) = ("train.label_smoothing", train.label_smoothing);
        let message = "must be at least 0 and below 1";
        check_that((0.0..1.0).contains(&smoothing), key, message)?;
        check_that(!has_crf || smoothing == 0.0, key, CRF_MESSAGE)?;

        let key = "train.class_weights";
        check_that(
            !has_crf || train.class_weights.is_uniform(),
            key,
            CRF_MESSAGE,
        )?;
        if let ClassWeights::ByLabel(weights) = &train.class_weights {
            for (name, &weight) in weights {
                check_not_negative(&format!("{key}.{name}"), weight.into())?;
            }
        }
        Ok(())
    }
}
