//! DistilBERT, MPNet, ModernBERT and Llama against `fixtures/backbones_reference.py`.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use erc_models::{
    Adapter, Compute, EncoderSource, FrozenConfig, FrozenEncoder, LabelledBatch, Mode, Model,
    Precision, PretrainedModel, Snapshot,
};
use serde::Deserialize;
use serde_json::{Value, json};
use tch::Tensor;

use crate::episode::{MODEL_DIRECTORY, assert_close, build_model, create_batch, list_both_paths};

const CHECKPOINTS: [&str; 6] = [
    "distilbert",
    "mpnet",
    "modernbert",
    "modernbert-biases",
    "llama",
    "llama-biases",
];

#[derive(Deserialize)]
struct Fixture {
    texts: Vec<Vec<u32>>,
    window: usize,
    gold: Vec<Option<usize>>,
    #[serde(skip)]
    tensors: HashMap<String, Tensor>,
}

fn list_shards(checkpoint: &str) -> Vec<PathBuf> {
    let entries = fs::read_dir(Path::new(MODEL_DIRECTORY).join(checkpoint)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path());
    paths
        .filter(|path| path.extension().unwrap() == "safetensors")
        .collect()
}

/// The checkpoint, with `changes` made to its `config.json`. A null removes its key.
fn open_changed(checkpoint: &str, changes: &Value) -> Result<PretrainedModel> {
    let text = fs::read(
        Path::new(MODEL_DIRECTORY)
            .join(checkpoint)
            .join("config.json"),
    )?;
    let mut config: serde_json::Map<String, Value> = serde_json::from_slice(&text)?;
    for (key, value) in changes.as_object().unwrap() {
        match value {
            Value::Null => config.remove(key),
            _ => config.insert(key.clone(), value.clone()),
        };
    }
    let file = tempfile::NamedTempFile::new()?;
    serde_json::to_writer(&file, &config)?;
    PretrainedModel::open_shards(file.path(), &list_shards(checkpoint))
}

fn open_checkpoint(checkpoint: &str) -> PretrainedModel {
    open_changed(checkpoint, &json!({})).unwrap()
}

impl Fixture {
    fn load() -> Self {
        let mut fixture: Self =
            serde_json::from_str(include_str!("../fixtures/backbones.json")).unwrap();
        let tensors = Snapshot::read(Path::new("tests/fixtures/backbones.safetensors")).unwrap();
        fixture.tensors = tensors.0.into_iter().collect();
        fixture
    }

    /// A stacked weight such as `a.q+k.bias` is its parts `a.q.bias` and `a.k.bias`.
    fn get_expected(&self, checkpoint: &str, name: &str) -> Tensor {
        let stacked = name
            .split('.')
            .find(|part| part.contains('+'))
            .unwrap_or(name);
        let names = stacked.split('+').map(|part| name.replace(stacked, part));
        let parts = names.map(|name| &self.tensors[&format!("{checkpoint}/{name}")]);
        Tensor::cat(&Vec::from_iter(parts), 0)
    }

    #[track_caller]
    fn check(&self, checkpoint: &str, name: &str, actual: &Tensor, tolerance: f64) {
        let expected = self.get_expected(checkpoint, name);
        assert_close(
            actual,
            &expected,
            tolerance,
            &format!("{checkpoint}/{name}"),
        );
    }

    fn create_model(&self, checkpoint: &str, mut utterance: Value, compute: Compute) -> Model {
        utterance["kind"] = "pretrained".into();
        let head = json!({ "kind": "linear", "dropout": 0 });
        let architecture = json!({ "utterance": utterance, "context": { "kind": "none" }, "head": head, "crf": false });
        let source = EncoderSource::Pretrained(open_checkpoint(checkpoint));
        let mut model = build_model(
            source,
            &serde_json::from_value(architecture).unwrap(),
            compute,
        );
        let mut weights = model.weights().take_snapshot();
        for (name, values) in weights
            .0
            .iter_mut()
            .filter(|(name, _)| name.starts_with("head"))
        {
            *values = self.get_expected(checkpoint, name);
        }
        model.weights_mut().restore(&weights).unwrap();
        model
    }

