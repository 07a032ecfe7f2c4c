//! A configuration's paths, and its description for records and run ids.

use std::path::PathBuf;

use erc_artifacts::Artifact;
use erc_runs::ConfigDescription;
use serde_json::{Map, Value, json};

use super::run::Config;
use super::view::CorpusView;

impl Config {
    /// Joins each relative path to the directory that `get_base_directory` gives for its dotted key.
    pub(crate) fn resolve_paths(&mut self, get_base_directory: &dyn Fn(&str) -> PathBuf) {
        let data = &mut self.data;
        for view in data.train.list_views_mut() {
            view.spec = view.spec.resolve_path(&get_base_directory("data.train"));
        }
        for (key, views) in [
            ("data.test", &mut data.unscored_tests[..]),
            ("data.dev", data.dev.as_deref_mut().unwrap_or_default()),
            ("data.test", data.test.as_deref_mut().unwrap_or_default()),
            ("data.unlabelled", data.unlabelled.as_mut_slice()),
        ] {
            for view in views {
                view.spec = view.spec.resolve_path(&get_base_directory(key));
            }
        }
        let word_lists = self.artifacts.words.iter_mut();
        let word_lists = word_lists.map(|path| ("artifacts.words", path));
        let predictions = self
            .predictions
            .iter_mut()
            .map(|path| ("predictions", path));
        for (key, path) in word_lists.chain(predictions).chain(self.model.paths_mut()) {
            *path = erc_io::resolve_path(&get_base_directory(key), &path);
        }
    }

    pub(crate) fn describe(&self) -> ConfigDescription {
        // The unscored test sets count through the hash of the training set alone.
        let mut described = self.clone();
        described.data.unscored_tests.clear();
        let (data, settings) = (&self.data, json!(described));
        let mut config = settings.clone();
        let to_portable = CorpusView::to_portable;
        config["data"]["train"] = data.train.to_json(to_portable);
        config["data"]["dev"] = data.resolve_dev().iter().map(to_portable).collect();
        config["data"]["test"] = data.resolve_tests().iter().map(to_portable).collect();
        config["data"]["unlabelled"] = json!(data.unlabelled.as_ref().map(to_portable));
        if !data.roles.is_empty() {
            config["data"]["roles"] = json!(data.roles.redact_speakers());
        }
        let file_name = |path: &PathBuf| path.file_name().unwrap_or_default().display().to_string();
        config["artifacts"]["words"] = self.artifacts.words.iter().map(file_name).collect();
        config["model"] = json!(self.model.to_portable());

        // Each stage's defaults depend on its kind. Inputs count by content, not by name.
        let mut minimal = json!({ "data": {}, "model": { "embeddings": self.model.embeddings } });
        for input in ["train", "dev", "test", "unlabelled", "columns"] {
            minimal["data"][input] = settings["data"][input].clone();
        }
        for file in ["graph", "affect"] {
            minimal["model"]["knowledge"][file] = settings["model"]["knowledge"][file].clone();
        }
        for stage in ["utterance", "context", "head"] {
            minimal["model"][stage] = json!({ "kind": settings["model"][stage]["kind"] });
        }
        if let Some(path) = settings["model"]["utterance"].get("path") {
            minimal["model"]["utterance"]["path"] = path.clone();
        }
        // A stripped corpus counts by its content too, so only training-time stripping makes the kinds matter.
        minimal["artifacts"] = settings["artifacts"].clone();
        if self.needs_word_lists() {
            minimal["artifacts"]["kinds"] = json!(Artifact::ALL);
            minimal["artifacts"]["exclamations"] = json!(false);
        }
        let defaults: Self = serde_json::from_value(minimal).expect("every setting has a default");
        let primary = data.train.get_primary();
        let test_sets = (data.test.clone()).unwrap_or_else(|| vec![primary.without_split()]);
        let test_sets = match data.folds {
            // Its scores are not those of the corpus's own test split.
            Some(_) if data.test.is_none() => vec![format!("{primary} (cross-validated)")],
            _ => test_sets.iter().map(ToString::to_string).collect(),
        };
        ConfigDescription {
            config,
            identity: diff_settings(&settings, &json!(defaults)).unwrap_or_default(),
            test_sets,
            post_training_keys: &[
                "data.test",
                "data.unlabelled",
                "episodes.test",
                "train.tune_prior",
            ],
        }
    }
}

/// The kinds in `settings`, and its values that are not those of `defaults`.
fn diff_settings(settings: &Value, defaults: &Value) -> Option<Value> {
    let Value::Object(table) = settings else {
        return (settings != defaults).then(|| settings.clone());
    };
    let changed = table.iter().filter_map(|(key, value)| match key.as_str() {
        "kind" => Some((key.clone(), value.clone())),
        _ => Some((key.clone(), diff_settings(value, &defaults[key])?)),
    });
    let changed: Map<_, _> = changed.collect();
    (!changed.is_empty()).then_some(Value::Object(changed))
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    fn describe_json(settings: Value) -> ConfigDescription {
        Config::deserialize(settings).unwrap().describe()
    }

    #[test]
    fn identity_ignores_names_and_restated_defaults() {
        let plain = describe_json(json!({ "data": { "train": "sample-en" } }));
        let restated = describe_json(json!({
            "data": { "train": "/home/ada/chats.csv", "test": ["/home/ada/more.csv"] },
            "model": { "embeddings": "/home/ada/w.vec", "utterance": { "kind": "cnn", "filters": 50 } },
            "train": { "patience": 10 },
        }));
        assert_eq!(plain.identity, restated.identity);
        assert!(!restated.config.to_string().contains("ada"));
    }

    #[test]
    fn identity_holds_kinds_and_changed_values() {
        let changed = describe_json(json!({
            "data": { "train": "sample-en", "labels": { "joy": false } },
            "model": { "utterance": { "kind": "bilstm", "layers": 3 }, "crf": false },
        }));
        let model = json!({
            "utterance": { "kind": "bilstm", "layers": 3 },
            "context": { "kind": "bilstm" },
            "head": { "kind": "prototypes" },
            "crf": false,
        });
        assert_eq!(
            changed.identity,
            json!({ "data": { "labels": { "joy": false } }, "model": model })
        );
    }
}
