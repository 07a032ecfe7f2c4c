//! What must hold of every variant, on seeded episodes large enough to span many kernel tasks.

use erc_models::{
    Architecture, Batch, Compute, Encoded, EncoderSource, Mode, Model, Neighbour, Precision,
    Snapshot, TokenTable,
};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use tch::{Kind, Tensor};

use crate::episode::{Episode, assert_close, build_model, list_both_paths};

const VOCABULARY: u32 = 200;
const WIDTH: usize = 21;

fn list_architectures(dropout: f64) -> impl Iterator<Item = Architecture> {
    let layer = |kind| json!({ "kind": kind, "width": 38, "heads": 2, "feed_forward": 50, "dropout": dropout });
    let mut transformer = layer("transformer");
    transformer["position_dropout"] = json!(dropout);
    let lstm = || json!({ "kind": "bilstm", "hidden": 17 });
    let parts = [
        (json!({ "kind": "cnn", "filters": 19 }), lstm()),
        (json!({ "kind": "average" }), lstm()),
        (
            json!({ "kind": "bilstm", "hidden": 19, "dropout": dropout }),
            lstm(),
        ),
        (transformer, lstm()),
        (layer("ket"), json!({ "kind": "none" })),
        (json!({ "kind": "average" }), layer("cesta")),
    ];
    parts.into_iter().map(move |(utterance, context)| {
        let head = json!({ "kind": "prototypes", "width": 35, "dropout": dropout });
        serde_json::from_value(json!({ "utterance": utterance, "context": context, "head": head }))
            .unwrap()
    })
}

fn create_model(architecture: &Architecture, compute: Compute) -> Model {
    build_model(EncoderSource::Table { width: WIDTH }, architecture, compute)
}

fn create_table() -> TokenTable {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let values: Vec<f32> = (0..VOCABULARY as usize * WIDTH)
        .map(|_| rng.random_range(-1.0..1.0))
        .collect();
    let create_neighbour = |word: u32| Neighbour {
        token: word * 7 % VOCABULARY,
        strength: 1.0,
        affect: 0.5,
    };
    let list_neighbours = |word| vec![create_neighbour(word); word as usize % 2];
    TokenTable::new(&values, WIDTH).with_neighbours((0..VOCABULARY).map(list_neighbours).collect())
}

fn draw_episode(conversations: usize) -> Episode {
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    let mut draw_below = |limit: u32| rng.random_range(0..limit);
    let (mut chats, mut gold) = (Vec::new(), Vec::new());
    for _ in 0..conversations {
        let turns = 0..=draw_below(6);
        let draw_tokens = |_| Vec::from_iter((0..=draw_below(20)).map(|_| draw_below(VOCABULARY)));
        chats.push(turns.clone().map(draw_tokens).collect());
        gold.push(turns.map(|_| Some(draw_below(3) as usize)).collect());
    }
    Episode {
        speakers: gold
            .iter()
            .map(|turns: &Vec<_>| (0..turns.len()).map(|turn| turn % 2).collect())
            .collect(),
        chats,
        gold,
        support: conversations / 3,
        label_weights: vec![1.0; 3],
        table: Some(create_table()),
    }
}

fn compute_flat_gradient(model: &Model, episode: &Episode) -> Tensor {
    let loss = episode.forward(model).loss;
    let gradients = model.weights().compute_gradients(&loss);
    let flat = gradients
        .iter()
        .map(|gradient| gradient.to_kind(Kind::Float).reshape([-1]));
    Tensor::cat(&flat.collect::<Vec<_>>(), 0)
}

#[test]
fn a_conversation_scores_the_same_in_any_batch() {
    let episode = draw_episode(150);
    for architecture in list_architectures(0.3) {
        for (precision, tolerance) in [(Precision::Fp32, 1e-5), (Precision::Bf16, 5e-3)] {
            for compute in list_both_paths(precision) {
                let model = create_model(&architecture, compute);
                let batch = episode.create_batch(0..150);
                let together = model.encode(&batch, Mode::Evaluate).output;
                for index in [0, 71, 149] {
                    let single = model
                        .encode(&episode.create_batch(index..index + 1), Mode::Evaluate)
                        .output;
                    let span = batch.conversations().span(index);
                    let within = together.narrow(0, span.start as i64, span.len() as i64);
                    assert_close(&single, &within, tolerance, &format!("{architecture:?}"));
                }
            }
        }
    }
}