    fn encode_utterances(&self, model: &Model) -> Tensor {
        let batch = create_batch(std::slice::from_ref(&self.texts));
        model.encode(&batch, Mode::Evaluate).utterances
    }

    fn encode_frozen(
        &self,
        model: PretrainedModel,
        config: &FrozenConfig,
        compute: Compute,
    ) -> Tensor {
        let encoder = FrozenEncoder::new(config, model, compute).unwrap();
        let turns = Vec::from_iter(self.texts.iter().map(Vec::as_slice));
        Tensor::from_slice(&encoder.encode_turns(&[turns]).unwrap())
            .view([self.texts.len() as i64, -1])
    }

    fn encode_all_layers(&self, model: PretrainedModel, compute: Compute) -> Tensor {
        let config = FrozenConfig {
            layers: Some(Vec::from_iter(1..=model.get_dimensions().layer_count)),
            ..FrozenConfig::default()
        };
        self.encode_frozen(model, &config, compute)
    }

    /// The name and the gradient of each weight of the encoder.
    fn compute_gradients(&self, model: &Model) -> Vec<(String, Tensor)> {
        let labelled = LabelledBatch {
            batch: create_batch(std::slice::from_ref(&self.texts)),
            classes: vec![0, 1, 2],
            gold: self.gold.clone(),
            label_weights: vec![1.0; 3],
            ..LabelledBatch::default()
        };
        let gradients = (model.weights()).compute_gradients(&model.compute_loss(&labelled, 0).loss);
        let named = model.weights().names().zip(gradients);
        let of_encoder = named.filter(|(name, _)| name.starts_with("utterance"));
        Vec::from_iter(of_encoder.map(|(name, x)| (name.to_owned(), x.to_dense(None, false))))
    }
}

/// Both paths in fp32 and in bf16, each with the tolerance of its outputs.
fn list_computes() -> impl Iterator<Item = (Compute, f64)> {
    let precisions = [(Precision::Fp32, 1e-5), (Precision::Bf16, 3e-2)].into_iter();
    precisions.flat_map(|(precision, tolerance)| {
        list_both_paths(precision).map(|compute| (compute, tolerance))
    })
}

#[test]
fn fine_tuned_outputs_match_transformers() {
    let fixture = Fixture::load();
    for checkpoint in CHECKPOINTS {
        for (compute, tolerance) in list_computes() {
            for (name, config) in [
                ("first", json!({})),
                ("window_first", json!({ "window": fixture.window })),
                (
                    "window_mean",
                    json!({ "window": fixture.window, "pooling": "mean" }),
                ),
            ] {
                let model = fixture.create_model(checkpoint, config, compute);
                fixture.check(
                    checkpoint,
                    name,
                    &fixture.encode_utterances(&model),
                    tolerance,
                );
            }
        }
    }
}

#[test]
fn gradients_match_transformers() {
    let fixture = Fixture::load();
    for checkpoint in CHECKPOINTS {
        for (compute, tolerance) in list_computes() {
            let config = json!({ "window": fixture.window, "pooling": "mean" });
            let gradients =
                fixture.compute_gradients(&fixture.create_model(checkpoint, config, compute));
            for (name, gradient) in &gradients {
                fixture.check(
                    checkpoint,
                    &format!("gradient/{name}"),
                    gradient,
                    10.0 * tolerance,
                );
            }
            let prefix = format!("{checkpoint}/gradient/");
            let expected = fixture
                .tensors
                .iter()
                .filter(|(name, _)| name.starts_with(&prefix));
            assert_eq!(
                gradients.iter().map(|(_, x)| x.numel()).sum::<usize>(),
                expected.map(|(_, x)| x.numel()).sum::<usize>(),
                "{checkpoint} does not train every weight"
            );
        }
    }
}

