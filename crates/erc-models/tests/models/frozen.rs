//! Pooled layers, windows and the logistic regression against `fixtures/frozen_reference.py`.

use std::collections::BTreeMap;
use std::path::Path;

use erc_models::{
    EncoderSource, Example, FrozenConfig, FrozenEncoder, LabelKind, Logistic, LogisticConfig, Mode,
    Precision, PretrainedModel, Speaker,
};
use serde::Deserialize;
use serde_json::json;
use tch::{Kind, Tensor};

use crate::episode::{
    MODEL_DIRECTORY, assert_close, build_model, create_batch, list_both_paths, open_pretrained,
};

#[derive(Deserialize)]
struct Fixture {
    texts: Vec<Vec<u32>>,
    pooled: BTreeMap<String, Vec<Vec<f32>>>,
    windowed: BTreeMap<String, Vec<Vec<f32>>>,
    config: LogisticConfig,
    vectors: Vec<Vec<f32>>,
    gold: Vec<usize>,
    roles: Vec<usize>,
    speakers: Vec<usize>,
    builtin_weight: f32,
    emissions: Vec<Vec<f32>>,
}

fn load_fixture() -> Fixture {
    serde_json::from_str(include_str!("../fixtures/frozen.json")).unwrap()
}

fn open_model(family: &str) -> PretrainedModel {
    open_pretrained(&Path::new(MODEL_DIRECTORY).join(family)).unwrap()
}

#[test]
fn pooled_layers_match_transformers_over_many_passes() {
    const COPIES: usize = 400;
    let Fixture { texts, pooled, .. } = load_fixture();
    let texts: Vec<&[u32]> = texts.iter().map(Vec::as_slice).collect();
    let config = FrozenConfig {
        layers: Some(vec![1, 2]),
        window: None,
    };
    for (family, expected) in &pooled {
        for (precision, tolerance) in [(Precision::Fp32, 1e-5), (Precision::Bf16, 2e-2)] {
            for compute in list_both_paths(precision) {
                let encoder = FrozenEncoder::new(&config, open_model(family), compute).unwrap();
                let actual = encoder.encode(&texts.repeat(COPIES)).unwrap();
                let expected = expected.concat().repeat(COPIES);
                let [actual, expected] = [actual, expected].map(|x| Tensor::from_slice(&x));
                assert_close(&actual, &expected, tolerance, family);
                assert!(encoder.encode(&[]).unwrap().is_empty());
            }
        }
    }
}

#[test]
fn a_conversation_read_in_windows_matches_transformers() {
    let fixture = load_fixture();
    let (texts, windowed) = (fixture.texts, fixture.windowed);
    let batch = create_batch(&[[0, 2, 1].map(|text| texts[text].clone()).to_vec()]);
    for (pooling, expected) in &windowed {
        let utterance = json!({ "kind": "pretrained", "window": 10, "pooling": pooling });
        let architecture = serde_json::from_value(json!({ "utterance": utterance })).unwrap();
        for compute in list_both_paths(Precision::Fp32) {
            let source = EncoderSource::Pretrained(open_model("bert"));
            let model = build_model(source, &architecture, compute);
            let actual = model.encode(&batch, Mode::Evaluate).utterances;
            assert_close(&actual, &Tensor::from_slice2(expected), 1e-5, pooling);
        }
    }
}

#[test]
fn frozen_windows_match_transformers_over_many_passes() {
    const COPIES: usize = 300;
    let fixture = load_fixture();
    let (texts, windowed) = (fixture.texts, fixture.windowed);
    let conversations = vec![[0, 2, 1].map(|text| &texts[text][..]).to_vec(); COPIES];
    let config = FrozenConfig {
        layers: Some(vec![2]),
        window: Some(10),
    };
    for compute in list_both_paths(Precision::Fp32) {
        let encoder = FrozenEncoder::new(&config, open_model("bert"), compute).unwrap();
        let [actual, expected] = [
            encoder.encode_turns(&conversations).unwrap(),
            windowed["mean"].concat().repeat(COPIES),
        ]
        .map(|values| Tensor::from_slice(&values));
        assert_close(&actual, &expected, 1e-5, "windows");
        assert!(encoder.encode_turns(&[]).unwrap().is_empty());
    }
}

#[test]
fn a_layer_that_the_model_lacks_is_refused() {
    let error = FrozenConfig {
        layers: Some(vec![3]),
        window: None,
    }
    .select_layers(&open_model("bert"))
    .unwrap_err();
    assert!(error.to_string().contains("from 1 to 2"));
}

#[test]
fn the_regression_matches_scikit_learn() {
    let fixture = load_fixture();
    let role = |row: usize| Some(fixture.roles[row]).filter(|&role| role < 3);
    let example = |row: usize| Example {
        vector: &fixture.vectors[row],
        role: role(row),
        label: fixture.gold[row],
        weight: if row < 35 {
            1.0
        } else {
            fixture.builtin_weight
        },
        is_representative: row < 35,
    };
    let examples: Vec<_> = (0..fixture.gold.len()).map(example).collect();
    let regression = Logistic::fit(&fixture.config, &examples, &[LabelKind::Other; 3], None, 0);
    assert!(regression.has_shape(3, 6) && !regression.has_shape(3, 7));

    let speakers = fixture.speakers.iter().enumerate();
    let speakers = Vec::from_iter(speakers.map(|(row, &id)| Speaker {
        id,
        role: role(row),
    }));
    let vectors = fixture.vectors[..speakers.len()].concat();
    let actual = regression.compute_emissions(&vectors, &speakers, false);
    let [actual, expected] = [actual, fixture.emissions.concat()]
        .map(|x| Tensor::from_slice(&x).view([-1, 3]).softmax(1, Kind::Float));
    assert_close(&actual, &expected, 3e-3, "probabilities");
}
