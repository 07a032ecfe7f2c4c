//! The `predictions` setting, which scores an outside system's file in place of a training.

use std::path::PathBuf;

use erc_infer::ModelConfig;
use erc_models::HeadConfig;
use erc_models::settings::{CheckResult, check_that};
use erc_runs::{ConfigDescription, PRIVATE_TABLE_KEY};
use serde_json::{Value, json};

use super::run::Config;
use super::training::TrainConfig;

const SEED: &str = "seed";
const SPLIT: &str = "split";

impl Config {
    /// The settings that determine the scored turns, with the defaults for the model and the training.
    pub(crate) fn to_protocol(&self) -> Self {
        let mut config = Self {
            model: ModelConfig::default(),
            train: TrainConfig::default(),
            predictions: None,
            ..self.clone()
        };
        if self.data.folds.is_some() {
            config.episodes = Default::default();
        }
        // Folds score each turn once, whatever the head.
        if !self.is_episodic() || self.data.folds.is_some() {
            config.model.head = HeadConfig::Linear(Default::default());
        }
        (config.data.unlabelled, config.data.keep_last_tokens) = (None, None);
        config
    }

    fn get_prediction_pattern(&self) -> String {
        let pattern = self.predictions.as_deref();
        pattern.map_or_else(String::new, |path| path.display().to_string())
    }

    /// The text between each pair of braces in `predictions`.
    fn list_placeholders(&self) -> Vec<String> {
        let pattern = self.get_prediction_pattern();
        let parts = pattern.split('{').skip(1);
        Vec::from_iter(parts.filter_map(|part| Some(part.split_once('}')?.0.to_owned())))
    }

    pub(crate) fn has_file_per_seed(&self) -> bool {
        self.list_placeholders().iter().any(|name| name == SEED)
    }

    pub(crate) fn has_file_per_split(&self) -> bool {
        self.list_placeholders().iter().any(|name| name == SPLIT)
    }

    /// Formats the setting at the dotted `key`, if it is a number, a string or a Boolean.
    fn format_setting(&self, key: &str) -> Option<String> {
        let settings = json!(self);
        match key.split('.').fold(&settings, |value, part| &value[part]) {
            _ if key.starts_with(PRIVATE_TABLE_KEY) => None,
            Value::String(text) => Some(erc_io::file_name(text.as_ref())),
            value @ (Value::Number(_) | Value::Bool(_)) => Some(value.to_string()),
            _ => None,
        }
    }

    /// The path of `predictions` for `seed` and a split's `role`, such as `test-1`.
    pub(crate) fn format_prediction_path(&self, seed: u64, role: &str) -> PathBuf {
        let mut path = self.get_prediction_pattern();
        for name in self.list_placeholders() {
            let value = match name.as_str() {
                SEED => Some(seed.to_string()),
                SPLIT => Some(role.to_owned()),
                key => self.format_setting(key),
            };
            // The directory that the path was resolved against may have braces too.
            if let Some(value) = value {
                path = path.replace(&format!("{{{name}}}"), &value);
            }
        }
        path.into()
    }

    pub(super) fn check_outside_settings(&self) -> CheckResult {
        let has_path = !self.get_prediction_pattern().is_empty();
        check_that(has_path, "predictions", "must be the path of a file")?;
        for name in self.list_placeholders() {
            check_that(
                [SEED, SPLIT].contains(&name.as_str()) || self.format_setting(&name).is_some(),
                "predictions",
                format!(
                    "`{{{name}}}` is not a placeholder: use `{{{SEED}}}`, `{{{SPLIT}}}` or a setting \
                     that has one value, such as `{{episodes.shots}}`"
                ),
            )?;
        }
        self.to_protocol().check()
    }

    /// As [`Config::describe`]. No setting of the model or the training affects the run id.
    pub(crate) fn describe_outside(&self) -> ConfigDescription {
        let mut description = self.to_protocol().describe();
        let ConfigDescription {
            config, identity, ..
        } = &mut description;
        config["predictions"] = json!(self.predictions.as_deref().map(erc_io::file_name));
        config["model"] = Value::Null;
        // Tables take their default metric from the first variant's `select_by`.
        config["train"] = json!({ "select_by": self.train.select_by });
        identity["model"] = Value::Null;
        identity["predictions"] = json!({
            "is_episodic": self.to_protocol().is_episodic(),
            "is_seeded": self.has_file_per_seed(),
        });
        description
    }
}
