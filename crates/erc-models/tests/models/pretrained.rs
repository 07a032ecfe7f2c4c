//! RoBERTa-GRU and its variants against `fixtures/transformers_reference.py`.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use erc_models::{
    Adam, Adapter, Architecture, Batch, Compute, EncoderSource, Forward, FrozenConfig,
    FrozenEncoder, LabelledBatch, Mode, Model, Precision, Snapshot, StepSettings,
};
use serde::Deserialize;
use serde_json::json;
use tch::{Kind, Tensor};

use crate::episode::{
    LABELS, MODEL_DIRECTORY, assert_close, create_batch, list_both_paths, open_pretrained,
};

const FAMILIES: [&str; 4] = ["bert", "roberta", "xlm-roberta", "camembert"];

type Conversations = Vec<Vec<Vec<u32>>>;

#[derive(Deserialize)]
struct Fixture {
    chats: Conversations,
    copies: Conversations,
    later_chats: Conversations,
    gold: Vec<Option<usize>>,
    lost_interjection: Vec<bool>,
    architecture: Architecture,
    learning_rate: f64,
    pretrained_learning_rate: f64,
    weight_decay: f64,
    clip_norm: f64,
    #[serde(skip)]
    tensors: HashMap<String, Tensor>,
}

fn create_batch_with_copies(chats: &Conversations, copies: &Conversations) -> Batch {
    let mut batch = create_batch(chats);
    for (index, (conversation, copy)) in chats.iter().zip(copies).enumerate() {
        batch.push_stripped_copy(index, |turn| {
            (copy[turn] != conversation[turn]).then_some(&copy[turn])
        });
    }
    batch
}

impl Fixture {
    fn load() -> Self {
        let mut fixture: Self =
            serde_json::from_str(include_str!("../fixtures/transformers.json")).unwrap();
        let tensors = Snapshot::read(Path::new("tests/fixtures/transformers.safetensors")).unwrap();
        fixture.tensors = tensors.0.into_iter().collect();
        fixture
    }

    fn open(&self, directory: &Path, compute: Compute) -> anyhow::Result<Model> {
        let source = EncoderSource::Pretrained(open_pretrained(directory)?);
        Model::new(&self.architecture, &source, LABELS, compute, 0)
    }

    fn create_model(&self, family: &str, compute: Compute) -> Model {
        let directory = Path::new(MODEL_DIRECTORY).join(family);
        let mut model = self.open(&directory, compute).unwrap();
        let mut weights = model.weights().take_snapshot();
        let all = weights.0.iter_mut();
        for (name, values) in all.filter(|(name, _)| !name.starts_with("utterance")) {
            *values = self.get_expected(family, &format!("weight/{name}"));
        }
        model.weights_mut().restore(&weights).unwrap();
        model
    }

    fn forward(&self, model: &Model) -> Forward {
        model.compute_loss(&self.label_batch(&self.chats, &self.copies), 0)
    }

    fn label_batch(&self, chats: &Conversations, copies: &Conversations) -> LabelledBatch {
        LabelledBatch {
            batch: create_batch_with_copies(chats, copies),
            classes: vec![0, 1, 2],
            gold: self.gold.clone(),
            support_turn_count: 0,
            label_weights: vec![1.0; 3],
            label_smoothing: 0.0,
            lost_interjection: self.lost_interjection.clone(),
        }
    }

    fn get_expected(&self, family: &str, name: &str) -> Tensor {
        let part = |part| {
            self.tensors[&format!("{family}/{}", name.replace("query+key+value", part))]
                .shallow_clone()
        };
        if name.contains('+') {
            Tensor::cat(&["query", "key", "value"].map(part), 0)
        } else {
            part("")
        }
    }

    #[track_caller]
    fn check(&self, family: &str, name: &str, actual: &Tensor, tolerance: f64) {
        let expected = self.get_expected(family, name);
        assert_close(actual, &expected, tolerance, &format!("{family}/{name}"));
    }
}

#[test]
fn states_losses_and_gradients_match() {
    let fixture = Fixture::load();
    for family in FAMILIES {
        for compute in list_both_paths(Precision::Fp32) {
            let model = fixture.create_model(family, compute);
            let Forward { encoded, loss, .. } = fixture.forward(&model);
            fixture.check(family, "utterances", &encoded.utterances, 1e-5);
            fixture.check(family, "contextual", &encoded.contextual, 1e-5);
            fixture.check(family, "output", &encoded.output, 1e-5);
            fixture.check(family, "loss", &loss, 1e-5);
            let gradients = model.weights().compute_gradients(&loss);
            for (name, gradient) in model.weights().names().zip(gradients) {
                let gradient = gradient.to_dense(None, false);
                fixture.check(family, &format!("gradient/{name}"), &gradient, 1e-4);
            }
        }
    }
}

/// With `up` at zero, the model is the pretrained one, and the chain rule gives the gradient of
/// `up` from that of the whole weight.
#[test]
fn adapter_gradients_follow_from_those_of_transformers() {
    let mut fixture = Fixture::load();
    let config = json!({ "kind": "pretrained", "lora": { "rank": 2 } });
    fixture.architecture.utterance = serde_json::from_value(config).unwrap();
    for compute in list_both_paths(Precision::Fp32) {
        let model = fixture.create_model("roberta", compute);
        let weights: HashMap<_, _> = model.weights().share_tensors().0.into_iter().collect();
        let gradients = (model.weights()).compute_gradients(&fixture.forward(&model).loss);
        let mut adapter_count = 0;
        for (name, gradient) in model.weights().names().zip(gradients) {
            assert_eq!(name.starts_with("utterance"), name.contains("lora"));
            if let Some(layer) = name.strip_suffix(".lora_up") {
                let whole = fixture.get_expected("roberta", &format!("gradient/{layer}.weight"));
                let expected = whole.matmul(&weights[&format!("{layer}.lora_down")].tr());
                assert_close(&gradient, &expected, 1e-4, name);
                adapter_count += 1;
            }
        }
        assert_eq!(adapter_count, 8);
    }
}

