//! Every variant's stages, gradients and optimiser steps against `fixtures/pytorch.py`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use erc_models::{
    Adam, Architecture, Compute, EncoderSource, Model, Neighbour, Precision, Snapshot,
    StepSettings, TokenTable,
};
use serde::Deserialize;
use tch::Tensor;

use crate::episode::{Episode, assert_close, build_model, list_both_paths};

#[derive(Deserialize)]
struct Fixture {
    #[serde(flatten)]
    episode: Episode,
    neighbours: Vec<Vec<Neighbour>>,
    cases: BTreeMap<String, Architecture>,
    learning_rate: f64,
    weight_decay: f64,
    steps: usize,
    relation_width: usize,
    #[serde(skip)]
    tensors: HashMap<String, Tensor>,
}

impl Fixture {
    fn load() -> Self {
        let mut fixture: Self =
            serde_json::from_str(include_str!("../fixtures/pytorch.json")).unwrap();
        let tensors = Snapshot::read(Path::new("tests/fixtures/pytorch.safetensors")).unwrap();
        fixture.tensors = tensors.0.into_iter().collect();
        assert_eq!(fixture.cases.len(), 18);
        fixture
    }

    fn create_table(&self, case: &str) -> TokenTable {
        let vectors = self
            .tensors
            .get(&format!("{case}/table"))
            .unwrap_or(&self.tensors["table"]);
        TokenTable::from(vectors.shallow_clone()).with_neighbours(self.neighbours.clone())
    }

    fn create_episode(&self, case: &str) -> Episode {
        Episode {
            table: Some(self.create_table(case)),
            ..self.episode.clone()
        }
    }

    fn create_model(&self, case: &str, compute: Compute) -> Model {
        let (width, relation_width) = (self.create_table(case).width(), self.relation_width);
        let source = match self.cases[case].context.reads_commonsense() {
            true => EncoderSource::Commonsense {
                width,
                relation_width,
            },
            false => EncoderSource::Table { width },
        };
        let mut model = build_model(source, &self.cases[case], compute);
        let prefix = format!("{case}/weight/");
        let weights = self.tensors.iter().filter_map(|(name, values)| {
            Some((
                name.strip_prefix(&prefix)?.to_owned(),
                values.shallow_clone(),
            ))
        });
        let weights = Snapshot(weights.collect());
        assert_eq!(weights.0.len(), model.weights().names().count(), "{case}");
        model.weights_mut().restore(&weights).unwrap();
        model
    }

    #[track_caller]
    fn check(&self, case: &str, name: &str, actual: &Tensor, tolerance: f64) {
        let key = format!("{case}/{name}");
        assert_close(actual, &self.tensors[&key], tolerance, &key);
    }
}

#[test]
fn every_stage_and_gradient_matches() {
    let fixture = Fixture::load();
    for case in fixture.cases.keys() {
        for compute in list_both_paths(Precision::Fp32) {
            let model = fixture.create_model(case, compute);
            let forward = fixture.create_episode(case).forward(&model);
            fixture.check(case, "utterances", &forward.encoded.utterances, 1e-5);
            fixture.check(case, "contextual", &forward.encoded.contextual, 1e-5);
            fixture.check(case, "output", &forward.encoded.output, 1e-5);
            fixture.check(case, "emissions", &forward.emissions, 1e-5);
            fixture.check(case, "loss", &forward.loss, 1e-5);
            for (name, gradient) in model
                .weights()
                .names()
                .zip(model.weights().compute_gradients(&forward.loss))
            {
                fixture.check(case, &format!("gradient/{name}"), &gradient, 1e-4);
            }
        }
    }
}

#[test]
fn adam_steps_match() {
    let fixture = Fixture::load();
    let step = StepSettings {
        learning_rate: fixture.learning_rate,
        weight_decay: fixture.weight_decay,
        pretrained_learning_rate: 0.0,
        clip_norm: None,
    };
    for case in fixture.cases.keys() {
        for (precision, tolerance) in [(Precision::Fp32, 1e-3), (Precision::Bf16, 8e-2)] {
            for compute in list_both_paths(precision) {
                let mut model = fixture.create_model(case, compute);
                let mut adam = Adam::new(&model);
                for _ in 0..fixture.steps {
                    let forward = fixture.create_episode(case).forward(&model);
                    let loss = forward.loss + forward.encoded.output.square().mean(None);
                    adam.step(&mut model, &loss, step);
                }
                let emissions = fixture.create_episode(case).forward(&model).emissions;
                fixture.check(case, "trained_emissions", &emissions, tolerance);
            }
        }
    }
}

#[test]
fn weights_of_another_model_are_refused_by_name() {
    let fixture = Fixture::load();
    let [compute, _] = list_both_paths(Precision::Fp32);
    let mut model = fixture.create_model("protoseq", compute);
    for (other, expected) in [
        ("no_crf", "`crf.moves` is missing"),
        ("projected_transformer", "is missing"),
    ] {
        let snapshot = fixture
            .create_model(other, compute)
            .weights()
            .take_snapshot();
        let error = model
            .weights_mut()
            .restore(&snapshot)
            .unwrap_err()
            .to_string();
        assert!(error.contains(expected), "{error}");
    }
    let snapshot = model.weights().take_snapshot();
    let error = fixture
        .create_model("cnn", compute)
        .weights_mut()
        .restore(&snapshot)
        .unwrap_err();
    assert_eq!(
        error.to_string(),
        "the weight `head.hidden.weight` is [18, 8], not [18, 9]"
    );
}
