//! Label weights and label smoothing against `fixtures/cross_entropy_reference.py`.

use erc_models::{Batch, EncoderSource, LabelledBatch, Precision, Snapshot, TokenTable};
use serde::Deserialize;
use serde_json::json;
use tch::{Device, Kind, Tensor};

use crate::episode::{assert_close, build_model, list_both_paths};

#[derive(Deserialize)]
struct Fixture {
    /// `[turns, 3]`
    logits: Vec<f32>,
    gold: Vec<Option<usize>>,
    cases: Vec<Case>,
}

#[derive(Deserialize)]
struct Case {
    weights: Vec<f32>,
    smoothing: f64,
    loss: f32,
    gradient: Vec<f32>,
}

#[test]
fn weighted_and_smoothed_losses_match_pytorch() {
    let fixture: Fixture =
        serde_json::from_str(include_str!("../fixtures/cross_entropy.json")).unwrap();
    let architecture = serde_json::from_value(json!({
        "utterance": { "kind": "average" },
        "context": { "kind": "none" },
        "head": { "kind": "linear", "dropout": 0 },
        "crf": false,
    }))
    .unwrap();
    // Each turn is one token, so an identity classifier makes the token vectors the logits.
    let mut batch = Batch::with_table(Some(&TokenTable::new(&fixture.logits, 3)));
    batch.push((0..fixture.gold.len() as u32).map(|token| [token]));
    let options = (Kind::Float, Device::Cpu);
    let identity = Snapshot(vec![
        ("head.classifier.weight".into(), Tensor::eye(3, options)),
        ("head.classifier.bias".into(), Tensor::zeros([3], options)),
    ]);
    for compute in list_both_paths(Precision::Fp32) {
        let mut model = build_model(EncoderSource::Table { width: 3 }, &architecture, compute);
        model.weights_mut().restore(&identity).unwrap();
        for case in &fixture.cases {
            let labelled = LabelledBatch {
                batch: batch.clone(),
                classes: vec![0, 1, 2],
                gold: fixture.gold.clone(),
                label_weights: case.weights.clone(),
                label_smoothing: case.smoothing,
                ..LabelledBatch::default()
            };
            let loss = model.compute_loss(&labelled, 0).loss;
            assert_close(&loss, &Tensor::from(case.loss), 1e-5, "loss");
            let gradients = model.weights().compute_gradients(&loss);
            let mut named = model.weights().names().zip(gradients);
            let (name, actual) = named.find(|(name, _)| name.ends_with("bias")).unwrap();
            let by_turn = Tensor::from_slice(&case.gradient).view([-1, 3]);
            assert_close(
                &actual,
                &by_turn.sum_dim_intlist(0, false, None),
                1e-4,
                name,
            );
        }
    }
}
