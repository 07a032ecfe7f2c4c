//! CoMPM against `fixtures/compm_reference.py`, and what its memory adds to its context.

use std::collections::HashMap;
use std::path::Path;

use erc_models::{
    Architecture, Batch, Compute, EncoderSource, LabelledBatch, Mode, Model, Precision, Snapshot,
};
use serde::Deserialize;
use serde_json::json;
use tch::Tensor;

use crate::episode::{
    MODEL_DIRECTORY, assert_close, build_model, list_both_paths, open_pretrained,
};

#[derive(Deserialize)]
struct Fixture {
    chats: Vec<Vec<Vec<u32>>>,
    speakers: Vec<Vec<usize>>,
    gold: Vec<Option<usize>>,
    window: usize,
}

fn create_model(window: usize, compute: Compute) -> Model {
    let architecture = json!({
        "utterance": { "kind": "compm", "window": window, "dropout": 0 },
        "context": { "kind": "none" },
        "head": { "kind": "linear", "dropout": 0 },
        "crf": false,
    });
    let pretrained = open_pretrained(&Path::new(MODEL_DIRECTORY).join("roberta")).unwrap();
    let architecture = Architecture::deserialize(architecture).unwrap();
    build_model(
        EncoderSource::Pretrained(pretrained),
        &architecture,
        compute,
    )
}

#[test]
fn vectors_loss_and_gradients_match_pytorch() {
    let fixture: Fixture = serde_json::from_str(include_str!("../fixtures/compm.json")).unwrap();
    let tensors = Snapshot::read(Path::new("tests/fixtures/compm.safetensors")).unwrap();
    let expected: HashMap<_, _> = tensors.0.into_iter().collect();
    let mut labelled = LabelledBatch {
        classes: vec![0, 1, 2],
        gold: fixture.gold,
        label_weights: vec![1.0; 3],
        ..LabelledBatch::default()
    };
    for (chat, speakers) in fixture.chats.iter().zip(&fixture.speakers) {
        labelled.batch.push_with_speakers(chat, speakers);
    }
    for compute in list_both_paths(Precision::Fp32) {
        let mut model = create_model(fixture.window, compute);
        let mut weights = model.weights().take_snapshot();
        for (name, values) in &mut weights.0 {
            if let Some(stored) = expected.get(&format!("weight/{name}")) {
                values.copy_(stored);
            }
        }
        model.weights_mut().restore(&weights).unwrap();

        let forward = model.compute_loss(&labelled, 0);
        let utterances = &forward.encoded.utterances;
        assert_close(utterances, &expected["utterances"], 1e-5, "utterances");
        assert_close(&forward.loss, &expected["loss"], 1e-5, "loss");
        let gradients = model.weights().compute_gradients(&forward.loss);
        let mut compared_count = 0;
        for (name, gradient) in model.weights().names().zip(gradients) {
            if let Some(expected) = expected.get(&format!("gradient/{name}")) {
                assert_close(&gradient.to_dense(None, false), expected, 1e-4, name);
                compared_count += 1;
            }
        }
        assert_eq!(compared_count, 13);
    }
}

#[test]
fn beyond_the_window_a_turn_depends_only_on_its_own_speakers_earlier_turns() {
    // The window holds two turns, each of which is a speaker token and a word.
    let model = create_model(5, Compute::cpu(Precision::Fp32));
    let speakers = [0, 1, 0, 1, 1, 0, 0];
    let encode_sixth_turn = |changed_turn: Option<usize>| -> Tensor {
        let create_tokens = |turn| [4, if changed_turn == Some(turn) { 9 } else { 8 }, 5];
        let mut batch = Batch::default();
        batch.push_with_speakers((0..speakers.len()).map(create_tokens), &speakers);
        model.encode(&batch, Mode::Evaluate).utterances.get(5)
    };
    let original = encode_sixth_turn(None);
    let has_effect = |&turn: &usize| !encode_sixth_turn(Some(turn)).equal(&original);
    let read_turns = Vec::from_iter((0..speakers.len()).filter(has_effect));
    assert_eq!(read_turns, [0, 2, 4, 5]);
}