#[test]
fn frozen_outputs_match_transformers() {
    let fixture = Fixture::load();
    for checkpoint in CHECKPOINTS {
        for (compute, tolerance) in list_computes().chain([(Compute::cpu(Precision::Int8), 3e-2)]) {
            let model = open_checkpoint(checkpoint);
            let config = FrozenConfig {
                layers: Some(vec![model.get_dimensions().layer_count]),
                window: Some(fixture.window),
            };
            let in_windows = fixture.encode_frozen(model.clone(), &config, compute);
            fixture.check(checkpoint, "window_mean", &in_windows, tolerance);
            fixture.check(
                checkpoint,
                "layers",
                &fixture.encode_all_layers(model, compute),
                tolerance,
            );
        }
    }
}

/// With `up` at zero, the chain rule gives its gradient from that of the whole weight.
#[test]
fn only_adapters_are_trained_and_their_gradients_follow_from_transformers() {
    let fixture = Fixture::load();
    for checkpoint in CHECKPOINTS {
        for compute in list_both_paths(Precision::Fp32) {
            let config =
                json!({ "window": fixture.window, "pooling": "mean", "lora": { "rank": 2 } });
            let model = fixture.create_model(checkpoint, config, compute);
            let weights: HashMap<_, _> = model.weights().share_tensors().0.into_iter().collect();
            let gradients = fixture.compute_gradients(&model);
            let layer_count = open_checkpoint(checkpoint).get_dimensions().layer_count;
            assert_eq!(gradients.len(), 2 * 4 * layer_count, "{checkpoint}");
            for (name, gradient) in gradients
                .iter()
                .filter(|(name, _)| !name.ends_with(".lora_down"))
            {
                let layer = name.strip_suffix(".lora_up").unwrap();
                let whole = fixture.get_expected(checkpoint, &format!("gradient/{layer}.weight"));
                let expected = whole.matmul(&weights[&format!("{layer}.lora_down")].tr());
                assert_close(gradient, &expected, 1e-4, name);
            }
        }
    }
}

#[test]
fn saved_weights_and_adapters_give_the_vectors_of_the_model_that_trained_them() -> Result<()> {
    let (fixture, compute) = (Fixture::load(), Compute::cpu(Precision::Fp32));
    for checkpoint in CHECKPOINTS {
        for lora in [Value::Null, json!({ "layers": 1 })] {
            let mut model = fixture.create_model(
                checkpoint,
                json!({ "pooling": "mean", "lora": lora }),
                compute,
            );
            let mut weights = model.weights().take_snapshot();
            (weights.0.iter_mut())
                .for_each(|(_, values)| *values = values.cumsum(0, None).cos() / 4);
            model.weights_mut().restore(&weights)?;
            let file = tempfile::NamedTempFile::new()?;
            weights.write(file.path())?;

            let config_path = Path::new(MODEL_DIRECTORY)
                .join(checkpoint)
                .join("config.json");
            let (saved, layers) = if lora.is_null() {
                let saved = PretrainedModel::open(&config_path, file.path())?;
                let layers = vec![saved.get_dimensions().layer_count];
                (saved, Some(layers))
            } else {
                let adapter = Adapter::new(fs::read(file.path())?)?;
                (
                    open_checkpoint(checkpoint).with_adapters(vec![adapter]),
                    None,
                )
            };
            let config = FrozenConfig {
                layers,
                ..FrozenConfig::default()
            };
            let actual = fixture.encode_frozen(saved, &config, compute);
            assert_close(
                &actual,
                &fixture.encode_utterances(&model),
                1e-5,
                checkpoint,
            );
        }
    }
    Ok(())
}

#[test]
fn the_keys_of_transformers_4_give_the_same_model() -> Result<()> {
    let fixture = Fixture::load();
    let llama3 = json!({
        "rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0,
        "original_max_position_embeddings": 100,
    });
    for (checkpoint, mut changes) in [
        (
            "modernbert",
            json!({ "layer_types": null, "global_attn_every_n_layers": 2, "global_rope_theta": 900.0, "local_rope_theta": 30.0 }),
        ),
        (
            "llama",
            json!({ "rope_theta": 500, "rope_scaling": llama3 }),
        ),
        (
            "llama-biases",
            json!({ "rope_theta": 50, "rope_scaling": { "type": "linear", "factor": 2 }, "head_dim": null, "num_key_value_heads": null }),
        ),
    ] {
        changes["rope_parameters"] = Value::Null;
        let actual = fixture.encode_all_layers(
            open_changed(checkpoint, &changes)?,
            Compute::cpu(Precision::Fp32),
        );
        fixture.check(checkpoint, "layers", &actual, 1e-5);
    }
    Ok(())
}

