//! The settings that act on text, which a model over precomputed vectors never reads.

use erc_data::Typography;
use erc_infer::ModelConfig;
use erc_models::settings::{CheckResult, check_that};
use erc_models::{HeadConfig, LogisticConfig, Precision};

use super::run::Config;
use super::training::AugmentConfig;

const MESSAGE: &str = "has no effect on precomputed vectors: remove it";
const SUFFIX_MESSAGE: &str = "`:raw` and `:stripped` change the text, which has no effect on precomputed vectors: remove the suffix";

impl Config {
    pub(super) fn check_precomputed(&self) -> CheckResult {
        let (model, data) = (&self.model, &self.data);
        if !model.is_precomputed() {
            return Ok(());
        }
        let sets_examples = matches!(model.head, HeadConfig::Logistic(head)
            if ![0.0, LogisticConfig::default().examples].contains(&head.examples));
        for (key, is_set) in [
            (
                "model.embeddings",
                model.embeddings != ModelConfig::default().embeddings,
            ),
            ("model.head.examples", sets_examples),
            ("data.keep_last_tokens", data.keep_last_tokens.is_some()),
            (
                "train.augment",
                self.train.augment != AugmentConfig::default(),
            ),
            ("train.precision", self.train.precision == Precision::Bf16),
        ] {
            check_that(!is_set, key, MESSAGE)?;
        }
        for (key, views) in [
            ("data.train", data.train.list_views().cloned().collect()),
            ("data.dev", data.resolve_dev()),
            ("data.test", data.resolve_tests()),
            ("data.unlabelled", Vec::from_iter(data.unlabelled.clone())),
        ] {
            let is_plain =
                (views.iter()).all(|view| !view.stripped && view.typography != Typography::Raw);
            check_that(is_plain, key, SUFFIX_MESSAGE)?;
        }
        check_that(
            !self.needs_stripped_copies(),
            "model.head",
            "`contrastive` and `intensity` need the vectors of stripped turns, which a precomputed file lacks: remove them",
        )
    }
}