#[test]
fn a_merged_adapter_gives_the_vectors_of_the_model_that_trained_it() {
    let mut fixture = Fixture::load();
    let config = json!({ "kind": "pretrained", "pooling": "mean", "lora": { "layers": 1 } });
    fixture.architecture.utterance = serde_json::from_value(config).unwrap();
    let compute = Compute::cpu(Precision::Fp32);
    let mut model = fixture.create_model("bert", compute);
    let mut weights = model.weights().take_snapshot();
    (weights.0.iter_mut()).for_each(|(_, values)| *values = values.cumsum(0, None).cos() / 4);
    model.weights_mut().restore(&weights).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    weights.write(file.path()).unwrap();

    let adapter = Adapter::new(fs::read(file.path()).unwrap()).unwrap();
    let pretrained = open_pretrained(&Path::new(MODEL_DIRECTORY).join("bert")).unwrap();
    let adapted = pretrained.with_adapters(vec![adapter]);
    let encoder = FrozenEncoder::new(&FrozenConfig::default(), adapted, compute).unwrap();
    let texts = Vec::from_iter(fixture.chats.iter().flatten().map(Vec::as_slice));
    let actual = Tensor::from_slice(&encoder.encode(&texts).unwrap());
    let expected = model.encode(&create_batch(&fixture.chats), Mode::Evaluate);
    assert_close(&actual, &expected.utterances.view(-1), 1e-5, "merged");
    assert!(Adapter::new(&b"not safetensors"[..]).is_err());
}

#[test]
fn intensity_scales_the_emotions_at_inference() {
    let fixture = Fixture::load();
    for (precision, tolerance) in [(Precision::Fp32, 1e-5), (Precision::Bf16, 2e-2)] {
        for compute in list_both_paths(precision) {
            let batch = create_batch_with_copies(&fixture.chats, &fixture.copies);
            let model = fixture.create_model("roberta", compute);
            let actual = model
                .encode(&batch, Mode::Evaluate)
                .output
                .softmax(1, Kind::Float);
            fixture.check("roberta", "probabilities", &actual, tolerance);
        }
    }
}

#[test]
fn clipped_steps_at_two_rates_match() {
    let fixture = Fixture::load();
    let (chats, copies, later_chats) = (&fixture.chats, &fixture.copies, &fixture.later_chats);
    let step = StepSettings {
        learning_rate: fixture.learning_rate,
        pretrained_learning_rate: fixture.pretrained_learning_rate,
        weight_decay: fixture.weight_decay,
        clip_norm: Some(fixture.clip_norm),
    };
    for (precision, tolerance) in [(Precision::Fp32, 1e-4), (Precision::Bf16, 3e-2)] {
        for compute in list_both_paths(precision) {
            let mut model = fixture.create_model("roberta", compute);
            let (mut adam, mut steps) = (Adam::new(&model), 0);
            for (chats, copies) in [(chats, copies), (later_chats, later_chats), (chats, copies)] {
                let _ = adam.train(&mut model, &fixture.label_batch(chats, copies), 0, step);
                // Each step is taken by a restored optimiser, which must go on as the first would.
                steps += 1;
                adam = Adam::restore(&model, steps, &adam.share_tensors()).unwrap();
            }
            let output = fixture.forward(&model).encoded.output;
            fixture.check("roberta", "trained_output", &output, tolerance);
            let words = &model.weights().take_snapshot().0[0].1;
            fixture.check("roberta", "trained_words", words, tolerance / 10.0);
        }
    }
}

#[test]
fn only_changed_turns_are_encoded_again() {
    let Fixture { chats, copies, .. } = &Fixture::load();
    assert_eq!(
        create_batch_with_copies(chats, copies).token_count(),
        create_batch(chats).token_count() + 3 + 4
    );
}

#[test]
fn faulty_models_are_refused_with_their_cause() {
    let (fixture, [compute, _]) = (Fixture::load(), list_both_paths(Precision::Fp32));
    let original = Path::new("tests/fixtures/checkpoints/bert");
    let config = fs::read_to_string(original.join("config.json")).unwrap();
    let weights = fs::read(original.join("model.safetensors")).unwrap();
    let error_of = |config: &str, weights: &[u8]| {
        let directory = tempfile::tempdir().unwrap();
        fs::write(directory.path().join("config.json"), config).unwrap();
        fs::write(directory.path().join("model.safetensors"), weights).unwrap();
        let error = fixture.open(directory.path(), compute).err().unwrap();
        format!("{error:#}")
    };
    for (from, to, expected) in [
        (
            r#""bert""#,
            r#""gpt2""#,
            r#"the architecture "gpt2" is not supported"#,
        ),
        (r#""gelu""#, r#""silu""#, r#"`hidden_act` is "silu""#),
        (
            r#"layers": 2"#,
            r#"layers": 3"#,
            "lacks the weight `bert.encoder.layer.2.attention.self.query.weight`",
        ),
        (
            r#"intermediate_size": 10"#,
            r#"intermediate_size": 11"#,
            "is [10, 12], but config.json implies [11, 12]",
        ),
        (r#"heads": 3"#, r#"heads": 0"#, "`num_attention_heads` is 0"),
    ] {
        let error = error_of(&config.replace(from, to), &weights);
        assert!(error.contains(expected), "{error}");
    }
    for kept in [0, 5, 100, weights.len() - 1] {
        assert!(error_of(&config, &weights[..kept]).contains("cannot read the weights in"));
    }
}