#[test]
fn unsupported_and_invalid_settings_are_refused() {
    for (checkpoint, changes, expected) in [
        (
            "distilbert",
            json!({ "activation": "relu" }),
            r#"`activation` is "relu""#,
        ),
        ("distilbert", json!({ "n_heads": 3 }), "`n_heads` is 3"),
        ("distilbert", json!({ "dropout": 1 }), "`dropout` is 1"),
        (
            "mpnet",
            json!({ "relative_attention_num_buckets": 16 }),
            "only 32 is supported",
        ),
        (
            "modernbert",
            json!({ "layer_types": ["full_attention"] }),
            "`layer_types` is",
        ),
        (
            "modernbert",
            json!({ "layer_types": ["chunked_attention"] }),
            "unknown variant `chunked_attention`",
        ),
        (
            "modernbert",
            json!({ "global_attn_every_n_layers": 0 }),
            "`global_attn_every_n_layers` is 0",
        ),
        (
            "modernbert",
            json!({ "rope_parameters": { "rope_theta": 5 } }),
            "`rope_parameters` is",
        ),
        (
            "modernbert",
            json!({ "hidden_activation": "silu" }),
            r#"`hidden_activation` is "silu""#,
        ),
        (
            "llama",
            json!({ "rope_parameters": { "rope_type": "yarn" } }),
            r#"`rope_type` is "yarn""#,
        ),
        (
            "llama",
            json!({ "rope_scaling": { "rope_type": "llama3" } }),
            "`factor` must be a positive number",
        ),
        (
            "llama",
            json!({ "rope_parameters": { "partial_rotary_factor": 0.5 } }),
            "`partial_rotary_factor` is 0.5",
        ),
        (
            "llama",
            json!({ "num_key_value_heads": 3 }),
            "`num_key_value_heads` is 3",
        ),
        (
            "llama",
            json!({ "num_attention_heads": 0 }),
            "`num_attention_heads` is 0",
        ),
        ("llama", json!({ "head_dim": 5 }), "`head_dim` is 5"),
        (
            "llama",
            json!({ "bos_token_id": 16, "eos_token_id": null }),
            "neither `bos_token_id`",
        ),
        (
            "llama",
            json!({ "quantization_config": { "bits": 4 } }),
            "not quantised",
        ),
    ] {
        let error = format!(
            "{:#}",
            open_changed(checkpoint, &changes).err().expect(expected)
        );
        assert!(
            error.contains(expected) && error.contains("cannot use"),
            "{error}"
        );
    }
}

#[test]
fn shards_that_repeat_a_weight_are_refused() {
    let (config, shards) = (
        Path::new(MODEL_DIRECTORY).join("llama/config.json"),
        list_shards("llama"),
    );
    assert!(shards.len() > 1);
    let error = PretrainedModel::open_shards(&config, &[&shards[..], &shards[..1]].concat())
        .err()
        .unwrap();
    assert!(error.to_string().contains("twice"), "{error}");
}

#[test]
fn compm_reads_the_last_token_of_a_decoders_turn() {
    let architecture = json!({ "utterance": { "kind": "compm" }, "context": { "kind": "none" } });
    let source = EncoderSource::Pretrained(open_checkpoint("llama"));
    let model = build_model(
        source,
        &serde_json::from_value(architecture).unwrap(),
        Compute::cpu(Precision::Fp32),
    );
    let encode = |token| model.encode_utterances(&create_batch(&[vec![vec![0, 4, token]]]));
    assert!(!encode(5).allclose(&encode(6), 0.0, 1e-3, false));
}
