//! The transformer with `across = "turns"`, against `fixtures/turn_attention_reference.py`.

use std::collections::BTreeMap;

use erc_models::{Batch, EncoderSource, LabelledBatch, Mode, Precision, TokenTable};
use serde::Deserialize;
use serde_json::json;
use tch::Tensor;

use crate::episode::{assert_close, build_model, list_both_paths};

#[derive(Deserialize)]
struct Fixture {
    chats: Vec<Vec<Vec<u32>>>,
    table: StoredTensor,
    weights: BTreeMap<String, StoredTensor>,
    vectors: StoredTensor,
    /// The gradient of the sum of the vectors' first column.
    qkv_gradient: StoredTensor,
}

#[derive(Deserialize)]
struct StoredTensor {
    shape: Vec<i64>,
    values: Vec<f32>,
}

impl StoredTensor {
    fn to_tensor(&self) -> Tensor {
        Tensor::from_slice(&self.values).view(&self.shape[..])
    }
}

#[test]
fn attention_across_turns_matches_pytorch() {
    let fixture: Fixture =
        serde_json::from_str(include_str!("../fixtures/turn_attention.json")).unwrap();
    let architecture = serde_json::from_value(json!({
        "utterance": {
            "kind": "transformer", "across": "turns", "layers": 1, "heads": 2, "width": 4,
            "feed_forward": 3, "dropout": 0, "position_dropout": 0,
        },
        "context": { "kind": "none" },
        "head": { "kind": "linear" },
    }))
    .unwrap();
    let mut batch = Batch::with_table(Some(&TokenTable::new(&fixture.table.values, 4)));
    fixture.chats.iter().for_each(|chat| batch.push(chat));
    let labelled = LabelledBatch {
        classes: vec![0, 1, 2],
        gold: vec![Some(0); batch.conversations().total()],
        batch,
        ..LabelledBatch::default()
    };
    let expected = fixture.vectors.to_tensor();
    for compute in list_both_paths(Precision::Fp32) {
        let mut model = build_model(EncoderSource::Table { width: 4 }, &architecture, compute);
        let mut weights = model.weights().take_snapshot();
        for (name, values) in &mut weights.0 {
            if name.starts_with("utterance") {
                *values = fixture.weights[name].to_tensor();
            }
        }
        model.weights_mut().restore(&weights).unwrap();
        let evaluated = model.encode(&labelled.batch, Mode::Evaluate).utterances;
        assert_close(&evaluated, &expected, 1e-5, "evaluation");
        let trained = model.compute_loss(&labelled, 0).encoded.utterances;
        assert_close(&trained, &expected, 1e-5, "training");
        let weights = model.weights();
        let index = weights
            .names()
            .position(|name| name.ends_with("qkv.weight"));
        let gradient = &weights.compute_gradients(&trained.select(1, 0).sum(None))[index.unwrap()];
        assert_close(
            gradient,
            &fixture.qkv_gradient.to_tensor(),
            1e-4,
            "gradient",
        );
    }
}