#[test]
fn fused_gradients_match_libtorchs_in_both_precisions() {
    let episode = draw_episode(150);
    for architecture in list_architectures(0.0) {
        let [fused, unfused] = list_both_paths(Precision::Fp32);
        let expected = compute_flat_gradient(&create_model(&architecture, unfused), &episode);
        for (compute, tolerance) in [(fused, 1e-3), (list_both_paths(Precision::Bf16)[0], 0.1)] {
            let actual = compute_flat_gradient(&create_model(&architecture, compute), &episode);
            assert_close(&actual, &expected, tolerance, &format!("{architecture:?}"));
        }
    }
}

/// The backward passes draw their dropout masks again, and must draw the same ones.
#[test]
fn gradients_under_dropout_match_finite_differences() {
    const DISTANCE: f64 = 2e-3;
    let episode = draw_episode(90);
    for architecture in list_architectures(0.3) {
        let mut model = create_model(&architecture, list_both_paths(Precision::Fp32)[0]);
        let start = model.weights().take_snapshot();
        let loss = episode.forward(&model).loss;
        let gradients = model.weights().compute_gradients(&loss);
        for (moved, gradient) in gradients.iter().enumerate() {
            let slope = gradient.norm().double_value(&[]);
            let [up, down] = [DISTANCE, -DISTANCE].map(|distance| {
                let weights = start.0.iter().enumerate().map(|(index, (name, values))| {
                    let shifted = (index == moved).then(|| values + gradient * (distance / slope));
                    (name.clone(), shifted.unwrap_or(values.shallow_clone()))
                });
                let snapshot = Snapshot(weights.collect());
                model.weights_mut().restore(&snapshot).unwrap();
                episode.forward(&model).loss.double_value(&[])
            });
            let (measured, name) = ((up - down) / (2.0 * DISTANCE), &start.0[moved].0);
            assert!(
                (measured - slope).abs() < 0.03 * slope + 2e-4,
                "{name}: {measured}, not {slope}"
            );
        }
    }
}

#[test]
fn dropout_follows_the_seed_and_is_off_in_evaluation() {
    let batch = draw_episode(10).create_batch(0..10);
    for (dropping, plain) in list_architectures(0.3).zip(list_architectures(0.0)) {
        let [compute, _] = list_both_paths(Precision::Fp32);
        let output = |architecture, mode| {
            create_model(architecture, compute)
                .encode(&batch, mode)
                .output
        };
        let [first, again, other] = [1, 1, 2].map(|seed| output(&dropping, Mode::Train { seed }));
        assert!(first.equal(&again) && !first.equal(&other));
        assert!(output(&dropping, Mode::Evaluate).equal(&output(&plain, Mode::Train { seed: 1 })));
    }
}

/// The turns whose rows of `stage` change when turn 1 of a conversation of ten says something else.
fn find_affected_turns(parts: serde_json::Value, stage: fn(Encoded) -> Tensor) -> Vec<i64> {
    let architecture = serde_json::from_value(parts).unwrap();
    let model = create_model(&architecture, Compute::cpu(Precision::Fp32));
    let [before, after] = [11, 12].map(|word| {
        let mut batch = Batch::with_table(Some(&create_table()));
        batch.push_with_speakers(
            (0..10).map(|turn| [turn, if turn == 1 { word } else { 20 }]),
            &[0, 1].repeat(5),
        );
        stage(model.encode(&batch, Mode::Evaluate))
    });
    let is_equal = |turn| {
        before
            .get(turn)
            .allclose(&after.get(turn), 0.0, 1e-7, false)
    };
    (0..10).filter(|&turn| !is_equal(turn)).collect()
}

#[test]
fn each_baseline_reads_just_the_turns_that_define_it() {
    let contextual: fn(Encoded) -> Tensor = |encoded| encoded.contextual;
    let find = |kind, stage| find_affected_turns(json!({ "context": { "kind": kind } }), stage);
    assert_eq!(find("none", contextual), [1]);
    for context in ["bilstm", "dialoguernn", "cesta"] {
        assert_eq!(find(context, contextual).len(), 10, "{context}");
    }
    let speakers_lstm = |encoded: Encoded| encoded.contextual.narrow(1, 200, 100);
    assert_eq!(find("cesta", speakers_lstm), [1, 3, 5, 7, 9]);
    let ket = json!({ "utterance": { "kind": "ket" }, "context": { "kind": "none" } });
    assert_eq!(find_affected_turns(ket, contextual), [1, 2, 3, 4, 5, 6, 7]);
}
